"""How far a run has come, and what it is doing or waiting for."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.results.live import trials_per_batch
from iostrata_server.runs.timeline import Timeline
from iostrata_server.runs.watching import seconds_left
from iostrata_server.schema import View
from iostrata_server.store.passes import schedule_of
from iostrata_server.store.plans import plan_of
from iostrata_server.store.runs import HOLDING_STATES, Assignment, Run, RunState
from iostrata_spec.planning.step_titles import step_title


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
    # A search for better settings still tries new ones, and has not been told to stop.
    searching: bool = False
    # A host that the run waits to hear from.
    silent_host_id: int | None = None
    # While the run lasts, its result is brought up to date at each multiple of this many trials.
    trials_per_batch: int = 1


def progress_of(session: Session, run: Run, timeline: Timeline | None = None) -> Progress:
    if not run.launched:
        return _without_steps(run)
    timeline, steps = timeline or Timeline(session, run), schedule_of(run).steps
    spent, left = timeline.spent_and_left(run)
    is_holding = timeline.running is not None and steps[timeline.running].kind == "hold"
    held = is_holding and not run.execution.release_requested
    unfinished = [] if run.ended_at else [part for part in run.assignments if part.state != "finished"]
    silent = [part.host_id for part in unfinished if not part.host.online]
    predictable = run.state in ("queued", "running") and not held and not silent
    trials_done = sum(steps[index].kind == "trial" for index in timeline.done)
    return Progress(
        state=run.state,
        revision=run.revision,
        steps_done=len(timeline.done),
        step_count=len(steps),
        trials_done=trials_done,
        trials_per_batch=1 if run.ended_at else trials_per_batch(trials_done),
        fraction=1 if run.state == "succeeded" else spent / (spent + left or 1),
        seconds_left=left if predictable else None,
        activity=_activity(session, run, timeline),
        held=held,
        searching=_is_searching(run),
        silent_host_id=silent[0] if silent else None,
    )


def _is_searching(run: Run) -> bool:
    if run.state != "running" or not plan_of(run).knobs or run.execution.release_requested:
        return False
    last = schedule_of(run).passes[-1]
    return not last.is_closing and all(step.purpose not in ("without", "confirm") for step in last.steps.values())


def _without_steps(run: Run) -> Progress:
    nothing = {"steps_done": 0, "step_count": 0, "trials_done": 0, "seconds_left": None, "activity": "", "held": False}
    progress = Progress.model_validate(nothing | {"state": run.state, "revision": run.revision, "fraction": 1})
    if run.ended_at:
        return progress
    watch = run.watches[0]
    left_s = seconds_left(watch)
    progress.fraction = max(0, 1 - left_s / watch.order["seconds"])
    if watch.host and not watch.host.online:
        progress.silent_host_id = watch.host_id
        progress.activity = f"{watch.host_name} has gone silent. If its worker still runs, it goes on watching."
    elif watch.order.get("past"):
        progress.fraction, progress.activity = 0, f"Reading the recording on {watch.host_name}."
    elif watch.state == "watching":
        hosts = dict.fromkeys(own.host_name for own in run.watches if own.state == "watching")
        progress.activity, progress.seconds_left = f"Watching on {' and '.join(hosts)}.", left_s
    else:
        is_probing = watch.state == "probing"
        progress.activity = (
            "Probing each layer that may be read." if is_probing else "Waiting for the worker to pick it up."
        )
    return progress


def _activity(session: Session, run: Run, timeline: Timeline) -> str:
    if run.ended_at:
        return ""
    unfinished = [assignment for assignment in run.assignments if assignment.state != "finished"]
    for assignment in unfinished:
        if not assignment.host.online:
            if assignment.state == "claimed":
                return f"{assignment.host.name} has gone silent. Its worker reports what happened when it is back."
            return f"Waiting for {assignment.host.name}, whose worker is offline."
        if assignment.host.needs_upgrading:
            return f"Waiting for {assignment.host.name}, whose worker needs upgrading."
        if assignment.state == "waiting" and assignment.host.leftovers:
            return f"Waiting for {assignment.host.name}, which needs cleaning up first."
    for assignment in unfinished:
        if assignment.state == "waiting" and (ahead := _run_ahead(session, assignment)):
            return f"Waiting for run {ahead} to finish with {assignment.host.name}."
    if run.state == "cancelling" or any(assignment.unwinding is not None for assignment in unfinished):
        return "Stopping fio and taking the stack down."
    if timeline.running is not None:
        title = step_title(schedule_of(run).steps[timeline.running], plan_of(run))
        fraction = timeline.started[timeline.running].fraction
        return f"{title}: {int(100 * fraction)}%" if fraction else title
    return "Waiting for the worker to pick it up." if run.state == "queued" else "Between steps."


def _run_ahead(session: Session, assignment: Assignment) -> int | None:
    earlier = (Assignment.state == "waiting") & (Assignment.run_id < assignment.run_id)
    rivals = select(Assignment.run_id).where(
        Assignment.host_id == assignment.host_id, Assignment.state.in_(HOLDING_STATES) | earlier
    )
    return session.scalar(rivals.order_by(Assignment.run_id.desc()).limit(1))
