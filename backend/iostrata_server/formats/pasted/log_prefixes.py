"""Takes off what a logger puts before each line. Its form is learnt from the lines whose true beginning is known."""

import re

from iostrata_server.formats.pasted.escaped_strings import INSIDE_QUOTES, unescaped
from iostrata_server.formats.pasted.landmarks import LONGEST_PREFIX, prefixed_landmarks

_MOST_FORMS = 32
_MOST_TRIED = 200
# How far away the next line of one source may be, when others log in between.
_NEARBY_LINES = 8

_LEVEL = r"(?i:trace|debug|dbg|info|inf|notice|warning|warn|wrn|error|err|critical|crit|fatal|stdout|stderr|out)"
# What changes from line to line. Each is matched by its own pattern again.
_VARYING = {
    "level": rf"(?:{_LEVEL}|[DIWEF])(?![A-Za-z])",
    "month": r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?![A-Za-z])",
    "day": r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?![A-Za-z])",
    "half": r"[AP]M(?![A-Za-z])",
    "id": r"(?=[0-9]{0,64}+[a-f])(?=[a-f]{0,64}+[0-9])[0-9a-f]{8,64}+",
    "number": r"\d{1,20}+(?:[.,]\d{1,20}+)?+",
}
_TOKEN = re.compile("|".join(f"(?P<{name}>{form})" for name, form in _VARYING.items()) + r"|[A-Za-z]++|\S")
_PADDING = r"[ \t]{0,80}+"
_HAS_LEVEL = re.compile(rf"(?<![\w./-]){_LEVEL}(?![\w./-])")
_LOGGED = re.compile(rf"\d:\d\d|\[\d|{_HAS_LEVEL.pattern}")
_FIOS_OWN = re.compile(r"\(g(?:roupid)?=|\\n|\[eta ")
# fio's mark for what a client said.
_CLIENT = re.compile(rf" ?<(?!{_LEVEL}>)[^\s<>]++>$")
_HEADLINE = re.compile(r"IOPS=|iops=")
# A structured log has the line as a quoted value.
_OPENS_VALUE = re.compile(r'\b(?:log|msg|message|line|text)"? ?[:=] ?"$', re.IGNORECASE)
_VALUE = re.compile(INSIDE_QUOTES)

_NAME = r"([A-Za-z][\w.@/-]{0,99}+)"
_NAMED = rf"(?:{_NAME}(?::| {{0,40}}+\|)|\[{_NAME}\]:?)"
# These alone are hosts, which the transcript tells apart. srun numbers its tasks.
_ONLY_HOST = re.compile(rf"{_NAMED}|\d{{1,4}}:|[\d.]{{7,15}}:")
_HOST_PLACES = (
    re.compile(rf"\d:\d\d:\d\d\S{{0,20}}+ {_NAME} [\w./-]{{1,100}}+(?:\[\d{{1,10}}\])?:$"),  # syslog
    re.compile(rf"^{_NAMED} "),
    re.compile(rf"^[\d\W_TZ]{{8,40}}? {_NAMED}$"),
)


def without_log_prefixes(text: str) -> str:
    """Where several hosts wrote to one log, each line keeps its host's name."""
    forms: dict[str, re.Pattern[str]] = {}
    hosts, tried = set(), 0
    for start, prefix in prefixed_landmarks(text):
        if not _OPENS_VALUE.search(prefix):
            prefix = _CLIENT.sub("", prefix.removesuffix('"').rstrip())  # the quote is Ansible's
        if not _may_be_a_loggers(prefix):
            continue
        form = _form_of(prefix)
        if form not in forms and len(forms) < _MOST_FORMS and tried < _MOST_TRIED:
            tried += 1
            if _recurs(pattern := re.compile(_PADDING + form), text, start, prefix):
                forms[form] = pattern
        if form in forms:
            hosts.add(_host_in(prefix))
    if not forms:
        return text
    several_hosts = len(hosts - {None}) > 1

    def unwrapped(line: re.Match[str]) -> str:
        prefix, rest = line.groups()
        if prefix.endswith('"') and (value := _VALUE.match(rest)):
            rest = " ".join(unescaped(value[0]).splitlines())
        host = _host_in(prefix) if several_hosts else None
        return f"{host}: {rest}" if host else rest

    longest_first = "|".join(sorted(forms, key=len, reverse=True))
    return re.sub(rf"(?m)^{_PADDING}({longest_first}) ?(.*+)", unwrapped, text)


def _may_be_a_loggers(prefix: str) -> bool:
    if _FIOS_OWN.search(prefix) or not any(map(str.isalnum, prefix)):
        return False
    return not _ONLY_HOST.fullmatch(prefix) or bool(_HAS_LEVEL.search(prefix))


def _form_of(prefix: str) -> str:
    tokens = _TOKEN.finditer(prefix)
    form = _PADDING.join(_VARYING[token.lastgroup] if token.lastgroup else re.escape(token[0]) for token in tokens)
    return form + (r"(?!\S)" if prefix[-1].isalnum() else "")


def _recurs(pattern: re.Pattern[str], text: str, start: int, prefix: str) -> bool:
    """Words before one line are prose, and so are those before each of a list of headlines."""
    reach = _NEARBY_LINES * 4 * LONGEST_PREFIX
    before = text[max(0, start - reach) : start].split("\n")[-2::-1]
    after = text[start : start + reach].split("\n")[1:]
    if _LOGGED.search(prefix):
        return any(map(pattern.match, before[:_NEARBY_LINES] + after[:_NEARBY_LINES]))
    return any(pattern.match(line) and not _HEADLINE.search(line) for line in before[:1] + after[:1])


def _host_in(prefix: str) -> str | None:
    names = (found[found.lastindex or 0] for place in _HOST_PLACES if (found := place.search(prefix)))
    return next((name for name in names if not _HAS_LEVEL.fullmatch(name)), None)
