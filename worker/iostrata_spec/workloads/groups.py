"""Workloads that one fio runs at the same time. Most groups have only one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from iostrata_spec.workloads.workload import Workload


@dataclass(frozen=True)
class JobGroup:
    workloads: tuple[Workload, ...]

    @property
    def is_several(self) -> bool:
        return len(self.workloads) > 1

    @property
    def name(self) -> str:
        first = self.workloads[0]
        return first.together if first.together and self.is_several else first.name

    @property
    def trims(self) -> bool:
        return any(workload.trim != "none" for workload in self.workloads)

    @property
    def writes(self) -> bool:
        return any(workload.writes for workload in self.workloads)

    @property
    def destroys_data(self) -> bool:
        return any(workload.destroys_data for workload in self.workloads)

    @property
    def direct(self) -> bool:
        return all(workload.direct for workload in self.workloads)

    def delay_s(self, workload: Workload) -> int:
        """After the first of them has started."""
        return workload.start_delay_s - min(other.start_delay_s for other in self.workloads)

    def counts_from_s(self, workload: Workload) -> int:
        return self.delay_s(workload) + workload.counted_ramp_s

    @property
    def ramp_s(self) -> int:
        """Until the first of them begins to count."""
        return min(map(self.counts_from_s, self.workloads))

    @property
    def longest_s(self) -> int:
        return max(self.delay_s(workload) + workload.longest_s for workload in self.workloads)

    def shortened(self, runtime_s: int) -> "JobGroup":
        """It keeps some ramp, in which its queue fills and a throttle's saved-up allowance is spent."""
        ramp_s = -(-runtime_s // 10)
        lengths = ({"runtime_s": runtime_s, "ramp_s": min(own.ramp_s, ramp_s)} for own in self.workloads)
        return JobGroup(tuple(own.model_copy(update=new) for own, new in zip(self.workloads, lengths, strict=True)))

    def sharing_with(self, workload: Workload) -> list[Workload]:
        """All that use its region, itself included."""
        if not workload.data_set:
            return [workload]
        return [other for other in self.workloads if other.data_set == workload.data_set]

    def region_owner(self, workload: Workload) -> Workload:
        """A shared region is laid out and filled for the workload that covers most of it."""
        return max(self.sharing_with(workload), key=lambda other: other.region_bytes)

    @cached_property
    def region_owners(self) -> list[Workload]:
        """One for each region, in the order in which the regions lie."""
        return list({owner.name: owner for owner in map(self.region_owner, self.workloads)}.values())

    @property
    def region_bytes(self) -> int:
        return sum(owner.region_bytes for owner in self.region_owners)

    def why_not_share(self, workload: Workload) -> str | None:
        sharing = self.sharing_with(workload)
        if len(sharing) == 1:
            return None
        if any(other.file_count > 1 or other.files_each != workload.files_each for other in sharing):
            return "Workloads can share a region only if all their jobs use the same files."
        if any(other.verify != "none" for other in sharing):
            return "A workload that verifies needs a region of its own."
        return None


def groups_of(workloads: Sequence[Workload]) -> dict[int, JobGroup]:
    """By the index of each group's first workload, which is how steps refer to it."""
    indexes: dict[str | int, list[int]] = defaultdict(list)
    for index, workload in enumerate(workloads):
        indexes[workload.together or index].append(index)
    return {own[0]: JobGroup(tuple(workloads[index] for index in own)) for own in indexes.values()}


def groups_of_variants(workloads: Sequence[Workload], per_variant: int) -> Iterator[tuple[int, JobGroup]]:
    """`workloads` are those of one variant after another's."""
    for start in range(0, len(workloads), per_variant or 1):
        yield from groups_of(workloads[start : start + per_variant]).items()
