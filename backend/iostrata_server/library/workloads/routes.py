from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select

from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import Database, Id, Json, get_or_404
from iostrata_server.formats.pasted import read_text
from iostrata_server.formats.pasted.fio_phases import name_for_one_run
from iostrata_server.formats.pasted.model import PastedWorkload
from iostrata_server.library.editing import EditedVersion
from iostrata_server.library.naming import Names
from iostrata_server.library.workloads.models import SavedWorkload
from iostrata_server.library.workloads.presets import PRESETS, Preset
from iostrata_server.schema import View
from iostrata_spec.model import Problem, Refusal, Spec
from iostrata_spec.planning.launch_warnings import workload_warnings
from iostrata_spec.validation import validated
from iostrata_spec.workloads.fio_job import FioTarget, trial_job
from iostrata_spec.workloads.rates import arrival_problems
from iostrata_spec.workloads.workload import Workload

router = APIRouter(tags=["workloads"])


class WorkloadView(View):
    id: int
    workload: Workload
    version: int
    updated_at: datetime


class WorkloadLibrary(View):
    saved: list[WorkloadView]
    presets: list[Preset]
    settings_schema: dict[str, Any]


class WorkloadCheck(View):
    problems: list[Problem] = []
    workload: Workload | None = None
    warnings: list[str] = []
    job_file_on_device: str | None = None
    job_file_on_filesystem: str | None = None


class JobText(Spec):
    text: str = Field(max_length=1_000_000)


class ParsedJobs(View):
    workloads: list[PastedWorkload]
    problems: list[str]


@router.get("/workloads")
def list_workloads(session: Database) -> WorkloadLibrary:
    saved = session.scalars(select(SavedWorkload).order_by(SavedWorkload.updated_at.desc()))
    return WorkloadLibrary(
        saved=[WorkloadView.model_validate(workload) for workload in saved],
        presets=list(PRESETS.values()),
        settings_schema=Workload.model_json_schema(),
    )


@router.post("/workloads/check")
def check_workload(draft: Json) -> WorkloadCheck:
    """Judges a draft, and shows the job file that it makes. Each trial has its own paths and seeds."""
    try:
        workload = validated(Workload, draft)
    except Refusal as refusal:
        return WorkloadCheck(problems=refusal.problems)
    if reasons := list(arrival_problems(workload)):
        return WorkloadCheck(problems=[Problem(path=("arrivals",), message=reason) for reason in reasons])
    return WorkloadCheck(
        workload=workload,
        warnings=list(workload_warnings(workload)),
        job_file_on_device=trial_job(workload, FioTarget(("DEVICE",)), seed=1),
        job_file_on_filesystem=trial_job(workload, FioTarget(("MOUNT",), directories=True), seed=1),
    )


@router.post("/workloads/parse")
def parse_jobs(request: JobText) -> ParsedJobs:
    """Reads a fio job file or command line, and stores nothing. Its faults are part of the answer."""
    reading = read_text(request.text)
    name_for_one_run(reading.workloads)
    noted = {note.message for pasted in reading.workloads for note in pasted.notes}
    problems = [
        f"Line {problem.line}: {problem.message}" if problem.line else problem.message
        for problem in reading.problems
        if problem.message not in noted
    ]
    only_results = ["This holds results, and no job. Import takes those."] * (reading.usable and not reading.workloads)
    return ParsedJobs(workloads=reading.workloads, problems=[*only_results, *problems])


def _names(session: Database) -> Names:
    return Names(session, SavedWorkload.workload, (preset.workload.name for preset in PRESETS.values()))


def _save(session: Database, saved: SavedWorkload, workload: Workload) -> WorkloadView:
    saved.workload = workload.model_dump(mode="json")
    session.add(saved)
    session.flush()
    return WorkloadView.model_validate(saved)


@router.post("/workloads", status_code=201)
def create_workload(workload: Workload, session: Database) -> WorkloadView:
    """If a preset or a saved workload has its name, it gets a number after it."""
    return _save(session, SavedWorkload(), workload.model_copy(update={"name": _names(session).free(workload.name)}))


@router.put("/workloads/{workload_id}")
def update_workload(
    workload_id: Id, workload: Workload, session: Database, version: EditedVersion = None
) -> WorkloadView:
    saved = get_or_404(session, SavedWorkload, workload_id, lock=True)
    saved.advance(version, saved.workload, workload.model_dump(mode="json"))
    _names(session).check_renaming(saved.workload["name"], workload.name)
    return _save(session, saved, workload)


@router.delete("/workloads/{workload_id}", status_code=204)
def delete_workload(workload_id: Id, session: Database, audit: Audit) -> None:
    saved = get_or_404(session, SavedWorkload, workload_id)
    audit("deleted", f"workload {saved.workload['name']}")
    session.delete(saved)
