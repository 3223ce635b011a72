"""The result of imported measurements. They have no rounds to pair, so intervals are Welch's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from iostrata_server.analysis.checks.catalogue import FailedCheck
from iostrata_server.analysis.findings.changes import change_findings, losses_first
from iostrata_server.analysis.findings.layers import check_findings, completion_only_findings, plain_figures
from iostrata_server.analysis.findings.unlike import withdraw_across_fio_versions
from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.result import Result, RowKey
from iostrata_server.analysis.statistics.estimates import Standard
from iostrata_server.analysis.table import Entry, result_with, row_of
from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.analysis.trials.shape import Shape
from iostrata_server.schema import View
from iostrata_spec.findings import Finding
from iostrata_spec.wording import counted

THRESHOLD_PERCENT = 3


class Measured(View):
    """One imported trial."""

    shape: Shape = Shape()
    figures: dict[Metric, float]
    # (percentile, µs)
    latency_curve: list[tuple[float, float]] = []
    curve_has_submission: bool = False
    sync_curve: list[tuple[float, float]] = []
    checks: list[FailedCheck] = []
    # Of its reads, when the text has the device's counters.
    device_read_share: float | None = None
    from_iostat: bool = False
    overlaps_fsync: bool | None = None
    # Tells apart two runs whose figures came out the same.
    pid: int | None = None
    # It is from one of fio's clat logs.
    mean_lacks_submission: bool = False


@dataclass(frozen=True)
class Assigned:
    step: int
    group: str
    workload: str
    measured: Measured


def swept_name(setting: str, value: int | None) -> str:
    """Of a variant that is one number of jobs, or one depth."""
    return counted(value or 0, "job") if setting == "jobs" else f"Depth {value}"


def analyse_import(assigned: Sequence[Assigned], groups: Sequence[str], layered: bool) -> Result:
    """Each layer is compared with the nearest one beneath that has the workload, and each variant with the first."""
    assigned, repeats = _without_repeats(assigned)
    cells: dict[str, dict[str, list[Assigned]]] = defaultdict(lambda: defaultdict(list))
    for item in assigned:
        cells[item.workload][item.group].append(item)
    metrics: dict[str, Metric] = {}
    entries = []
    unlike: list[Finding] = []
    for workload, by_group in cells.items():
        metrics[workload] = _primary_metric([item.measured for own in by_group.values() for item in own])
        present = [group for group in groups if group in by_group]
        for index, group in enumerate(present):
            against = present[index - 1 if layered else 0] if index else None
            key = RowKey(workload=workload, group=group)
            trials = [_measurement_of(item, key, number) for number, item in enumerate(by_group[group], 1)]
            entries.append(Entry(key, name=group, title=group, against=against, measurements=trials))
            unlike += _unlike(by_group[group], by_group[against or group][0])
    rows = [row_of(entry, metrics[entry.key.workload]) for entry in entries]
    paced = cells.keys() - {item.workload for item in assigned if not item.measured.shape.is_paced}
    result = result_with(rows, entries, metrics, Standard(THRESHOLD_PERCENT), has_rounds=False, paced=paced)
    result.trials = [trial.shown_under(entry.name) for entry in entries for trial in entry.measurements]
    withdrawn = list(withdraw_across_fio_versions(result))
    told = _findings(_with_prose_quoted(result))
    result.findings = [
        *withdrawn,
        *result.findings,
        *told,
        *repeats,
        *unlike,
        *completion_only_findings(result),
        *_unchecked(result, assigned),
    ]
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
    present = {metric for trial in measured for metric in trial.figures}
    if present and all(metric.endswith("_us") for metric in present):  # fio's latency logs
        # Without counts a mix has no mean of both directions, so the slower one stands for it.
        means = [metric for metric in sorted(present) if metric.endswith("lat_mean_us")] or sorted(present)
        slower = max(means, key=lambda metric: max(trial.figures.get(metric, 0) for trial in measured))
        return "lat_mean_us" if "lat_mean_us" in present else slower
    sizes = {trial.shape.block_size_bytes for trial in measured} - {None}
    if len(sizes) > 1 or any(
        trial.from_iostat or (trial.figures and "iops" not in trial.figures) for trial in measured
    ):
        return "bw_bytes_per_s"
    return measured[0].shape.primary_metric


def _measurement_of(item: Assigned, key: RowKey, number: int) -> Measurement:
    measured = item.measured
    curve: Metric = "lat_p99_us" if measured.curve_has_submission else "clat_p99_us"
    return Measurement(
        key=key,
        step=item.step,
        round=number,
        figures=measured.figures,
        checks=measured.checks,
        printed_curves={curve: measured.latency_curve, "sync_p99_us": measured.sync_curve},
        device_read_share=measured.device_read_share if measured.shape.read_percent == 100 else None,
        overlaps_fsync=measured.overlaps_fsync,
    )


def _with_prose_quoted(result: Result) -> Result:
    """A heading may be a sentence, which would run into ours."""
    rows = [
        row.model_copy(update={"title": f"“{row.title}”"}) if row.title.count(" ") > 2 else row for row in result.rows
    ]
    return result.model_copy(update={"rows": rows})


def _findings(result: Result) -> Iterator[Finding]:
    primary = [change for change in result.changes if change.primary]
    yield from check_findings(result, invalidating=True)
    yield from change_findings(sorted(primary, key=losses_first), result, repeat="trial")
    if not primary:
        yield from plain_figures(result)
    yield from check_findings(result, invalidating=False)


def _unlike(own: Sequence[Assigned], reference: Assigned) -> Iterator[Finding]:
    """The user may mean it. That is certain only of a variant named after its jobs or depth."""
    for invalid in own:
        shape = invalid.measured.shape
        meant = [name for name in ("jobs", "depth") if invalid.group == swept_name(name, getattr(shape, name))]
        if differences := shape.model_copy(update=dict.fromkeys(meant)).differences(reference.measured.shape):
            where = "among its own trials" if invalid.group == reference.group else f"from {reference.group}"
            text = f"On {invalid.workload}, fio's options for {invalid.group} differ {where}: {', '.join(differences)}."
            yield Finding(
                code="unlike-workloads", tone="warning", text=text, workload=invalid.workload, step=invalid.step
            )
            return


def _unchecked(result: Result, assigned: Sequence[Assigned]) -> Iterator[Finding]:
    text = "These figures were imported, and have had only the checks that their text allows."
    if tables := sum(item.measured.from_iostat for item in assigned):
        text += f" For {counted(tables, 'trial')} they come from a device's counters, "
        text += "which count all its I/O and not only fio's."
    if logs := sum(item.measured.mean_lacks_submission for item in assigned):
        text += f" For {counted(logs, 'trial')} the mean latency is from a clat log, and leaves out submission."
    yield Finding(code="imported", tone="warning", text=text, workload=result.workloads[0].name if assigned else None)
