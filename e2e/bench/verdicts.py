"""The time to find a true 10% loss, by three methods on the same noise, which is recorded from this machine's disk."""

import random
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from e2e.bench.figures import Figures, p95
from e2e.bench.rehearsal import rehearse
from e2e.definitions import chain, definition, disks, inventory
from e2e.instance import Dashboard
from iostrata_spec.planning.estimate import expected_run_seconds
from iostrata_spec.planning.planner import PlannedRun, plan_run
from iostrata_spec.planning.run_definition import USUAL_ROUNDS, RunDefinition

_RECORDED_S, _PER_S = 400, 4
_TRIES = 200
_LOSS = 0.9
_LEAST_FOUND = 0.95
_USUAL_RUNTIME_S, _SHORT_RUNTIME_S = 30, 5
_ROUNDS = (3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 30)
_LONGER = (1, 2, 4, 8)

Noise = NDArray[np.float64]
# From what the upper layer truly gives and a seed: whether it was called worse or better, and the seconds spent.
Method = Callable[[float, int], tuple[str, float]]


def record_noise(folder: Path) -> Noise:
    """The IOPS of each quarter second."""
    job = ["fio", "--name=noise", f"--filename={folder}/noise", "--size=1G", "--direct=1", "--ioengine=libaio"]
    subprocess.run([*job, "--rw=write", "--bs=1M", "--refill_buffers=1"], check=True, capture_output=True)
    logged = [f"--write_iops_log={folder}/noise", f"--log_avg_msec={1000 // _PER_S}", f"--runtime={_RECORDED_S}"]
    subprocess.run([*job, "--rw=randread", "--iodepth=32", "--time_based", *logged], check=True, capture_output=True)
    return np.loadtxt(folder / "noise_iops.1.log", delimiter=",", usecols=1)


def _iops_during(noise: Noise, seed: int) -> Callable[[float, int], float]:
    """From a random moment on, through the recording and back again, so that it has no seam."""
    there_and_back, start = np.concatenate([noise, noise[::-1]]), random.Random(seed).randrange(2 * len(noise))
    return lambda at_s, seconds: float(
        there_and_back.take(start + round(at_s * _PER_S) + np.arange(seconds * _PER_S), mode="wrap").mean()
    )


def _planned(runtime_s: int, rounds: int | None, seed: int) -> tuple[RunDefinition, PlannedRun]:
    layers, workload = chain(disks(1), "volume_group", "linear_lv"), {"name": "read", "runtime_s": runtime_s}
    run = RunDefinition.model_validate(definition(layers, [workload], bindings={"d1": "/dev/d1"}, rounds=rounds))
    return run, plan_run(run, {"here": inventory()}, f"{seed:08x}")


def by_iostrata(noise: Noise, runtime_s: int, rounds: int | None) -> Method:
    def attempt(truth: float, seed: int) -> tuple[str, float]:
        during, (run, planned) = _iops_during(noise, seed), _planned(runtime_s, rounds, seed)
        done = rehearse(run, *planned, lambda step, *span: during(*span) * (1 if step.layers == ["d1"] else truth))
        return next(change.verdict for change in done.result.changes if change.primary), done.seconds

    return attempt


def by_five_runs_a_side(noise: Noise, runtime_s: int) -> Method:
    """One side is built and filled, and run five times; then the other. Welch's test at 5% compares them."""
    _, planned = _planned(runtime_s, 1, 0)
    trials = [step for step in planned.steps if step.kind == "trial"]
    trial_s = expected_run_seconds(planned.plan, trials, emulated=False) / 2
    ready_s = expected_run_seconds(planned.plan, planned.steps, emulated=False) / 2 - trial_s
    side_s = ready_s + USUAL_ROUNDS * trial_s

    def attempt(truth: float, seed: int) -> tuple[str, float]:
        during = _iops_during(noise, seed)
        lower, upper = (
            [factor * during(side * side_s + ready_s + run * trial_s, runtime_s) for run in range(USUAL_ROUNDS)]
            for side, factor in enumerate((1, truth))
        )
        test = stats.ttest_ind(upper, lower, equal_var=False)
        return "none" if test.pvalue >= 0.05 else "worse" if test.statistic < 0 else "better", 2 * side_s

    return attempt


@dataclass(frozen=True)
class Score:
    found: float
    false: float
    seconds: list[float]


def score(method: Method) -> Score:
    with_a_loss = [method(_LOSS, seed) for seed in range(_TRIES)]
    false = fmean(method(1, seed)[0] in ("better", "worse") for seed in range(_TRIES))
    return Score(fmean(verdict == "worse" for verdict, _ in with_a_loss), false, [own for _, own in with_a_loss])


def _quickest(methods: Iterable[Method]) -> Score:
    """The first that finds the loss often enough, or else the last. Its false verdicts are not held against it."""
    for method in methods:
        if (own := score(method)).found >= _LEAST_FOUND:
            break
    return own


def compare(noise: Noise, runtime_s: int) -> Figures:
    scores = {
        "settled": score(by_iostrata(noise, runtime_s, None)),
        "rounds": _quickest(by_iostrata(noise, runtime_s, rounds) for rounds in _ROUNDS),
        "five_runs": _quickest(by_five_runs_a_side(noise, times * runtime_s) for times in _LONGER),
    }
    seconds = {name: fmean(own.seconds) for name, own in scores.items()}
    figures = {"time_ratio": seconds["settled"] / min(seconds["rounds"], seconds["five_runs"])}
    for name, own in scores.items():
        figures |= {f"{name}_s": seconds[name], f"{name}_found_percent": 100 * own.found}
        figures[f"{name}_false_percent"] = 100 * own.false
    return figures | {"settled_p95_s": p95(scores["settled"].seconds)}


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    noise = record_noise(folder)
    figures = {f"verdict_{key}": value for key, value in compare(noise, _USUAL_RUNTIME_S).items()}
    figures |= {f"verdict_short_{key}": value for key, value in compare(noise, _SHORT_RUNTIME_S).items()}
    return figures | {"verdict_noise_percent": 100 * float(noise.std() / noise.mean())}
