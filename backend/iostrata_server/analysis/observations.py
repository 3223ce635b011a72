"""All that a run's hosts reported, turned into measurements and sorted by the row that each counts towards."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TypeVar, get_args

from iostrata_server.analysis.checks.catalogue import failed_check
from iostrata_server.analysis.checks.launched import failed_checks
from iostrata_server.analysis.checks.starving import is_starved
from iostrata_server.analysis.checks.turns import differing_turns
from iostrata_server.analysis.measurement import Measurement
from iostrata_server.analysis.memo import Memo
from iostrata_server.analysis.result import RowKey
from iostrata_server.analysis.statistics.estimates import Standard
from iostrata_server.analysis.sync import SyncEvidence
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.figures import histograms_of
from iostrata_server.analysis.trials.scenarios import JointTrial, complete_trials, join
from iostrata_server.analysis.trials.window import Seen
from iostrata_spec.diagnosis.findings.members import SLOW_MEMBER
from iostrata_spec.layers.base import Reported
from iostrata_spec.planning.plan import Plan, PlannedVariant, Step
from iostrata_spec.planning.points import Damage, MeasuringPoint
from iostrata_spec.planning.run_definition import Tuning
from iostrata_spec.wording import some
from iostrata_spec.workloads.objectives import Objective

T = TypeVar("T")
_DAMAGES = set(get_args(Damage))

# By layer, what the kernel last reported.
ReadBack = Mapping[str, Reported]
# A measuring point of one variant, or one that the builds of a sweep share.
_Place = tuple[int | None, int | None, str]


@dataclass(frozen=True, eq=False)
class Observations:
    plan: Plan
    steps: Mapping[int, Step]
    trials: Sequence[Evidence]
    # By step: what the kernel reported of a layer, and the results on the way to steady state or a rebuild's rate.
    settings: Mapping[int, Reported] = field(default_factory=dict)
    steady_values: Mapping[int, list[float]] = field(default_factory=dict)
    syncs: Sequence[SyncEvidence] = ()
    # The first round of each batch that was added after the run had ended.
    added_at_rounds: Sequence[int] = ()
    objectives: Sequence[Objective] = ()
    tuning: Tuning | None = None
    has_ended: bool = True
    memo: Memo = field(default_factory=Memo)

    @cached_property
    def standard(self) -> Standard:
        last_round = max((trial.step.round for trial in self.trials), default=0)
        looks = sum(first <= last_round for first in self.added_at_rounds)
        if self.plan.settles:
            return Standard(self.plan.threshold_percent, can_add_rounds=True, is_sequential=True)
        return Standard(self.plan.threshold_percent, looks, can_add_rounds=True)

    @cached_property
    def evidence(self) -> dict[int, Evidence]:
        return {trial.index: trial for trial in self.trials}

    def read_back(self, variant: PlannedVariant) -> ReadBack:
        return self._settings_by_build.get(variant.build_index, {})

    @cached_property
    def _settings_by_build(self) -> dict[int, dict[str, Reported]]:
        by_build: dict[int, dict[str, Reported]] = defaultdict(dict)
        for index, settings in self.settings.items():
            step = self.steps[index]
            by_build[self.plan.variants[step.variant].build][step.layers[0]] = settings
        return by_build

    @cached_property
    def joint_trials(self) -> list[JointTrial]:
        complete = complete_trials(self.plan, self.steps, self.evidence) if self.plan.has_scenarios else ()
        return [self.memo.get(("joint", parts[0].index), parts, partial(join, parts)) for parts in complete]

    @cached_property
    def _examined(self) -> list[Measurement]:
        if self.plan.has_scenarios:
            each = (
                self.memo.get(own.loads[0].index, own, partial(self._examine_joint, own)) for own in self.joint_trials
            )
        else:
            each = (self.memo.get(trial.index, trial, partial(self._examine, trial)) for trial in self.trials)
        return self._without_differing_turns(list(chain.from_iterable(each)))

    def _without_differing_turns(self, measurements: list[Measurement]) -> list[Measurement]:
        if not any(own.is_short for own in measurements):
            return measurements
        titles = {own.key: self.plan.baseline.point(self.steps[own.step].point).title for own in measurements}
        checks = differing_turns(measurements, titles)

        def set_aside(own: Measurement) -> Measurement:
            check = checks[own.key.workload]
            flagged = partial(replace, own, checks=[*own.checks, check])
            return self.memo.get((check.code, own.step), (own, check), flagged)

        return [set_aside(own) if own.is_short and own.key.workload in checks else own for own in measurements]

    def _examine(self, trial: Evidence) -> list[Measurement]:
        return measurements_of([trial], self.read_back(trial.variant))

    def _examine_joint(self, trial: JointTrial) -> list[Measurement]:
        measurements = measurements_of(trial.loads, self.read_back(trial.loads[0].variant))
        return [replace(own, skew_ms=trial.skew_ms) for own in measurements]

    @cached_property
    def _seen_by_step(self) -> dict[int, Seen]:
        """The valid trials of one load at one place are one window. An array that lacks a member has no peers."""
        invalid = {own.step for own in self._examined if not own.valid or _DAMAGES & set(own.key.phases)}
        trials = [load for joint in self.joint_trials for load in joint.loads] or self.trials
        alike: dict[Hashable, list[Evidence]] = defaultdict(list)
        for trial in (trial for trial in trials if trial.index not in invalid):
            step = trial.step
            place = self._place(trial.variant, trial.variant.point(step.point))
            alike["seen", place, step.workload, step.control or step.confirming].append(trial)
        found: dict[int, Seen] = {}
        for key, own in alike.items():
            read_back = self.read_back(own[0].variant)
            seen = self.memo.get(key, (own, read_back), partial(Seen.in_trials, own, read_back))
            found |= dict.fromkeys((trial.index for trial in own), seen)
        return found

    def seen_in(self, trials: Iterable[Measurement]) -> list[Seen]:
        return list(dict.fromkeys(filter(None, (self._seen_by_step.get(trial.step) for trial in trials))))

    @cached_property
    def measurements(self) -> list[Measurement]:
        return list(map(self._with_slow_member, self._examined))

    def _with_slow_member(self, measurement: Measurement) -> Measurement:
        """This check alone rests on other trials too."""
        seen = self._seen_by_step.get(measurement.step)
        if not (slow := [found.text for found in (seen.members if seen else ()) if found.code == SLOW_MEMBER]):
            return measurement
        flagged = partial(replace, measurement, checks=[*measurement.checks, failed_check(SLOW_MEMBER, " ".join(slow))])
        return self.memo.get((SLOW_MEMBER, measurement.step, measurement.key.workload), (measurement, slow), flagged)

    def measurements_at(self, variant: PlannedVariant, point: MeasuringPoint) -> Sequence[Measurement]:
        """With the controls, and without the trials that confirm a sweep's leaders."""
        return self._measurements_by_place.get(self._place(variant, point), ())

    def steady_steps_at(self, variant: PlannedVariant, point: MeasuringPoint) -> Sequence[int]:
        return self._steady_steps_by_place.get(self._place(variant, point), ())

    @cached_property
    def _measurements_by_place(self) -> dict[_Place, list[Measurement]]:
        return self._by_place((trial.step, trial) for trial in self.measurements if not trial.confirming)

    @cached_property
    def _steady_steps_by_place(self) -> dict[_Place, list[int]]:
        return self._by_place(
            (index, index) for index in sorted(self.steady_values) if self.steps[index].kind == "steady"
        )

    def rebuild_rates(self, trials: Iterable[Measurement]) -> list[float]:
        """Of trials beside a rebuild, the bytes a second that it made."""
        return [rate for trial in trials if trial.valid for rate in self.steady_values.get(trial.step, ())]

    def _by_place(self, items_by_step: Iterable[tuple[int, T]]) -> dict[_Place, list[T]]:
        found: dict[_Place, list[T]] = defaultdict(list)
        for index, item in items_by_step:
            step = self.steps[index]
            variant = self.plan.variant_of(step)
            found[self._place(variant, variant.point(step.point))].append(item)
        return found

    def _place(self, variant: PlannedVariant, point: MeasuringPoint) -> _Place:
        """A reference that builds have in common is measured once for them all, under each set of workloads."""
        if point.signature is None:
            return variant.index, None, point.key
        return None, None if self.plan.sync else variant.load_index, point.signature


