"""How a command on the host reaches the running recorder: for the seconds that are still in memory, or to stop it."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from iostrata_worker.home import Home

# "unwritten" is for a time that is long over, and does not wait for the latest signals.
Request = Literal[b"frames", b"unwritten", b"stop"]
_NAME = "recorder.sock"
_PATIENCE_S = 20


@contextmanager
def _address(home: Home) -> Iterator[str]:
    """A socket's path may have only 107 bytes."""
    folder = os.open(home.path, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{_NAME}"
    finally:
        os.close(folder)


def listening(home: Home) -> socket.socket:
    """The caller holds the `recorder` lock."""
    (home.path / _NAME).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with _address(home) as address:
        listener.bind(address)
    (home.path / _NAME).chmod(0o600)
    listener.listen()
    return listener


def answer_one(listener: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    with suppress(OSError), listener.accept()[0] as connection:
        connection.settimeout(_PATIENCE_S)
        connection.sendall(answer(connection.recv(16)))


def ask(home: Home, request: Request) -> bytes | None:
    """None if no recorder answers."""
    with suppress(OSError), _address(home) as address, socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE_S)
        connection.connect(address)
        connection.sendall(request)
        with connection.makefile("rb") as answer:
            return answer.read()
    return None
