import math
import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from sqlalchemy import select

from iostrata_server.accounts.access.permissions import CurrentUser
from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.analysis.result import Result
from iostrata_server.analysis.trials.flow import DeviceFlow, trial_flow
from iostrata_server.analysis.trials.window import diagnosis_of
from iostrata_server.database import DISPATCHING, Database, Id, Json, get_or_404, hold_lock
from iostrata_server.recordings.chunks import Reduction
from iostrata_server.recordings.views import Samples, samples_between
from iostrata_server.results.deriving import result_json
from iostrata_server.results.observations import evidence_of, read_back_before
from iostrata_server.runs import launch, lifecycle, resuming
from iostrata_server.runs.adding_rounds import Addition, add_rounds
from iostrata_server.runs.dispatch import CurrentDispatcher
from iostrata_server.runs.latest_samples import latest_samples
from iostrata_server.runs.progress import Progress, progress_of
from iostrata_server.runs.timeline import Timeline
from iostrata_server.runs.tuning import tuning_of
from iostrata_server.runs.views import RunView, run_view
from iostrata_server.schema import View
from iostrata_server.settings import BaseUrl
from iostrata_server.store.passes import schedule_of
from iostrata_server.store.plans import plan_of, require_launched
from iostrata_server.store.runs import LogLine, Run, Trial
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.layers.raid import RecoveryRates
from iostrata_spec.model import Problem, Refusal
from iostrata_spec.planning.plan import Plan, Step
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.protocol.messages import RateChange
from iostrata_spec.tails import Tracing

router = APIRouter(tags=["runs"])

Moment = Annotated[int | None, Query(ge=0, lt=2**53, description="Milliseconds since 1970.")]


class LogLineView(View):
    id: int
    host: str
    step: int | None
    at_ms: int
    command: str
    status: int | None
    output: str
    duration_ms: int


class TrialView(View):
    job_file: str
    output: str
    errors: str
    flow: list[DeviceFlow]
    # Where its time went, if the counters can tell.
    diagnosis: Diagnosis | None
    # If the run traced its trials. Each of its layers is a layer of `flow`, with any part after a slash.
    tracing: Tracing | None = None


@router.post("/runs/preview")
def preview_run(draft: Json, session: Database) -> launch.Preview:
    """Plans a run definition without launching it. Its faults are part of the answer, and not an error."""
    return launch.preview(session, draft)


@router.post("/runs", status_code=201)
def launch_run(
    request: launch.Launch,
    session: Database,
    user: CurrentUser,
    dispatcher: CurrentDispatcher,
    url: BaseUrl,
    audit: Audit,
) -> RunView:
    run = launch.launch(session, request, user.name)
    audit("launched", f"{run}, on {' and '.join(run.summary['hosts'])}")
    session.commit()
    dispatcher.wake()
    return run_view(session, run, url)


@router.get("/runs/{run_id}")
def get_run(run_id: Id, session: Database, url: BaseUrl) -> RunView:
    return run_view(session, get_or_404(session, Run, run_id), url)


@router.get("/runs/{run_id}/progress")
def get_progress(run_id: Id, session: Database) -> Progress:
    return progress_of(session, get_or_404(session, Run, run_id))


@router.post("/runs/{run_id}/cancel", status_code=204)
def cancel_run(run_id: Id, session: Database, dispatcher: CurrentDispatcher, audit: Audit) -> None:
    run = get_or_404(session, Run, run_id, lock=True)
    if run.ended_at is None:
        audit("cancelled", run)
    lifecycle.cancel(session, run)
    session.commit()
    dispatcher.wake()


@router.post("/runs/{run_id}/resume", status_code=204)
def resume_run(
    run_id: Id, request: resuming.Resumption, session: Database, dispatcher: CurrentDispatcher, audit: Audit
) -> None:
    """Queues the trials that a run did not reach. Its view says how many, and which devices that overwrites."""
    hold_lock(session, DISPATCHING)
    run = get_or_404(session, Run, run_id, lock=True)
    resuming.resume(session, run, request)
    audit("resumed", run)
    session.commit()
    dispatcher.wake()


@router.post("/runs/{run_id}/rounds", status_code=204)
def add_rounds_to_run(
    run_id: Id, request: Addition, session: Database, dispatcher: CurrentDispatcher, audit: Audit
) -> None:
    """Queues more rounds of a run that has ended. Its view says how many fit, and which devices that overwrites."""
    hold_lock(session, DISPATCHING)
    run = get_or_404(session, Run, run_id, lock=True)
    add_rounds(session, run, request)
    audit("added rounds to", run)
    session.commit()
    dispatcher.wake()


