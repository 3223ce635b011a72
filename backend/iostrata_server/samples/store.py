"""Stores samples: a row for each batch while they are fresh, and then compact chunks for each series."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from iostrata_server.analysis.iostat import Rows
from iostrata_server.runs.models import Run
from iostrata_server.samples.chunks import CHUNK_SAMPLES, Spans, encode, row_width
from iostrata_server.samples.models import FreshSamples, SampleChunk, Series
from iostrata_spec.protocol import Sampled, SeriesAdded

# The newest batches stay fresh, where the event stream finds them.
_BATCHES_KEPT = 16


def add_series(session: Session, run_id: int, host_id: int, event: SeriesAdded) -> None:
    new = insert(Series).values(run_id=run_id, host_id=host_id, **event.model_dump(exclude={"type"}))
    key = ["run_id", "host_id", "key"]
    session.execute(new.on_conflict_do_update(index_elements=key, set_={"kernel_name": event.kernel_name}))


def series_of(session: Session, run_id: int) -> list[Series]:
    return list(session.scalars(select(Series).where(Series.run_id == run_id).order_by(Series.id)))


def append(session: Session, run: Run, host_id: int, samples: list[Sampled]) -> None:
    if not samples:
        return
    rows: dict[str, list[list[int]]] = defaultdict(list)
    for sample in samples:
        for key, counters in sample.counters.items():
            rows[key.replace("\0", "")].append([sample.at_ms, sample.interval_us, *counters])
    session.add(FreshSamples(run_id=run.id, revision=run.revision, host_id=host_id, count=len(samples), rows=rows))
    waiting = select(func.sum(FreshSamples.count)).where(FreshSamples.run_id == run.id, FreshSamples.host_id == host_id)
    if (session.scalar(waiting) or 0) >= CHUNK_SAMPLES + _BATCHES_KEPT:
        compact(session, run.id, keep=_BATCHES_KEPT)


def rows_of(series: Series, batches: Iterable[FreshSamples]) -> Rows:
    width = row_width(series.kind)
    # A newer worker may send more counters than are known here.
    rows = [
        row[:width]
        for batch in batches
        if batch.host_id == series.host_id
        for row in batch.rows.get(series.key, [])
        if len(row) >= width
    ]
    return np.array(sorted(rows), np.int64).reshape(-1, width)


def compact(session: Session, run_id: int, keep: int) -> None:
    mine = select(FreshSamples).where(FreshSamples.run_id == run_id)
    batches = session.scalars(mine.order_by(FreshSamples.revision.desc()).offset(keep)).all()
    if not batches:
        return
    add_chunks(session, ((series, rows_of(series, batches)) for series in series_of(session, run_id)))
    session.execute(
        delete(FreshSamples).where(FreshSamples.run_id == run_id, FreshSamples.revision <= batches[0].revision)
    )


def add_chunks(session: Session, samples: Iterable[tuple[Series, Rows]]) -> None:
    chunks = [
        {
            "series_id": series.id,
            "first_ms": int(part[0, 0]),
            "last_ms": int(part[-1, 0]),
            "rollup": Spans.of_samples(series.kind, part).rollup(),
            "data": encode(part),
        }
        for series, rows in samples
        if len(rows)
        for part in np.array_split(rows, max(1, len(rows) // CHUNK_SAMPLES))
    ]
    if chunks:
        session.execute(insert(SampleChunk).on_conflict_do_nothing(), chunks)
