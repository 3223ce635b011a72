"""`make lab`: a dashboard with lab guests attached."""

import os
import signal
import sys
from contextlib import ExitStack, suppress

from e2e.instance import Dashboard
from e2e.lab.guest import DISK_IOPS, LARGE_OPTIMAL_LUN, NVME_4KN, NVME_TWO_PATHS, Guest
from e2e.lab.image import ensure_image
from iostrata_spec.locations import default_data_dir


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ensure_image()
    # Apart from `make run`'s, so that both can be up, and emulated results stay out of real history.
    data_dir = default_data_dir() if "IOSTRATA_DATA_DIR" in os.environ else default_data_dir().with_name("iostrata-lab")
    with suppress(KeyboardInterrupt), ExitStack() as running:
        try:
            dashboard = running.enter_context(Dashboard(data_dir, port=int(os.environ.get("IOSTRATA_PORT", 8650))))
        except RuntimeError as error:
            sys.exit(str(error))
        print(f"Sign in: {dashboard.link}\nThe guests are booting, which takes about two minutes.", flush=True)
        first = running.enter_context(Guest(dashboard))
        first.run(f"iostrata-worker allow device {NVME_4KN} {NVME_TWO_PATHS} {LARGE_OPTIMAL_LUN}")
        print(f"lab is online, with six {DISK_IOPS} IOPS disks, a RAM disk, a 100 ms disk, NVMe and a LUN.", flush=True)
        running.enter_context(Guest(dashboard, wire_to=first))
        print(f"lab-2 is online, and reaches lab at {first.address}. Ctrl-C stops everything.", flush=True)
        dashboard.process.wait()


main()
