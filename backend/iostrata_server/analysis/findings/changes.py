"""The sentence for a change between two rows."""

from collections.abc import Iterable, Iterator, Sequence

from iostrata_server.analysis.result import Change, Result, Row
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER
from iostrata_server.analysis.wording import (
    METRIC_NAMES,
    amount,
    between,
    excludes_zero,
    percent,
    signed,
    span,
    within,
)
from iostrata_spec.findings import Finding
from iostrata_spec.wording import counted, duration


def change_figures(value: float | None, interval: tuple[float, float] | None, **more: float | None) -> dict[str, float]:
    low, high = interval or (None, None)
    figures = {"change_percent": value, "low_percent": low, "high_percent": high, **more}
    return {name: figure for name, figure in figures.items() if figure is not None}


def change_findings(changes: Sequence[Change], result: Result, repeat: str = "round") -> list[Finding]:
    """In the order given."""
    unsure = without_interval(changes)
    return [finding for change in changes for finding in _change_finding(change, unsure, result, repeat)]


def no_layer_costs(changes: Sequence[Change], result: Result) -> Iterator[Finding]:
    """The answer that several changes give together, when each alone would be a footnote."""
    bounds = [
        (max(map(abs, own.interval_percent)), own)
        for own in changes
        if own.verdict == "no-difference" and own.interval_percent
    ]
    if len(bounds) < max(2, len(changes)):
        return
    bound, widest = max(bounds, key=lambda pair: pair[0])
    if row := result.row(widest.layer, widest.workload):
        metrics = " or ".join(dict.fromkeys(METRIC_NAMES[own.metric] for own in changes))
        text = f"No layer changes {metrics} by more than {percent(bound)}%, among those that were compared. "
        text += f"That is the far end of the widest interval, which is for {row.title} on {widest.workload}."
        yield Finding(code="no-layer-differs", text=text, figures={"within_percent": bound})


def losses_first(change: Change) -> tuple[bool, float]:
    """A sorting key: confirmed losses, confirmed gains, and then the rest by size."""
    value = change.change_percent or 0
    if not change.confirmed:
        return True, -abs(value)
    return False, value if change.metric in HIGHER_IS_BETTER else -value


def without_interval(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change.verdict == "too-few-trials"]


def is_minor(change: Change, threshold_percent: float) -> bool:
    within_threshold = change.change_percent is not None and abs(change.change_percent) < threshold_percent
    return not change.confirmed and (within_threshold or change.verdict == "no-difference")


def may_be_noise(change: Change, unsure: Sequence[Change], repeat: str) -> str:
    """The end of a sentence that has given a change with no interval. Only the first of the `unsure` warns."""
    if unsure and change is not unsure[0]:
        return f", in {counted(change.trials, repeat)}."
    others = len(unsure) - 1
    like = f", like the other {counted(others, 'change') if others > 1 else 'change'}" if others > 0 else ""
    return f". With {counted(change.trials, repeat)}, that may be noise{like}."


def _change_finding(change: Change, unsure: Sequence[Change], result: Result, repeat: str) -> Iterator[Finding]:
    row, base = result.row(change.layer, change.workload), result.row(change.against, change.workload)
    if row is None or base is None or change.verdict == "not-comparable":
        return
    what = f"{METRIC_NAMES[change.metric]} on {change.workload}"
    value, interval = change.change_percent, change.interval_percent
    finding = Finding(code=change.verdict, text="", workload=change.workload, layer=change.layer)
    finding.figures = change_figures(value, interval, trials_needed=change.trials_needed)
    finding.is_minor = is_minor(change, result.threshold_percent)
    if value is None:
        if not base.valid_trials and row.valid_trials:
            yield _reference_invalid(change, row, base, what)
        return
    shows = f"{row.title} shows {signed(value)} {what} against {base.title}"
    if interval is None:
        finding.text = shows + may_be_noise(change, unsure, repeat)
    elif change.confirmed and change.metric not in HIGHER_IS_BETTER:
        finding.tone = "worse" if value > 0 else "better"
        before, after = (duration(side.figures[change.metric]) for side in (base, row))
        finding.text = f"{row.title} {'raises' if value > 0 else 'lowers'} {what} by {percent(abs(value))}% "
        finding.text += f"({span(interval)}), from {before} with {base.title} to {after}."
    elif change.confirmed:
        finding.tone = "worse" if value < 0 else "better"
        verb = f"costs {percent(-value)}% of" if value < 0 else f"gives {percent(value)}% more"
        finding.text = f"{row.title} {verb} {what} ({span(interval)})"
        if value < 0 and (row.added_sync_us or 0) > max(0, row.added_latency_us or 0):
            finding.figures["added_sync_us"] = added = row.added_sync_us or 0
            finding.text += f" and adds {duration(added)} to each sync"
        elif value < 0 < (added := row.added_latency_us or 0):
            finding.figures["added_latency_us"] = added
            finding.text += f" and adds {duration(added)}" + " to each request" * ("sync_mean_us" in row.figures)
        finding.text += f", against {base.title}."
    elif change.verdict == "no-difference" and excludes_zero(interval):
        finding.text = f"{shows} ({between(interval)}), which is too small to count as better or worse."
    elif change.verdict == "no-difference":
        finding.text = f"No difference found for {row.title} in {what}, within {within(interval)} of {base.title}."
    elif change.verdict == "inconclusive":
        finding.text = f"{shows}, but a drift of the bottom layer could account for it."
    else:
        finding.text = f"{shows} ({between(interval)}), {too_little_evidence(change)}"
    yield finding


def too_little_evidence(change: Change) -> str:
    """The end of a sentence that has given the change and its interval."""
    among = " among this many comparisons" if change.would_stand_alone else ""
    return f"which is too little evidence to tell{among}."


def _reference_invalid(change: Change, row: Row, base: Row, what: str) -> Finding:
    text = f"What {row.title} costs in {what} is not known: its reference, {base.title}, is invalid."
    finding = Finding(code="reference-invalid", tone="warning", text=text, workload=row.workload, layer=row.layer)
    if base.device_side_estimate and change.estimate_percent is not None:
        finding.figures = {"estimate": base.device_side_estimate, "estimate_percent": change.estimate_percent}
        finding.text += f" Estimate from the device's counters: {amount(change.metric, base.device_side_estimate)}, "
        finding.text += f"which would make it {signed(change.estimate_percent)}."
    return finding
