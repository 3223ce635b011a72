"""Undoes what terminals, mail programs, web pages and loggers do to text. Line numbers refer to what is left."""

import re

from iostrata_server.formats.pasted.ansible import without_ansible_quoting
from iostrata_server.formats.pasted.landmarks import SAMPLE_CHARACTERS
from iostrata_server.formats.pasted.log_prefixes import without_log_prefixes

# fio redraws its progress line with carriage returns. Those are not line ends.
_PROGRESS = re.compile(r"(?:^|(?<=\r))[ >]{0,8}Jobs: \d[^\r\n]*+\r(?: *+\r)*+(?=[ >]{0,8}Jobs: \d)", re.MULTILINE)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78])?")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_SPACES = re.compile("[\u2000-\u200a\u202f\u205f\u3000]")
_FULL_WIDTH = re.compile("[\uff01-\uff5e]")
_FULL_WIDTH_OFFSET = 0xFEE0
# A wrapped line of fio's can begin with ">=64".
_QUOTE = re.compile(r"^(?:[ \t]*+>(?!=))++", re.MULTILINE)
_ENTITIES = {"&nbsp;": " ", "&gt;": ">", "&lt;": "<", "&quot;": '"'}

_LOG_TIME = (
    r"^[ \t]*+\[?(?:\d{2,4}[-/.]\d\d[-/.]\d{2,4}[T _])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d| [AP]M)?\]?:? "
)
LANDMARK = (
    r"[ \t]*+(?:avg-cpu:|Device:? |Linux \d|fio-\d|Starting \d{1,9} (?:process|thread)|Run status group"
    r'|\{? ?"(?:fio version|sysstat)"|(?:read|write) ?: (?:IOPS|io)='
    r"|extended device statistics|device ++r/s|KB/t |pool ++alloc |JobName: |Block Size \||[\d:]{8}(?: [AP]M)? ++DEV )"
)
_TIMED_LANDMARK = re.compile(_LOG_TIME + LANDMARK, re.MULTILINE)
_TIMED_LINE = re.compile(_LOG_TIME, re.MULTILINE)


def split_lines(text: str) -> list[str]:
    """The lines that a reading's numbers refer to."""
    return clean(text).split("\n")


def _with_plain_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return _PROGRESS.sub("", text).replace("\r", "\n") if "\r" in text else text


def clean(text: str) -> str:
    text = _with_plain_characters(text)
    if ">" in text:
        text = _QUOTE.sub("", text)
    if _TIMED_LANDMARK.search(text, 0, SAMPLE_CHARACTERS):
        text = _TIMED_LINE.sub("", text)
    unwrapped = without_ansible_quoting(without_log_prefixes(text))
    # Escapes may have hidden carriage returns and colour codes.
    return text if unwrapped == text else _with_plain_characters(unwrapped)


def _with_plain_characters(text: str) -> str:
    text = _with_plain_line_ends(text)
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    text = text.replace("\0", "").replace("\x1a", "")
    if not text.isascii():
        text = _SPACES.sub(" ", _INVISIBLE.sub("", text.replace("\xa0", " ")))
        text = _FULL_WIDTH.sub(lambda match: chr(ord(match[0]) - _FULL_WIDTH_OFFSET), text)
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return text


def straight_quotes(text: str) -> str:
    return text.replace("“", '"').replace("”", '"').replace("″", '"').replace("‘", "'").replace("’", "'")
