"""Hosts and samples that exist only to load a throwaway dashboard."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from e2e.definitions import inventory
from e2e.instance import Dashboard, wait_for
from iostrata_server.analysis.trials.iostat import Rows
from iostrata_spec.planning.plan import Step, steps_in
from iostrata_spec.protocol.events import Event, Finished, Sampled, SeriesAdded, StepEnded, StepStarted, TrialEnded
from iostrata_spec.protocol.messages import Claim, Enrolment, Heartbeat
from iostrata_worker.client import Client, Rejected
from iostrata_worker.spool import Pending

RANDOM = np.random.default_rng(1)


def busy_rows(first_ms: int, seconds: int) -> Rows:
    """A fast device that reads, writes and merges. Every counter varies by itself, which compresses worst."""
    means = np.array([50_000, 2000, 800_000, 20_000, 20_000, 3000, 640_000, 15_000, 900, 35_000])
    counters = np.abs(RANDOM.normal(means, means / 10, (seconds, len(means))))
    moments = first_ms + 1000 * np.arange(seconds) + RANDOM.integers(0, 3, seconds)
    return np.column_stack([moments, RANDOM.normal(10**6, 300, seconds), counters]).astype(np.int64)


def series_events(keys: Sequence[str]) -> list[Event]:
    devices = [
        SeriesAdded(key=key, kind="device", layer=layer, part=part or None, kernel_name=f"sd{number}")
        for number, key in enumerate(keys)
        for layer, _, part in [key.partition("/")]
    ]
    return [SeriesAdded(key="cpu", kind="cpu", kernel_name="cpu"), *devices]


def file_parts(count: int) -> list[str]:
    return [f"file/leg {number}" for number in range(1, count + 1)]


def sample(keys: Sequence[str], at_ms: int) -> Sampled:
    counters = dict(zip(keys, busy_rows(0, len(keys))[:, 2:].tolist(), strict=True))
    return Sampled.model_construct(at_ms=at_ms, interval_us=10**6, counters=counters | {"cpu": [20] * 7})


def fio_outputs(folder: Path, count: int) -> list[str]:
    """Real ones, of the tests' usual workload."""
    argv = ["fio", "--output-format=json+", "--name=seed", f"--filename={folder}/seed.img", "--size=16M", "--direct=1"]
    argv += ["--rw=randread", "--ioengine=libaio", "--iodepth=8", "--time_based", "--runtime=1"]
    return [subprocess.run(argv, check=True, capture_output=True, text=True).stdout for _ in range(count)]


class SeededHost:
    """Speaks through the worker's own client, and builds nothing."""

    def __init__(self, dashboard: Dashboard) -> None:
        self.dashboard = dashboard
        enrolment = Enrolment(token=dashboard.call("POST", "/enrolments")["token"], hostname="seeded")
        credentials = Client(dashboard.url).enrol(enrolment)
        self.name, self.client = credentials.host, Client(dashboard.url, credentials.token)
        known = inventory()
        self.client.hello(known.model_copy(update={"allowed": known.allowed[-5:]}))
        self.run_id = self.sent = 0

    def claim(self, run_id: int) -> Claim:
        def claimed() -> bytes | None:
            try:
                return self.client.claim(run_id)
            except Rejected:
                return None

        self.run_id, self.sent = run_id, 0
        return Claim.model_validate_json(wait_for(claimed, 60, "the claim"))

    def start(self, run: dict[str, Any]) -> Claim:
        self.client.heartbeat(Heartbeat())
        run = run | {"host": self.name}
        # Only a run that overwrites devices needs its preview.
        return self.claim(
            self.dashboard.launch(run)
            if "bindings" in run
            else self.dashboard.call("POST", "/runs", {"definition": run})["id"]
        )

    def send(self, *events: Event) -> None:
        for first in range(0, len(events), 300):
            bodies = [event.model_dump_json() for event in events[first : first + 300]]
            self.client.upload(Pending(self.run_id, 1, self.sent + 1, bodies))
            self.sent += len(bodies)

    def replay(self, run: dict[str, Any], outputs: Sequence[str]) -> int:
        """A whole run, each of whose trials printed one of these."""
        claim = self.start(run)
        keys = [layer.id for layer in claim.plan.baseline.build.layers]
        events = step_events(steps_in(claim.passes), keys, outputs)
        self.send(*series_events(keys), *events, Finished(outcome="succeeded"))
        return self.run_id


def step_events(steps: Mapping[int, Step], keys: Sequence[str], outputs: Sequence[str]) -> Iterator[Event]:
    """Each trial printed one of these outputs."""
    for index, step in steps.items():
        at_ms = 10**12 + 5000 * index
        yield StepStarted(step=index, at_ms=at_ms)
        if step.kind == "trial":
            yield from (sample(keys, at_ms + 1000 * second) for second in range(1, 5))
            times = {"started_ms": at_ms, "ended_ms": at_ms + 4000, "step": index, "counters": {}}
            printed = {"output": outputs[int(RANDOM.integers(len(outputs)))], "job_file": "", "errors": ""}
            yield TrialEnded.model_validate(times | printed | {"status": 0, "interrupted": False})
        yield StepEnded(step=index, at_ms=at_ms + 4000, state="done")
