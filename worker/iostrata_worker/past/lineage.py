"""One stack out of all that a host had during a stretch. A device is the same one whatever the kernel called it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path, PurePosixPath

from iostrata_spec.diagnosis.recording import StackChange
from iostrata_spec.diagnosis.stack import FoundLayer, FoundStack, top_down
from iostrata_spec.protocol.events import MOUNT_PREFIX
from iostrata_worker import blockdev, mount_table
from iostrata_worker.errors import StepError
from iostrata_worker.kernel_text import printable
from iostrata_worker.past.frames import stack_in
from iostrata_worker.past.stacks import lasting_identity
from iostrata_worker.watching.lost_servers import unanswering_mount

# By identity, a device's kernel name and its path.
Names = Mapping[str, tuple[str, str]]


class Lineage:
    def __init__(self, stacks: Mapping[bytes, int], origin_ms: int) -> None:
        """`stacks` are payloads, each with when it began. Layers have the names and settings that they had last."""
        in_order = [(stack_in(payload), at_ms) for payload, at_ms in sorted(stacks.items(), key=lambda pair: pair[1])]
        # By identity.
        self.id_of: dict[str, str] = {}
        self._ids_in: dict[bytes, dict[str, str]] = {}
        by_id: dict[str, FoundLayer] = {}
        for stack, _ in reversed(in_order):
            for layer in reversed(stack.layers):
                if (identity := stack.identities[layer.id]) not in self.id_of:
                    names = (layer.id if number == 1 else f"{layer.id}#{number}" for number in count(1))
                    self.id_of[identity] = own_id = next(name for name in names if name not in by_id)
                    metadata_on = [self.id_of[stack.identities[lower]] for lower in layer.metadata_on]
                    by_id[own_id] = layer.model_copy(update={"id": own_id, "on": [], "metadata_on": metadata_on})
                kept = by_id[self.id_of[identity]]
                kept.on = list(dict.fromkeys([*kept.on, *(self.id_of[stack.identities[lower]] for lower in layer.on)]))
        self._by_id, self.layers = by_id, top_down(reversed(by_id.values()))
        self.tables_read = all(stack.tables_read for stack, _ in in_order)
        self.changes = [
            StackChange(at_s=max(0, at_ms - origin_ms) / 1000, layer=own, device=by_id[own].device, what=what)
            for (earlier, _), (later, at_ms) in pairwise(in_order)
            for what, has, lacks in (("went", earlier, later), ("came", later, earlier))
            for own in sorted(self.id_of[each] for each in {*has.identities.values()} - {*lacks.identities.values()})
        ]

    def ids_in(self, payload: bytes) -> dict[str, str]:
        """By the ids that layers had in that stack."""
        if payload not in self._ids_in:
            identities = stack_in(payload).identities.items()
            self._ids_in[payload] = {
                own: self.id_of[identity] for own, identity in identities if identity in self.id_of
            }
        return self._ids_in[payload]

    def renamed_by(self, today: Names) -> Iterator[tuple[str, str | None]]:
        for identity, own_id in self.id_of.items():
            then, now = self._by_id[own_id], today.get(identity)
            if then.number and now != (then.kernel_name, then.device):
                yield own_id, now[1] if now else None

    def with_identity(self, identity: str) -> str:
        """The filesystem on that device, if it has one."""
        if identity not in self.id_of:
            raise StepError("That device was not recorded at that time.")
        stack = FoundStack(self.layers)
        layer = stack[self.id_of[identity]]
        while filesystem := next(
            (upper for upper in stack.above(layer) if upper.passing == "same" and not upper.counted), None
        ):
            layer = filesystem
        return layer.id

    def at_path(self, path: str) -> str:
        """A device's name means the device that has it now. One that has gone, or a folder, goes by its name then."""
        lost = unanswering_mount(path)
        if not lost and (name := blockdev.kernel_name(path)) and (found := self.id_of.get(lasting_identity(name))):
            return found
        shown = PurePosixPath(printable(os.path.normpath(path) if lost else os.path.realpath(path)))
        if named := [layer.id for layer in self._by_id.values() if layer.number and layer.device in (path, str(shown))]:
            return named[0]
        mount = lost
        with suppress(OSError):
            mount = lost or mount_table.mount_holding(path)
        mounted = [layer for layer in self._by_id.values() if layer.id.startswith(MOUNT_PREFIX)]
        # What was mounted there then, or deeper, may have been unmounted since.
        holders = [
            own
            for own in mounted
            if shown.is_relative_to(own.device) and Path(own.device).is_relative_to(mount.folder if mount else "/")
        ]
        if holders and (
            lost or os.path.lexists(path) or any(own.device != (mount and mount.folder) for own in holders)
        ):
            return max(holders, key=lambda layer: len(layer.device)).id
        # A device that is mounted in several places is recorded at the first.
        if not holders and mount and mount.device and lasting_identity(mount.device) in self.id_of:
            return self.with_identity(lasting_identity(mount.device))
        if holders:
            raise StepError(
                f"{printable(path)} does not exist, and was no mount point then. Give a folder, file or block device."
            )
        raise StepError(
            f"No storage under {printable(path)} was recorded at that time. With no path, all of it is diagnosed."
        )
