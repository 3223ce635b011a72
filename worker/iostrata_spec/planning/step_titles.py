"""What a step is called in the preview, the log and a run's progress."""

from iostrata_spec.layers.base import PORTAL_BINDS
from iostrata_spec.planning.plan import Plan, PlannedVariant, Step

_FIO_VERBS = {"trial": "Measure", "steady": "Reach steady state on", "warm": "Warm up"}
_VERBS = {
    "retune": "Change the settings of",
    "pause": "Pause the sync of",
    "resume": "Resume the sync of",
    "cool": "Flush and bypass the cache of",
    "fail": "Fail a member of",
    "rebuild": "Begin a rebuild of",
    "cache": "Turn on the cache of",
}
_VERBS_FOR_PORTALS = _VERBS | {"build": "Log in to and check", "remove": "Log out of"}
_VERBS_FOR_BORROWED = _VERBS | {"build": "Check", "remove": "Release"}


def step_title(step: Step, plan: Plan) -> str:
    variant = plan.variant_of(step)
    label = variant.label if step.point else variant.build.label
    title = _plain_title(step, variant)
    return f"{title} ({label})" if label else title


def _plain_title(step: Step, variant: PlannedVariant) -> str:
    if step.kind == "hold":
        return "Keep the stack up until released"
    if step.kind == "split":
        return "Split the mirror, which LVM refuses until it is in sync"
    layer = variant.stack[step.layers[0]]
    subject = variant.point(step.point).title if step.point else variant.layer_title(layer)
    if step.kind == "gauge":
        return f"Find what {variant.group_of(step).name} gets alone, to set its caps"
    if step.kind == "observe":
        return f"Read the counters of {step.host}: {subject}"
    if len(loads := variant.loads_with(step)) > 2 and variant.takes_own_time(step):
        return f"Measure {subject}: {variant.group_of(step).name} and {len(loads) - 1} more"
    if step.kind in _FIO_VERBS:
        verb = "Control on" if step.control else "Turn of" if step.turn else _FIO_VERBS[step.kind]
        return f"{verb} {subject}: {variant.group_of(step).name}"
    borrowed = layer.binds and not layer.on and not layer.traits.is_hosted
    verbs = _VERBS_FOR_PORTALS if layer.binds in PORTAL_BINDS else _VERBS_FOR_BORROWED if borrowed else _VERBS
    return f"{verbs.get(step.kind, step.kind.capitalize())} {subject}"
