"""A run's passes so far, and which of their steps are still to be done."""

import secrets
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session, object_session

from iostrata_server.analysis.strategies.choosing import strategy_for
from iostrata_server.analysis.strategies.strategy import Strategy
from iostrata_server.store.plans import definition_of, plan_of, require_launched
from iostrata_server.store.runs import PassRecord, Run, StepRecord
from iostrata_spec.planning.plan import Pass, Step, steps_in


@dataclass(frozen=True, eq=False)
class Schedule:
    passes: list[Pass]

    @cached_property
    def steps(self) -> dict[int, Step]:
        return steps_in(self.passes)

    @cached_property
    def end(self) -> int:
        """The index that a new step would get."""
        return max(self.steps) + 1


@cached(LRUCache(256), key=lambda run: (run.id, run.execution.schedule_stamp), lock=Lock())
def _loaded(run: Run) -> Schedule:
    session = object_session(run)
    assert session is not None
    rows = select(PassRecord.number, PassRecord.steps).where(PassRecord.run_id == run.id).order_by(PassRecord.number)
    return Schedule([Pass(number=number, steps=steps) for number, steps in session.execute(rows)])


def schedule_of(run: Run) -> Schedule:
    require_launched(run)
    return _loaded(run)


def append_passes(session: Session, run: Run, passes: Sequence[Pass]) -> None:
    session.execute(insert(PassRecord), [{"run_id": run.id, **one.model_dump(mode="json")} for one in passes])
    run.execution.schedule_stamp = secrets.token_hex(8)
    run.revision += 1


def done_steps(session: Session, run: Run) -> set[int]:
    done = select(func.array_agg(StepRecord.index)).where(StepRecord.run_id == run.id, StepRecord.state == "done")
    return set(session.scalar(done) or ())


def step_seconds(session: Session, run: Run, most: int | None = None) -> Iterator[tuple[Step, float]]:
    """How long each step took, of the first that are done."""
    steps = schedule_of(run).steps
    done = select(StepRecord.index, StepRecord.ended_ms - StepRecord.started_ms).filter_by(run_id=run.id, state="done")
    for index, milliseconds in session.execute(done.order_by(StepRecord.index).limit(most)):
        yield steps[index], (milliseconds or 0) / 1000


def pending_passes(run: Run, done: Container[int]) -> Iterator[Pass]:
    """Each with only the steps that are still to be done. All that asks what comes next asks this."""
    for one in schedule_of(run).passes[run.execution.first_pass :]:
        if pending := {index: step for index, step in one.steps.items() if index not in done}:
            yield Pass.model_construct(number=one.number, steps=pending)


def next_step(session: Session, run: Run) -> int | None:
    """None when all the passes so far are done."""
    first = next(pending_passes(run, done_steps(session, run)), None)
    return min(first.steps) if first else None


def strategy_of(run: Run) -> Strategy:
    added_at_round = max(run.execution.added_at_rounds, default=None)
    return strategy_for(definition_of(run), plan_of(run), schedule_of(run).passes, added_at_round)
