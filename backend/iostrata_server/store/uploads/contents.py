"""What a text holds, in the units that a user assigns: one fio run, or one stretch of iostat tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from iostrata_server.analysis.checks.pasted import calls_fsync, checks_of, device_read_share, fsync_overlap, sync_times
from iostrata_server.analysis.imported import Measured
from iostrata_server.analysis.trials.figures import Figures, Metric, for_direction
from iostrata_server.analysis.trials.shape import READ_SHARE_STEP, Shape
from iostrata_server.formats.pasted import Reading
from iostrata_server.formats.pasted.iostat_averages import DeviceTable
from iostrata_server.formats.pasted.iostat_columns import by_row, columns_of
from iostrata_server.formats.pasted.model import Figures as Printed
from iostrata_server.formats.pasted.model import (
    FioResult,
    IostatReport,
    PastedWorkload,
    Problem,
    Span,
)
from iostrata_server.formats.pasted.recordings import diagnosed
from iostrata_server.formats.pasted.table_times import even_parts, times_of
from iostrata_server.schema import View
from iostrata_spec.codes import Code
from iostrata_spec.diagnosis.clock import Clock
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.units import KIB

_MOST_MOMENTS = 240
_ROUNDING_S = 0.001
_MOST_CHARTED_DEVICES = 12
_CHARTED_COLUMNS = ("tps", "kB/s", "await", "aqu-sz", "areq-sz", "rqm/s", "%util")
_PATTERNS = {
    "random": re.compile(r"\b(?:rand(?:om|read|write|rw)?|rnd)\b", re.IGNORECASE),
    "sequential": re.compile(r"\bseq(?:uential|read|write)?\b", re.IGNORECASE),
}


class DeviceMeans(View):
    name: str
    # By the column names of today's `iostat -xk`.
    values: dict[Code, float]
    # For the busiest devices, means over equal numbers of tables.
    over_time: dict[Code, list[float | None]] = {}


class Stretch(View):
    # Not counting one since boot.
    tables: int
    # With no other table, the means are since boot.
    has_since_boot: bool
    devices: list[DeviceMeans]
    # Where each mean over time ends, in seconds, if the tables have timestamps. Otherwise, its first table's number.
    # A gap has a moment too, with no means.
    moments: list[float] = []
    timed: bool = False
    clock: Clock | None = None


class Item(View):
    first_line: int
    last_line: int
    # What the text around it says.
    heading: str | None
    label: str | None
    # The setting that the text's commands vary, such as "Stripesize 8K".
    setup: str | None = None
    target: str | None = None
    # From fio's disk statistics.
    devices: list[str] = []
    hosts: list[str]
    job: str | None = None
    fio_version: str | None = None
    engine: str | None = None
    workload: str
    # None for an iostat table since boot, which is no measurement.
    measured: Measured | None
    stretch: Stretch | None = None


class Contents(View):
    items: list[Item]
    workloads: list[PastedWorkload]
    problems: list[Problem]
    understood: list[Span]
    # Of every prompt and banner, so that a link can hide them.
    host_names: list[str] = []
    # Of each stack in each stretch of iostat tables.
    diagnoses: list[Diagnosis] = []
    # For one of fio's logs, a name under which it reads the same again.
    log_name: str = ""
    # Such as "around 03:10", if only the tables of that time were read.
    chosen_time: str | None = None


def contents_of(reading: Reading) -> Contents:
    items = sorted([*_fio_items(reading.results), *_iostat_items(reading.reports)], key=lambda item: item.first_line)
    found = diagnosed(reading)
    return Contents(
        items=items,
        workloads=reading.workloads,
        problems=[*reading.problems, *found.problems],
        understood=reading.understood,
        host_names=reading.host_names,
        diagnoses=found.diagnoses,
        chosen_time=reading.chosen_time,
    )


def _usable(figures: dict[Metric, float | None]) -> Figures:
    return {metric: value for metric, value in figures.items() if value and 1e-9 < value < 1e18}


def _fio_items(results: Sequence[FioResult]) -> Iterator[Item]:
    """Like jobs that ran together are one measurement, as `group_reporting` would have printed them."""
    together: dict[tuple[object, ...], dict[tuple[object, ...], list[FioResult]]] = defaultdict(dict)
    for result in results:
        settings = result.settings
        likeness = (settings.rw or tuple(result.directions), settings.block_size_bytes, settings.depth)
        moment = (result.invocation, result.first_line if result.group is None else None, result.group)
        together[moment].setdefault(likeness, []).append(result)
    for kinds in together.values():
        for jobs in kinds.values():
            yield _fio_item(jobs, beside_others=len(kinds) > 1)


def _fio_item(jobs: Sequence[FioResult], beside_others: bool) -> Item:
    first, figures = jobs[0], _figures(jobs)
    directions = list(dict.fromkeys(direction for job in jobs for direction in job.directions))
    shape = _shape(jobs, directions, figures)
    words = {None: " and ".join(directions) or "I/O", 100: "read", 0: "trim" if "trim" in directions else "write"}
    name = shape.named(words.get(shape.read_percent, f"{shape.read_percent}% read"))
    parts = [part for job in jobs for part in job.directions.values()]
    timed = parts[0] if len(parts) == 1 else Printed()
    return Item(
        first_line=min(job.first_line for job in jobs),
        last_line=max(job.last_line for job in jobs),
        heading=first.heading,
        label=first.label,
        setup=first.setup,
        target=first.target,
        devices=[disk.name for disk in first.disks],
        hosts=sorted({host for job in jobs if (host := job.host or job.prompt_host)}),
        job=first.job,
        fio_version=first.version,
        engine=first.settings.engine,
        workload=name
        + (f" ({first.job[:40]})" if first.job and not shape.is_told else "")
        + (f", from the {first.logged} log" if first.logged else "")
        + (", beside other jobs" if beside_others else ""),
        measured=Measured(
            shape=shape,
            figures=figures,
            latency_curve=_curve(timed.whole_percentiles_us or timed.clat_percentiles_us),
            curve_has_submission=bool(timed.whole_percentiles_us),
            sync_curve=_curve(sync_times(first)[1]) if len(jobs) == 1 else [],
            checks=list({check.code: check for job in reversed(jobs) for check in checks_of(job)}.values()),
            device_read_share=device_read_share(first),
            overlaps_fsync=fsync_overlap(first),
            pid=first.pid,
            mean_lacks_submission=_is_clat_log(first),
        ),
    )


def _shape(jobs: Sequence[FioResult], directions: Sequence[str], figures: Figures) -> Shape:
    settings = jobs[0].settings
    shape = Shape(
        block_size_bytes=settings.block_size_bytes,
        pattern=settings.rw and ("random" if settings.rw.startswith("rand") else "sequential"),
        read_percent=settings.read_percent,
        depth=settings.depth,
        jobs=sum(job.settings.jobs or 1 for job in jobs) if settings.jobs else None,
        direct=settings.direct,
        sync=settings.sync,
        calls_fsync=calls_fsync(jobs[0]),
        engine=settings.engine,
    )
    if shape.jobs == 1:
        shape.region_bytes = settings.size_bytes
    else:
        shape.job_size_bytes = settings.size_bytes
    if shape.read_percent is None and directions in (["read"], ["write"]):
        shape.read_percent = 100 if directions == ["read"] else 0
    elif shape.read_percent is None and {"iops", "read_iops"} <= figures.keys():
        steps = round(100 * figures["read_iops"] / figures["iops"] / READ_SHARE_STEP)
        shape.read_percent, shape.read_share_is_measured = min(99, max(1, steps * READ_SHARE_STEP)), True
    return shape.with_options_of([job.settings for job in jobs])


def _figures(jobs: Sequence[FioResult]) -> Figures:
    """Percentiles cannot be added up, so only what fio printed in one piece has them."""

    def basic(parts: Sequence[Printed]) -> Figures:
        figures = _summed(parts)
        if len(parts) == 1:
            figures |= {"lat_p99_us": parts[0].lat_p99_us, "clat_p99_us": parts[0].clat_p99_us}
            # A log of windows has no counts to weigh it by, and one mean needs none.
            figures["lat_mean_us"] = parts[0].lat_mean_us or (parts[0].clat_mean_us if _is_clat_log(jobs[0]) else None)
        return _usable(figures)

    figures = basic([part for job in jobs for part in job.directions.values()])
    reads, writes = ([job.directions[name] for job in jobs if name in job.directions] for name in ("read", "write"))
    if reads and writes:
        figures |= for_direction("read", basic(reads)) | for_direction("write", basic(writes))
    # Like jobs sync once for so many writes, so their writes weigh their means.
    syncs = [(sync_times(job)[0], write.iops) for job in jobs if (write := job.directions.get("write"))]
    if syncs and all(mean_us and iops for mean_us, iops in syncs):
        mean_us = fmean([mean_us or 0 for mean_us, _ in syncs], [iops or 0 for _, iops in syncs])
        p99_us = sync_times(jobs[0])[1].get(99) if len(jobs) == 1 else None
        figures |= _usable({"sync_mean_us": mean_us, "sync_p99_us": p99_us})
    return figures


def _is_clat_log(job: FioResult) -> bool:
    """Of windows. Its mean of completion is all that it has."""
    return job.logged == "clat" and not any(part.iops or part.clat_percentiles_us for part in job.directions.values())


def _curve(percentiles: dict[float, float]) -> list[tuple[float, float]]:
    return [(share, us) for share, us in sorted(percentiles.items()) if 0 < share < 100 and us > 0]


def _summed(parts: Sequence[Printed]) -> dict[Metric, float | None]:
    """Over the longest runtime: a job that ended early was not adding its rate all along."""
    longest = max((part.runtime_ms or 0 for part in parts), default=0)
    shares = [part.runtime_ms / longest if part.runtime_ms else 1 for part in parts]

    def total(rates: Sequence[float | None]) -> float | None:
        return None if None in rates else sum((rate or 0) * share for rate, share in zip(rates, shares, strict=True))

    iops = total([part.iops for part in parts])
    waiting = total([part.iops and part.lat_mean_us and part.iops * part.lat_mean_us for part in parts])
    return {
        "iops": iops,
        "bw_bytes_per_s": total([part.bw_bytes_per_s for part in parts]),
        "lat_mean_us": waiting / iops if waiting and iops else None,
    }


def measured_on(device: DeviceMeans) -> Measured:
    values = device.values
    figures: dict[Metric, float | None] = {
        "iops": values.get("tps"),
        "bw_bytes_per_s": KIB * values.get("kB/s", 0),
        "lat_mean_us": 1000 * values.get("await", 0),
    }
    return Measured(figures=_usable(figures), from_iostat=True)


def busiest(devices: Sequence[DeviceMeans]) -> list[DeviceMeans]:
    return sorted(devices, key=lambda device: -device.values.get("kB/s", 0))


def _iostat_items(reports: Sequence[IostatReport]) -> Iterator[Item]:
    stretches: dict[int, list[IostatReport]] = defaultdict(list)
    for report in reports:
        stretches[report.stretch].append(report)
    for own in stretches.values():
        stretch = _stretch(own)
        if not stretch.devices:
            continue
        top = busiest(stretch.devices)[0]
        yield Item(
            first_line=own[0].first_line,
            last_line=own[-1].last_line,
            heading=own[0].heading,
            label=own[0].label,
            setup=own[0].setup,
            hosts=[host] if (host := own[0].host or own[0].prompt_host) else [],
            workload=_iostat_workload(top, own[0]),
            measured=measured_on(top) if stretch.tables else None,
            stretch=stretch,
        )


def _iostat_workload(device: DeviceMeans, first: IostatReport) -> str:
    """A table does not show whether I/O was random, but the words above it may."""
    read_share = device.values.get("rkB/s", 0) / (device.values.get("kB/s") or 1)
    name = "reads" if read_share > 0.95 else "writes" if read_share < 0.05 else "reads and writes"
    if "rkB/s" not in device.values and "kB/s" in device.values:
        name = "I/O"
    for words in (first.heading, first.label):
        if len(named := [pattern for pattern, word in _PATTERNS.items() if word.search(words or "")]) == 1:
            name = f"{named[0]} {name}"
            break
    return name[0].upper() + name[1:]


def _stretch(reports: Sequence[IostatReport]) -> Stretch:
    tables = [report for report in reports if not report.since_boot]
    if not tables:
        rows = reports[0].devices
        devices = [
            DeviceMeans(name=row.name, values=own) for row, own in zip(rows, by_row(columns_of(rows)), strict=True)
        ]
        return Stretch(tables=0, has_since_boot=True, devices=devices)
    table = DeviceTable(tables)
    devices = [DeviceMeans(name=device.name, values=device.values) for device in table.averages().get(0, [])]
    stretch = Stretch(tables=len(tables), has_since_boot=len(tables) < len(reports), devices=devices)
    if times := times_of(tables):
        stretch.timed, stretch.clock = True, times.clock
    if len(tables) > 2:
        parts = times.parts(_MOST_MOMENTS) if times else even_parts(len(tables), _MOST_MOMENTS, 1)
        averages = table.averages([part.tables for part in parts])
        means: list[dict[str, dict[str, float]]] = []
        for index, part in enumerate(parts):
            if times and index and part.start_s > stretch.moments[-1] + _ROUNDING_S:
                stretch.moments.append((stretch.moments[-1] + part.start_s) / 2)
                means.append({})
            stretch.moments.append(part.start_s + (part.seconds if times else 1))
            means.append({device.name: device.values for device in averages.get(index, [])})
        for device in busiest(devices)[:_MOST_CHARTED_DEVICES]:
            device.over_time = {
                column: [mean.get(device.name, {}).get(column) for mean in means]
                for column in _CHARTED_COLUMNS
                if column in device.values
            }
    return stretch
