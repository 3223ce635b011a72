"""Trials on a layer that others stand on."""

from iostrata_spec.actions import command
from iostrata_spec.layers.base import Layer
from iostrata_spec.planning.plan import Step
from iostrata_spec.planning.turns import mapped_onto
from iostrata_spec.workloads.fio_job import group_member_bytes
from iostrata_worker import blockdev
from iostrata_worker.errors import StepError
from iostrata_worker.trials import Fio

_SECTOR_BYTES = 512


class Turn(Fio):
    def run(self, index: int, step: Step) -> None:
        """Whatever the plan says, a write beneath other layers goes only where the kernel shows the top's data."""
        layers = [self.variant.stack[layer_id] for layer_id in step.layers]
        writes_beneath = self._is_held_from_above(layers) and self.variant.writes(step)
        offset = self._offset_of_the_tops_data(layers, step) if writes_beneath else None
        super().run(index, step.model_copy(update={"offset_bytes": offset}))

    def _is_held_from_above(self, layers: list[Layer]) -> bool:
        return any(map(self.variant.build.topology.above, layers))

    def _offset_of_the_tops_data(self, layers: list[Layer], step: Step) -> int:
        if not (uppers := mapped_onto(layers, self.variant.build.topology)):
            raise StepError(f"The plan writes to {layers[0].id} beneath layers whose metadata could be anywhere on it.")
        offset, length = 0, group_member_bytes(self.variant.group_of(step), 1)
        for upper in reversed(uppers):
            if upper.traits.mapped == "at-an-offset":
                offset += self._start_beneath(upper, offset + length)
        return offset

    def _start_beneath(self, upper: Layer, least_bytes: int) -> int:
        """In bytes, from its device-mapper table. A linear or crypt target names a device and then a sector on it."""
        naming, (lower,) = self.builder.naming, self.variant.stack.devices_beneath(upper)
        own, beneath = (blockdev.kernel_name(naming.path(layer)) or "" for layer in (upper, lower))
        number = blockdev.read(blockdev.sys_block(beneath) / "dev")
        table = self.runner.ask(command("dmsetup", "table", blockdev.known_as(own))).splitlines()
        match [line.split() for line in table]:
            case [["0", sectors, "linear", device, start]] | [["0", sectors, "crypt", _, _, _, device, start, *_]] if (
                device == number and _SECTOR_BYTES * int(sectors) >= least_bytes
            ):
                return _SECTOR_BYTES * int(start)
        upper_title, lower_title = map(self.variant.layer_title, (upper, lower))
        raise StepError(
            f"The kernel does not show {upper_title} as one piece of {lower_title}, so nothing was written beneath it. "
            "With a set number of rounds, each layer is measured before it is built on."
        )
