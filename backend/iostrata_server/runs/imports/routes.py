from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from iostrata_server.accounts.access.permissions import CurrentUser
from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import Database, Id, get_or_404
from iostrata_server.formats.pasted import MOST_BYTES, clean
from iostrata_server.formats.pasted.chosen_time import ChosenTime, amended
from iostrata_server.runs.imports import service
from iostrata_server.schema import RAW_BODY, View
from iostrata_server.settings import BaseUrl
from iostrata_server.store.runs import Run
from iostrata_server.store.uploads import texts
from iostrata_server.store.uploads.arrangement import Arrangement
from iostrata_server.store.uploads.contents import Contents
from iostrata_server.store.uploads.models import Upload
from iostrata_spec.model import Spec, refusal

router = APIRouter(tags=["imports"])

Digest = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]

_LONGEST_LINE_SHOWN = 2000


class UploadView(View):
    digest: str
    contents: Contents


class Amendment(Spec):
    at: str | None = Field(None, max_length=100, description="Reads the ten minutes around it. If empty, all.")
    since: str | None = Field(None, max_length=100, description="Reads only from this time on.")
    until: str | None = Field(None, max_length=100)
    lsblk: str = Field("", max_length=1_000_000, description="Its output, from the host that the tables are of.")


class FileView(UploadView):
    name: str


class ImportView(View):
    files: list[FileView]
    arrangement: Arrangement


class Imported(View):
    id: int
    url: str
    # It had been imported before, and this is that run.
    duplicate: bool


class Lines(View):
    lines: list[str]
    total: int


@router.post("/uploads", status_code=201, max_body_size=MOST_BYTES, openapi_extra=RAW_BODY)
async def upload_text(
    request: Request,
    session: Database,
    name: Annotated[str, Query(max_length=500, description="The file's name, which tells what a fio log holds.")] = "",
) -> UploadView:
    """Reads fio or iostat output, fio jobs or an `sa` file. A text that no run is made of is forgotten after a day."""
    digest, contents = await run_in_threadpool(texts.store, session, await request.body(), name)
    return UploadView(digest=digest, contents=contents)


def _upload(session: Database, digest: str) -> Upload:
    if (upload := session.get(Upload, digest)) is None:
        raise HTTPException(404, "This text is no longer on the server.")
    return upload


@router.post("/uploads/{digest}/amended", status_code=201)
def amend_text(digest: Digest, amendment: Amendment, session: Database) -> UploadView:
    """Makes another upload of this text, for one time of it or with a tree of its devices."""
    choice = ChosenTime(amendment.at, amendment.since, amendment.until)
    try:
        text = amended(texts.text_of(_upload(session, digest).data), amendment.lsblk, choice)
    except ValueError as error:
        raise refusal(str(error)) from None
    digest, contents = texts.store(session, text.encode(errors="replace"), "")
    if amendment.lsblk.strip() and all(span.kind != "lsblk" for span in contents.understood):
        raise refusal("No tree of devices was found in that. Give the output of plain lsblk, with its header.", "lsblk")
    return UploadView(digest=digest, contents=contents)


@router.get("/uploads/{digest}/contents")
def get_contents(digest: Digest, session: Database) -> Contents:
    return texts.contents_in(_upload(session, digest))


@router.get("/uploads/{digest}", response_class=Response)
def get_original_text(digest: Digest, session: Database) -> Response:
    return Response(_upload(session, digest).data, media_type="text/plain")


@router.get("/uploads/{digest}/lines")
def get_lines(
    digest: Digest,
    session: Database,
    first: Annotated[int, Query(ge=1, lt=2**31)] = 1,
    count: Annotated[int, Query(ge=1, le=2000)] = 500,
) -> Lines:
    """Numbered as the reader numbers them, and without colour codes, quoting and a logger's prefixes."""
    lines = clean(texts.text_of(_upload(session, digest).data)).split("\n")
    return Lines(lines=[line[:_LONGEST_LINE_SHOWN] for line in lines[first - 1 : first - 1 + count]], total=len(lines))


@router.post("/imports/preview")
def preview_import(request: service.ImportRequest, session: Database) -> service.ImportPreview:
    return service.preview(session, request)


@router.post("/imports")
def import_texts(
    request: service.ImportRequest, session: Database, user: CurrentUser, url: BaseUrl, audit: Audit
) -> Imported:
    run, duplicate = service.create(session, request, user.name)
    if not duplicate:
        audit("imported", run)
    return Imported(id=run.id, url=f"{url}/runs/{run.id}", duplicate=duplicate)


def _imported_run(session: Database, run_id: int, lock: bool = False) -> Run:
    run = get_or_404(session, Run, run_id, lock=lock)
    if not run.imported:
        raise HTTPException(404, f"Run {run_id} was not imported from text.")
    return run


@router.patch("/runs/{run_id}/import")
def rearrange_import(run_id: Id, edit: service.ImportEdit, session: Database, audit: Audit) -> ImportView:
    """Works the result out again. Share links keep showing what they showed."""
    run = _imported_run(session, run_id, lock=True)
    stored = Arrangement.model_validate(run.arrangement)
    if edit.arrangement != stored:
        if edit.replaces not in (None, stored):
            raise HTTPException(409, f"Someone else has rearranged run {run_id}. Nothing was saved.")
        service.rearrange(session, run, edit.arrangement)
        audit("rearranged", run)
    return get_import(run_id, session)


@router.get("/runs/{run_id}/import")
def get_import(run_id: Id, session: Database) -> ImportView:
    run = _imported_run(session, run_id)
    files = [
        FileView(name=file.name, digest=file.digest, contents=contents)
        for file, contents in texts.files_of(session, run_id)
    ]
    return ImportView(files=files, arrangement=Arrangement.model_validate(run.arrangement))
