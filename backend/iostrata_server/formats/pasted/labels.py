"""What the text around a result calls it."""

import re
from bisect import bisect_left
from collections.abc import Sequence

# One # before a small letter is more often root's prompt.
_HEADING = re.compile(r"#{2,6} |# [^a-z./]|\d{1,2}[.)] |[=*]{2,}+ ?\w|-{4,}+ ?\w|h[1-6]\. ")
# Other tools' tables, and prompts with nothing typed.
_NO_LABEL = re.compile(r"\S {3,}+\S|[├└│]|[#$]$")
_LONGEST = 120


class Labels:
    def __init__(self, lines: Sequence[str], prose: Sequence[int]) -> None:
        self._lines = lines
        self._headings = [number for number in prose if _HEADING.match(lines[number])]
        self._labels = [number for number in prose if not _NO_LABEL.search(lines[number][: 4 * _LONGEST])]

    def before(self, line: int) -> tuple[str | None, str | None]:
        """The nearest line of prose or prompt, and the nearest heading."""
        return self._nearest(self._labels, line), self._nearest(self._headings, line)

    def _nearest(self, numbers: list[int], line: int) -> str | None:
        if not (index := bisect_left(numbers, line)):
            return None
        words = " ".join(self._lines[numbers[index - 1]][: 4 * _LONGEST].strip("#=*-`: ").split())
        return (words if len(words) <= _LONGEST else words[: _LONGEST - 1] + "…") or None
