"""How long steps have really taken on a host, against what the planner guessed."""

from collections import defaultdict
from collections.abc import Hashable
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from iostrata_server.store.hosts import Host
from iostrata_server.store.passes import step_seconds
from iostrata_server.store.plans import plan_of
from iostrata_server.store.runs import Assignment, Run
from iostrata_spec.planning.estimate import Pace, expected_parts, pace_key

_LATEST_RUNS = 5
_FIRST_STEPS = 300

# The seconds that were taken beyond the set ones, and those that were guessed.
_Sums = dict[Hashable, NDArray[np.float64]]


def pace_of(session: Session, host_name: str) -> Pace:
    on_host = select(Run).join(Assignment).join(Host).where(Host.name == host_name, Run.state == "succeeded")
    sums: _Sums = defaultdict(lambda: np.zeros(2))
    for run in session.scalars(on_host.order_by(Run.id.desc()).limit(_LATEST_RUNS)):
        for key, own in _sums_of(session, run).items():
            sums[key] += own
    return {key: taken / guessed for key, (taken, guessed) in sums.items() if taken > 0 and guessed > 0}


@cached(LRUCache(256), key=lambda session, run: (run.id, run.token), lock=Lock())
def _sums_of(session: Session, run: Run) -> _Sums:
    plan = plan_of(run)
    sums: _Sums = defaultdict(lambda: np.zeros(2))
    for step, seconds in step_seconds(session, run, _FIRST_STEPS):
        variant = plan.variant_of(step)
        if (expected := expected_parts(step, variant, run.emulated)).guessed_s and step.kind != "hold":
            sums[pace_key(step, variant)] += (seconds - expected.set_s, expected.guessed_s)
    return sums
