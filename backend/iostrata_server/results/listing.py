"""What the history shows of a run, and finds it by."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, Literal

from iostrata_server.analysis.result import Result
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER, Metric
from iostrata_server.schema import View
from iostrata_server.store.runs import Run, RunState
from iostrata_server.store.uploads.arrangement import Arrangement
from iostrata_server.store.uploads.contents import Item
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.findings import Finding
from iostrata_spec.layers.base import Family
from iostrata_spec.planning.plan import Plan
from iostrata_spec.planning.points import TOGETHER
from iostrata_spec.planning.run_definition import RunDefinition

Facet = Literal["host", "topology", "kind", "workload", "tag"]

# These change how long a run takes or how it is judged, and not what it measures.
_OUTSIDE_THE_SERIES = {
    "name",
    "host",
    "rounds",
    "budget_s",
    "precision",
    "threshold_percent",
    "keep_stack_up",
    "objectives",
}


class Figure(View):
    """The top layer's, on the first workload."""

    title: str
    workload: str
    metric: Metric
    value: float


class CheckCount(View):
    title: str
    invalidates: bool
    trials: int


def _stack_of(tiers: Counter[tuple[int, str, Family]]) -> dict[str, Any]:
    """`tiers` count the layers of each height, caption and family."""
    return {
        "stack": [
            caption if count == 1 else f"{caption} × {count}" for (_, caption, _), count in sorted(tiers.items())
        ],
        "families": [family for _, _, family in sorted(tiers)],
    }


class Summary(View):
    hosts: list[str]
    # From the bottom up, with twins counted: "Disk × 6".
    stack: list[str]
    # One for each entry of the stack. An import has none.
    families: list[Family] = []
    topology: str | None = None
    kinds: list[str] = []
    workloads: list[str]
    # What a sweep varies.
    dimensions: list[str] = []
    headline: Finding | None = None
    figure: Figure | None = None
    invalid_trials: int = 0
    failed_checks: list[CheckCount] = []

    @classmethod
    def of_plan(cls, plan: Plan, topology: str) -> "Summary":
        tiers = Counter(
            (len(plan.baseline.stack.all_beneath(layer)), layer.caption, layer.traits.family)
            for layer in plan.baseline.build.layers
        )
        return cls(
            hosts=plan.host_names,
            topology=topology,
            kinds=sorted({layer.kind for build in plan.builds for layer in build.layers}),
            workloads=[workload.name for workload in plan.baseline.workloads],
            dimensions=[dimension.title for dimension in plan.dimensions],
            **_stack_of(tiers),
        )

    @classmethod
    def of_import(cls, arrangement: Arrangement, items: Sequence[Item]) -> "Summary":
        placed = [placement for placement in arrangement.placements if placement.group is not None]
        layered = arrangement.groups_are == "layers"
        return cls(
            hosts=sorted({host for item in items for host in item.hosts})[:20],
            stack=arrangement.groups if layered else [],
            workloads=list(dict.fromkeys(placement.workload for placement in placed))[:64],
            dimensions=[] if layered else arrangement.groups,
        )

    @classmethod
    def of_diagnosis(cls, hosts: Sequence[str], diagnoses: Sequence[Diagnosis]) -> "Summary":
        layers = [layer for diagnosis in diagnoses for layer in diagnosis.layers]
        heights: dict[str, int] = {}
        for layer in reversed(layers):
            heights[layer.id] = 1 + max((heights[lower] for lower in layer.on), default=0)
        tiers = Counter((heights[layer.id], layer.title, layer.family) for layer in layers)
        kinds = sorted({layer.kind for layer in layers})
        return cls(hosts=list(dict.fromkeys(hosts)), kinds=kinds, workloads=[], **_stack_of(tiers))

    def add_result(self, result: Result) -> None:
        self.headline = next((finding for finding in result.findings if finding.tone != "invalid"), None)
        self.invalid_trials = sum(not trial.valid for trial in result.trials)
        counts = Counter((check.invalidates, check.title) for trial in result.trials for check in trial.checks)
        self.failed_checks = [
            CheckCount(title=title, invalidates=invalidates, trials=count)
            for (invalidates, title), count in sorted(counts.items(), reverse=True)
        ]
        for workload in result.workloads[:1]:
            metric = workload.primary_metric
            rows = [row for row in result.rows if row.workload == workload.name and metric in row.figures]
            if result.capacity:
                rows = [row for row in rows if (met := result.capacity.highest_met) and row.layer == met.layer]
            if result.contention and not result.contention.total:
                rows = [row for row in rows if row.layer == TOGETHER]
            if result.tuning and result.tuning.status != "confirmed":
                rows = [row for row in rows if row.against is None]
            if rows:
                best = max if metric in HIGHER_IS_BETTER else min
                row = best(rows, key=lambda candidate: candidate.figures[metric]) if self.dimensions else rows[-1]
                self.figure = Figure(title=row.title, workload=row.workload, metric=metric, value=row.figures[metric])


def trend_key_of(definition: RunDefinition, hosts: Sequence[str]) -> str:
    """Defaults are left out, so that an option added later does not start a new series."""
    measured = definition.model_dump(mode="json", exclude_defaults=True, exclude=_OUTSIDE_THE_SERIES)
    measured["topology"] = measured["topology"]["layers"]
    return hashlib.sha256(json.dumps([measured, hosts], sort_keys=True).encode()).hexdigest()[:24]


def watch_key_of(host: str, path: str) -> str:
    """A trailing or doubled slash makes no other series. `..` stays, since it may follow a symbolic link."""
    tidied = str(PurePosixPath(path.replace("//", "/")))
    return hashlib.sha256(json.dumps(["watch", host, tidied]).encode()).hexdigest()[:24]


def list_run(run: Run, summary: Summary) -> None:
    """Call it again when the run's name, tags or note change."""
    run.summary = summary.model_dump(mode="json")
    facets: dict[Facet, Sequence[str]] = {
        "host": summary.hosts,
        "topology": [summary.topology] if summary.topology else [],
        "kind": summary.kinds,
        "workload": summary.workloads,
        "tag": run.tags or [],
    }
    run.facets = [f"{facet}:{value}" for facet, values in facets.items() for value in values]
    words = [run.name, run.author, run.note or "", *summary.stack, *summary.dimensions]
    run.searched = "\n".join(
        dict.fromkeys([*words, *(value for values in facets.values() for value in values)])
    ).lower()


class RunRow(View):
    id: int
    name: str
    state: RunState
    author: str
    emulated: bool
    imported: bool
    diagnosis: bool = False
    tags: list[str]
    note: str
    baseline: bool
    archived: bool
    summary: Summary
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    # Of a resumed run, how long it stood still between the two.
    paused_s: float = 0
