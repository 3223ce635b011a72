"""Collects the errors that the kernel logs during a trial."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ERROR_LEVEL = 3
_MOST_LINES = 20


@contextmanager
def kernel_errors() -> Iterator[list[str]]:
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
                    if int(header.split(",")[0]) & 7 <= _ERROR_LEVEL:
                        errors.append(text.splitlines()[0])
    finally:
        os.close(log)
