"""The paths, names and UUIDs that one run gives its layers."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from iostrata_spec.stack.graph import Stack

if TYPE_CHECKING:
    from iostrata_spec.layers.base import Layer


@dataclass(frozen=True)
class DeviceNaming:
    """A worker has real paths, and a preview has shell variables for those that only the host will know."""

    stack: Stack
    token: str
    secret: str
    paths: Callable[["Layer"], list[str]]

    def path(self, layer: "Layer") -> str:
        return self.paths(layer)[0]

    def paths_beneath(self, layer: "Layer") -> list[str]:
        return [self.path(lower) for lower in self.stack.beneath(layer)]

    def size(self, layer: "Layer") -> int:
        size = self.stack.sizes[layer.id]
        assert size is not None, f"{layer.id} has no size"
        return size

    def binding(self, layer: "Layer") -> str:
        return self.stack.bindings[layer.id]

    def name(self, layer: "Layer") -> str:
        return f"{self.tag}-{layer.id}"

    @property
    def tag(self) -> str:
        return f"iostrata-{self.token}"

    @property
    def uuid_prefix(self) -> str:
        """Starts every signature of this run. It is a hash, so no token can be picked to match another."""
        return hashlib.sha256(self.tag.encode()).hexdigest()[:12]

    def uuid(self, layer: "Layer", member: int = 0) -> uuid.UUID:
        suffix = hashlib.sha256(f"{layer.id}/{member}".encode()).hexdigest()[:20]
        return uuid.UUID(self.uuid_prefix + suffix, version=4)
