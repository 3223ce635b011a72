"""Diagnoses each stretch of iostat tables, on the stacks that lsblk or /proc/mdstat shows beside it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from iostrata_server.formats.pasted.found_layers import layers_of, unlisted_layers
from iostrata_server.formats.pasted.iostat_averages import DeviceTable
from iostrata_server.formats.pasted.model import DeviceTree, IostatReport, ListedDevice, Problem, Reading
from iostrata_server.formats.pasted.table_times import TableTimes, even_parts, times_of
from iostrata_spec.diagnosis.diagnosing import slowest_first
from iostrata_spec.diagnosis.findings.spells import usual_awaits_us
from iostrata_spec.diagnosis.recording import Interval, Recording
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.diagnosis.stack import MOST_FOUND_LAYERS, FoundLayer
from iostrata_spec.diagnosis.traffic import Requests
from iostrata_spec.findings import Finding
from iostrata_spec.wording import some

MOST_DIAGNOSES = 20
_MOST_PARTS = 60
# Tables with times are kept apart for longer, so that a slow spell has its own.
_MOST_TIMED_PARTS, _MOST_TIMED_ROWS = 600, 12_000
_NUMBERED = re.compile(r"dev\d+-\d+")
_ONE_AWAIT = (
    "sysstat keeps one count of requests and one await, so it cannot tell whether reads or writes were slow. "
    "The table shares the requests out between them by their bytes."
)
_NO_NAMES = (
    "sysstat keeps only device numbers, so {} cannot be named, nor told to be a disk or a volume. "
    "Give that host's lsblk with it, from the same boot, since a reboot can change the numbers."
)
_AWAITS = frozenset(("await", "r_await", "w_await"))
_WHAT_TO_PASTE = "For a diagnosis, paste lsblk and iostat -x 1 30, taken while the application is slow."
_NO_TREE = "The text does not show what sits on what. Paste lsblk with it to see which layer takes the time."


@dataclass
class Diagnosed:
    diagnoses: list[Diagnosis] = field(default_factory=list)
    # Why there is none, or what one lacks.
    problems: list[Problem] = field(default_factory=list)


def diagnosed(reading: Reading) -> Diagnosed:
    """Tables beside fio's results are of a benchmark, and are diagnosed only where a tree is given too."""
    found = Diagnosed()
    if not reading.reports or (reading.results and not reading.trees):
        return found
    stretches: dict[int, list[IostatReport]] = defaultdict(list)
    for report in reading.reports:
        if not report.since_boot:
            stretches[report.stretch].append(report)
    reasons = [] if stretches else ["its only table covers the time since boot"]
    for tables in list(stretches.values())[:MOST_DIAGNOSES]:
        if len(found.diagnoses) < MOST_DIAGNOSES and (
            reason := _add_stretch(found, _tree_for(reading, tables[0]), tables, reading.all_reports)
        ):
            reasons.append(reason)
    if not found.diagnoses:
        found.problems.append(Problem(None, f"There is no diagnosis, since {reasons[0]}. {_WHAT_TO_PASTE}"))
    del found.diagnoses[MOST_DIAGNOSES:]
    return found


def _tree_for(reading: Reading, first: IostatReport) -> DeviceTree:
    """The nearest of lsblk's and of mdstat's before the tables, or else the first after them."""
    whole = DeviceTree(first.first_line, first.host, {})
    for is_mdstat in (True, False):
        trees = [own for own in reading.trees if own.host in (None, first.host) and bool(own.arrays) == is_mdstat]
        before = [tree for tree in trees if tree.first_line < first.first_line]
        for tree in before[-1:] or trees[:1]:
            whole.devices.update({} if tree.is_flat else tree.devices)
            whole.arrays.update(tree.arrays)
    return whole


def _add_stretch(
    found: Diagnosed, tree: DeviceTree, tables: Sequence[IostatReport], of_all_times: Sequence[IostatReport]
) -> str | None:
    """Returns why it gave no diagnosis."""
    times = times_of(tables)
    intervals, has_one_await = _intervals(tree.devices, tables, times)
    counters = Interval.joining(intervals).counters
    if not counters:
        return "its tables have no await, which iostat shows with -x"
    unlisted = {
        name: Requests.counted_in([counts], "read") + Requests.counted_in([counts], "write")
        for name, counts in counters.items()
        if name not in tree.devices
    }
    nameless = [name for name in unlisted if _is_nameless(name) and unlisted[name].count]
    if tree.devices and nameless:
        message = f"The tree does not say which of its devices {some(nameless)} {'are' if nameless[1:] else 'is'}. "
        advice = "Paste plain lsblk, " + ("from the same boot." if tables[0].is_sysstats else "or iostat -xN.")
        found.problems.append(Problem(tables[0].first_line, message + advice))
    try:
        layers = [*layers_of(tree.devices, counters), *unlisted_layers(unlisted)]
    except ValueError:
        return "its tree of devices has a circle, or is larger than any real one"
    if len(layers) > MOST_FOUND_LAYERS:
        return f"it has more than {MOST_FOUND_LAYERS:,} devices"
    recording = Recording.model_construct(
        path="", layers=layers, intervals=intervals, arrays=list(tree.arrays.values()), pasted_tables=len(tables)
    )
    recording.has_one_await = has_one_await
    if times:
        recording.started_ms, recording.zone = times.started_ms, times.zone
    if around := [table for table in of_all_times if table.stretch == tables[0].stretch and not table.since_boot]:
        recording.usual_await_us = usual_awaits_us(_intervals(tree.devices, around, times_of(around))[0])
    if tables[0].is_sysstats:
        recording.read_from = "sysstat"
        recording.caveats = [_ONE_AWAIT, *[_NO_NAMES.format(some(nameless))] * bool(nameless)]
    stacks = list(_worth_showing(slowest_first(recording), tree.devices, layers))
    for diagnosis in stacks:
        if nameless:  # the slow layer may be one of them
            diagnosis.findings = [finding for finding in diagnosis.findings if finding.code != "no-cause"]
        diagnosis.caption = f"Lines {tables[0].first_line} to {tables[-1].last_line}"
        diagnosis.caption += f", {tables[0].heading[:100]}" if tables[0].heading else ""
        diagnosis.caption += f", {diagnosis.path}" if stacks[1:] else ""
    found.diagnoses += stacks
    return None if stacks else "no device in it has any I/O"


