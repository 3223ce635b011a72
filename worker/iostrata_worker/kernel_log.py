"""Collects the errors that the kernel logs during a trial or a recording."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_ERROR_LEVEL = 3
_MOST_LINES = 20


def _is_error(level: int, text: str) -> bool:
    return level <= _ERROR_LEVEL


def is_readable() -> bool:
    try:
        os.close(os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


@contextmanager
def kernel_errors(wanted: Callable[[int, str], bool] = _is_error) -> Iterator[list[str]]:
    """The list is filled on leaving. It stays empty for a worker that may not read the log."""
    errors: list[str] = []
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        yield errors
        return
    try:
        os.lseek(log, 0, os.SEEK_END)
        yield errors
        with suppress(BlockingIOError):
            while len(errors) < _MOST_LINES:
                with suppress(BrokenPipeError):  # the ring buffer overran
                    header, _, text = os.read(log, 8192).decode(errors="replace").partition(";")
                    if wanted(int(header.split(",")[0]) & 7, text):
                        errors.append(text.splitlines()[0])
    finally:
        os.close(log)