@router.get("/runs/{run_id}/tuning")
def get_tuning_definition(run_id: Id, session: Database) -> RunDefinition:
    """The definition of a run that tunes this one's stack. Nothing is launched."""
    return tuning_of(session, get_or_404(session, Run, run_id))


@router.post("/runs/{run_id}/release", status_code=204)
def release_run(run_id: Id, session: Database) -> None:
    """Lets a stack that is being kept up come down. A search for better settings goes on to confirm its best."""
    run = get_or_404(session, Run, run_id, lock=True)
    if run.launched:
        run.execution.release_requested = True
    run.revision += 1


def _follows_sync(step: Step, plan: Plan) -> bool:
    followed = plan.variant_of(step).synced_layer
    return step.kind == "sync" and followed is not None and step.layers == [followed.id]


@router.put("/runs/{run_id}/sync-rates")
def set_sync_rates(run_id: Id, rates: RecoveryRates, session: Database) -> RecoveryRates:
    """Changes the limits of the sync that the run is following now."""
    run = get_or_404(session, Run, run_id, lock=True)
    running = Timeline(session, run).running
    if running is None or not _follows_sync(schedule_of(run).steps[running], plan_of(run)):
        raise HTTPException(409, "The rates can be changed only while the run follows a sync with no trial beside it.")
    if (rates.min_bytes_per_s or 0) > (rates.max_bytes_per_s or math.inf):
        raise Refusal([Problem(path=("min_bytes_per_s",), message="The lowest sync rate is above the highest.")])
    run.execution.rate_change = RateChange(step=running, rates=rates).model_dump()
    return rates


@router.get("/runs/{run_id}/log")
def get_log(
    run_id: Id,
    session: Database,
    after: Annotated[int, Query(ge=0, lt=2**53)] = 0,
    last: Annotated[int | None, Query(ge=1, le=2000, description="Only so many of the newest.")] = None,
) -> list[LogLineView]:
    """Up to 2,000 lines, from the one after the id `after`."""
    get_or_404(session, Run, run_id)
    own = select(LogLine).where(LogLine.run_id == run_id, LogLine.id > after)
    lines = session.scalars(own.order_by(LogLine.id.desc() if last else LogLine.id).limit(last or 2000))
    return sorted(map(LogLineView.model_validate, lines), key=lambda line: line.id)


@router.get("/runs/{run_id}/result", response_model=Result)
def get_result(
    run_id: Id, session: Database, request: Request, variant: Annotated[int | None, Query(ge=0)] = None
) -> Response:
    """Figures and verdicts from the trials so far. A sweep's rows are its variants; `variant` gives one's layers."""
    return result_json(session, get_or_404(session, Run, run_id), variant).response_to(request)


@router.get("/runs/{run_id}/trials/{step}")
def get_trial(run_id: Id, step: Id, session: Database) -> TrialView:
    trial = session.get(Trial, (run_id, step))
    if trial is None:
        raise HTTPException(404, f"Run {run_id} has no trial at step {step}.")
    run = get_or_404(session, Run, run_id)
    (evidence,) = evidence_of(session, run, [trial])
    return TrialView(
        job_file=trial.job_file,
        output=trial.output,
        errors=evidence.errors,
        flow=list(trial_flow(evidence).values()),
        diagnosis=diagnosis_of(evidence, read_back_before(session, run, step)),
        tracing=evidence.tracing,
    )


@router.get("/runs/{run_id}/flow")
def get_live_flow(run_id: Id, session: Database) -> list[DeviceFlow]:
    """Each device's rates over the last three seconds."""
    run = get_or_404(session, Run, run_id)
    require_launched(run)
    return latest_samples(session, run, None)[1]


@router.get("/runs/{run_id}/samples")
def get_samples(
    run_id: Id,
    session: Database,
    from_ms: Moment = None,
    to_ms: Moment = None,
    points: Annotated[int, Query(ge=10, le=5000, description="Longer windows are reduced to this many.")] = 600,
    reduce: Reduction = "mean",
    last_s: Annotated[int | None, Query(ge=1, le=10**6, description="Instead of `from_ms`: so long ago.")] = None,
    column: Annotated[list[str] | None, Query(description="Only these metrics of each device.")] = None,
) -> Samples:
    if last_s:
        from_ms = round((time.time() - last_s) * 1000)
    if (run := get_or_404(session, Run, run_id)).diagnosis:
        raise HTTPException(404, f"Run {run_id} is a diagnosis. Its result has its seconds, under `over_time`.")
    return samples_between(session, run, from_ms, to_ms, points, reduce, column or ())
