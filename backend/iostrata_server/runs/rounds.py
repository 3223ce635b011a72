"""Decides what follows a run's planned rounds: more of them, or a sweep's confirmation."""

from datetime import timedelta

from sqlalchemy.orm import Session

from iostrata_server.analysis.statistics import FEWEST_TRIALS
from iostrata_server.database import now
from iostrata_server.runs.models import Run
from iostrata_server.runs.plans import plan_of
from iostrata_server.runs.results import result_of
from iostrata_spec.run_definition import Precision


def after_step(session: Session, run: Run, index: int) -> None:
    plan = plan_of(run)
    number = plan.steps[index].round
    if number < plan.rounds or index + 1 == len(plan.steps) or plan.steps[index + 1].round == number:
        return
    if plan.steps[index + 1].confirming:
        if number == plan.rounds and (sweep := result_of(session, run).sweep):
            run.finalists = sorted({variant for each in sweep.recommendations for variant in each.finalists})
        return
    precision = Precision.model_validate((run.definition or {})["precision"])
    spent = now() - (run.started_at or now()) - timedelta(seconds=run.paused_s)
    out_of_time = spent + spent / number > timedelta(minutes=precision.budget_minutes)
    # More rounds would not help a comparison whose trials are all invalid.
    changes = [each for each in result_of(session, run).changes if each.primary and each.trials]
    tight = all(
        each.interval_percent and each.interval_percent[1] - each.interval_percent[0] <= 2 * precision.within_percent
        for each in changes
    )
    if (tight and number >= FEWEST_TRIALS) or out_of_time:
        run.enough_rounds = True
