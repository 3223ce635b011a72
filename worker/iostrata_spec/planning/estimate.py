"""How long a plan will take and how much it will write."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.raid import Syncing
from iostrata_spec.model import Spec
from iostrata_spec.planning.plan import Plan, PlannedVariant, Step
from iostrata_spec.units import MIB
from iostrata_spec.workloads.fio_job import group_member_bytes
from iostrata_spec.workloads.rates import set_rates
from iostrata_spec.workloads.steady_state import WINDOW
from iostrata_spec.workloads.workload import Workload

ASSUMED_BYTES_PER_S = 200 * MIB
ASSUMED_IOPS = 20_000
_FIO_START_S = 0.4
_COMMAND_S = 0.1
# Under software emulation, everything but a timed trial is about this much slower.
_EMULATION_FACTOR = 2.5
_REPEATS = {"trial": 1, "warm": 1, "gauge": 1, "steady": WINDOW}

# By `pace_key`, how many times as long as was guessed such steps have taken on a host.
Pace = Mapping[Hashable, float]


class Writes(Spec):
    """A timed trial writes as much as the device takes, so that part is given as time."""

    known_bytes: int
    timed_seconds: int


class Expected(NamedTuple):
    # What the user has set, and what depends on the host and its devices.
    set_s: float
    guessed_s: float


def pace_key(step: Step, variant: PlannedVariant) -> Hashable:
    """Steps with the same one are likely to be as far from their guesses on one host."""
    stops_on_bytes = step.kind in _REPEATS and any(own.stop == "bytes" for own in variant.group_of(step).workloads)
    if stops_on_bytes or step.kind in ("fill", "precondition", "sync", "split"):
        load = variant.group_of(step).name if stops_on_bytes else None
        return step.kind, load, *sorted(variant.build.bindings.values())
    return step.kind


def expected_run_seconds(plan: Plan, steps: Iterable[Step], emulated: bool, pace: Pace | None = None) -> float:
    return sum(expected_seconds(step, plan.variant_of(step), emulated, pace) for step in steps)


def expected_seconds(step: Step, variant: PlannedVariant, emulated: bool, pace: Pace | None = None) -> float:
    parts = expected_parts(step, variant, emulated)
    return parts.set_s + parts.guessed_s * (pace.get(pace_key(step, variant), 1) if pace else 1)


def expected_parts(step: Step, variant: PlannedVariant, emulated: bool) -> Expected:
    if not variant.takes_own_time(step) or (step.kind == "gauge" and step.round > 1):  # the worker keeps what it found
        return Expected(0, 0)
    layer = variant.stack[step.layers[0]]
    timed, moving, rest = 0.0, 0.0, _FIO_START_S
    if step.kind in ("build", "remove", "retune"):
        rest = layer.traits.build_seconds / (2 if step.kind == "remove" or not layer.on else 1)
    elif step.kind in ("sync", "split"):
        whole = _sync_seconds(layer, variant, emulated)
        followed = whole * _followed_share(layer, variant, whole)
        seconds = followed if step.kind == "sync" else whole - followed
        return Expected(seconds, 0) if variant.plan.sync else Expected(0, seconds)
    elif step.kind in ("fail", "rebuild"):
        rest = _COMMAND_S
    elif step.kind == "fill":
        rest += variant.group_of(step).region_bytes / ASSUMED_BYTES_PER_S
    elif step.kind == "precondition":
        rest += _preconditioning_bytes(step, variant) / ASSUMED_BYTES_PER_S
    elif step.kind in _REPEATS:
        group = variant.group_of(step)
        longest = max(group.delay_s(workload) + _workload_seconds(workload) for workload in group.workloads)
        timed, moving = (longest, 0) if all(own.stop == "time" for own in group.workloads) else (0, longest)
    repeats = _REPEATS.get(step.kind, 1)
    return Expected(repeats * timed, repeats * (moving + rest * (_EMULATION_FACTOR if emulated else 1)))


def _workload_seconds(workload: Workload) -> float:
    if workload.stop == "time":
        return workload.longest_s
    speed = min(ASSUMED_BYTES_PER_S, ASSUMED_IOPS * workload.mean_block_bytes)
    set_rate = sum(rate.bytes_per_s for rate in set_rates(workload).values())
    return min(workload.longest_s, workload.total_io_bytes / min(speed, workload.jobs * set_rate or speed))


def _sync_seconds(layer: Layer, variant: PlannedVariant, emulated: bool) -> float:
    rate = ASSUMED_BYTES_PER_S / (_EMULATION_FACTOR if emulated else 1)
    assert isinstance(layer, Syncing)
    bytes_each = (variant.build.sizes[layer.id] or 0) / layer.members_synced_at_once(variant.stack)
    return bytes_each / min(rate, layer.max_recovery_bytes_per_s or rate)


def _followed_share(layer: Layer, variant: PlannedVariant, whole_seconds: float) -> float:
    if variant.plan.sync is None or layer is not variant.synced_layer:
        return 1
    return min(
        (variant.plan.sync.stop_at_percent or 100) / 100,
        (variant.plan.sync.stop_after_s or whole_seconds) / whole_seconds,
    )


def _preconditioning_bytes(step: Step, variant: PlannedVariant) -> int:
    return 2 * len(step.layers) * min(variant.build.sizes[layer_id] or 0 for layer_id in step.layers)


def _amplification(layer: Layer, variant: PlannedVariant) -> float:
    members = layer.members(variant.stack)
    return layer.write_factor(variant.stack) * max((_amplification(member, variant) for member in members), default=1)


def expected_writes(plan: Plan, steps: Iterable[Step]) -> Writes:
    known, timed = 0.0, 0.0
    for step in steps:
        variant = plan.variant_of(step)
        layer = variant.stack[step.layers[0]]
        factor = _amplification(layer, variant)
        if step.kind == "sync":
            split = variant.plan.sync and variant.plan.sync.split
            share = 1 if split else _followed_share(layer, variant, _sync_seconds(layer, variant, emulated=False))
            known += share * (variant.build.sizes[layer.id] or 0) * (layer.write_factor(variant.stack) - 1)
        elif step.kind == "fill":
            known += group_member_bytes(variant.group_of(step), len(step.layers)) * len(step.layers) * factor
        elif step.kind == "precondition":
            known += _preconditioning_bytes(step, variant)
        elif step.kind in _REPEATS:
            writers = [workload for workload in variant.group_of(step).workloads if workload.writes]
            timed += max((own.longest_s for own in writers if own.stop == "time"), default=0) * _REPEATS[step.kind]
            sized = (own.total_io_bytes * (100 - own.read_percent) / 100 for own in writers if own.stop == "bytes")
            known += sum(sized) * factor
    return Writes(known_bytes=round(known), timed_seconds=round(timed))
