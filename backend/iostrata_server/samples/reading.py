"""Samples for charts: any window, reduced to as many points as a chart can show."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from iostrata_server.analysis.iostat import Rows
from iostrata_server.runs.models import Run
from iostrata_server.runs.plans import plan_of
from iostrata_server.samples.chunks import CHUNK_SAMPLES, Reduction, Spans, decode
from iostrata_server.samples.models import FreshSamples, SampleChunk, Series
from iostrata_server.samples.store import rows_of, series_of
from iostrata_server.schema import View
from iostrata_spec.protocol import SeriesKind


class SeriesView(View):
    id: int
    kind: SeriesKind
    title: str
    host: str
    layer: str | None
    part: str | None
    kernel_name: str
    # The end of each interval.
    at_ms: list[int]
    # By iostat's column names. None where there was no I/O to take a mean over.
    metrics: dict[str, list[float | None]]


class Samples(View):
    revision: int
    # 1,000 unless the window was reduced.
    bucket_ms: int
    series: list[SeriesView]


def _fresh(session: Session, run: Run, since: int = -1) -> Sequence[FreshSamples]:
    new = select(FreshSamples).where(
        FreshSamples.run_id == run.id, FreshSamples.revision.between(since + 1, run.revision)
    )
    return session.scalars(new).all()


def samples_since(session: Session, run: Run, revision: int) -> list[SeriesView]:
    batches = _fresh(session, run, revision)
    return [
        _view(run, series, Spans.of_samples(series.kind, rows), "mean")
        for series in (series_of(session, run.id) if batches else [])
        if len(rows := rows_of(series, batches))
    ]


def _within(rows: Rows, first_ms: int, last_ms: int) -> Rows:
    return rows[(rows[:, 0] >= first_ms) & (rows[:, 0] <= last_ms)]


def _extent(session: Session, every: list[Series], fresh: dict[int, Rows]) -> tuple[int, int]:
    bounds = select(func.min(SampleChunk.first_ms), func.max(SampleChunk.last_ms))
    # A host's CPU is sampled from first to last.
    stored = session.execute(bounds.where(SampleChunk.series_id.in_(s.id for s in every if s.kind == "cpu"))).one()
    moments = [each for each in stored if each is not None]
    moments += [int(rows[end, 0]) for rows in fresh.values() if len(rows) for end in (0, -1)]
    return min(moments, default=0), max(moments, default=0)


def _spans_between(
    session: Session, run: Run, from_ms: int | None, to_ms: int | None, points: int
) -> tuple[int, list[tuple[Series, Spans]]]:
    """The bucket's length, and each series that has samples in the window."""
    every, batches = series_of(session, run.id), _fresh(session, run)
    fresh = {series.id: rows_of(series, batches) for series in every}
    first_ms, last_ms = _extent(session, every, fresh)
    first_ms, last_ms = max(first_ms, from_ms or 0), min(last_ms, last_ms if to_ms is None else to_ms)
    bucket_ms = 1000 * max(1, math.ceil((last_ms - first_ms) / 1000 / points))
    coarse = bucket_ms >= CHUNK_SAMPLES * 1000

    stored: dict[int, list[bytes]] = defaultdict(list)
    chunks = select(SampleChunk.series_id, SampleChunk.rollup if coarse else SampleChunk.data).where(
        SampleChunk.series_id.in_(fresh), SampleChunk.first_ms <= last_ms, SampleChunk.last_ms >= first_ms
    )
    for series_id, packed in session.execute(chunks):
        stored[series_id].append(packed)

    found = []
    for series in every:
        packed_chunks = stored[series.id]
        decoded = [] if coarse else [decode(series.kind, data) for data in packed_chunks]
        rows = _within(np.concatenate([*decoded, fresh[series.id]]), first_ms, last_ms)
        # A compaction between the two queries would show some samples twice.
        parts = [Spans.of_samples(series.kind, rows[np.unique(rows[:, 0], return_index=True)[1]])]
        spans = Spans.joined(
            parts + ([Spans.of_rollups(series.kind, packed_chunks)] if coarse and packed_chunks else [])
        )
        if len(spans.rows):
            if bucket_ms > 1000:
                spans = spans.merged(np.unique((spans.rows[:, 0] - first_ms) // bucket_ms, return_index=True)[1])
            found.append((series, spans))
    return bucket_ms, found


def samples_between(
    session: Session, run: Run, from_ms: int | None, to_ms: int | None, points: int, reduction: Reduction
) -> Samples:
    bucket_ms, found = _spans_between(session, run, from_ms, to_ms, points)
    views = [_view(run, series, spans, reduction) for series, spans in found]
    return Samples(revision=run.revision, bucket_ms=bucket_ms, series=views)


def device_rows(session: Session, run: Run, from_ms: int, to_ms: int, points: int = 2**31) -> dict[str, Rows]:
    """The samples in the window, by series key."""
    _, found = _spans_between(session, run, from_ms, to_ms, points)
    return {series.key: spans.rows for series, spans in found if series.kind == "device"}


def series_title(run: Run, series: Series) -> str:
    if series.layer and (title := plan_of(run).layer_titles.get(series.layer)):
        return f"{title}: {series.part}" if series.part else title
    title = "CPU" if series.kind == "cpu" else series.kernel_name
    return f"{_host_name(run, series)} {title}" if len(run.assignments) > 1 else title


def _host_name(run: Run, series: Series) -> str:
    return next(each.host.name for each in run.assignments if each.host_id == series.host_id)


def _view(run: Run, series: Series, spans: Spans, reduction: Reduction) -> SeriesView:
    return SeriesView.model_construct(
        id=series.id,
        kind=series.kind,
        title=series_title(run, series),
        host=_host_name(run, series),
        layer=series.layer,
        part=series.part,
        kernel_name=series.kernel_name,
        at_ms=spans.rows[:, 0].tolist(),
        # NaN is written as null.
        metrics={name: values.round(4).tolist() for name, values in spans.values(series.kind, reduction).items()},
    )
