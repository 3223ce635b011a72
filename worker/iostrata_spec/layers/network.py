"""What iSCSI and NVMe targets share."""

from iostrata_spec.layers.base import FieldProblems, Layer
from iostrata_spec.stack import Site, Stack


class NetworkTarget(Layer):
    port: int

    def problems(self, stack: Stack) -> FieldProblems:
        for other in stack.layers[: stack.index(self)]:
            if isinstance(other, NetworkTarget) and other.port == self.port and other.kind != self.kind:
                yield "port", f"{stack.title(other)} already listens on port {self.port}."

    def own_number(self, site: Site) -> int:
        """For kernel objects that are numbered, not named. Hosts count theirs from 0 or 1."""
        return 10_000 + (int(site.uuid_prefix, 16) + site.stack.index(self)) % 50_000
