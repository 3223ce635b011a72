"""Lets workers of protocol 1 carry out a run of passes.

Such a worker takes one claim with every step that the run might come to, and is told which to skip. So the steps that
the strategy might ask for are written ahead as spares, and later passes are picked from those.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, takewhile
from pathlib import Path

from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from iostrata_server.runs.models import Run
from iostrata_server.runs.plans import definition_of, plan_of
from iostrata_server.runs.schedules import append_passes, schedule_of, strategy_of
from iostrata_spec.inventory import Message
from iostrata_spec.planning.plan import MOST_STEPS, Pass, Step, steps_in
from iostrata_spec.planning.schedule import Round, schedule
from iostrata_spec.protocol.messages import Claim, Orders
from iostrata_spec.protocol.whole_plan import WholePlan, as_passes, needed_by

PROTOCOL = 1
# The fields of a plan and its steps that the last worker of this protocol knew.
PLAN_FIELDS = frozenset(Path(__file__).with_name("protocol_1_fields.txt").read_text().split())

_STEPS = TypeAdapter(dict[int, Step])


class WholePlanClaim(Message):
    attempt: int
    host: str
    plan: WholePlan
    secret: str
    # The worker starts at this step, and leaves out these later ones.
    first_step: int = 0
    kept_trials: list[int] = []


class WholePlanOrders(Orders):
    # Asked before each round beyond the plan's own.
    enough_rounds: bool = False
    # The variants whose confirming steps it is to take.
    finalists: list[int] = []


def spare_steps(run: Run) -> dict[int, Step]:
    return _STEPS.validate_python(run.execution.spare_steps)


def keep_spare_steps(run: Run, steps: Mapping[int, Step]) -> None:
    run.execution.spare_steps = _STEPS.dump_python(dict(steps), mode="json")


def _spares_ahead(run: Run) -> dict[int, Step]:
    end = schedule_of(run).end
    return {index: step for index, step in sorted(spare_steps(run).items()) if index >= end}


def has_spare_steps(run: Run) -> bool:
    end = schedule_of(run).end
    return any(int(index) >= end for index in run.execution.spare_steps)


def drop_spares_ahead(run: Run) -> None:
    end = schedule_of(run).end
    keep_spare_steps(run, {index: step for index, step in spare_steps(run).items() if index < end})


def all_steps(run: Run) -> list[Step]:
    """In the order of their indexes, with no gaps."""
    steps = spare_steps(run) | schedule_of(run).steps
    return [steps[index] for index in range(len(steps))]


def _write_spares(run: Run) -> None:
    """As many whole rounds as the worker's limit allows."""
    so_far, steps = schedule_of(run), spare_steps(run)
    last = so_far.passes[-1]
    possible = schedule(definition_of(run), plan_of(run), strategy_of(run).possible(last), last)
    for _, passes in groupby(possible, key=lambda one: one.round):
        more = steps_in(passes)
        if max(more) >= MOST_STEPS:
            break
        steps |= more
    keep_spare_steps(run, steps)


def whole_plan_claim(run: Run, claim: Claim) -> WholePlanClaim:
    so_far = schedule_of(run)
    if run.execution.more_to_come and not has_spare_steps(run):
        _write_spares(run)
    steps = all_steps(run)
    # What is settled must look like ordinary rounds, or the worker would wait to be told about it again.
    settled = [
        step.model_copy(update={"confirming": False}) if step.confirming else step for step in steps[: so_far.end]
    ]
    ahead = steps[so_far.end :] if run.execution.more_to_come else []
    plan = WholePlan.of(claim.plan, [*settled, *ahead]).model_copy(update={"rounds": so_far.passes[-1].round})
    pending = steps_in(claim.passes)
    first_step = min(pending, default=so_far.end)
    return WholePlanClaim(
        attempt=claim.attempt,
        host=claim.host,
        plan=plan,
        secret=claim.secret,
        first_step=first_step,
        kept_trials=[index for index in range(first_step, so_far.end) if index not in pending],
    )


def whole_plan_orders(run: Run, orders: Orders) -> WholePlanOrders:
    so_far = schedule_of(run)
    confirming = takewhile(lambda one: one.confirming, reversed(so_far.passes))
    answer = WholePlanOrders(**dict(orders), finalists=sorted(set().union(*(one.variants for one in confirming))))
    if orders.steps_done == so_far.end:
        if run.execution.more_to_come:
            answer.steps_done -= 1  # it takes the last step's end as the sign that what follows has been decided
        else:
            answer.enough_rounds = True
    return answer


def spare_passes_for(run: Run, rounds: Sequence[Round]) -> list[Pass]:
    plan, ahead = plan_of(run), _spares_ahead(run)
    chosen: dict[int, Step] = {}
    for wanted in rounds:
        own = {index: step for index, step in ahead.items() if step.round == wanted.number}
        chosen |= needed_by(wanted.finalists or (), own, plan)
    return as_passes(plan, chosen, first_number=len(schedule_of(run).passes))


def adopt_steps(session: Session, run: Run, reported: Collection[int]) -> None:
    """An older dashboard may have let the worker begin spare steps just before an upgrade. What it did counts."""
    ahead = _spares_ahead(run)
    begun_rounds = {ahead[index].round for index in reported if index in ahead}
    adopted = {
        index: step
        for index, step in ahead.items()
        if index in reported or (step.round in begun_rounds and not step.confirming)
    }
    if adopted:
        append_passes(session, run, as_passes(plan_of(run), adopted, first_number=len(schedule_of(run).passes)))
