"""The host names that a shell session shows."""

import re
from bisect import bisect_right
from collections.abc import Sequence

_NAME = r"[A-Za-z0-9][\w.-]{0,252}"
# A prompt, or the target of ssh or scp. The search is for the @, which is far quicker than for the user's name.
_AFTER_USER = re.compile(rf"@(?<=[\w)]@)({_NAME})")
# `uname -a`, and the banner of iostat and sar. A kernel's version has a third part or a suffix, unlike "9.4 (Plow)".
_KERNEL = r"\d+\.\d+[.+-]\w"
_BANNER = re.compile(rf"Linux (?:({_NAME}) {_KERNEL}|{_KERNEL}\S{{0,100}} \(({_NAME})\))")
# SUSE's and BusyBox's prompts have no user.
_BARE_PROMPT = re.compile(rf"\n({_NAME}):[~/][^\s#$]{{0,200}} ?[#$] ")
# Ansible's results, and the lines of a system log.
_ANSIBLE = re.compile(rf"\[(?:(?<=ok: \[)|(?<=changed: \[)|(?<=fatal: \[))({_NAME})\]")
_SYSLOG = re.compile(rf":\d\d:\d\d\S{{0,20}}+ (?![A-Z]{{3,8}} )({_NAME}) [\w./-]{{1,100}}+\[\d{{1,10}}\]: ")
# At the start of a line: root@db1:~#, [root@db1 ~]#, (venv) me@db1 ~ %, or SUSE's db1:~ #.
_PROMPT = re.compile(
    rf"(?:\([\w.-]{{1,40}}\) )?(?:\[?[\w.-]{{1,64}}+@({_NAME})(?:[: ] ?[^\s#$%]{{0,200}}+)?\]?"
    rf"|({_NAME}):[~/][^\s#$]{{0,200}}+) ?[#$%](?: |$)"
)
# What follows these runs on some other host.
_ELSEWHERE = re.compile(r"\b(?:ssh|kubectl|oc|pdsh|clush|ansible[\w-]*)\s|--client\b")


class Prompts:
    def __init__(self, lines: Sequence[str], numbers: Sequence[int]) -> None:
        self._lines = lines
        self._found = [
            (number, prompt)
            for number in numbers
            if ("@" in (line := lines[number]) or ":~" in line or ":/" in line) and (prompt := _PROMPT.match(line))
        ]

    def host_at(self, line: int) -> str | None:
        """That of the nearest prompt above, unless its command went to another."""
        if not (index := bisect_right(self._found, line, key=lambda found: found[0])):
            return None
        number, prompt = self._found[index - 1]
        return None if _ELSEWHERE.search(self._lines[number], prompt.end()) else prompt[1] or prompt[2]


def host_names_in(text: str) -> list[str]:
    patterns = (_AFTER_USER, _BANNER, _BARE_PROMPT, *((_ANSIBLE, _SYSLOG) if "[" in text else ()))
    matches = (match for pattern in patterns for match in pattern.finditer(f"\n{text}"))
    return list(dict.fromkeys(match[match.lastindex or 0].rstrip(".-") for match in matches))
