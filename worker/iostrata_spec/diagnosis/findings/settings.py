"""What was not measured: settings worth a look, and what a layer's counters leave out."""

from collections.abc import Iterator

from iostrata_spec.diagnosis.evidence import Evidence
from iostrata_spec.diagnosis.kinds import FOUND_KINDS
from iostrata_spec.diagnosis.report import StackFinding
from iostrata_spec.diagnosis.stack import FoundLayer

_NEARLY_FULL_PERCENT = 80


def findings(evidence: Evidence) -> Iterator[StackFinding]:
    for layer in evidence.stack.layers:
        for code, text in _notes(evidence, layer):
            yield StackFinding(code=code, group="setting", device=layer.device, text=text)
        if unseen := FOUND_KINDS[layer.kind].unseen:
            yield StackFinding(code="cannot-see", group="answer", text=unseen.format(device=layer.device))


def _notes(evidence: Evidence, layer: FoundLayer) -> Iterator[tuple[str, str]]:
    if layer.misaligned and not any(lower.misaligned for lower in evidence.stack.all_beneath(layer)):
        yield (
            "misaligned",
            f"{layer.device} does not start on a 4 KiB boundary, or on one of its disk's physical sectors.",
        )
    if layer.kind == "snapshot_origin":
        yield (
            "classic-snapshot",
            f"{layer.device} has a classic snapshot, so the first write to a chunk copies it first.",
        )
    if layer.kind == "snapshot":
        yield (
            "classic-snapshot",
            f"{layer.device} is a classic snapshot, so the first write to a chunk copies it first.",
        )
    for part, percent in layer.used_percent.items():
        if percent >= _NEARLY_FULL_PERCENT:
            text = f"The thin pool {layer.device} has used {percent:.0f}% of its {part} space."
            yield "thin-pool-nearly-full", f"{text} When that is gone, writes that need more stall or fail."
