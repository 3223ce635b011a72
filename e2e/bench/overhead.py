"""What a real worker adds to bare fio: in the time of a sweep, before the first step, and between loads' starts."""

import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any

from e2e.bench.figures import RIVALS, Figures, alternating, p95, ratio
from e2e.definitions import definition, layer, workload
from e2e.instance import Dashboard
from e2e.worker import Worker

_REGION = "64M"
_DEPTHS = (1, 2, 4, 8, 16, 32)
_BLOCK_SIZES = ("4k", "8k", "16k", "32k", "64k")
_FIO = ("fio", "--output-format=json", "--eta=never")


def on_file(**options: object) -> dict[str, Any]:
    return dict(definition([layer("file", size_bytes=_REGION)], [workload(region_bytes=_REGION, **options)]))


def _filled_file(folder: Path) -> Path:
    path = folder / "bare.img"
    options = ("--rw=write", "--bs=1M", "--ioengine=libaio", "--iodepth=16", "--direct=1", "--end_fsync=1")
    argv = [*_FIO, "--name=fill", f"--filename={path}", f"--size={_REGION}", "--refill_buffers=1", *options]
    subprocess.run(argv, check=True, capture_output=True)
    return path


def follow(dashboard: Dashboard, run: dict[str, Any]) -> tuple[int, float]:
    """Launches a run and reads its event stream to the end. Returns its id, and when its result had arrived."""
    run_id = dashboard.launch(run)
    with dashboard.http.stream("GET", f"/runs/{run_id}/events") as stream:
        *_, last = (line for line in stream.iter_lines() if line.startswith("data:"))
    assert json.loads(last.removeprefix("data:"))["progress"]["state"] == "succeeded"
    dashboard.get(f"/runs/{run_id}/result")
    return run_id, time.time()


def trials_of(dashboard: Dashboard, run_id: int) -> list[dict[str, Any]]:
    trials = dashboard.get(f"/runs/{run_id}/result")["trials"]
    return [each | dashboard.get(f"/runs/{run_id}/trials/{each['step']}") for each in trials]


def _on(file: Path, job_file: str) -> str:
    return re.sub(r"(?m)^filename=.*$", f"filename={file}", job_file)


def sweep(dashboard: Dashboard, folder: Path) -> Figures:
    axes = [{"setting": "depth", "values": _DEPTHS}, {"setting": "block_size_bytes", "values": _BLOCK_SIZES}]
    run, jobs, file = on_file(runtime_s=2) | {"sweep": {"axes": axes}}, folder / "jobs", _filled_file(folder)
    jobs.mkdir()

    def product() -> float:
        run_id, ended = follow(dashboard, run)
        trials = trials_of(dashboard, run_id)
        assert len(trials) == len(_DEPTHS) * len(_BLOCK_SIZES)
        for number, trial in enumerate(trials):
            (jobs / f"{number}.fio").write_text(_on(file, trial["job_file"]))
        steps = dashboard.get(f"/runs/{run_id}")["steps"]
        return ended - float(next(step["started_ms"] for step in steps if step["kind"] == "trial")) / 1000

    def seconds(*argv: str) -> float:
        started = time.monotonic()
        subprocess.run(argv, cwd=jobs, check=True, capture_output=True)
        return time.monotonic() - started

    def loop() -> float:
        return seconds("bash", "-ec", f'for job in *.fio; do {" ".join(_FIO)} "$job" > "$job.json"; done')

    def bench_fio() -> float:
        options = ["--target", str(file), "--type", "file", "--size", _REGION, "--output", "rival", "--quiet"]
        options += ["--runtime", "2", "--time-based", "--numjobs", "1", "--block-size", _BLOCK_SIZES[0]]
        return seconds(str(RIVALS / "bench-fio"), *options, "--iodepth", *map(str, _DEPTHS))

    with Worker(dashboard, folder):
        taken = alternating(3, {"product": product, "loop": loop, "bench-fio": bench_fio})
    ours = ratio("sweep_wall_ratio", taken["product"], taken["loop"])
    # bench-fio runs one block size, to save three minutes. Its start-up then weighs five times as much.
    share = [seconds / len(_BLOCK_SIZES) for seconds in taken["loop"]]
    return ours | ratio("sweep_bench_fio_six_points_ratio", taken["bench-fio"], share)


def launch(dashboard: Dashboard, folder: Path) -> Figures:
    waits = []
    with Worker(dashboard, folder):
        for _ in range(20):
            time.sleep(0.4)
            asked_ms = 1000 * time.time()
            run_id = dashboard.call("POST", "/runs", {"definition": on_file()})["id"]
            time.sleep(0.5)
            waits.append(dashboard.ended(run_id)["steps"][0]["started_ms"] - asked_ms)
    return {"launch_to_first_step_ms": p95(waits)}


def together(dashboard: Dashboard, folder: Path) -> Figures:
    """From the first request of the first load to that of the last, with two loads and with four."""
    files = [layer("file", f"file{number}") for number in range(4)]
    loads = [{"layer": file["id"]} for file in files]
    run = definition(files, [workload(rate_iops=2000)], contention={"loads": loads}, rounds=20)
    with Worker(dashboard, folder):
        result = dashboard.get(f"/runs/{follow(dashboard, run)[0]}/result")
    totals = (trial for trial in result["trials"] if trial["workload"] == result["contention"]["total"])
    skews = [trial["skew_ms"] for trial in totals if trial["layer"] != "clients-1"]
    return {"load_start_skew_p95_ms": p95(skews), "load_start_skew_worst_ms": max(skews)}
