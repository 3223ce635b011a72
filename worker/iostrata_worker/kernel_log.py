"""Collects the errors that the kernel logs during a trial or a recording."""

import os
from collections.abc import Callable
from contextlib import suppress

_ERROR_LEVEL = 3
_MOST_LINES = 20


def _is_error(level: int, text: str) -> bool:
    return level <= _ERROR_LEVEL


class KernelLog:
    def __init__(self, wanted: Callable[[int, str], bool] = _is_error) -> None:
        self._wanted = wanted
        self._lines: list[str] = []
        self._log: int | None = None

    def __enter__(self) -> "KernelLog":
        with suppress(OSError):
            self._log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
            os.lseek(self._log, 0, os.SEEK_END)
        return self

    def __exit__(self, *_: object) -> None:
        if self._log is not None:
            os.close(self._log)

    def so_far(self) -> list[str] | None:
        """None for a worker that may not read the log."""
        if self._log is None:
            return None
        with suppress(BlockingIOError):
            while len(self._lines) < _MOST_LINES:
                with suppress(BrokenPipeError):  # the ring buffer overran
                    header, _, text = os.read(self._log, 8192).decode(errors="replace").partition(";")
                    if self._wanted(int(header.split(",")[0]) & 7, text):
                        self._lines.append(text.splitlines()[0])
        return list(self._lines)
