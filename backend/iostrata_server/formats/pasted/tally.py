"""Counts results while a text is read, so that one with too many is refused before the rest is parsed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from iostrata_server.formats.pasted.fio_invocations import continues
from iostrata_server.formats.pasted.fio_printout import ALL_CLIENTS, Printout


class TooManyResults(Exception):
    pass


class Tally:
    """It counts only what is certain to stay a result of its own."""

    def __init__(self, most: int | None) -> None:
        self._most = most
        # By format, since one run may be printed in several.
        self._counts: Counter[str] = Counter()
        self._last: dict[str, Printout] = {}

    def add_printout(self, printout: Printout) -> None:
        if not printout.results:
            return
        kind, last = printout.results[0].kind, self._last.get(printout.results[0].kind)
        supersedes = last is not None and continues(last, printout)
        self._last[kind] = replace(printout, supersedes=supersedes)
        if not supersedes:
            self._counts[kind] += len({result.group for result in printout.results if result.job != ALL_CLIENTS})
            self.require_room_for(self._counts[kind])

    def stretch_numbers(self) -> Iterator[int]:
        """For iostat's stretches."""
        for number in count(1):
            self.require_room_for(number)
            yield number

    def require_room_for(self, results: int) -> None:
        if self._most is not None and results > self._most:
            raise TooManyResults
