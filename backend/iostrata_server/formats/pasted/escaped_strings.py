"""Strings in double quotes, as JSON, YAML and logfmt write them."""

import re

INSIDE_QUOTES = r'(?:[^"\\]++|\\[\s\S])*+'
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|\n[ \t]*+|(.))|\n[ \t]*+")
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "_": " ", "b": "", "f": ""}
_SURROGATES = range(0xD800, 0xE000)


def unescaped(inside: str) -> str:
    return _ESCAPE.sub(_meaning, inside)


def _meaning(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return "?" if int(digits, 16) in _SURROGATES else chr(int(digits, 16))
    if escape[3]:
        return _LETTERS.get(escape[3], escape[3])
    # YAML folds a long string. After a backslash the fold stands for nothing.
    return "" if escape[0].startswith("\\") else " "
