"""Runs a search for better settings within its time budget, and takes the stack down at its end."""

from collections.abc import Sequence
from dataclasses import dataclass

from iostrata_server.analysis.result import TrialResult, TuningResult
from iostrata_server.analysis.strategies.settings_search import SettingsSearch
from iostrata_server.analysis.strategies.strategy import SoFar
from iostrata_server.analysis.tuning.attempts import history_of
from iostrata_server.analysis.tuning.history import History
from iostrata_server.analysis.tuning.objectives import unmet
from iostrata_spec.planning.knobs import Picks
from iostrata_spec.planning.plan import Pass, Plan
from iostrata_spec.planning.rounds import Round
from iostrata_spec.planning.tuning import Goal, can_build, layers_for
from iostrata_spec.planning.tuning_schedule import Attempt

_MOST_ATTEMPTS = 300
_BETWEEN_TRIALS_S = 3


@dataclass(frozen=True)
class Tune:
    plan: Plan
    goal: Goal
    budget_s: int

    def next(self, so_far: SoFar) -> list[Round]:
        tuning, last = so_far.result.tuning, so_far.last_pass
        attempts = self._search(tuning, so_far).next() if tuning and tuning.steps else []
        steps = tuning.steps if tuning and tuning.status == "confirmed" else []
        winner = next((tuple(step.picks) for step in steps if step.purpose == "confirm" and any(step.picks)), ())
        return _rounds(last, attempts or [Attempt("end", winner)])

    def _search(self, tuning: TuningResult, so_far: SoFar) -> SettingsSearch:
        plan, knobs, build = self.plan, self.plan.knobs, self.plan.baseline.build
        history, spent_s = history_of(tuning, len(knobs)), so_far.spent.total_seconds()
        bare = {layer.id for layer in layers_for(build.points[0], build)}

        def is_possible(picks: Picks) -> bool:
            return not set(enumerate(picks)) & set(tuning.in_effect) and can_build(plan, knobs, picks)

        # The fresh trials also run the other workloads.
        others_s = sum(group.longest_s for group in plan.baseline.groups.values()) - self.goal.group.longest_s
        others_s *= not build.top.loads
        trials_left = (self.budget_s - spent_s - 8 * others_s) / (spent_s / len(tuning.steps))
        return SettingsSearch(
            history=history,
            sizes=[len(knob.values) for knob in knobs],
            on_the_bare=[knob.layers[0] in bare for knob in knobs],
            titles=[knob.title for knob in knobs],
            can_build=is_possible,
            trials_left=min(trials_left, _MOST_ATTEMPTS - len(tuning.steps)),
            seed=int(plan.token, 16) % 2**30,
            is_enough=so_far.is_told_to_finish or self._has_met_the_objectives(tuning, history, so_far.result.trials),
        )

    def _has_met_the_objectives(self, tuning: TuningResult, history: History, trials: Sequence[TrialResult]) -> bool:
        """Objectives that the stack meets as it is are no reason to stop: the search then looks for more headroom."""

        def unmet_with(picks: Picks) -> bool:
            steps = {step.step for step in tuning.steps if tuple(step.picks) == picks and step.purpose != "bare"}
            return bool(unmet(self.goal, [trial for trial in trials if trial.step in steps]))

        leaders = history.ranked()
        return bool(leaders) and unmet_with(history.as_it_is) and not unmet_with(leaders[0])

    def may_go_on(self, last_pass: Pass) -> bool:
        return True

    def likely(self, last_pass: Pass) -> list[Round]:
        in_all = min(_MOST_ATTEMPTS, self.budget_s // (self.goal.group.longest_s + _BETWEEN_TRIALS_S))
        stand_ins = [Attempt("explore")] * (in_all - last_pass.round)
        return _rounds(last_pass, [*stand_ins, Attempt("end")])


def _rounds(last_pass: Pass, attempts: Sequence[Attempt]) -> list[Round]:
    return [Round(number, attempt=attempt) for number, attempt in enumerate(attempts, last_pass.round + 1)]
