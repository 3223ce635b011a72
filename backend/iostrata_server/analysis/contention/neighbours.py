"""What a neighbour costs each subject, and what each remedy wins back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from iostrata_server.analysis.checks.starving import is_starved
from iostrata_server.analysis.findings.changes import change_figures
from iostrata_server.analysis.result import Change, Result, Row
from iostrata_server.analysis.trials.figures import Metric, common_tail
from iostrata_server.analysis.wording import METRIC_NAMES, amount, percent, signed, within
from iostrata_spec.findings import Finding
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.planning.points import TOGETHER, MeasuringPoint
from iostrata_spec.planning.scenarios import ALONE, APART, WEIGHTS
from iostrata_spec.wording import counted, rate, some

# blk-throttle hands out its allowance in slices, and fio counts the requests that were in flight as its ramp ended.
_CAP_SLACK = 1.25
_REQUESTS_FOR_A_P99 = 100


@dataclass(frozen=True)
class _Move:
    """One metric of one workload, from a scenario to another."""

    change: Change
    before: float
    after: float

    @property
    def is_real(self) -> bool:
        return self.change.verdict in ("better", "worse")

    @property
    def span(self) -> str:
        before, after = (amount(self.change.metric, own).removesuffix(" IOPS") for own in (self.before, self.after))
        return f"from {before} to {after}"

    def clause(self, whose: str) -> str:
        """It follows the name of the cause."""
        change, what = self.change, f"{whose} {METRIC_NAMES[self.change.metric]}"
        if self.is_real:
            return f"{'raises' if self.after > self.before else 'lowers'} {what} {self.span}"
        if change.verdict == "no-difference" and change.interval_percent:
            return f"changes {what} by no more than {within(change.interval_percent)}"
        return f"may or may not change {what}, which went {self.span}"


def _move(result: Result, scenario: str, workload: str, metric: Metric | None) -> _Move | None:
    wanted = (scenario, workload, metric)
    change = next((own for own in result.changes if (own.layer, own.workload, own.metric) == wanted), None)
    if change is None or change.change_percent is None:
        return None
    base, row = result.row(change.against, workload), result.row(scenario, workload)
    if not (base and row and change.metric in base.figures.keys() & row.figures.keys()):
        return None
    return _Move(change, base.figures[change.metric], row.figures[change.metric])


def _tail(result: Result, alone: Row) -> Metric | None:
    """The p99 by which a subject's scenarios are told apart. None where fio could not time its syncs."""
    if alone.overlaps_fsync is False:
        return None
    return common_tail(*(row.figures for row in result.rows if row.workload == alone.workload))


def _moves(result: Result, scenario: str, alone: Row, rate_metric: Metric) -> list[_Move]:
    """Of its p99, and then of its rate."""
    moves = (_move(result, scenario, alone.workload, metric) for metric in (_tail(result, alone), rate_metric))
    return [move for move in moves if move]


def _effects(moves: Sequence[_Move], workload: str) -> str:
    return ", and ".join(move.clause("its" if place else f"{workload}'s") for place, move in enumerate(moves))


def _doubt(moves: Sequence[_Move]) -> str:
    unsettled = [move.change for move in moves if not move.is_real and move.change.verdict != "no-difference"]
    if not unsettled or any(move.is_real for move in moves):
        return ""
    if unsettled[0].interval_percent is None:
        return f" With {counted(unsettled[0].trials, 'round')}, that may be noise."
    return " More rounds may tell."


def _finding(code: str, text: str, moves: Sequence[_Move]) -> Finding:
    verdicts, last = {move.change.verdict for move in moves if move.is_real}, moves[-1].change
    figures = change_figures(last.change_percent, last.interval_percent)
    for move in moves:
        figures |= {f"{move.change.metric}_before": move.before, move.change.metric: move.after}
    return Finding(
        code=code,
        tone="worse" if verdicts == {"worse"} else "better" if verdicts == {"better"} else "neutral",
        text=text,
        workload=last.workload,
        layer=last.layer,
        figures=figures,
    )


