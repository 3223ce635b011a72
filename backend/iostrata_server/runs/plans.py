"""A run's frozen plan, parsed once."""

from collections import OrderedDict
from threading import Lock

from fastapi import HTTPException

from iostrata_server.runs.models import Run
from iostrata_spec.plan import Plan

_KEPT = 256
_plans: OrderedDict[tuple[int, str], Plan] = OrderedDict()
_lock = Lock()


def plan_of(run: Run) -> Plan:
    """Not `lru_cache`, which would need the plan's JSON loaded to look it up."""
    if run.imported:
        raise HTTPException(404, f"Run {run.id} was imported from text, and has no steps, samples or variants.")
    key = (run.id, run.token)
    plan = _plans.get(key) or Plan.model_validate(run.plan)
    with _lock:
        _plans[key] = plan
        _plans.move_to_end(key)
        if len(_plans) > _KEPT:
            _plans.popitem(last=False)
    return plan
