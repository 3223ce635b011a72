"""What iSCSI and NVMe targets share."""

from iostrata_spec.layers.base import FieldProblems, Layer, Reported
from iostrata_spec.stack.graph import Stack
from iostrata_spec.stack.naming import DeviceNaming

LINK_SPEED, MTU = "link speed (Mbit/s)", "MTU"


def link_bytes_per_s(reported: Reported) -> float | None:
    """Of a target's interface. None where the kernel does not know it, as on loopback and most virtual ones."""
    return int(reported[LINK_SPEED]) * 1e6 / 8 if reported.get(LINK_SPEED, "").isdigit() else None


def bracketed(address: str) -> str:
    """As it is written before a port or a path."""
    return f"[{address}]" if ":" in address else address


class NetworkTarget(Layer):
    port: int

    def problems(self, stack: Stack) -> FieldProblems:
        for other in stack.layers[: stack.index(self)]:
            if isinstance(other, NetworkTarget) and other.port == self.port and other.kind != self.kind:
                yield "port", f"{stack.title(other)} already listens on port {self.port}."

    def own_number(self, naming: DeviceNaming) -> int:
        """For kernel objects that are numbered, not named. Hosts count theirs from 0 or 1."""
        return 10_000 + (int(naming.uuid_prefix, 16) + naming.stack.index(self)) % 50_000
