"""Takes a run through its own strategy and analysis, on a clock, with IOPS that are given for each trial."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from iostrata_server.analysis.memo import Memo
from iostrata_server.analysis.observations import Observations
from iostrata_server.analysis.result import Result
from iostrata_server.analysis.strategies.choosing import strategy_for
from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_server.analysis.sweep import analyse_run
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.formats.fio_json import FioReport
from iostrata_spec.planning.estimate import expected_seconds
from iostrata_spec.planning.plan import Pass, Plan, Step, steps_in
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.schedule import schedule
from iostrata_spec.workloads.workload import Workload

# The dashboard's answer, when a worker asks what to do next.
_ANSWER_S = 1

# From a step, the second at which it begins to count, and for how long. None makes the trial fail.
Storage = Callable[[Step, float, int], float | None]


@dataclass(frozen=True)
class Rehearsed:
    result: Result
    seconds: float
    steps: list[Step]


def _report(iops: float, workload: Workload) -> FioReport:
    ios, latency_ns = round(iops * workload.runtime_s), workload.in_flight * 1e9 / iops
    idle: dict[str, object] = dict.fromkeys(("ios", "bytes", "iops", "bw_bytes_per_s", "runtime_ms"), 0)
    idle |= {"lat_mean_ns": None, "histogram": {}}
    histogram = {round(latency_ns): ios}
    busy = {
        "ios": ios,
        "bytes": ios * workload.block_size_bytes,
        "iops": iops,
        "bw_bytes_per_s": iops * workload.block_size_bytes,
        "runtime_ms": 1000 * workload.runtime_s,
        "lat_mean_ns": latency_ns,
        "histogram": histogram,
        "completion_histogram": histogram,
    }
    directions = {"read": busy, "write": idle} if workload.reads else {"read": idle, "write": busy}
    rest = {"job_runtime_ms": 1000 * workload.runtime_s * workload.jobs, "cpu_percent": 5, "depth_percent": {1: 100}}
    return FioReport.model_validate({"version": "fio", "error": 0, "sync_mean_ns": None} | directions | rest)


def rehearse(definition: RunDefinition, plan: Plan, first: list[Pass], storage: Storage) -> Rehearsed:
    """Each step takes as long as the planner expects."""
    passes, fresh, trials, memo = list(first), first, list[Evidence](), Memo()
    clock, by_round = 0.0, defaultdict[int, timedelta](timedelta)
    while True:
        for index, step in steps_in(fresh).items():
            variant = plan.variant_of(step)
            seconds = expected_seconds(step, variant, emulated=False)
            if step.kind == "trial":
                workload = variant.workload_of(step)
                iops = storage(step, clock + seconds - workload.runtime_s, workload.runtime_s)
                span_ms = round(1000 * clock), round(1000 * (clock + seconds))
                syncing = [variant.build.array or ""] if variant.point(step.point).damage == "rebuilding" else []
                report = _report(iops, workload) if iops else None
                trials.append(Evidence(variant, index, step, *span_ms, report, syncing=syncing))
            clock += seconds
            by_round[step.round] += timedelta(seconds=seconds)
        observed = Observations(plan, steps_in(passes), list(trials), objectives=definition.objectives, memo=memo)
        result, last = analyse_run(observed), passes[-1]
        so_far = SoFar(result, last, timedelta(seconds=clock), False, by_round[1], by_round[last.round])
        if not (fresh := list(schedule(definition, plan, strategy_for(definition, plan, passes).next(so_far), last))):
            return Rehearsed(result, clock, list(steps_in(passes).values()))
        passes += fresh
        clock += _ANSWER_S
