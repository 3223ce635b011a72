"""What a large live sweep costs the dashboard, and how a whole analysis grows."""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from e2e.bench.figures import Figures
from e2e.bench.processes import cpu_seconds
from e2e.bench.seeding import SeededHost, fio_outputs, series_events, step_events
from e2e.definitions import definition, layer, workload
from e2e.instance import Dashboard, wait_for
from iostrata_server.results.live import trials_per_batch
from iostrata_spec.planning.plan import Step, steps_in
from iostrata_spec.protocol.events import Event, Finished

# A whole batch, so that the mean holds its share of bringing the result up to date.
_TRIALS_TIMED = trials_per_batch(4608)
_VIEWERS = 50


def _sweep(variants: int) -> dict[str, Any]:
    """Six workloads in three rounds: 4,608 trials for 256 variants."""
    axes = [{"setting": "depth", "values": list(range(1, variants + 1))}]
    workloads = [workload(f"Workload {letter}") for letter in "ABCDEF"]
    run: dict[str, Any] = definition([layer("file")], workloads, rounds=3, sweep={"axes": axes, "confirm": False})
    return run


async def _view(client: httpx.AsyncClient, run_id: int, trials_seen: list[int], viewer: int) -> None:
    """As an open Result tab does, it follows the stream and fetches the result after each batch of trials."""
    batches_fetched = None
    async with client.stream("GET", f"/runs/{run_id}/events") as stream:
        async for line in stream.aiter_lines():
            if line.startswith("data: "):
                progress = json.loads(line.removeprefix("data: "))["progress"]
                if (batches := progress["trials_done"] // progress["trials_per_batch"]) != batches_fetched:
                    async with client.stream("GET", f"/runs/{run_id}/result") as result:
                        async for _ in result.raise_for_status().aiter_raw():
                            pass
                    batches_fetched = batches
                trials_seen[viewer] = progress["trials_done"]


async def _cpu_per_trial(host: SeededHost, trials: Sequence[list[Event]], viewers: int) -> float:
    dashboard, seen = host.dashboard, [-1] * viewers
    async with httpx.AsyncClient(
        base_url=dashboard.http.base_url, headers=dashboard.http.headers, timeout=120, limits=httpx.Limits()
    ) as client:
        views = [asyncio.create_task(_view(client, host.run_id, seen, viewer)) for viewer in range(viewers)]

        async def all_have_seen(count: int) -> None:
            while min(seen) < count:
                ended, _ = await asyncio.wait(views, timeout=0.02)
                for view in ended:
                    view.result()

        await all_have_seen(0)
        done, before = seen[0], cpu_seconds(dashboard)
        for count, events in enumerate(trials, done + 1):
            await asyncio.to_thread(host.send, *events)
            await all_have_seen(count)
        spent = cpu_seconds(dashboard) - before
        for view in views:
            view.cancel()
        await asyncio.wait(views)
    return spent / len(trials)


def _whole_analysis(host: SeededHost, events: Iterable[Event]) -> tuple[float, float]:
    """Ends the run. Returns how soon that was acknowledged, in ms, and the CPU seconds of its analysis."""
    host.send(*events)
    before, started = cpu_seconds(host.dashboard), time.perf_counter()
    host.send(Finished(outcome="succeeded"))
    acknowledged_ms = 1000 * (time.perf_counter() - started)
    wait_for(lambda: host.dashboard.get("/runs?limit=1")["runs"][0]["summary"]["headline"], 300, "the analysis")
    return acknowledged_ms, cpu_seconds(host.dashboard) - before


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    host, outputs, keys = SeededHost(dashboard), fio_outputs(folder, 6), ["file"]

    def begin(variants: int) -> dict[int, Step]:
        steps = steps_in(host.start(_sweep(variants)).passes)
        host.send(*series_events(keys))
        return steps

    _whole_analysis(host, step_events(begin(2), keys, outputs))  # loads SciPy
    # It takes a few tenths of a second, in which one pause of the collector or of Postgres would count for much.
    tenth_s = median(_whole_analysis(host, step_events(begin(26), keys, outputs))[1] for _ in range(5))
    steps = begin(256)
    timed = [index for index, step in steps.items() if step.kind == "trial"][-2 * _TRIALS_TIMED :]
    host.send(*step_events(dict(islice(steps.items(), timed[0])), keys, outputs))
    trials = [list(step_events({index: steps[index]}, keys, outputs)) for index in timed]
    one = asyncio.run(_cpu_per_trial(host, trials[:_TRIALS_TIMED], 1))
    many = asyncio.run(_cpu_per_trial(host, trials[_TRIALS_TIMED:], _VIEWERS))
    rest = dict(islice(steps.items(), timed[-1] + 1, None))
    acknowledged_ms, whole_s = _whole_analysis(host, step_events(rest, keys, outputs))
    return {
        "trial_end_cpu_s": one,
        "trial_end_50_viewers_cpu_s": many,
        "run_end_acknowledged_ms": acknowledged_ms,
        "whole_analysis_cpu_s": whole_s,
        "analysis_growth": whole_s / tenth_s * 260 / 256,
    }
