"""Whether the stack's RAID layers are whole, and how a sync of theirs goes on."""

import re
import time
from collections.abc import Sequence

from iostrata_spec.diagnosis.recording import ArrayState
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.units import KIB
from iostrata_worker import blockdev
from iostrata_worker.blockdev import read, sys_block
from iostrata_worker.kernel_root import procfs
from iostrata_worker.watching import mapper

_AT_REST = (None, "idle", "frozen")


class ArrayWatch:
    def __init__(self, layers: Sequence[FoundLayer], tables: mapper.Lines) -> None:
        upper = [layer.id for layer in layers if layer.on]
        self._md = [name for name in upper if (sys_block(name) / "md").exists()]
        mapped = {name: tables.get(blockdev.known_as(name), [[""]])[0] for name in upper}
        self._volumes = {name: table for name, table in mapped.items() if table[0] == "raid"}
        self._before, self._began = self._read(), time.monotonic()

    def so_far(self) -> list[ArrayState]:
        states, seconds = self._read(), time.monotonic() - self._began
        for state in states.values():
            before = self._before.get(state.layer)
            if before and before.action and not state.action:
                state.action = before.action
            elif before and state.running and before.action == state.action and state.done_bytes > before.done_bytes:
                state.bytes_per_s = (state.done_bytes - before.done_bytes) / seconds
        return list(states.values())

    def _read(self) -> dict[str, ArrayState]:
        states = [_of_md(name) for name in self._md if (sys_block(name) / "md").exists()]
        if self._volumes:
            statuses = mapper.read_statuses()
            for name, table in self._volumes.items():
                if status := statuses.get(blockdev.known_as(name)):
                    states.append(_of_volume(name, table, status[0]))
        return {state.layer: state for state in states}


def _state(name: str, missing: int, action: str | None, position: str, cap_kib: str | None) -> ArrayState:
    state = ArrayState(layer=name, missing_members=missing)
    if action not in _AT_REST:
        state.action, state.running = action, True
        if sectors := re.fullmatch(r"(\d+) ?/ ?(\d+)", position):
            state.done_bytes, state.total_bytes = 512 * int(sectors[1]), 512 * int(sectors[2])
        state.cap_bytes_per_s = KIB * int(cap_kib.split()[0]) if cap_kib else None
    return state


def _of_md(name: str) -> ArrayState:
    folder = sys_block(name) / "md"
    missing, action = int(read(folder / "degraded") or 0), read(folder / "sync_action")
    state = _state(name, missing, action, read(folder / "sync_completed") or "", read(folder / "sync_speed_max"))
    if state.running and (floor_kib := read(folder / "sync_speed_min")):
        state.floor_bytes_per_s = KIB * int(floor_kib.split()[0])
    # sysfs moves on only at checkpoints, which can be minutes apart. This counts every KiB, in the same terms.
    listed = re.search(rf"^{name} :.*\n(?: .*\n)*? .*% \((\d+)/(\d+)\)", read(procfs("mdstat")) or "", re.MULTILINE)
    if listed:
        state.done_bytes, state.total_bytes = KIB * int(listed[1]), KIB * int(listed[2])
    return state


def _of_volume(name: str, table: list[str], status: list[str]) -> ArrayState:
    health, position, action = status[3:6]
    cap_kib = mapper.option(table, "max_recovery_rate") or read(procfs("sys/dev/raid/speed_limit_max"))
    return _state(name, health.count("D") + health.count("-"), action, position, cap_kib)
