"""Finds the files or headings that are repeats of one another, such as lv-1.txt, lv-2.txt and lv-3.txt."""

import re
from collections import defaultdict
from collections.abc import Mapping

from iostrata_server.store.uploads.contents import Item

# Digits that end a word, as in raid1 or nvme0n1, are part of its name.
_NUMBERED = re.compile(
    r"(.*?)(?:[-_., (#]*(?<![a-z])(?:run|trial|try|round|repeat|rep|take|pass)[-_ #]*|[-_., (#]+|^)"
    r"(\d{1,3})\)?(\.[a-z]{1,5})?",
    re.IGNORECASE,
)
_EXTENSION = re.compile(r"\.[a-z]{1,5}$", re.IGNORECASE)


def without_running_numbers(titles: Mapping[int, str], items: Mapping[int, Item]) -> dict[int, str]:
    """A number counts repeats if it runs on from 0 or 1. Beside other titles, theirs must also be one target."""
    families: dict[str, dict[str, int]] = defaultdict(dict)
    places: dict[str, set[tuple[str | None, ...]]] = defaultdict(set)
    for index, title in titles.items():
        numbered = _NUMBERED.fullmatch(title)
        stem, number = (numbered[1], int(numbered[2])) if numbered else (_EXTENSION.sub("", title), 1)
        families[stem][title] = number
        places[title].add((items[index].target, items[index].setup, *items[index].hosts))
    stems: dict[str, str] = {}
    for stem, numbers in families.items():
        first = min(numbers.values())
        runs_on = len(numbers) > 1 and first <= 1 and sorted(numbers.values()) == [*range(first, first + len(numbers))]
        is_one_thing = len(families) == 1 or len({frozenset(places[title]) for title in numbers}) == 1
        stems |= dict.fromkeys(numbers, stem or "Other") if runs_on and is_one_thing else {}
    return {index: stems.get(title, title) for index, title in titles.items()}
