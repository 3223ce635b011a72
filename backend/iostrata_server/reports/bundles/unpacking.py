"""Makes a run of a bundle. Nothing in it is trusted, and its figures are derived again."""

import hashlib
import zlib
from itertools import count
from typing import IO
from zipfile import BadZipFile

from pydantic import ValidationError
from pydantic_core import from_json
from sqlalchemy import select
from sqlalchemy.exc import DataError, IntegrityError
from sqlalchemy.orm import Session

from iostrata_server.accounts.access import tokens
from iostrata_server.database import now, without_nul
from iostrata_server.recordings import watches
from iostrata_server.recordings.models import Series
from iostrata_server.recordings.store import compact
from iostrata_server.reports.bundles import manifest
from iostrata_server.reports.bundles.archive import Archive
from iostrata_server.reports.bundles.manifest import FromText, Launched, Manifest
from iostrata_server.reports.bundles.sample_files import read_samples
from iostrata_server.results.deriving import store_result
from iostrata_server.results.observations import add_digests, trial_of
from iostrata_server.runs.views import run_view
from iostrata_server.store.hosts import Host
from iostrata_server.store.passes import append_passes
from iostrata_server.store.runs import Assignment, Execution, LaunchRecord, LogLine, Run, StepRecord, SyncMark, Watch
from iostrata_server.store.uploads import texts
from iostrata_server.store.uploads.arrangement import Arrangement
from iostrata_server.store.uploads.models import ImportedFile
from iostrata_spec.diagnosis.bundle import DIAGNOSIS_FORMAT, MANIFEST, SAMPLED_DIAGNOSIS_FORMAT, Watched
from iostrata_spec.model import refusal
from iostrata_spec.planning.plan import Pass

MOST_BUNDLE_BYTES = 500_000_000
_DAMAGE = (ValueError, LookupError, ArithmeticError, TypeError, AssertionError, StopIteration, RuntimeError, EOFError)


