"""Block devices that iostrata finds on hosts, and cannot build."""

from typing import Literal

from iostrata_spec.layers.base import Layer, Traits


class Bcache(Layer):
    traits = Traits.found_only("bcache", "Block devices", "rework")
    kind: Literal["bcache"]


class Delay(Layer):
    traits = Traits.found_only("dm-delay", "Block devices", "forward")
    kind: Literal["delay"]


class Drbd(Layer):
    traits = Traits.found_only(
        "DRBD", "Block devices", "forward", own_time_includes="the network to its peer, and the peer's disk"
    )
    kind: Literal["drbd"]


class DmLinear(Layer):
    traits = Traits.found_only("dm-linear", "Block devices", "forward")
    kind: Literal["dm_linear"]


class DmStriped(Layer):
    traits = Traits.found_only("dm-stripe", "Block devices", "forward", has_peers=True)
    kind: Literal["dm_striped"]


class AnyMapping(Layer):
    """Its table is of a target that has no kind here, or could not be read."""

    traits = Traits.found_only("device-mapper", "Block devices", "forward")
    kind: Literal["dm"]


class AnyDevice(Layer):
    traits = Traits.found_only("device", "Block devices", "rework")
    kind: Literal["other"]
