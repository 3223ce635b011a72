"""A trial beside the rebuild of an array's member, and how fast that rebuild went meanwhile."""

import threading
from dataclasses import replace
from typing import Any

from iostrata_spec.planning.plan import Step
from iostrata_spec.protocol.events import Event, StepProgressed, TrialEnded
from iostrata_worker.layers.base import Driver
from iostrata_worker.trials import Fio

_LOOK_EVERY_S = 0.2
# While fio starts and while it exits, the rebuild has the disks to itself, and runs many times as fast.
_EDGE_MS = 1000


def trial_beside_rebuild(fio: Fio, array: Driver[Any], index: int, step: Step) -> None:
    """The step's one value is the bytes a second that the member was rebuilt at. It has none if the rebuild got as
    far as the trial's data."""
    positions: list[tuple[int, int]] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_LOOK_EVERY_S):
            if (rebuilt := array.rebuilt_bytes()) is not None:
                positions.append((fio.clock.now(), rebuilt))

    def is_short_of_the_data() -> bool:
        rebuilt = array.rebuilt_bytes()
        return rebuilt is not None and rebuilt <= fio.variant.build.rebuild_room_bytes

    def emit(event: Event) -> None:
        if isinstance(event, TrialEnded) and is_short_of_the_data():
            event = event.model_copy(update={"syncing": [*event.syncing, array.layer.id]})
            first_ms = event.started_ms + max(_EDGE_MS, 1000 * fio.variant.ramp_s(step))
            loaded = [position for position in positions if first_ms <= position[0] <= event.ended_ms - _EDGE_MS]
            if loaded[1:]:
                (began_ms, began), (ended_ms, ended) = loaded[0], loaded[-1]
                rate = 1000 * (ended - began) / (ended_ms - began_ms)
                fio.emit(StepProgressed(step=index, fraction=1, values=[rate]))
        fio.emit(event)

    watcher = threading.Thread(target=watch, name="rebuild", daemon=True)
    watcher.start()
    try:
        replace(fio, emit=emit).run(index, step)
    finally:
        done.set()
        watcher.join()
