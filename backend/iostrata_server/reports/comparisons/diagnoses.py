"""Diagnoses side by side. Nobody controls the application, so a change is described, and gets no verdict."""

from collections.abc import Iterator, Sequence
from statistics import median, quantiles

from iostrata_server.reports.comparisons.compare import Comparison, WatchedLine, WatchedTable
from iostrata_server.reports.comparisons.setup import differences
from iostrata_server.reports.comparisons.subjects import Subject
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.diagnosis.table import cells_of
from iostrata_spec.diagnosis.traffic import alike
from iostrata_spec.findings import Finding
from iostrata_spec.model import refusal
from iostrata_spec.tails import Direction
from iostrata_spec.wording import duration, number

_FEWEST_MOMENTS = 5
_LIKE_RATES = 0.2
_MANY_TIMES = 3
_UNCONTROLLED = "The application is not controlled, so a change may come from what it did, and not from the stack."


def compare_diagnoses(subjects: Sequence[Subject], base: Subject) -> Comparison:
    for subject in subjects:
        if not subject.run.diagnosis:
            raise refusal(
                f"Run {subject.run.id} is not a diagnosis, and a diagnosis compares only with other diagnoses.", "runs"
            )
        if not subject.result.diagnoses:
            raise refusal(f"Run {subject.run.id} has recorded nothing.", "runs")
    diagnoses = {subject.run.id: subject.result.diagnoses[0] for subject in subjects}
    findings = [
        finding
        for run in diagnoses
        if run != base.run.id
        for finding in _changes(base.run.id, diagnoses[base.run.id], run, diagnoses[run])
    ]
    return Comparison(
        runs=[subject.run for subject in subjects],
        base=base.run.id,
        threshold_percent=0,
        differences=differences([subject.setup for subject in subjects], [False] * len(subjects)),
        findings=[*findings, Finding(code="uncontrolled", tone="warning", text=_UNCONTROLLED)],
        workloads=[],
        layers=[],
        changes=[],
        regression=False,
        watched=[
            table
            for direction in diagnoses[base.run.id].directions
            if (table := _table(list(diagnoses.values()), direction))
        ],
    )


def _table(diagnoses: Sequence[Diagnosis], direction: Direction) -> WatchedTable | None:
    """Layers are paired by their devices' names, and stand in the order of the first diagnosis that has them."""
    by_device = [{layer.device: layer for layer in diagnosis.layers} for diagnosis in diagnoses]
    lines = []
    for device in dict.fromkeys(device for layers in by_device for device in layers):
        figures = [layers[device].figures(direction) if device in layers else None for layers in by_device]
        if any(own and own.iops for own in figures):
            title = next(layers[device].title for layers in by_device if device in layers)
            cells = [cells_of(own, traced=False) if own else ["–"] * 3 for own in figures]
            lines.append(WatchedLine(device=device, title=title, figures=figures, cells=cells))
    return WatchedTable(direction=direction, lines=lines) if lines else None


def _changes(base_id: int, before: Diagnosis, run_id: int, after: Diagnosis) -> Iterator[Finding]:
    changes = [change for way in before.directions if (change := _await_change(base_id, before, run_id, after, way))]
    if before.causes and (outcome := _outcome(base_id, before, run_id, after, changes)):
        yield outcome
    yield from changes
    for run, other, own, others in ((base_id, run_id, before, after), (run_id, base_id, after, before)):
        known = {(finding.code, finding.device) for finding in others.causes}
        for finding in (finding for finding in own.causes if (finding.code, finding.device) not in known):
            text = f"Found in run {run}, and not in run {other}: {finding.text}"
            yield Finding(code=finding.code, text=text, figures=finding.figures | {"run": run})


