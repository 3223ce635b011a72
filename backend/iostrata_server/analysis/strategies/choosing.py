"""Which strategy a run has."""

from collections.abc import Sequence

from iostrata_server.analysis.statistics.estimates import FEWEST_TRIALS
from iostrata_server.analysis.strategies.confirmation import ConfirmLeaders
from iostrata_server.analysis.strategies.load_search import SearchLoad
from iostrata_server.analysis.strategies.precision import UntilPrecise
from iostrata_server.analysis.strategies.settling import TakeDown, UntilSettled
from iostrata_server.analysis.strategies.strategy import InTurn, KeepTheBestUp, Strategy
from iostrata_server.analysis.strategies.tuning import Tune
from iostrata_spec.planning.estimate import Pace, expected_run_seconds
from iostrata_spec.planning.loads import as_planned
from iostrata_spec.planning.plan import Pass, Plan, Step, steps_in
from iostrata_spec.planning.planner import PlannedRun
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.schedule import holds_in_its_last_round, schedule
from iostrata_spec.planning.tuning import goal_of

_MOST_FIRST_CONFIRMING_ROUNDS = 5


def strategy_for(
    definition: RunDefinition, plan: Plan, passes: Sequence[Pass], added_at_round: int | None = None
) -> Strategy:
    """`added_at_round` is where the latest batch of added rounds begins."""
    planned, strategies = as_planned(definition, plan.loads[0]), list[Strategy]()
    if tuning := planned.tuning:
        return InTurn([Tune(plan, goal_of(tuning, plan.baseline.workloads, planned.objectives), tuning.budget_s)])
    if plan.searches_load:
        strategies.append(SearchLoad(plan.dimensions[0].numbers or [], max(FEWEST_TRIALS, definition.set_rounds)))
    if definition.precision and added_at_round is None:
        strategies.append(UntilPrecise(definition.precision))
    if plan.settles and added_at_round is None:
        strategies.append(UntilSettled(definition, plan))
    ordinary = ordinary_rounds(passes)
    recommends = definition.sweep and definition.sweep.confirm and not (definition.sync or definition.layouts)
    if recommends and len(ordinary) >= FEWEST_TRIALS:
        added = sum(number >= added_at_round for number in ordinary) if added_at_round else 0
        rounds = max(added, FEWEST_TRIALS) if added else min(len(ordinary), _MOST_FIRST_CONFIRMING_ROUNDS)
        strategies.append(ConfirmLeaders(rounds, len(plan.variants)))
    if definition.keep_stack_up and not holds_in_its_last_round(definition):
        strategies.append(KeepTheBestUp())
    elif plan.settles:
        strategies.append(TakeDown())
    return InTurn(strategies)


def ordinary_rounds(passes: Sequence[Pass]) -> set[int]:
    return {one.round for one in passes if not one.confirming and not one.is_closing}


def likely_steps(definition: RunDefinition, plan: Plan, passes: Sequence[Pass], strategy: Strategy) -> list[Step]:
    """Those that will probably follow the passes."""
    last = passes[-1]
    return list(steps_in(schedule(definition, plan, strategy.likely(last), last)).values())


def expected_seconds_in_all(
    definition: RunDefinition, planned: PlannedRun, emulated: bool, pace: Pace | None = None
) -> float:
    later = likely_steps(definition, *planned, strategy_for(definition, *planned))
    return expected_run_seconds(planned.plan, [*planned.steps, *later], emulated, pace)