def unpack(session: Session, file: IO[bytes], run_id: int | None = None) -> tuple[Run, bool]:
    """The run, and whether it was there already. It takes the next number, unless it is given one."""
    try:
        return _unpack(session, Archive(file), run_id)
    except BadZipFile:
        raise refusal("This is not a zip archive, or it is cut short.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise refusal(f"This bundle is damaged, at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (*_DAMAGE, zlib.error, DataError, IntegrityError) as error:
        raise refusal("This bundle is damaged: a file of it is missing, or does not fit the others.") from error


def _unpack(session: Session, archive: Archive, run_id: int | None) -> tuple[Run, bool]:
    bundle = _manifest_in(archive)
    token = bundle.token
    while earlier := session.scalar(select(Run).where(Run.token == token)):
        if earlier.created_at != bundle.created_at:
            raise refusal(f"Run {earlier.id} is another run with this bundle's token, so the two cannot both be here.")
        if _has_figures_of(earlier, bundle):
            return earlier, True
        # Both are kept. The next token follows from this one, so that the same bundle finds its run again.
        token = hashlib.sha256(token.encode()).hexdigest()[:16]
    run = Run(**bundle.model_dump(include=manifest.OWN_FIELDS) | {"token": token}, id=run_id, summary={})
    session.add(run)
    session.flush()
    if isinstance(bundle.source, FromText):
        _add_texts(session, run, bundle.source, archive)
    elif isinstance(bundle.source, Watched):
        _add_watches(session, run, bundle.source, archive)
    else:
        _add_launch(session, run, bundle.source, archive)
    session.flush()
    store_result(session, run)
    run_view(session, run, "")  # a run whose page would fail is refused now
    return run, False


def _manifest_in(archive: Archive) -> Manifest:
    if MANIFEST not in archive:
        raise refusal("This archive is not an iostrata bundle. If it holds fio or iostat output, unpack it first.")
    text = archive.read(MANIFEST)
    document = without_nul(from_json(text)) if rb"\u0000" in text else from_json(text)
    if document["format"] not in (manifest.BUNDLE_FORMAT, DIAGNOSIS_FORMAT, SAMPLED_DIAGNOSIS_FORMAT):
        raise refusal("This bundle is from a newer iostrata. Upgrade this one to import it.")
    return manifest.manifest_of(document)


def _has_figures_of(run: Run, bundle: Manifest) -> bool:
    """An import may have been rearranged, and any other run resumed or given more rounds."""
    if isinstance(bundle.source, FromText):
        return run.imported and Arrangement.model_validate(run.arrangement) == bundle.source.arrangement
    return run.ended_at is None or run.ended_at >= bundle.ended_at


def _add_texts(session: Session, run: Run, source: FromText, archive: Archive) -> None:
    run.imported, run.arrangement = True, source.arrangement.model_dump(mode="json")
    for position, name in enumerate(source.file_names):
        digest, _ = texts.store(session, archive.read(manifest.text_path(position)), name)
        session.add(ImportedFile(run_id=run.id, position=position, name=name, digest=digest))


def _add_watches(session: Session, run: Run, source: Watched, archive: Archive) -> None:
    run.diagnosis, numbers = True, count()
    for bundled in source.watches:
        fields = bundled.model_dump(mode="json", include={"inventory", "order", "serves", "failure"})
        session.add(watch := Watch(run=run, host_name=bundled.host, state="ended", **fields))
        session.flush()
        if bundled.recording:
            watches.append(session, watch, bundled.recording)
        for series in watches.add_series(session, watch, dict.fromkeys(bundled.sampled)):
            read_samples(session, series, False, archive.read(manifest.samples_path(next(numbers))))
    compact(session, run)


def _passes_of(source: Launched) -> list[Pass]:
    if source.passes is None:
        return source.plan.passes_begun(source.finalists, [step.index for step in source.steps])
    return [
        Pass(number=number, steps={index: source.plan.steps[index] for index in indexes})
        for number, indexes in enumerate(source.passes)
    ]


def _add_launch(session: Session, run: Run, source: Launched, archive: Archive) -> None:
    run.launch = LaunchRecord(
        definition=source.definition.model_dump(mode="json"),
        plan=source.plan.without_steps().model_dump(mode="json"),
        inventories={host.name: host.inventory.model_dump(mode="json") for host in source.hosts},
    )
    run.execution, run.thinned = Execution(added_at_rounds=source.added_at_rounds), source.digests is not None
    append_passes(session, run, _passes_of(source))
    numbers = count()
    for bundled in source.hosts:
        # Retired from the start: it only names where the run was, and no worker can sign in as it.
        host = Host(name=bundled.name, token_digest=tokens.new_secret(), broker_password_digest="", retired_at=now())
        session.add(Assignment(run=run, host=host, state="finished", **bundled.ending.model_dump(exclude={"type"})))
        session.flush()
        for added in bundled.series:
            session.add(series := Series(run_id=run.id, host_id=host.id, **added.model_dump(exclude={"type"})))
            session.flush()
            read_samples(session, series, run.thinned, archive.read(manifest.samples_path(next(numbers))))
    add_digests(session, run, source.digests or {})
    add_digests(session, run, source.sync_digests)
    log = sorted(((line, host.name) for host in source.hosts for line in host.log), key=lambda logged: logged[0].at_ms)
    session.add_all(LogLine(run_id=run.id, host=host, **line.model_dump(exclude={"type"})) for line, host in log)
    session.add_all(StepRecord(run_id=run.id, **step.model_dump()) for step in source.steps)
    session.add_all(SyncMark(run_id=run.id, **mark.model_dump(exclude={"type"})) for mark in source.sync_marks)
    for trial in source.trials:
        job_file = archive.read(manifest.job_path(trial.step)).decode()
        output = archive.read(manifest.output_path(trial.step)).decode()
        session.add(trial_of(run.id, trial.model_copy(update={"job_file": job_file, "output": output})))
        session.flush()  # so that only one trial's output is in memory at a time
