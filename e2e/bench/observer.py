"""IOPS through the product, against bare fio on the same job and file."""

import json
import os
import shutil
import time
from pathlib import Path

from e2e.bench.figures import Figures, ratio, rss_mib
from e2e.bench.overhead import follow, on_file, trials_of
from e2e.instance import Dashboard
from e2e.worker import Worker

_PAIRS_IN_A_RUN, _FEWEST_PAIRS = 12, 48
_WANTED_HALF_WIDTH = 0.03
# A noisy disk needs every pair that fits.
_LAST_RUN_BY_S = 10 * 60

# Stands in the worker's PATH. Beside each trial, in turn before and after it, it runs the same job once more with the
# worker and the dashboard frozen. A pair is then a second apart, and not a whole run. The inventory's probes of fio's
# engines are read-only too, but ask for no JSON.
_TWINNING_FIO = """#!/bin/bash
[[ "$*" == *json+*--readonly* ]] || exec {fio} "$@"
job=$(cat)
number=$(ls {outputs} | wc -l)
bare() {{
    trap 'kill -CONT $PPID {dashboard}' EXIT
    kill -STOP $PPID {dashboard}
    {fio} "$@" <<<"$job" >{outputs}/$number
    kill -CONT $PPID {dashboard}
}}
((number % 2)) && bare "$@"
{fio} "$@" <<<"$job" || exit
((number % 2)) || bare "$@"
"""


def _iops(output: str) -> float:
    return float(json.loads(output)["jobs"][0]["read"]["iops"])


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    run = on_file(runtime_s=1, depth=32, cpus=str(max(os.sched_getaffinity(0))))
    run["workloads"] = [run["workloads"][0] | {"name": f"read {number}"} for number in range(_PAIRS_IN_A_RUN)]
    worker, outputs = Worker(dashboard, folder), folder / "bare"
    outputs.mkdir()
    script = _TWINNING_FIO.format(fio=shutil.which("fio"), outputs=outputs, dashboard=dashboard.process.pid)
    (worker.programs / "fio").write_text(script)
    (worker.programs / "fio").chmod(0o755)
    observed: list[float] = []
    memory, deadline = [], time.time() + _LAST_RUN_BY_S
    with worker:
        while True:
            observed += [_iops(trial["output"]) for trial in trials_of(dashboard, follow(dashboard, run)[0])]
            bare = [_iops((outputs / str(number)).read_text()) for number in range(len(observed))]
            memory.append(rss_mib(worker.process.pid))
            figures = ratio("observer_iops_ratio", observed, bare)
            # It stops on the interval's width alone, wherever the ratio lies.
            tight = len(bare) >= _FEWEST_PAIRS and figures["observer_iops_ratio_half_width"] <= _WANTED_HALF_WIDTH
            if tight or time.time() > deadline:
                break
    return figures | {
        "observer_pairs": len(bare),
        "observer_bare_iops": sum(bare) / len(bare),
        "worker_rss_growth_over_runs_mib": memory[-1] - memory[1],
    }
