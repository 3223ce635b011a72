"""Keeps each reason why time cannot be divided to one place in a diagnosis."""

from collections.abc import Iterable


class Reasons:
    def __init__(self, given: Iterable[str] = ()) -> None:
        self.given = set(given)

    def is_new(self, reason: str) -> bool:
        """Whoever is told so must give it."""
        is_new = reason not in self.given
        self.given.add(reason)
        return is_new