def neighbour_findings(result: Result, variant: PlannedVariant, caps: Mapping[str, Sequence[int]]) -> Iterator[Finding]:
    """`caps` are by scenario, in rising order."""
    neighbours = [variant.groups[load.workload] for load in variant.point(TOGETHER).loads if load.role == "neighbour"]
    names = [group.name for group in neighbours]
    who = names[0] if len(names) == 1 else f"the {len(names)} neighbours"
    workloads = [workload.name for group in neighbours for workload in group.workloads]
    remedies = [point for point in variant.build.points if point.loads and point.against == TOGETHER]
    rate_metrics: dict[str, Metric] = {workload.name: workload.primary_metric for workload in variant.workloads}
    for alone in (row for row in result.rows if row.layer == ALONE):
        if not (loss := _moves(result, TOGETHER, alone, rate_metrics[alone.workload])):
            continue
        cause = who if len(names) == 1 else f"Running {some(names, ' and ', 3)} beside it"
        headline = _finding("neighbour-cost", f"{cause} {_effects(loss, alone.workload)}.{_doubt(loss)}", loss)
        tried = []
        for point in remedies:
            if moves := _moves(result, point.key, alone, rate_metrics[alone.workload]):
                action = _action(point, who, caps[point.key], variant)
                text = f"{action} {_effects(moves, alone.workload)}.{_doubt(moves)}"
                tried.append(_finding("remedy", text + _price(result, point, workloads, rate_metrics), moves))
        starving = {own.layer for own in result.trials if is_starved(own.layer, own.checks)}
        tried.sort(
            key=lambda own: (
                own.tone != "better",
                own.layer in starving,
                own.figures.get(_tail(result, alone) or "", inf),
            )
        )
        if headline.tone == "worse" and tried and tried[0].tone == "better":
            headline.text += f" {tried.pop(0).text}"
        yield headline
        yield from tried
    for point in remedies:
        yield from _cap_not_held(result, point, workloads, caps[point.key], len(names))
    yield from _few_requests(result, variant)


def _action(point: MeasuringPoint, who: str, caps: Sequence[int], variant: PlannedVariant) -> str:
    if point.key == WEIGHTS:
        return f"BFQ with a low weight for {who}"
    if point.key == APART:
        return f"Moving {who} to {variant.layer_title(variant.stack[point.loads[-1].layer])}"
    rates = " to ".join(dict.fromkeys(map(rate, (caps[0], caps[-1])))) if caps else point.title.rpartition(" at ")[2]
    return f"Capping {who} at {rates} with io.max"


def _price(result: Result, point: MeasuringPoint, neighbours: Sequence[str], metrics: Mapping[str, Metric]) -> str:
    clauses = []
    for name in neighbours:
        trials = [own for own in result.trials if (own.layer, own.workload) == (point.key, name)]
        if starved := sum(is_starved(own.layer, own.checks) for own in trials):
            where = f"{starved} of {counted(len(trials), 'trial')}"
            clauses.append(f"starves {name}, which was kept waiting too long to be measured in {where}")
            continue
        if (move := _move(result, point.key, name, metrics[name])) is None:
            continue
        value, what = move.change.change_percent or 0, METRIC_NAMES[metrics[name]]
        if move.change.verdict == "worse":
            clauses.append(f"costs {name} {percent(-value)}% of its {what}")
        elif move.change.verdict == "better":
            clauses.append(f"gives {name} {percent(value)}% more {what}")
        elif move.change.verdict == "no-difference":
            clauses.append(move.clause(f"{name}'s"))
        else:
            clauses.append(f"shows {signed(value)} {what} for {name}, which may be noise")
    return f" It {some(clauses, ', and ', 3)}." if clauses else ""


def _cap_not_held(
    result: Result, point: MeasuringPoint, neighbours: Sequence[str], caps: Sequence[int], cgroups: int
) -> Iterator[Finding]:
    rows = filter(None, (result.row(point.key, name) for name in neighbours))
    moved = sum(row.figures.get("bw_bytes_per_s", 0) for row in rows)
    if caps and moved > _CAP_SLACK * cgroups * caps[-1]:
        text = f"The cap of {rate(caps[-1])} did not hold: {rate(moved)} got through. io.max limits each device "
        text += "apart, and misses I/O that a cache answers or that the kernel writes back for another cgroup."
        yield Finding(code="cap-not-held", tone="warning", text=text, layer=point.key, figures={"cap": caps[-1]})


def _few_requests(result: Result, variant: PlannedVariant) -> Iterator[Finding]:
    runtimes = {workload.name: workload.runtime_s for workload in variant.workloads}
    subjects = {row.workload for row in result.rows if row.layer == ALONE}
    for row in result.rows:
        requests = row.figures.get("iops", 0) * runtimes[row.workload] * row.valid_trials
        if row.workload in subjects and 0 < requests < _REQUESTS_FOR_A_P99:
            text = f"{row.workload} completed only about {requests:.0f} requests in “{row.title}”, so its p99 there "
            text += "is its slowest request. Lengthen the trials."
            yield Finding(code="few-requests", tone="warning", text=text, workload=row.workload, layer=row.layer)
