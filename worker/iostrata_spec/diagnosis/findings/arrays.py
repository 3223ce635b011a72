"""An array that is syncing, being scrubbed or degraded."""

from collections.abc import Iterator

from iostrata_spec.diagnosis.evidence import Evidence
from iostrata_spec.diagnosis.findings.queues import writing
from iostrata_spec.diagnosis.recording import ArrayState
from iostrata_spec.diagnosis.report import StackFinding
from iostrata_spec.diagnosis.stack import FoundLayer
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


def findings(evidence: Evidence) -> Iterator[StackFinding]:
    for array in evidence.recording.arrays:
        layer = evidence.stack[array.layer]
        if array.action:
            yield _syncing(layer, array, _ACTIONS.get(array.action, array.action))
        if array.missing_members:
            text = f"{layer.device} is degraded: it lacks {counted(array.missing_members, 'member')} in sync."
            yield StackFinding(code="degraded", device=layer.device, text=text)


def _syncing(layer: FoundLayer, array: ArrayState, doing: str) -> StackFinding:
    finding = StackFinding(
        code="syncing", device=layer.device, text=f"{layer.device} was {doing} for part of the time."
    )
    if not array.running:
        return finding
    finding.text = f"{layer.device} is {doing}"
    if array.total_bytes:
        finding.text += f", and is {100 * array.done_bytes // array.total_bytes}% done"
    if array.bytes_per_s:
        left_s = (array.total_bytes - array.done_bytes) / array.bytes_per_s
        finding.text += f". At {rate(array.bytes_per_s)}, it has about {format_duration(left_s)} left"
        finding.figures = {"bytes_per_s": array.bytes_per_s, "seconds_left": left_s}
        slower_kib = round(array.bytes_per_s / 2 / KIB)
        if "sync_speed_max" in layer.settings and slower_kib > _LOWEST_RATE:
            file = f"/sys/block/{layer.kernel_name}/md/sync_speed_max"
            finding.remedy = writing(layer, "sync_speed_max", file, layer.settings["sync_speed_max"], slower_kib)
    if array.cap_bytes_per_s:
        finding.text += f". Its cap is {rate(array.cap_bytes_per_s)}"
        finding.figures["cap_bytes_per_s"] = array.cap_bytes_per_s
    finding.text += "."
    return finding
