"""The steps of a run that have started, and how long the rest should take."""

import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached
from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.analysis.strategies.choosing import likely_steps
from iostrata_server.store.passes import pending_passes, schedule_of, strategy_of
from iostrata_server.store.plans import definition_of, plan_of
from iostrata_server.store.runs import Run, StepRecord, StepState
from iostrata_spec.planning.estimate import expected_seconds
from iostrata_spec.planning.plan import Step, steps_in


class StartedStep(NamedTuple):
    state: StepState
    started_ms: int
    ended_ms: int | None
    fraction: float | None
    seconds_left: float | None


class Timeline:
    def __init__(self, session: Session, run: Run) -> None:
        self._outline = _outline_of(run)
        self._plan, self._emulated = plan_of(run), run.emulated
        columns = (getattr(StepRecord, name) for name in StartedStep._fields)
        rows = session.execute(select(StepRecord.index, *columns).where(StepRecord.run_id == run.id)).all()
        # Passes may have been added, and begun, since the run was read.
        self.started = {row[0]: StartedStep._make(row[1:]) for row in rows if row[0] in self._outline.likeness}
        self.done = {index for index, step in self.started.items() if step.state == "done"}
        self.running = min((index for index, step in self.started.items() if step.state == "running"), default=None)
        taken: dict[Hashable, list[float]] = defaultdict(list)
        for index in self.done - self._outline.at_once_with_another:
            step = self.started[index]
            taken[self._outline.likeness[index]].append(((step.ended_ms or step.started_ms) - step.started_ms) / 1000)
        self._usual = {likeness: fmean(seconds) for likeness, seconds in taken.items()}
        self.seconds_of_done = sum(map(sum, taken.values()))

    def expected_seconds(self, step: Step) -> float:
        """A step that ran in an earlier round is expected to take as long again."""
        likeness, estimates = _likeness(step), self._outline.estimates
        if likeness not in estimates and not self._usual.get(likeness):
            estimates[likeness] = expected_seconds(step, self._plan.variant_of(step), self._emulated)
        return self._usual.get(likeness) or estimates[likeness]

    def spent_and_left(self, run: Run) -> tuple[float, float]:
        pending = steps_in(pending_passes(run, self.done))
        spent, left = self.seconds_of_done, 0.0
        if self.running in pending:
            elapsed, expected = self._running_seconds(pending.pop(self.running), self.started[self.running])
            spent += min(elapsed, expected)
            left += max(0, expected - elapsed)
        likely = self._outline.likely_steps if run.execution.more_to_come else []
        return spent, left + sum(map(self.expected_seconds, chain(pending.values(), likely)))

    def _running_seconds(self, step: Step, started: StartedStep) -> tuple[float, float]:
        """So far, and in all."""
        elapsed = max(0, time.time() - started.started_ms / 1000)
        if started.seconds_left is not None:
            return elapsed, elapsed + started.seconds_left
        if started.fraction and not self._plan.sync:  # a followed sync began before its step
            return elapsed, elapsed / started.fraction
        return elapsed, self.expected_seconds(step)


@dataclass(frozen=True)
class _Outline:
    """What a timeline needs that changes only when passes are added."""

    likeness: dict[int, Hashable]
    likely_steps: list[Step]
    at_once_with_another: set[int]
    # By likeness, as they are needed.
    estimates: dict[Hashable, float] = field(default_factory=dict)


@cached(LRUCache(256), key=schedule_of, lock=Lock())
def _outline_of(run: Run) -> _Outline:
    so_far = schedule_of(run)
    likely = likely_steps(definition_of(run), plan_of(run), so_far.passes, strategy_of(run))
    variant = plan_of(run).baseline
    at_once = {index for index, step in so_far.steps.items() if not variant.takes_own_time(step)}
    return _Outline({index: _likeness(step) for index, step in so_far.steps.items()}, likely, at_once)


def _likeness(step: Step) -> Hashable:
    # A layer takes about as long to build whatever its settings. A sync or trial does not.
    variant = None if step.kind in ("build", "remove") else step.variant
    return step.kind, step.workload, step.runtime_s, step.point if step.kind == "trial" else None, variant, *step.layers
