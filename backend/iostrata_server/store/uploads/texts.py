"""Keeps texts, with what was read from them."""

import hashlib
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session, joinedload

from iostrata_server.analysis.version import ANALYSIS_VERSION
from iostrata_server.database import now, without_nul
from iostrata_server.formats.pasted import decode, read_bytes
from iostrata_server.formats.pasted.fio_logs import logged_figure
from iostrata_server.store.uploads import sa_files
from iostrata_server.store.uploads.arrangement import MOST_ITEMS
from iostrata_server.store.uploads.contents import Contents, contents_of
from iostrata_server.store.uploads.models import ImportedFile, Upload
from iostrata_spec.model import refusal

_UNUSED_KEPT = timedelta(days=1)


def text_of(data: bytes) -> str:
    return decode(data)


def _digest_of(text: str) -> str:
    return hashlib.sha256(text.replace("\r\n", "\n").rstrip().encode()).hexdigest()


def _earlier_digest(session: Session, data: bytes) -> str | None:
    """Earlier releases took the digest with each byte that is not UTF-8 replaced, and such uploads keep it."""
    if data.isascii():
        return None
    return session.scalar(select(Upload.digest).filter_by(digest=_digest_of(data.decode("utf-8-sig", "replace"))))


def _require_few(results: int) -> None:
    if results > MOST_ITEMS:
        raise refusal(f"This holds {results:,} results, and the limit is {MOST_ITEMS:,}. Split it.")


def store(session: Session, data: bytes, file_name: str) -> tuple[str, Contents]:
    """Returns the text's digest and contents, or refuses it with the cause."""
    try:
        data = sa_files.as_text(data)
    except ValueError as error:
        raise refusal(str(error)) from None
    reading = read_bytes(data, MOST_ITEMS, file_name)
    if not (reading.usable or reading.results):
        raise refusal(reading.problems[-1].message)
    contents = contents_of(reading)
    _require_few(len(contents.items))
    digest = _earlier_digest(session, data) or _digest_of(text_of(data))
    if any(result.logged for result in reading.results) and (figure := logged_figure(file_name)):
        # The same rows mean something else under another name.
        contents.log_name = f"job_{figure}.log"
        digest = _digest_of(digest + figure)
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
        fresh = contents_of(read_bytes(upload.data, file_name=contents.log_name))
        fresh.log_name = contents.log_name
        if _have_the_same_items(fresh, contents):
            upload.contents = without_nul(fresh.model_dump(mode="json"))
            contents = Contents.model_validate(upload.contents)
        upload.analysis_version = ANALYSIS_VERSION
    return contents


def _have_the_same_items(one: Contents, other: Contents) -> bool:
    """Lines move when Ansible's one-line output is unfolded, so equal rates will do too."""

    def rates(contents: Contents) -> list[float | None]:
        return [item.measured.figures.get("bw_bytes_per_s") if item.measured else None for item in contents.items]

    same_lines = [item.first_line for item in one.items] == [item.first_line for item in other.items]
    return same_lines or rates(one) == rates(other)


def files_of(session: Session, run_id: int) -> list[tuple[ImportedFile, Contents]]:
    stored = select(ImportedFile).where(ImportedFile.run_id == run_id).order_by(ImportedFile.position)
    files = session.scalars(stored.options(joinedload(ImportedFile.upload).undefer(Upload.contents)))
    return [(file, contents_in(file.upload)) for file in files]
