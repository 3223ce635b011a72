"""Versions of the tools that hosts report."""

import re


def version_of(text: str | None) -> tuple[int, ...]:
    """From such as `fio-3.33` or `2.03.11(2)`. Empty when there is none."""
    found = re.search(r"\d+(\.\d+)+", text or "")
    return tuple(map(int, found[0].split("."))) if found else ()
