"""What iSCSI and NVMe targets share."""

from iostrata_spec.layers.base import FieldProblems, Layer
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming


class NetworkTarget(Layer):
    port: int

    def problems(self, stack: Stack) -> FieldProblems:
        for other in stack.layers[: stack.index(self)]:
            if isinstance(other, NetworkTarget) and other.port == self.port and other.kind != self.kind:
                yield "port", f"{stack.title(other)} already listens on port {self.port}."

    def own_number(self, naming: DeviceNaming) -> int:
        """For kernel objects that are numbered, not named. Hosts count theirs from 0 or 1."""
        return 10_000 + (int(naming.uuid_prefix, 16) + naming.stack.index(self)) % 50_000