def _is_nameless(name: str) -> bool:
    return name.startswith("dm-") or bool(_NUMBERED.fullmatch(name))


def _worth_showing(
    diagnoses: Sequence[Diagnosis], listed: Mapping[str, ListedDevice], layers: Sequence[FoundLayer]
) -> Iterator[Diagnosis]:
    """Devices outside a tree may be layers of one stack, so of them only the slowest and the slow disks are shown."""
    disks = {layer.id for layer in layers if layer.passing == "end"}
    # What sits on a slow disk is slow too.
    slow_disks = [own for own in diagnoses if own.causes and own.layers[-1].id in disks]
    unlisted_slow = [own for own in slow_disks if own.layers[-1].id not in listed and own.clock]
    for place, diagnosis in enumerate([*unlisted_slow, *(own for own in diagnoses if own not in unlisted_slow)]):
        # Each of these has its own time, which need not be that of the others.
        has_its_time = any(cause.code in ("stalled", "slow-spell") for cause in diagnosis.causes)
        if diagnosis.layers[-1].id not in listed:
            if not (diagnosis in slow_disks or has_its_time or (place == 0 and not slow_disks)):
                continue
            diagnosis.findings.append(Finding(code="no-tree", group="context", text=_NO_TREE))
        yield diagnosis


def _table_s(tables: Sequence[IostatReport]) -> float:
    """Where the text does not say how long a table took, a second overstates no count."""
    first, last = tables[0].elapsed_s, tables[-1].elapsed_s
    if first is not None and last is not None and last > first:
        return (last - first) / (len(tables) - 1)
    return tables[0].interval_s or 1


def _intervals(
    devices: Mapping[str, ListedDevice], tables: Sequence[IostatReport], times: TableTimes | None
) -> tuple[list[Interval], bool]:
    """With whether they have one await for both reads and writes."""
    names = {own: name for name, device in devices.items() for own in (device.kernel_name, device.numbered_name) if own}
    most = max(_MOST_PARTS, min(_MOST_TIMED_PARTS, _MOST_TIMED_ROWS // (len(tables[0].devices) or 1)))
    spans = times.parts(most) if times else even_parts(len(tables), _MOST_PARTS, _table_s(tables))
    parts, intervals, has_one_await = DeviceTable(tables).averages([span.tables for span in spans]), [], False
    for part, span in enumerate(spans):
        seconds = span.seconds
        timed = [own for own in parts.get(part, []) if not _AWAITS.isdisjoint(own.values) or own.values.get("%util")]
        has_one_await |= any(
            "await" in own.values and _AWAITS.isdisjoint(own.values.keys() - {"await"}) for own in timed
        )
        counters = {names.get(own.name, own.name): _counters(own.values, seconds) for own in timed}
        idle = (own for own in parts.get(part, []) if not (own.values.get("r/s", 1) or own.values.get("w/s", 1)))
        counters = {names.get(own.name, own.name): _counters({}, seconds) for own in idle} | counters
        intervals.append(Interval.model_construct(start_s=span.start_s, seconds=seconds, counters=counters))
    return intervals, has_one_await


def _counters(values: Mapping[str, float], seconds: float) -> list[float]:
    def of(column: str) -> float:
        return min(values.get(column, 0), 1e12)

    rates = []
    for letter in "rw":
        # sar counts reads and writes together.
        share = of(f"{letter}kB/s") / (of("rkB/s") + of("wkB/s") or 1)
        count = of(f"{letter}/s") if f"{letter}/s" in values else share * of("tps")
        await_ms = of(f"{letter}_await" if f"{letter}_await" in values else "await")
        rates += [count, of(f"{letter}rqm/s"), 2 * of(f"{letter}kB/s"), count * await_ms]
    rates += [10 * of("%util"), 1000 * of("aqu-sz"), of("f/s"), of("f/s") * of("f_await")]
    rates += [of("d/s"), 2 * of("dkB/s"), of("d/s") * of("d_await")]
    return [rate * seconds for rate in rates]