def row_key(variant: PlannedVariant, point: MeasuringPoint, workload: str) -> RowKey:
    return RowKey(
        workload=workload,
        variant=variant.index,
        layers=tuple(point.layers),
        phases=variant.phases_of(point),
        scenario=point.key if point.loads else None,
    )


def measurements_of(loads: Sequence[Evidence], read_back: ReadBack) -> list[Measurement]:
    """Of one trial. Where several loads ran, one that is invalid spoils the others."""
    measurements = [measurement_of(own, read_back) for load in loads for own in load.of_each_workload]
    invalid = [
        own.key.workload for own in measurements if not own.valid and not is_starved(own.key.scenario, own.checks)
    ]
    if not (invalid and measurements[0].key.scenario):
        return measurements
    spoilt = failed_check("beside-invalid", f"That is so of {some(invalid)}.", True)
    return [replace(own, checks=[*own.checks, spoilt]) if own.valid else own for own in measurements]


def measurement_of(trial: Evidence, read_back: ReadBack) -> Measurement:
    only_reads = trial.has_the_counters_to_itself and not trial.workload.destroys_data
    arrived = trial.arrived(written=False) if only_reads else None
    return Measurement(
        key=row_key(trial.variant, trial.variant.point(trial.step.point), trial.workload.name),
        step=trial.index,
        round=trial.step.round,
        figures=trial.figures,
        checks=failed_checks(trial, read_back),
        control=trial.step.control,
        confirming=trial.step.confirming,
        turn=trial.step.turn,
        is_short=trial.step.runtime_s is not None,
        started_ms=trial.started_ms,
        ended_ms=trial.ended_ms,
        cross_checked=trial.workload.trim != "only" and any(not level.layers[0].on for level in trial.levels),
        histograms=histograms_of(trial.measured) if trial.measured else {},
        device_read_share=arrived[0] if arrived else None,
        overlaps_fsync=trial.overlaps_fsync,
        cpu_us_per_io=trial.cpu_us_per_io,
        cache_hit_percent=trial.cache_hit_percent,
    )
