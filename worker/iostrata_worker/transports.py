"""What this host knows of the way to each target that a trial's I/O goes to."""

from statistics import fmean

from iostrata_spec.layers.base import Layer
from iostrata_spec.layers.nfs import NFS_PORT
from iostrata_spec.planning.plan import PlannedVariant, Step
from iostrata_spec.protocol.events import MOUNT_PREFIX, Transport
from iostrata_spec.stack.initiators import initiators_under
from iostrata_spec.stack.naming import DeviceNaming
from iostrata_worker.mountstats import answered_calls
from iostrata_worker.round_trips import round_trips_us


class Transports:
    def __init__(self, variant: PlannedVariant, step: Step, naming: DeviceNaming) -> None:
        self._naming, initiators = naming, initiators_under(step.layers, variant.stack)
        self._initiators = [layer for layer in initiators if variant.build.hosts[layer.id] == step.host]
        self._calls = self._calls_so_far()

    def _calls_so_far(self) -> dict[str, tuple[int, int]]:
        mounts = [layer for layer in self._initiators if layer.traits.is_hosted]
        every = answered_calls() if mounts else {}
        names = {layer.id: f"{MOUNT_PREFIX}{layer.known_path(self._naming)}" for layer in mounts}
        return {layer_id: every[name] for layer_id, name in names.items() if name in every}

    def since(self) -> dict[str, Transport]:
        found = {layer.id: Transport(round_trips_us=self._round_trips_us(layer)) for layer in self._initiators}
        for layer_id, (calls, waited_ms) in self._calls_so_far().items():
            if (before := self._calls.get(layer_id)) and calls > before[0]:
                found[layer_id].calls = calls - before[0], max(0, waited_ms - before[1])
        return found

    def _round_trips_us(self, initiator: Layer) -> tuple[int, int] | None:
        target = self._naming.stack[initiator.on[0]]
        each = round_trips_us(self._naming.binding(target), getattr(target, "port", NFS_PORT))
        return (round(fmean(own[0] for own in each)), round(fmean(own[1] for own in each))) if each else None
