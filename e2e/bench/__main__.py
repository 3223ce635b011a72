"""Measures the parts named, or all of them, and writes bench.json."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from e2e.bench import (
    analysis,
    fleet,
    groups,
    history,
    importing,
    large_diagnosis,
    live,
    long_run,
    observer,
    overhead,
    pages,
    recorder,
    starting,
    tuning,
    verdicts,
    watching,
)
from e2e.bench.figures import Figures, verdict, yardstick_ms
from e2e.instance import Dashboard

PARTS: dict[str, Callable[[Dashboard, Path], Figures]] = {
    "start": starting.measure,
    "sweep": overhead.sweep,
    "launch": overhead.launch,
    "together": overhead.together,
    "live": live.measure,
    "ingest": fleet.measure,
    "groups": groups.measure,
    "history": history.measure,
    "chart": long_run.measure,
    "pages": pages.measure,
    "analysis": analysis.measure,
    "import": importing.measure,
    "tuning": tuning.measure,
    "verdict": verdicts.measure,
    "watch": watching.measure,
    "diagnosis": large_diagnosis.measure,
    "recorder": recorder.measure,
    "weeks": recorder.healthy_weeks,
    "observer": observer.measure,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {unknown.pop()}. Choose from: {', '.join(PARTS)}.")
figures: Figures = {}
began = time.monotonic()
for name in sys.argv[1:] or PARTS:
    started = time.monotonic()
    # /tmp can be in memory, where direct I/O means nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path, Dashboard(Path(path, "data"), "--no-worker") as dashboard:
        measured = {key: float(f"{value:.4g}") for key, value in PARTS[name](dashboard, Path(path)).items()}
    measured[f"{name}_yardstick_ms"] = round(yardstick_ms())
    print(f"{name}, in {time.monotonic() - started:.0f} s")
    for key, value in measured.items():
        print(f"  {key:<46}{value:>10g}  {verdict(key, value)}", flush=True)
    figures |= measured
    Path("bench.json").write_text(json.dumps(figures, indent=2) + "\n")
print(f"bench.json is written, after {(time.monotonic() - began) / 60:.0f} minutes.")
