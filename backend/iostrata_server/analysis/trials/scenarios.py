"""Joins what the hosts reported of one trial of several loads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_spec.planning.plan import Plan, Step, at_once


@dataclass(frozen=True, eq=False)
class JointTrial:
    # Each knows the others, and has the device counters of the hosts that serve it.
    loads: list[Evidence]
    # By host, the evidence that holds its CPU and network counters.
    hosts: Mapping[str, Evidence]

    @property
    def skew_ms(self) -> int | None:
        began = [load.began_ms for load in self.loads if load.began_ms]
        return max(began) - min(began) if len(began) == len(self.loads) > 1 else None


def complete_trials(
    plan: Plan, steps: Mapping[int, Step], reported: Mapping[int, Evidence]
) -> Iterator[list[Evidence]]:
    """A trial that lacks a host's part says nothing of loads that run together."""
    for together in at_once(plan, steps):
        if together.keys() <= reported.keys():
            yield [reported[index] for index in together]


def join(parts: Sequence[Evidence]) -> JointTrial:
    observed = {
        key: counters
        for part in parts
        if part.step.kind == "observe"
        for key, counters in part.counters.items()
        if key.partition("/")[0] in part.variant.stack.by_id and key != "cpu"
    }
    loads = [
        replace(part, counters={**part.counters, **observed}, beside=[]) for part in parts if part.step.kind == "trial"
    ]
    for load in loads:
        load.beside = [other for other in loads if other is not load]
    return JointTrial(loads, {part.step.host: part for part in parts})
