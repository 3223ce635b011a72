"""Sets free a command's output that Ansible has quoted: as a string or a list of lines, in JSON or YAML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from iostrata_server.formats.pasted.escaped_strings import INSIDE_QUOTES, unescaped
from iostrata_server.formats.pasted.landmarks import SAMPLE_CHARACTERS, has_landmark, prefixed_landmarks

_SIGNS = ("stdout", "msg", "\\n")
_KEY_OR_HOST = re.compile(
    r"(?:stdout(?:_lines)?|msg)[\"']?:(?= |\n|[\"\[])"
    r"|^(?:ok|changed|fatal|failed): \[([\w.@/-]{1,100}+)|^([\w.@/-]{1,100}+) \| (?:CHANGED|SUCCESS|FAILED)"
    # A variable of any name, or lines that were copied out of a list.
    r'|(?P<unnamed>":(?= ?["\[])|(?:\A|(?=\n))(?=\n? {0,40}+"))',
    re.MULTILINE,
)
# A list is in Python's notation when a template has made it part of a message.
_STRING = re.compile(rf"""\s*+(?:"({INSIDE_QUOTES})(?:"|\\?\Z)|u?'((?:[^'\\\n]++|\\.)*+)'),?""")
_LIST_START = re.compile(r" ?\[")
_YAML_BLOCK = re.compile(r" [|][-+\d]{0,2}\n(?:[ \t]*+\n)*+")
_YAML_LIST = re.compile(r"\n( *+)- ")
_YAML_QUOTED = re.compile(rf"""(?s)"({INSIDE_QUOTES})"?|'(.*?)'?""")
_SHOWN_ELSEWHERE = " (the same text again)"


@dataclass(slots=True, frozen=True)
class _Output:
    start: int
    end: int
    host: str | None
    # In place of the quoted text.
    plain: str


def without_ansible_quoting(text: str) -> str:
    """Only output that was on one line moves the lines after it. That of several hosts gets their names."""
    if not _may_be_quoted(text[:SAMPLE_CHARACTERS]):
        return text
    outputs = list(_outputs(text))

    def added_lines(output: _Output) -> int:
        return output.plain.count("\n") - text.count("\n", output.start, output.end)

    # A result has both stdout and stdout_lines, and a later task may print either again.
    first_copies: dict[tuple[str | None, str], _Output] = {}
    for output in sorted(outputs, key=lambda output: added_lines(output) != 0):
        first_copies.setdefault((output.host, "".join(output.plain.split())), output)
    kept = {output.start for output in first_copies.values()}
    several_hosts = len({output.host for output in outputs}) > 1
    parts, position = [], 0
    for output in outputs:
        plain = output.plain
        if output.start not in kept:
            plain = _SHOWN_ELSEWHERE + "\n" * text.count("\n", output.start, output.end)
        elif several_hosts and output.host:
            plain = re.sub(r"\n(?=[^\n])", f"\n{output.host}: ", plain)
        parts += [text[position : output.start], plain]
        position = output.end
    return "".join([*parts, text[position:]])


def _may_be_quoted(sample: str) -> bool:
    if any(sign in sample for sign in _SIGNS):
        return True
    return '",' in sample and any(prefix == '"' for _, prefix in prefixed_landmarks(sample))


def _outputs(text: str) -> Iterator[_Output]:
    host, position = None, 0
    while found := _KEY_OR_HOST.search(text, position):
        start = position = found.end()
        if found["unnamed"] is not None:
            value = (_list(text, start) or _string(text, start)) if found["unnamed"] else _items(text, start)
            position = max(start + 1, value[0]) if value else start + (not found[0])
            if value and has_landmark(value[1]):
                yield _Output(start, value[0], host, value[1] if start or text[0] == "\n" else value[1][1:])
        elif found.lastindex:
            host = found[found.lastindex]
        elif value := _yaml_block(text, start) or _yaml_list(text, start) or _list(text, start) or _string(text, start):
            position, plain = value
            if plain.strip():
                yield _Output(start, position, host, plain)


def _content(string: re.Match[str]) -> str:
    return unescaped(string[1] or string[2] or "")


def _string(text: str, start: int) -> tuple[int, str] | None:
    if not text.startswith(('"', ' "', " '"), start) or not (string := _STRING.match(text, start)):
        return None
    return string.end(), f"\n{_content(string)}\n" if "\\n" in string[0] else ""


def _list(text: str, start: int) -> tuple[int, str] | None:
    opening = _LIST_START.match(text, start)
    return _items(text, opening.end()) if opening else None


def _items(text: str, start: int) -> tuple[int, str] | None:
    """None for a key and its value."""
    position, lines = start, []
    while (string := _STRING.match(text, position)) and not text.startswith((":", " :"), string.end()):
        position = string.end()
        lines.append(f"\n{_content(string)}")
    ending = "" if text.startswith("\n", position) else "\n"
    return (position, "".join(lines) + ending) if lines else None


def _indented(text: str, start: int, beginnings: str) -> int:
    """Where the lines end that begin so, or are blank."""
    lines = re.compile(rf"(?:\n(?:[ \t]*+\n)*+(?:{beginnings})[^\n]*+)*+").match(text, start)
    return lines.end() if lines else start


def _yaml_block(text: str, start: int) -> tuple[int, str] | None:
    if not _YAML_BLOCK.match(text, start):
        return None
    key_line = text[max(0, start - 200) : start].rpartition("\n")[2]
    first = text.index("\n", start)
    end = _indented(text, first, f" {{{len(key_line) - len(key_line.lstrip(' -')) + 1}}}")
    return end, text[first:end]


def _yaml_list(text: str, start: int) -> tuple[int, str] | None:
    if not (opening := _YAML_LIST.match(text, start)) or len(opening[1]) > 200:
        return None
    end = _indented(text, start, f"{opening[1]}[- ] ")
    lines = []
    for item in text[start:end].split(opening[0])[1:]:
        quoted = _YAML_QUOTED.fullmatch(item.rstrip())
        if quoted and quoted[1] is not None:
            line = unescaped(quoted[1])
        else:
            line = re.sub(r"\n *+", " ", quoted[2].replace("''", "'") if quoted else item)
        # An item that was folded leaves blank lines, so that the others keep their numbers.
        lines.append(f"\n{line}" + "\n" * item.count("\n"))
    return end, "".join(lines)
