"""Runs a search for better settings within its time budget, and takes the stack down at its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from iostrata_server.analysis.result import TuningResult
from iostrata_server.analysis.tuning.attempts import history_of
from iostrata_server.analysis.tuning.history import History
from iostrata_server.strategies.settings_search import SettingsSearch
from iostrata_server.strategies.strategy import SoFar
from iostrata_spec.planning.knobs import Picks
from iostrata_spec.planning.plan import Pass, Plan
from iostrata_spec.planning.schedule import Round
from iostrata_spec.planning.tuning import Goal, can_build, layers_for
from iostrata_spec.planning.tuning_schedule import Attempt

_MOST_ATTEMPTS = 300
_BETWEEN_TRIALS_S = 3
# The best so far meets an objective only if it clears it by this much, since it is partly the luckiest.
_OBJECTIVE_MARGIN = 1.1


def _has_ended(last_pass: Pass) -> bool:
    return not last_pass.variants


@dataclass(frozen=True)
class Tune:
    plan: Plan
    goal: Goal
    budget_s: int

    def next(self, so_far: SoFar) -> list[Round]:
        tuning, last = so_far.result.tuning, so_far.last_pass
        if _has_ended(last):
            return []
        attempts = self._search(tuning, so_far).next() if tuning and tuning.steps else []
        return _rounds(last, attempts or [Attempt("end")])

    def _search(self, tuning: TuningResult, so_far: SoFar) -> SettingsSearch:
        plan, knobs, build = self.plan, self.plan.knobs, self.plan.baseline.build
        history, spent_s = history_of(tuning, len(knobs)), so_far.spent.total_seconds()
        bare = {layer.id for layer in layers_for(build.points[0], build)}

        def is_possible(picks: Picks) -> bool:
            return not set(enumerate(picks)) & set(tuning.in_effect) and can_build(plan, knobs, picks)

        # The fresh trials also run the other workloads.
        others_s = sum(group.longest_s for group in plan.baseline.groups.values()) - self.goal.group.longest_s
        trials_left = (self.budget_s - spent_s - 8 * others_s) / (spent_s / len(tuning.steps))
        return SettingsSearch(
            history=history,
            sizes=[len(knob.values) for knob in knobs],
            on_the_bare=[knob.layers[0] in bare for knob in knobs],
            titles=[knob.title for knob in knobs],
            can_build=is_possible,
            trials_left=min(trials_left, _MOST_ATTEMPTS - len(tuning.steps)),
            seed=int(plan.token, 16) % 2**30,
            is_enough=so_far.is_told_to_finish or self._meets_the_objective(tuning, history),
        )

    def _meets_the_objective(self, tuning: TuningResult, history: History) -> bool:
        objective, leaders = self.goal.objective, history.ranked()
        if objective is None or not leaders:
            return False
        own = (step.figure for step in tuning.steps if tuple(step.picks) == leaders[0] and step.purpose != "bare")
        figure = median(filter(None, own))
        if objective.at_most:
            return figure * _OBJECTIVE_MARGIN <= objective.limit
        return figure >= objective.limit * _OBJECTIVE_MARGIN

    def possible(self, last_pass: Pass) -> list[Round]:
        """A stand-in: no worker that needs them all at once can tune."""
        return [] if _has_ended(last_pass) else _rounds(last_pass, [Attempt("end")])

    def likely(self, last_pass: Pass) -> list[Round]:
        in_all = min(_MOST_ATTEMPTS, self.budget_s // (self.goal.group.longest_s + _BETWEEN_TRIALS_S))
        stand_ins = [Attempt("explore")] * (in_all - last_pass.round)
        return [] if _has_ended(last_pass) else _rounds(last_pass, [*stand_ins, Attempt("end")])


def _rounds(last_pass: Pass, attempts: Sequence[Attempt]) -> list[Round]:
    return [Round(number, attempt=attempt) for number, attempt in enumerate(attempts, last_pass.round + 1)]
