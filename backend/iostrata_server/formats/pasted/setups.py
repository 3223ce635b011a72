"""Which way the storage was set up at each line, in a text that makes it again with another setting."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

_COMMAND = re.compile(
    r"(?:^|[#$%] |sudo )(lvcreate|mdadm|mkfs[.\w]{0,10}+|cryptsetup|(?:zfs|zpool) (?:create|set)) (.{1,500})"
)
_OPTION = re.compile(r"(?:--([a-z][\w-]{1,30}+)[= ]|(?:-[a-zA-Z] )?([a-z][\w-]{1,30}+)=)(\w[\w.:-]{0,20}+)(?!/)")
_LONG_FORMS = {
    "lvcreate": {"-I": "stripesize", "-i": "stripes", "-m": "mirrors", "-c": "chunksize"},
    "mdadm": {"-c": "chunk", "-l": "level", "-n": "raid-devices"},
}
# These differ between any two volumes.
_INCIDENTAL = {"name", "size", "extents", "virtualsize", "label", "uuid", "mountpoint", "thinpool"}
_WORD = re.compile(r"\w++")
_SIZE = re.compile(r"(\d{1,9}[kmgt])i?b?")
_SHORTEST_WORD = 4
_MOST_COMMANDS = 1000


def _plain(value: str) -> str:
    return size[1].upper() if (size := _SIZE.fullmatch(value.lower())) else value.lower()


class Setups:
    def __init__(self, lines: Sequence[str], prose: Sequence[int]) -> None:
        given: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        commands = [(number, found) for number in prose if (found := _COMMAND.search(lines[number], 0, 700))]
        for number, command in commands[:_MOST_COMMANDS]:
            tool, arguments = command[1].partition(" ")[0], f" {command[2]}"
            for short, long in _LONG_FORMS.get(tool, {}).items():
                arguments = re.sub(rf" {short} ?", f" --{long} ", arguments)
            for dashed, assigned, value in _OPTION.findall(arguments):
                given[tool, dashed or assigned][number] = _plain(value)
        # By option, its value from each line on.
        self._varied = {
            option: values
            for (_, option), values in given.items()
            if option not in _INCIDENTAL and len(set(values.values())) > 1
        }
        self._lines = {option: list(values) for option, values in self._varied.items()}

    def at(self, line: int, heading: str | None) -> str | None:
        """Such as "Stripesize 8K". A heading that names a setting goes before the last command."""
        settings = []
        for option, numbers in list(self._lines.items())[:4]:
            index = bisect_left(numbers, line)
            last = self._varied[option][numbers[index - 1]] if index else None
            if value := self._named_in(heading or "", option) or last:
                settings.append(f"{option} {value}")
        words = ", ".join(settings)
        return words[:1].upper() + words[1:] or None

    def _named_in(self, heading: str, option: str) -> str | None:
        """By a value beside the option's name or its beginning, as in "on 1M stripe"."""
        values = set(self._varied[option].values())
        named = {
            _plain(value)
            for pair in pairwise(_WORD.findall(heading.lower()))
            for word, value in (pair, pair[::-1])
            if len(word) >= _SHORTEST_WORD and option.startswith(word) and _plain(value) in values
        }
        return named.pop() if len(named) == 1 else None
