"""The worker's folder: its configuration, credentials, journal, spool and recording."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from iostrata_spec.protocol.messages import Credentials


class Enrolled(Credentials):
    url: str


class Busy(Exception):
    pass


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "worker.toml"

    @property
    def credentials(self) -> Path:
        return self.path / "credentials.json"

    @property
    def journal(self) -> Path:
        return self.path / "journal.json"

    @property
    def spool(self) -> Path:
        return self.path / "spool.sqlite"

    @property
    def recording(self) -> Path:
        return self.path / "recording"

    @property
    def cancel_request(self) -> Path:
        return self.path / "cancel"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def enrolled(self) -> Enrolled:
        return Enrolled.model_validate_json(self.credentials.read_bytes())

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """A running worker holds `service`, a recorder `recorder`, and whatever changes or probes them `devices`."""
        with (self.path / f"{name}.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise Busy from None
            yield


def write_durably(path: Path, content: str | bytes) -> None:
    """After a crash the file is either the old one or the new one. Only its owner can read it."""
    draft = path.with_suffix(".draft")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
