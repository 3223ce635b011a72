"""Keeps texts, with what was read from them."""

import hashlib
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session, joinedload

from iostrata_server.analysis.version import ANALYSIS_VERSION
from iostrata_server.database import now, without_nul
from iostrata_server.formats.pasted import read_bytes
from iostrata_server.uploads.arrangement import MOST_ITEMS
from iostrata_server.uploads.contents import Contents, contents_of
from iostrata_server.uploads.models import ImportedFile, Upload
from iostrata_spec.model import refusal

_UNUSED_KEPT = timedelta(days=1)


def text_of(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _require_few(results: int) -> None:
    if results > MOST_ITEMS:
        raise refusal(f"This holds {results:,} results, and the limit is {MOST_ITEMS:,}. Split it.")


def store(session: Session, data: bytes) -> tuple[str, Contents]:
    """Returns the text's digest and contents, or refuses it with the cause."""
    reading = read_bytes(data, MOST_ITEMS)
    if not (reading.usable or reading.results):
        raise refusal(reading.problems[-1].message)
    contents = contents_of(reading)
    _require_few(len(contents.items))
    digest = hashlib.sha256(text_of(data).replace("\r\n", "\n").rstrip().encode()).hexdigest()
    forget_unused(session, Upload.uploaded_at < now() - _UNUSED_KEPT)
    stored = without_nul(contents.model_dump(mode="json"))
    new = insert(Upload).values(digest=digest, data=data, contents=stored, analysis_version=ANALYSIS_VERSION)
    session.execute(new.on_conflict_do_update(index_elements=["digest"], set_={"uploaded_at": now()}))
    return digest, contents


def forget_unused(session: Session, among: ColumnElement[bool]) -> None:
    session.execute(delete(Upload).where(among, ~exists().where(ImportedFile.digest == Upload.digest)))


def contents_in(upload: Upload) -> Contents:
    """Read again after an upgrade. Runs place its items by number, so a reading that finds others is not taken."""
    contents = Contents.model_validate(upload.contents)
    if upload.analysis_version != ANALYSIS_VERSION:
        fresh = contents_of(read_bytes(upload.data))
        if [item.first_line for item in fresh.items] == [item.first_line for item in contents.items]:
            upload.contents = without_nul(fresh.model_dump(mode="json"))
            contents = Contents.model_validate(upload.contents)
        upload.analysis_version = ANALYSIS_VERSION
    return contents


def files_of(session: Session, run_id: int) -> list[tuple[ImportedFile, Contents]]:
    stored = select(ImportedFile).where(ImportedFile.run_id == run_id).order_by(ImportedFile.position)
    files = session.scalars(stored.options(joinedload(ImportedFile.upload).undefer(Upload.contents)))
    return [(file, contents_in(file.upload)) for file in files]
