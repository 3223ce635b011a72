"""Weighs causes by how much of the application's waiting each explains."""

from collections.abc import Sequence

from iostrata_spec.diagnosis.advising import advise
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding

# What one row explains follows from the rows above it, as a full queue does from a backup. So each is credited only
# with what those leave unexplained. A code that is not here is in the last row.
_FROM_ROOT_TO_SYMPTOM = (
    {"stalled"},
    {"slow-member", "cgroup-cap", "file-lock", "swapping", "read-ahead", "copy-on-write", "first-write", "bitmap"},
    {"busy-process", "discards", "syncing", "read-modify-write", "memory-pressure"},
    {"contention", "slow-flush", "dirty-throttling"},
    {"journal", "rate-cap", "write-throttling", "long-tail", "busy-thread", "slow-layer"},
    {"full-queue"},
)
_LEAST_SHARE_PERCENT = 10
# They need attention, however little of this watch's waiting they explain.
_ALWAYS_LISTED = ("stalled", "degraded", "slow-spell")
_OF_SEVERAL_DEVICES = ("slow-member", "slow-layer", "degraded", "syncing", "cgroup-cap")


def ranked(window: Window, findings: Sequence[Finding]) -> list[Finding]:
    """Gives each finding its share, and returns those that count as causes, the weightiest first."""
    layers = {layer.device: layer for layer in window.stack.layers}

    def row_of(finding: Finding) -> int:
        layer = layers.get(finding.device or "")
        # A disk's await grows with its load, so it says less than a layer's own time does.
        code = "" if finding.code == "slow-layer" and layer and layer.passing == "end" else finding.code
        return next(
            (row for row, codes in enumerate(_FROM_ROOT_TO_SYMPTOM) if code in codes), len(_FROM_ROOT_TO_SYMPTOM)
        )

    unexplained = 1.0
    for row in sorted(set(map(row_of, findings))):
        in_row = [finding for finding in findings if row_of(finding) == row]
        for finding in in_row:
            layer = layers.get(finding.device or "")
            if finding.share_percent is None:
                finding.share_percent = 100 * window.share_at(layer) if layer else 0
            finding.share_percent = unexplained * min(100, max(0, finding.share_percent))
        unexplained -= max(finding.share_percent or 0 for finding in in_row) / 100
    listed = [own for own in findings if (own.share_percent or 0) >= _LEAST_SHARE_PERCENT or own.code in _ALWAYS_LISTED]
    listed.sort(key=lambda own: (own.code != "stalled", -round(own.share_percent or 0)))
    # An array's disks reach their limit together, which is one cause.
    first_of_code = {finding.code: finding for finding in reversed(listed)}
    listed = [own for own in listed if own is first_of_code[own.code] or own.code in _OF_SEVERAL_DEVICES]
    advised: set[str | None] = set()
    for finding in (*listed, *(own for own in findings if all(own is not cause for cause in listed))):
        advise(finding, layers.get(finding.device or ""))
        if finding.advice in advised:
            finding.advice = None
        advised.add(finding.advice)
    for finding in listed:
        if (finding.share_percent or 0) >= _LEAST_SHARE_PERCENT and finding.code not in _ALWAYS_LISTED:
            explains = f"This explains about {5 * round((finding.share_percent or 0) / 5)}% of the waiting."
            finding.advice = f"{explains} {finding.advice or ''}".strip()
    return listed
