"""Gathers the worker's wheel and those of its dependencies, so that a host can install from the dashboard alone."""

import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

WORKER = Path(__file__).parents[1] / "worker"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PROCESSORS = ("x86_64", "aarch64")
# RHEL 8 has the oldest C library of the systems that hosts run.
_MANYLINUX = ("manylinux2014", "manylinux_2_28")


def _download(pins: list[str], python: str, processor: str, folder: Path) -> None:
    platforms = [f"--platform={tag}_{processor}" for tag in _MANYLINUX]
    options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
    pip = [sys.executable, "-m", "pip", "download", *options, f"--python-version={python}", *platforms]
    subprocess.run([*pip, *pins], check=True)


def _download_dependencies(folder: Path) -> None:
    # For the hosts' Pythons and not this one, so the lock's markers are left out.
    pins = [line.partition(";")[0].strip() for line in (WORKER / "requirements.lock").read_text().splitlines()]
    first, *others = product(PYTHONS, PROCESSORS)
    _download(pins, *first, folder)
    compiled = {wheel.name.partition("-")[0] for wheel in folder.glob("*manylinux*")}
    compiled_pins = [pin for pin in pins if pin.partition("==")[0].replace("-", "_") in compiled]
    for python, processor in others:
        _download(compiled_pins, python, processor, folder)


def gather(folder: Path) -> None:
    lock = folder / "requirements.lock"
    if not lock.exists() or lock.read_text() != (WORKER / lock.name).read_text():
        shutil.rmtree(folder, ignore_errors=True)
        _download_dependencies(folder)
        shutil.copy(WORKER / lock.name, lock)
    list(WheelBuilder(str(WORKER)).build(directory=str(folder), versions=["standard"]))


if __name__ == "__main__":
    gather(Path(sys.argv[1]))
