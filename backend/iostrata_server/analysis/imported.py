"""The result of imported measurements. They have no rounds to pair, so intervals are Welch's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from iostrata_server.analysis.analyse import set_against_references
from iostrata_server.analysis.checks import FailedCheck
from iostrata_server.analysis.comparison import Contrast, judge, unpaired
from iostrata_server.analysis.figures import Metric, metrics_in, pooled
from iostrata_server.analysis.findings import change_findings, check_findings, plain_figures
from iostrata_server.analysis.result import Finding, Result, Row, TrialResult, WorkloadResult
from iostrata_server.analysis.shape import Shape
from iostrata_server.analysis.unlike import withdraw_across_fio_versions
from iostrata_server.analysis.wording import counted
from iostrata_server.schema import View

THRESHOLD_PERCENT = 3


class Measured(View):
    """One imported trial."""

    shape: Shape = Shape()
    figures: dict[Metric, float]
    # (percentile, µs)
    latency_curve: list[tuple[float, float]] = []
    sync_curve: list[tuple[float, float]] = []
    checks: list[FailedCheck] = []
    # Of its reads, when the text has the device's counters.
    device_read_share: float | None = None
    from_iostat: bool = False
    overlaps_fsync: bool | None = None
    # Tells apart two runs whose figures came out the same.
    pid: int | None = None


@dataclass(frozen=True)
class Assigned:
    step: int
    group: str
    workload: str
    measured: Measured


def analyse_import(assigned: Sequence[Assigned], groups: Sequence[str], layered: bool) -> Result:
    """Each layer is compared with the nearest one beneath that has the workload, and each variant with the first."""
    cells: dict[str, dict[str, list[Assigned]]] = defaultdict(lambda: defaultdict(list))
    assigned, repeats = _without_repeats(assigned)
    for each in assigned:
        cells[each.workload][each.group].append(each)
    result = Result(workloads=[], threshold_percent=THRESHOLD_PERCENT, rows=[], changes=[], drifts=[], trials=[])
    contrasts = []
    unlike: list[Finding] = []
    for workload, by_group in cells.items():
        primary = _primary_metric([each.measured for own in by_group.values() for each in own])
        result.workloads.append(WorkloadResult(name=workload, primary_metric=primary))
        present = [group for group in groups if group in by_group]
        trials = {group: [_trial(each, n) for n, each in enumerate(by_group[group], 1)] for group in present}
        metrics = metrics_in(trial.figures for own in trials.values() for trial in own)
        for index, group in enumerate(present):
            against = present[index - 1 if layered else 0] if index else None
            result.trials += trials[group]
            result.rows.append(_row(by_group[group], against, primary))
            unlike += _unlike(by_group[group], by_group[against or group][0])
            for metric in metrics if against else ():
                estimate = unpaired(trials[against or ""], trials[group], metric)
                contrasts.append(Contrast(group, against or "", workload, metric, metric == primary, estimate))
    result.changes = judge(contrasts, THRESHOLD_PERCENT)
    set_against_references(result)
    withdrawn = list(withdraw_across_fio_versions(result))
    told = _findings(_with_prose_quoted(result))
    result.findings = [*withdrawn, *told, *repeats, *unlike, *_unchecked(result, assigned)]
    return result


def _without_repeats(assigned: Sequence[Assigned]) -> tuple[list[Assigned], list[Finding]]:
    """A result that was pasted again is no second trial, and would make the first look certain."""
    copies: dict[tuple[object, ...], list[Assigned]] = defaultdict(list)
    for entry in assigned:
        same = (entry.measured.pid, *entry.measured.figures.items()) if entry.measured.figures else (entry.step,)
        copies[entry.group, entry.workload, *same].append(entry)
    left_out: dict[tuple[str, str], list[Assigned]] = defaultdict(list)
    for first, *others in copies.values():
        left_out[first.group, first.workload] += others
    findings = [
        Finding(
            code="repeated-result",
            tone="warning",
            text=f"{group} has {counted(len(others), 'exact repeat')} of a result on {workload}. "
            "Repeats are not counted.",
            workload=workload,
            layer=group,
            figures={"repeats": len(others)},
        )
        for (group, workload), others in left_out.items()
        if others
    ]
    return [own[0] for own in copies.values()], findings


def _primary_metric(measured: Sequence[Measured]) -> Metric:
    sizes = {each.shape.block_size_bytes for each in measured} - {None}
    if len(sizes) > 1 or any(each.from_iostat or (each.figures and "iops" not in each.figures) for each in measured):
        return "bw_bytes_per_s"
    return measured[0].shape.primary_metric


def _is_valid(measured: Measured) -> bool:
    return bool(measured.figures) and not any(check.invalidates for check in measured.checks)


def _trial(assigned: Assigned, number: int) -> TrialResult:
    measured = assigned.measured
    return TrialResult(
        step=assigned.step,
        layer=assigned.group,
        workload=assigned.workload,
        round=number,
        control=False,
        started_ms=0,
        ended_ms=0,
        valid=_is_valid(measured),
        figures=measured.figures,
        checks=measured.checks,
        cross_checked=False,
    )


def _row(own: Sequence[Assigned], against: str | None, primary: Metric) -> Row:
    valid = [each.measured for each in own if _is_valid(each.measured)]
    figures, intervals = pooled([each.figures for each in valid])
    estimates = [estimate for each in own if (estimate := _device_side(each.measured, primary))]
    return Row(
        layer=own[0].group,
        title=own[0].group,
        workload=own[0].workload,
        against=against,
        trials=len(own),
        valid_trials=len(valid),
        figures=figures,
        intervals=intervals,
        device_side_estimate=fmean(estimates) if estimates and not valid else None,
        overlaps_fsync=valid[-1].overlaps_fsync if valid else None,
        # Percentiles of several trials cannot be merged without their histograms.
        latency_curve=valid[0].latency_curve if len(valid) == 1 else [],
        sync_curve=valid[0].sync_curve if len(valid) == 1 else [],
        sync_mean_us=figures.get("sync_mean_us"),
    )


def _device_side(measured: Measured, primary: Metric) -> float | None:
    codes = {check.code for check in measured.checks if check.invalidates}
    share = measured.device_read_share or 0
    if codes != {"reads-not-from-device"} or measured.shape.read_percent != 100 or share < 0.001:
        return None
    return share * measured.figures.get(primary, 0)


def _with_prose_quoted(result: Result) -> Result:
    """A heading may be a sentence, which would run into ours."""
    rows = [
        row.model_copy(update={"title": f"“{row.title}”"}) if row.title.count(" ") > 2 else row for row in result.rows
    ]
    return result.model_copy(update={"rows": rows})


def _findings(result: Result) -> Iterator[Finding]:
    primary = [change for change in result.changes if change.primary]
    yield from check_findings(result, invalidating=True)
    for change in sorted(primary, key=lambda each: (not each.confirmed, -abs(each.change_percent or 0))):
        yield from change_findings(change, result, repeat="trial")
    if not primary:
        yield from plain_figures(result)
    yield from check_findings(result, invalidating=False)


def _unlike(own: Sequence[Assigned], reference: Assigned) -> Iterator[Finding]:
    """The user may mean it, as when the variants are numbers of jobs."""
    for each in own:
        if differences := each.measured.shape.differences(reference.measured.shape):
            where = "among its own trials" if each.group == reference.group else f"from {reference.group}"
            text = f"On {each.workload}, fio's options for {each.group} differ {where}: {', '.join(differences)}."
            yield Finding(code="unlike-workloads", tone="warning", text=text, workload=each.workload, step=each.step)
            return


def _unchecked(result: Result, assigned: Sequence[Assigned]) -> Iterator[Finding]:
    text = "These figures were imported, and have had only the checks that their text allows."
    if tables := sum(each.measured.from_iostat for each in assigned):
        text += (
            f" For {counted(tables, 'trial')} they are iostat's, which counts all I/O on a device and not only fio's."
        )
    yield Finding(code="imported", tone="warning", text=text, workload=result.workloads[0].name if assigned else None)