def _outcome(
    base_id: int, before: Diagnosis, run_id: int, after: Diagnosis, changes: Sequence[Finding]
) -> Finding | None:
    """Whether what was done about the first cause helped."""
    first, codes = before.causes[0], [change.code for change in changes]
    remains = any((own.code, own.device) == (first.code, first.device) for own in after.causes[:1])
    fell = [change for change in changes if change.code == "await-lower"]
    if fell and "await-higher" not in codes:
        fell.sort(key=lambda change: change.figures["await_us"] / change.figures["base_await_us"])
        awaits = ((own.workload, own.figures["await_us"], own.figures["base_await_us"]) for own in fell)
        falls = (f"{way}s take {duration(now_us)}, down from {duration(was_us)}" for way, now_us, was_us in awaits)
        text = f"Run {run_id} is faster than run {base_id}: {', and '.join(falls)}. The main cause in run {base_id} is "
        text += "still the main one." if remains else "no longer the main one." if after.causes else "gone."
        return Finding(code="helped", tone="better", text=text)
    if remains:
        text = f"The main cause in run {base_id} is still the main one in run {run_id}: {after.causes[0].text}"
        return Finding(code="cause-remains", tone="worse", text=text)
    if any(after.waterfalls.values()):
        text = f"The main cause in run {base_id} is no longer the main one in run {run_id}."
        return Finding(code="cause-gone", tone="neutral" if "await-higher" in codes else "better", text=text)
    return None


def _awaits_us(diagnosis: Diagnosis, direction: Direction) -> list[float]:
    return [moment.await_us for moment in diagnosis.over_time[direction] if moment.await_us]


def _is_many_times(old: Sequence[float], new: Sequence[float], old_us: float, new_us: float) -> bool:
    """In the mean and in the median moment too, so that one spike does not make it so."""
    ratios = new_us / old_us, median(new or [new_us]) / median(old or [old_us])
    return min(ratios) >= _MANY_TIMES or max(ratios) <= 1 / _MANY_TIMES


def _usual_range_us(diagnosis: Diagnosis, direction: Direction) -> tuple[float, float] | None:
    """Of eight in ten moments."""
    awaits = _awaits_us(diagnosis, direction)
    if len(awaits) < _FEWEST_MOMENTS:
        return None
    deciles = quantiles(awaits, n=10, method="inclusive")
    return deciles[0], deciles[-1]


def _rate(diagnosis: Diagnosis, direction: Direction) -> float:
    moments = diagnosis.over_time[direction]
    return sum(moment.iops * moment.seconds for moment in moments) / sum(moment.seconds for moment in moments)


def _await_change(
    base_id: int, before: Diagnosis, run_id: int, after: Diagnosis, direction: Direction
) -> Finding | None:
    old_us, new_us = (sum(share.us for share in own.waterfalls[direction]) for own in (before, after))
    if not old_us and not new_us:
        return None
    if not old_us or not new_us:
        text = f"Cannot compare {direction}s: run {run_id if old_us else base_id} has too few that were timed."
        return Finding(code="cannot-compare", text=text)
    old_iops, new_iops = _rate(before, direction), _rate(after, direction)
    text = f"{direction.capitalize()}s take {duration(new_us)} in run {run_id} ({number(new_iops)} IOPS), and "
    text += f"{duration(old_us)} in run {base_id} ({number(old_iops)} IOPS). "
    old, new = _usual_range_us(before, direction), _usual_range_us(after, direction)
    code = "cannot-compare"
    is_apart = old and new and ((new[1] < old[0] and new_us < old_us) or (new[0] > old[1] and new_us > old_us))
    if is_apart or _is_many_times(_awaits_us(before, direction), _awaits_us(after, direction), old_us, new_us):
        code = "await-lower" if new_us < old_us else "await-higher"
        times = f"That is a factor of {number(max(old_us, new_us) / min(old_us, new_us))}."
        text += "The gap is wider than they varied within either watch." if is_apart else times
        text += " The loads differ too." * (not alike(old_iops, new_iops, _LIKE_RATES))
    elif old is None or new is None:
        text += "Cannot tell whether that is a change, since a watch was too short to show how much they vary."
    else:
        text += "Cannot tell whether that is a change, since they varied as much within a watch."
    figures = {"run": run_id, "await_us": new_us, "base_await_us": old_us, "iops": new_iops, "base_iops": old_iops}
    return Finding(code=code, text=text, workload=direction, figures=figures)
