"""Where the dashboard and the worker keep their files. They agree, so `iostrata-worker` finds the local worker."""

import os
from pathlib import Path

ROOTS_DATA_DIR = Path("/var/lib/iostrata")
# Set for the worker that `iostrata up` runs.
BUILT_IN_VARIABLE = "IOSTRATA_BUILT_IN_WORKER"


def default_data_dir() -> Path:
    if chosen := os.environ.get("IOSTRATA_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        return ROOTS_DATA_DIR
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "iostrata"


def worker_dir(data_dir: Path) -> Path:
    return data_dir / "worker"
