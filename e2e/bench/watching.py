"""What watching 100 devices costs."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.bench.figures import Figures
from e2e.instance import Dashboard
from e2e.lab.image import SUDO
from iostrata_worker.watching.intervals import IntervalLog

_DEVICES = 100
_SECONDS = 20


def _as_root(*argv: str) -> str:
    return subprocess.run([*SUDO, *argv], check=True, capture_output=True, text=True).stdout.strip()


@contextmanager
def _loop_devices(image: Path) -> Iterator[list[str]]:
    image.write_bytes(bytes(2**20))
    devices: list[str] = []
    try:
        for _ in range(_DEVICES):
            devices.append(_as_root("losetup", "--find", "--show", "--read-only", str(image)))
            _as_root("head", "--bytes=4096", devices[-1])  # a device that has never counted is skipped
        yield devices
    finally:
        for device in devices:
            _as_root("losetup", "--detach", device)


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    with _loop_devices(folder / "watched.img") as devices:
        log = IntervalLog([Path(device).name for device in devices])
        began = time.process_time()
        log.follow(_SECONDS)
        cpu_s = time.process_time() - began
    assert len(log.intervals[-1].counters) == _DEVICES
    return {"watch_cpu_percent": 100 * cpu_s / _SECONDS}
