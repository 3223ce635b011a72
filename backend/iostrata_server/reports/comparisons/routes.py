from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from sqlalchemy import select

from iostrata_server.database import Database, Id, get_or_404
from iostrata_server.reports.comparisons.compare import Comparison
from iostrata_server.reports.comparisons.overlay import Trace, overlay_of
from iostrata_server.reports.comparisons.service import ComparisonRequest, comparison_of
from iostrata_server.reports.comparisons.subjects import subject_with_rows
from iostrata_server.reports.comparisons.trend import Trend, trend_of
from iostrata_server.store.runs import Run

router = APIRouter(tags=["comparisons"])

_MOST_TREND_RUNS = 200


class ComparisonAnswer(Comparison):
    # The samples of the opening line, if they were asked for.
    overlay: list[Trace] | None = None


@router.post("/comparisons")
def compare_runs(request: ComparisonRequest, session: Database, with_samples: bool = False) -> ComparisonAnswer:
    """Stores nothing."""
    answer = ComparisonAnswer(**dict(comparison_of(session, request)))
    if with_samples and answer.lines:
        answer.overlay = overlay_of(session, answer.lines[answer.opening_line])
    return answer


@router.post("/comparisons/samples")
def overlay_samples(request: ComparisonRequest, session: Database, line: Annotated[int, Query(ge=0)]) -> list[Trace]:
    """`line` counts through the lines of all the comparison's workloads."""
    lines = comparison_of(session, request).lines
    if line >= len(lines):
        raise HTTPException(404, f"This comparison has no line {line}.")
    return overlay_of(session, lines[line])


@router.get("/runs/{run_id}/trend")
def get_trend(run_id: Id, session: Database) -> Trend:
    """Over the latest 200 runs of its definition, or watches of its path, that succeeded and are not archived.

    The pinned baseline and the run itself are among them, however old they are and even if they are archived.
    """
    run = get_or_404(session, Run, run_id)
    series = run.series
    if series is None:
        raise HTTPException(404, f"Run {run_id} was imported from text, so it has no definition to share with others.")
    is_kept = Run.baseline | (Run.id == run_id)
    own = select(Run).where(Run.series == series, Run.state == "succeeded", is_kept | ~Run.archived)
    runs = session.scalars(own.order_by(is_kept.desc(), Run.created_at.desc()).limit(_MOST_TREND_RUNS))
    return trend_of([subject_with_rows(session, run) for run in sorted(runs, key=lambda run: run.created_at)])
