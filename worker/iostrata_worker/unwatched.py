"""Lets fio write to a device without udev probing it afterwards.

udev watches a device's node with inotify. Each time that it is closed after writing, udev reads some fifty blocks, one
after another, and the next trial must wait for that. Its locking convention does not cover device-mapper or md. inotify
follows the node and not the device, so fio gets a second node, which is unlinked at once and so is never left behind.
"""

import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from iostrata_worker.device_nodes import block_number


@dataclass(frozen=True)
class SecondNodes:
    # By the device's own path.
    paths: dict[str, str]

    def path_for(self, own: str) -> str:
        return self.paths.get(own, own)

    def with_own_paths(self, text: str) -> str:
        """Of what fio printed, so that its report and its errors name the device."""
        own = {second: path for path, second in self.paths.items()}
        return re.sub(r"/proc/\d+/fd/\d+", lambda match: own.get(match[0], match[0]), text) if own else text


@contextmanager
def second_nodes(paths: Iterable[str]) -> Iterator[SecondNodes]:
    """Where a node cannot be made, as for a plain user, fio uses the device's own."""
    with ExitStack() as held:
        made = {}
        for path in paths:
            if number := block_number(path):
                with suppress(OSError):
                    descriptor = _unlinked_node(number)
                    held.callback(os.close, descriptor)
                    made[path] = f"/proc/{os.getpid()}/fd/{descriptor}"
        yield SecondNodes(made)


def _unlinked_node(number: int) -> int:
    # Other filesystems are often mounted nodev. LVM's scan of /dev skips names that begin with a dot.
    node = Path(f"/dev/.iostrata-{secrets.token_hex(8)}")
    os.mknod(node, stat.S_IFBLK | 0o600, number)
    try:
        return os.open(node, os.O_PATH | os.O_NOFOLLOW)
    finally:
        node.unlink()
