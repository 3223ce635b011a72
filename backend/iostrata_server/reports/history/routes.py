"""Finding past runs, and keeping them in order."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import AwareDatetime, Field
from sqlalchemy import ColumnElement, and_, delete, func, select, true, update

from iostrata_server.accounts.access.permissions import CurrentUser
from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import PINNING, Database, Id, get_or_404, hold_lock
from iostrata_server.reports.sharing.models import Share
from iostrata_server.results.deriving import ensure_analysed
from iostrata_server.results.listing import RunRow, Summary, list_run
from iostrata_server.schema import View
from iostrata_server.store.origins import GroupRun, Origin
from iostrata_server.store.runs import Run, RunState
from iostrata_server.store.uploads import texts
from iostrata_server.store.uploads.models import ImportedFile, Upload
from iostrata_spec.model import Label, Name, Prose, Spec

router = APIRouter(tags=["history"])

_COUNTED_AHEAD = 1000
# A run's number as the pages write it, or any other word.
_SEARCH_TERM = re.compile(r"(?:run\s*)?#?([0-9]{1,9})(?!\S)|\S+")
_RUNS_OFFERING_CHOICES = 1000
_ORDERS: dict[str, tuple[Any, ...]] = {
    "newest": (Run.created_at.desc(), Run.id.desc()),
    "oldest": (Run.created_at, Run.id),
    "name": (func.lower(Run.name), Run.id),
}


class Filter(Spec):
    text: Label = Field("", description="Every word must occur in the name, note, tags, hosts, stack or workloads.")
    host: Label = ""
    topology: Label = ""
    kind: Label = Field("", description="A layer kind.")
    workload: Label = ""
    tag: Label = ""
    author: Label = ""
    state: RunState | Literal["imported", "diagnosis", "baseline", "archived"] | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    sort: Literal["newest", "oldest", "name"] = "newest"
    page: int = Field(1, ge=1, le=100_000)
    limit: int = Field(50, ge=1, le=200)


class RunPage(View):
    runs: list[RunRow]
    # Counted to 1,000 past this page, and no further.
    total: int
    total_is_exact: bool


class RunEdit(Spec):
    """What is left out stays as it is."""

    name: Name | None = None
    tags: list[Name] | None = Field(None, max_length=50)
    note: Prose | None = None
    replaces_note: Prose | None = Field(None, description="If the run's note is no longer this, the answer is 409.")
    baseline: bool | None = Field(None, description="Pinning a run unpins the others of its definition.")
    archived: bool | None = None


def _conditions(wanted: Filter) -> Iterator[ColumnElement[bool]]:
    terms = list(_SEARCH_TERM.finditer(wanted.text.lower()))
    if wanted.state == "archived":
        yield Run.archived == true()
    elif wanted.state != "baseline":
        numbers = [int(term[1]) for term in terms if term[1]]
        yield ~Run.archived | Run.id.in_(numbers) if numbers else ~Run.archived
    for term in terms:
        occurs = and_(*(Run.searched.contains(word, autoescape=True) for word in term[0].split()))
        yield occurs | (Run.id == int(term[1])) if term[1] else occurs
    names = ("host", "topology", "kind", "workload", "tag")
    if facets := [f"{name}:{value}" for name in names if (value := getattr(wanted, name))]:
        yield Run.facets.contains(facets)
    if wanted.author:
        yield Run.author == wanted.author
    if wanted.state in ("imported", "diagnosis", "baseline"):
        yield getattr(Run, wanted.state) == true()
    elif wanted.state not in (None, "archived"):
        yield Run.state == wanted.state
    if wanted.since:
        yield Run.created_at >= wanted.since
    if wanted.until:
        yield Run.created_at < wanted.until


@router.get("/runs")
def list_runs(wanted: Annotated[Filter, Query()], session: Database) -> RunPage:
    """An archived run is listed only for the states `archived` and `baseline`, or if the text has its number."""
    skipped, ahead = (wanted.page - 1) * wanted.limit, wanted.limit + _COUNTED_AHEAD
    matching = select(Run.id).where(*_conditions(wanted))
    ids = session.scalars(matching.order_by(*_ORDERS[wanted.sort]).offset(skipped).limit(ahead)).all()
    runs = session.scalars(select(Run).where(Run.id.in_(ids[: wanted.limit])).order_by(*_ORDERS[wanted.sort])).all()
    for run in sorted(runs, key=lambda run: run.id):  # their locks are always taken in this order
        ensure_analysed(session, run)
    past_the_end = skipped and not ids
    total = (
        session.scalar(select(func.count()).select_from(matching.subquery())) if past_the_end else skipped + len(ids)
    )
    return RunPage(runs=list(map(RunRow.model_validate, runs)), total=total or 0, total_is_exact=len(ids) < ahead)


@router.get("/run-filters")
def list_filter_choices(session: Database) -> dict[str, list[str]]:
    """By filter, the values that the latest 1,000 runs have."""
    choices: dict[str, set[str]] = defaultdict(set)
    for author, facets in session.execute(
        select(Run.author, Run.facets).order_by(Run.id.desc()).limit(_RUNS_OFFERING_CHOICES)
    ):
        for name, _, value in (facet.partition(":") for facet in [f"author:{author}", *facets]):
            choices[name].add(value)
    return {name: sorted(values, key=str.lower) for name, values in choices.items()}


@router.patch("/runs/{run_id}")
def edit_run(run_id: Id, edit: RunEdit, session: Database) -> RunRow:
    if edit.baseline:
        hold_lock(session, PINNING)
    run = get_or_404(session, Run, run_id, lock=True)
    if (edit.baseline or edit.archived) and run.ended_at is None:
        raise HTTPException(409, f"Run {run_id} has not ended yet.")
    if edit.replaces_note is not None and run.note not in (edit.replaces_note, edit.note):
        raise HTTPException(409, f"Someone else has changed the note of run {run_id}. Nothing was saved.")
    if edit.baseline and run.series:
        session.execute(update(Run).where(Run.series == run.series, Run.baseline).values(baseline=False))
    for name, value in edit.model_dump(exclude_none=True, exclude={"replaces_note"}).items():
        setattr(run, name, list(dict.fromkeys(value)) if name == "tags" else value)
    list_run(run, Summary.model_validate(run.summary))
    return RunRow.model_validate(run)


@router.delete("/runs/{run_id}", status_code=204)
def delete_run(run_id: Id, session: Database, user: CurrentUser, audit: Audit, with_links: bool = False) -> None:
    """A run that share links show is deleted only `with_links`, which ends them."""
    # A group's lock is always taken before those of its runs.
    origin = session.get(Origin, run_id)
    group = get_or_404(session, GroupRun, origin.group_run_id, lock=True) if origin and origin.group_run_id else None
    run = get_or_404(session, Run, run_id, lock=True)
    if run.ended_at is None:
        raise HTTPException(409, f"Run {run_id} has not ended. Cancel it first.")
    showing = Share.run_ids.contains([run_id])
    if not with_links and (count := session.scalar(select(func.count()).where(showing, Share.live()))):
        raise HTTPException(409, f"Run {run_id} is shared. Deleting it ends {count} link{'s' * (count > 1)} to it.")
    audit("deleted", run)
    if origin and group:
        group.note_deleted(origin, user.name)
    digests = session.scalars(select(ImportedFile.digest).where(ImportedFile.run_id == run_id)).all()
    session.execute(delete(Share).where(showing))
    session.execute(delete(Run).where(Run.id == run_id))
    texts.forget_unused(session, Upload.digest.in_(digests))
