"""How to call this worker from a shell on its host, so that every remedy works as it is pasted."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from iostrata_spec.locations import ROOTS_DATA_DIR, default_data_dir, worker_dir

FOLDER_VARIABLE = "IOSTRATA_WORKER_DIR"
_NAME = "iostrata-worker"
# The worker's own PATH may hold its virtual environment, and the user's or sudo's need not.
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


def own_command() -> str:
    program, found = Path(sys.executable).with_name(_NAME), shutil.which(_NAME, path=_USUAL_PATH)
    is_root = os.geteuid() == 0
    words = ["sudo"] if is_root and shutil.which("sudo") else []
    words.append(_NAME if found and Path(found).resolve() == program.resolve() else str(program))
    folder = os.environ.get(FOLDER_VARIABLE) or str(worker_dir(default_data_dir()))
    if not is_root or folder != str(worker_dir(ROOTS_DATA_DIR)):
        words += ["--dir", folder]
    return shlex.join(words)
