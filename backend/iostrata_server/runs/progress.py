"""How far a run has come, and how long the rest should take."""

import time
from statistics import fmean

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.runs.models import HOLDING_STATES, Assignment, Run, RunState, StepRecord
from iostrata_server.runs.plans import plan_of
from iostrata_server.schema import View
from iostrata_spec.estimate import expected_seconds, likely_finalists
from iostrata_spec.plan import Plan, Step


class Progress(View):
    state: RunState
    revision: int
    steps_done: int
    step_count: int
    trials_done: int
    fraction: float
    seconds_left: float | None
    # What it is doing, or what it waits for.
    activity: str
    # The stack is being kept up, until it is released.
    held: bool
    # A host that the run waits to hear from.
    silent_host_id: int | None = None


def step_records(session: Session, run: Run) -> dict[int, StepRecord]:
    return {each.index: each for each in session.scalars(select(StepRecord).where(StepRecord.run_id == run.id))}


def running_step(records: dict[int, StepRecord]) -> StepRecord | None:
    return next((each for each in records.values() if each.state == "running"), None)


def planned_steps(run: Run, records: dict[int, StepRecord], finalists: list[int]) -> dict[int, Step]:
    """By index. Leaves out the extra rounds that have not begun, and may never."""
    plan = plan_of(run)
    last_round = max(plan.rounds, plan.steps[max(records, default=0)].round)
    return {index: step for index, step in plan.performed(finalists) if step.round <= last_round or step.confirming}


def progress_of(session: Session, run: Run, records: dict[int, StepRecord]) -> Progress:
    if run.imported:
        nothing = {"steps_done": 0, "step_count": 0, "trials_done": 0, "seconds_left": None, "activity": ""}
        return Progress.model_validate(nothing | {"state": run.state, "revision": 0, "fraction": 1, "held": False})
    plan = plan_of(run)
    running = running_step(records)
    done = [index for index, each in records.items() if each.state == "done"]
    steps = planned_steps(run, records, run.finalists)
    undecided = len(done) < len(steps) and not run.finalists
    likely = planned_steps(run, records, likely_finalists(plan)) if undecided else steps
    ahead = {index: step for index, step in likely.items() if index >= run.first_step}
    spent, left = _seconds(plan, ahead, records, run.emulated)
    held = running is not None and plan.steps[running.index].kind == "hold" and not run.release_requested
    silent = (
        [] if run.ended_at else [each for each in run.assignments if each.state != "finished" and not each.host.online]
    )
    predictable = run.state in ("queued", "running") and not held and not silent
    return Progress(
        state=run.state,
        revision=run.revision,
        steps_done=len(done),
        step_count=len(steps),
        trials_done=sum(plan.steps[index].kind == "trial" for index in done),
        fraction=1 if run.state == "succeeded" else spent / (spent + left or 1),
        seconds_left=left if predictable else None,
        activity=_activity(session, run, plan, running),
        held=held,
        silent_host_id=silent[0].host_id if silent else None,
    )


def _likeness(step: Step, plan: Plan) -> tuple[object, ...]:
    # A layer takes about as long to build whatever its settings. A sync or trial does not.
    variant = None if step.kind in ("build", "remove") else step.variant
    return step.kind, tuple(step.layers), step.workload, variant


def _seconds(plan: Plan, steps: dict[int, Step], records: dict[int, StepRecord], emulated: bool) -> tuple[float, float]:
    """Time spent and time left. A step that ran in an earlier round is expected to take as long again."""
    taken: dict[tuple[object, ...], list[float]] = {}
    for index, record in records.items():
        if record.state == "done" and record.ended_ms:
            taken.setdefault(_likeness(plan.steps[index], plan), []).append(
                (record.ended_ms - record.started_ms) / 1000
            )
    usual = {likeness: fmean(seconds) for likeness, seconds in taken.items()}
    spent, left = sum(map(sum, taken.values())), 0.0
    for index, step in steps.items():
        started = records.get(index)
        if started and started.state == "done":
            continue
        expected = usual.get(_likeness(step, plan)) or expected_seconds(step, plan, emulated)
        elapsed = max(0, time.time() - started.started_ms / 1000) if started and started.state == "running" else 0
        if started and started.seconds_left is not None:
            expected = elapsed + started.seconds_left
        elif started and started.fraction and not plan.sync:  # a followed sync began before its step
            expected = elapsed / started.fraction
        spent += min(elapsed, expected)
        left += max(0, expected - elapsed)
    return spent, left


def _activity(session: Session, run: Run, plan: Plan, running: StepRecord | None) -> str:
    if run.ended_at:
        return ""
    unfinished = [each for each in run.assignments if each.state != "finished"]
    for each in unfinished:
        if not each.host.online:
            if each.state == "claimed":
                return f"{each.host.name} has gone silent. Its worker reports what happened when it is back."
            return f"Waiting for {each.host.name}, whose worker is offline."
        if each.state == "waiting" and each.host.leftovers:
            return f"Waiting for {each.host.name}, which needs cleaning up first."
    for each in unfinished:
        if each.state == "waiting" and (ahead := _run_ahead(session, each)):
            return f"Waiting for run {ahead} to finish with {each.host.name}."
    if run.state == "cancelling" or any(each.unwinding is not None for each in unfinished):
        return "Stopping fio and taking the stack down."
    if running:
        share = f": {int(100 * running.fraction)}%" if running.fraction else ""
        return plan.step_title(plan.steps[running.index]) + share
    return "Waiting for the worker to pick it up." if run.state == "queued" else "Between steps."


def _run_ahead(session: Session, assignment: Assignment) -> int | None:
    earlier = (Assignment.state == "waiting") & (Assignment.run_id < assignment.run_id)
    rivals = select(Assignment.run_id).where(
        Assignment.host_id == assignment.host_id, Assignment.state.in_(HOLDING_STATES) | earlier
    )
    return session.scalar(rivals.order_by(Assignment.run_id.desc()).limit(1))
