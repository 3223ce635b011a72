"""The cleaned lines of a text, and which of them have been understood so far."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress
from typing import get_args

from iostrata_server.formats.pasted.cleaning import LANDMARK
from iostrata_server.formats.pasted.landmarks import SAMPLE_CHARACTERS
from iostrata_server.formats.pasted.model import Kind, Problem, Span

MOST_PROBLEMS = 500
_KINDS: tuple[Kind, ...] = get_args(Kind)
_CODES = {kind: code for code, kind in enumerate(_KINDS, 1)}
_SAME_CODE = re.compile(rb"([^\0])\1*+")

# As pdsh, clush, docker compose and kubectl write it.
_HOST = r"(?:([\w.@/-]{1,100}+)(?::| {0,40}+\|)|\[([\w.@/-]{1,100}+)\]:?)"
_HOST_LANDMARK = re.compile(rf"^[ \t]*+{_HOST}{LANDMARK}", re.MULTILINE)
_HOST_PREFIX = re.compile(_HOST)
_DECORATION = re.compile(r"(?:```|~~~)[\w -]{0,20}|[\W_]++|</?(?:pre|code)>|\[/?code\]|\{(?:code|noformat)\}")


class Transcript:
    def __init__(self, text: str) -> None:
        self.lines = ["", *map(str.strip, text.split("\n"))]
        self.problems: list[Problem] = []
        self._codes = bytearray(len(self.lines))
        self._filled = array("L", compress(range(len(self.lines)), self.lines))
        # The numbers of the lines that are not blank, by the host that printed them.
        self.streams: dict[str | None, Sequence[int]] = {None: self._filled}
        if _HOST_LANDMARK.search(text, 0, SAMPLE_CHARACTERS):
            self._split_by_host({match[1] or match[2] for match in _HOST_LANDMARK.finditer(text)})

    def _split_by_host(self, hosts: set[str]) -> None:
        lines, unprefixed = self.lines, []
        found: dict[str, list[int]] = {host: [] for host in hosts}
        first_lines: dict[str, tuple[int, str]] = {}
        for number in self._filled:
            line = lines[number]
            if (match := _HOST_PREFIX.match(line)) and (host := match[1] or match[2]) in found:
                lines[number] = rest = line[match.end() :].lstrip()
                if rest:
                    found[host].append(number)
                    if host not in first_lines:
                        first_lines[host] = number, line
            else:
                unprefixed.append(number)
        for host, (number, line) in first_lines.items():
            if len(found[host]) > 1:
                self.streams[host] = found[host]
            else:  # no host, but a word such as "Result:"
                lines[number] = line
                unprefixed.append(number)
        self.streams[None] = sorted(unprefixed)
        self._filled = array("L", compress(range(len(lines)), lines))

    def unread(self, host: str | None) -> list[int]:
        codes = self._codes
        return [number for number in self.streams[host] if not codes[number]]

    def is_read(self, number: int) -> bool:
        return bool(self._codes[number])

    def prose(self, host: str | None) -> list[int]:
        """The unread lines that say something, which fences and rules do not."""
        return [number for number in self.unread(host) if not _DECORATION.fullmatch(self.lines[number])]

    def claim(self, numbers: Iterable[int], kind: Kind) -> None:
        codes, code = self._codes, _CODES[kind]
        for number in numbers:
            codes[number] = code

    def complain(self, line: int | None, message: str) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(Problem(line, message))
        elif len(self.problems) == MOST_PROBLEMS:
            self.problems.append(Problem(None, f"Only {MOST_PROBLEMS} problems are listed, and there are more."))

    def spans(self) -> list[Span]:
        codes = bytes(map(self._codes.__getitem__, self._filled))
        return [
            Span(self._filled[run.start()], self._filled[run.end() - 1], _KINDS[run[1][0] - 1])
            for run in _SAME_CODE.finditer(codes)
        ]


class Passage:
    """Some lines as one string, for formats that do not care where lines break."""

    def __init__(self, transcript: Transcript, numbers: Sequence[int]) -> None:
        lines = [transcript.lines[number] for number in numbers]
        self.numbers = numbers
        self.text = "\n".join(lines)
        self._starts = array("L", accumulate((len(line) + 1 for line in lines), initial=0))

    def index_at(self, position: int) -> int:
        return min(bisect_right(self._starts, position), len(self.numbers)) - 1

    def line_at(self, position: int) -> int:
        return self.numbers[self.index_at(position)]

    def lines_over(self, start: int, end: int) -> Sequence[int]:
        return self.numbers[self.index_at(start) : self.index_at(end - 1) + 1]

    def start_of_line(self, position: int) -> int:
        return self._starts[self.index_at(position)]


def count_between(numbers: Sequence[int], after: int, before: int) -> int:
    return max(0, bisect_left(numbers, before) - bisect_right(numbers, after))
