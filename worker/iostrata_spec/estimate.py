"""How long a plan will take and how much it will write, before anything is known about the devices."""

from iostrata_spec.fio_job import member_bytes
from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.raid import Raid, Syncing
from iostrata_spec.model import Spec
from iostrata_spec.plan import Plan, Step
from iostrata_spec.steady_state import WINDOW
from iostrata_spec.units import MIB

ASSUMED_BYTES_PER_S = 200 * MIB
ASSUMED_IOPS = 20_000
_FIO_START_S = 0.4
# Under software emulation, everything but a timed trial is about this much slower.
_EMULATION_FACTOR = 7
_REPEATS = {"trial": 1, "warm": 1, "steady": WINDOW}


class Writes(Spec):
    """A timed trial writes as much as the device takes, so that part is given as time."""

    known_bytes: int
    timed_seconds: int


def likely_finalists(plan: Plan) -> list[int]:
    """Stand-ins for a sweep's leader and its rival, until those are known."""
    return [0, len(plan.variants) - 1]


def expected_run_seconds(plan: Plan, emulated: bool) -> float:
    likely = (
        step for _, step in plan.performed(likely_finalists(plan)) if step.round <= plan.rounds or step.confirming
    )
    return sum(expected_seconds(step, plan, emulated) for step in likely)


def expected_seconds(step: Step, plan: Plan, emulated: bool) -> float:
    plan = plan.at(step)
    layer = plan.stack[step.layers[0]]
    timed, rest = 0.0, _FIO_START_S
    if step.kind in ("build", "remove"):
        rest = layer.traits.build_seconds
    elif step.kind in ("sync", "split"):
        whole = _sync_seconds(layer, plan, emulated)
        followed = whole * _followed_share(layer, plan, whole)
        return followed if step.kind == "sync" else whole - followed
    elif step.kind == "fill":
        rest += plan.workload_of(step).region_bytes / ASSUMED_BYTES_PER_S
    elif step.kind == "precondition":
        rest += _preconditioning_bytes(step, plan) / ASSUMED_BYTES_PER_S
    elif step.kind in _REPEATS:
        workload = plan.workload_of(step)
        speed = min(ASSUMED_BYTES_PER_S, ASSUMED_IOPS * workload.block_size_bytes)
        timed = (
            workload.longest_s if workload.stop == "time" else min(workload.longest_s, workload.total_io_bytes / speed)
        )
    return (timed + rest * (_EMULATION_FACTOR if emulated else 1)) * _REPEATS.get(step.kind, 1)


def _sync_seconds(layer: Layer, plan: Plan, emulated: bool) -> float:
    rate = ASSUMED_BYTES_PER_S / (_EMULATION_FACTOR if emulated else 1)
    cap = layer.max_recovery_bytes_per_s if isinstance(layer, Syncing) else None
    # Parity arrays sync their members side by side.
    parity = isinstance(layer, Raid) and layer.level in ("raid5", "raid6")
    side_by_side = (layer.stripe(plan.stack) or (0, 1))[1] if parity else 1
    return (plan.build.sizes[layer.id] or 0) / side_by_side / min(rate, cap or rate)


def _followed_share(layer: Layer, plan: Plan, whole_seconds: float) -> float:
    if plan.sync is None or layer is not plan.synced_layer:
        return 1
    return min((plan.sync.stop_at_percent or 100) / 100, (plan.sync.stop_after_s or whole_seconds) / whole_seconds)


def _preconditioning_bytes(step: Step, plan: Plan) -> int:
    return 2 * len(step.layers) * min(plan.build.sizes[layer_id] or 0 for layer_id in step.layers)


def _amplification(layer: Layer, plan: Plan) -> float:
    members = layer.members(plan.stack)
    return layer.write_factor(plan.stack) * max((_amplification(each, plan) for each in members), default=1)


def expected_writes(whole: Plan) -> Writes:
    known, timed = 0.0, 0.0
    for step in (step for step in whole.steps if step.round <= whole.rounds):
        plan = whole.at(step)
        layer = plan.stack[step.layers[0]]
        factor = _amplification(layer, plan)
        if step.kind == "sync":
            split = plan.sync and plan.sync.split
            share = 1 if split else _followed_share(layer, plan, _sync_seconds(layer, plan, emulated=False))
            known += share * (plan.build.sizes[layer.id] or 0) * (layer.write_factor(plan.stack) - 1)
        elif step.kind == "fill":
            known += member_bytes(plan.workload_of(step), len(step.layers)) * len(step.layers) * factor
        elif step.kind == "precondition":
            known += _preconditioning_bytes(step, plan)
        elif step.kind in _REPEATS and (workload := plan.workload_of(step)).writes:
            if workload.stop == "time":
                timed += workload.longest_s * _REPEATS[step.kind]
            else:
                known += workload.total_io_bytes * (100 - workload.read_percent) / 100 * factor
    return Writes(known_bytes=round(known), timed_seconds=round(timed))
