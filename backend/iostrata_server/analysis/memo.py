"""Lets the analysis of a live run work out again only what its newest trials change."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    def get(self, slot: Hashable, inputs: object, compute: Callable[[], T]) -> T:
        """`inputs` must hold all that `compute` depends on, and callers must not change the answer."""
        kept = self._kept.get(slot)
        if kept is None or kept[0] != inputs:
            kept = self._kept[slot] = (inputs, compute())
        answer: T = kept[1]
        return answer
