"""An array that is syncing, being scrubbed or degraded."""

import shlex
from collections.abc import Iterator

from iostrata_spec.diagnosis.findings.remedies import guarded, holds, writing
from iostrata_spec.diagnosis.recording import ArrayState
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, Remedy, cause
from iostrata_spec.units import KIB, format_duration
from iostrata_spec.wording import counted, rate

_ACTIONS = {
    "resync": "resyncing",
    "recover": "rebuilding a member",
    "check": "being scrubbed",
    "repair": "being scrubbed and repaired",
    "reshape": "being reshaped",
}
# md's own default for the lowest rate, in KiB/s.
_LOWEST_RATE = 1000
_SCRUB_ADVICE = "Have scrubs run when the load is lowest. A watch during one gives a command that slows it."
_FLOOR = "sync_speed_min"


def findings(window: Window) -> Iterator[Finding]:
    for array in window.recording.arrays:
        layer = window.stack[array.layer]
        if array.action:
            finding = _syncing(window, layer, array, _ACTIONS.get(array.action, array.action))
            # The sync's part of what the members move.
            own, members = window.whole.both(layer), window.whole.both(*window.stack.members(layer))
            finding.share_percent = (
                100 * window.share_at(layer) * max(0.1, 1 - 2 * own.sectors / (members.sectors or 1))
            )
            finding.share_percent *= _share_of_waiting_during(window, array)
            if window.recording.past and array.action in ("check", "repair"):
                finding.advice = _SCRUB_ADVICE
            yield finding
        if array.missing_members:
            text = f"{layer.device} is degraded: it lacks {counted(array.missing_members, 'member')} in sync."
            if window.recording.past:
                text = f"{layer.device} was degraded: it lacked {counted(array.missing_members, 'member')} in sync."
            yield cause("degraded", layer.device, text, share=0, advice="Replace the missing member.")


def _share_of_waiting_during(window: Window, array: ArrayState) -> float:
    if not array.active_s:
        return 1
    (from_s, to_s), top = array.active_s, window.stack.top
    during = (part for part in window.over_time if part.interval.start_s <= to_s and from_s <= part.interval.end_s)
    return sum(part.waited_ms(top) for part in during) / (window.whole.waited_ms(top) or 1)


def _syncing(window: Window, layer: FoundLayer, array: ArrayState, doing: str) -> Finding:
    active_s = array.active_s
    when = window.during(active_s[0], active_s[1] - active_s[0]) if active_s else "for part of the time"
    finding = cause("syncing", layer.device, f"{layer.device} was {doing} {when}.")
    if not array.running:
        return finding
    if window.recording.past:
        pace = f", at {rate(array.bytes_per_s)}" if array.bytes_per_s else ""
        finding.text = f"{layer.device} was {doing}{pace}."
        return finding
    finding.text = f"{layer.device} is {doing}"
    if array.total_bytes:
        finding.text += f", and is {min(99, round(100 * array.done_bytes / array.total_bytes))}% done"
    if array.bytes_per_s:
        left_s = (array.total_bytes - array.done_bytes) / array.bytes_per_s
        finding.text += f". At {rate(array.bytes_per_s)}, it has about {format_duration(left_s)} left"
        finding.figures = {"bytes_per_s": array.bytes_per_s, "seconds_left": left_s}
        finding.remedy = _slower_sync(layer, array, round(array.bytes_per_s / 2 / KIB))
    if array.cap_bytes_per_s:
        finding.text += f". Its cap is {rate(array.cap_bytes_per_s)}"
        finding.figures["cap_bytes_per_s"] = array.cap_bytes_per_s
    finding.text += "."
    if _restores_redundancy(array):
        finding.text += " Do not slow it down: the array lacks redundancy until it is whole."
    return finding


def _restores_redundancy(array: ArrayState) -> bool:
    return bool(array.missing_members) or array.action == "recover"


def _slower_sync(layer: FoundLayer, array: ArrayState, rate_kib: int) -> Remedy | None:
    cap = layer.settings.get("sync_speed_max")
    if cap is None or rate_kib <= _LOWEST_RATE or _restores_redundancy(array):
        return None
    folder = f"/sys/block/{layer.kernel_name}/md"
    file = f"{folder}/sync_speed_max"
    # A member may have failed since the watch.
    unchanged = [_limit_holds(file, cap), holds(f"{folder}/degraded", 0)]
    risk = "The sync takes twice as long"
    risk += ", and until it ends a failed member can lose data. " if array.action == "resync" else ". "
    risk += "The cap outlasts it and would slow a rebuild too, so undo this when the sync ends or a member fails."
    capping, floor = writing(layer, file, cap, rate_kib, risk=risk, unchanged=unchanged), layer.settings.get(_FLOOR)
    if floor is None or (array.floor_bytes_per_s or 0) <= KIB * rate_kib:
        return capping
    # md heeds the cap only above its lowest rate.
    floor_file = f"{folder}/{_FLOOR}"
    command = f"echo {_LOWEST_RATE} > {shlex.quote(floor_file)} && echo {rate_kib} > {shlex.quote(file)}"
    undo = f"{capping.undo}; echo {shlex.quote(floor)} > {shlex.quote(floor_file)}"
    risk = risk.replace("twice as long", "twice as long or more")
    return guarded(
        layer, f"{_FLOOR} and {capping.setting}", [*unchanged, _limit_holds(floor_file, floor)], command, undo, risk
    )


def _limit_holds(file: str, limit: str) -> str:
    """It reads as "200000 (system)" or as "5000 (local)"."""
    return holds(file, ".* (system)" if limit == "system" else f"{limit} (local)")
