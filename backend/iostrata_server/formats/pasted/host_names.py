"""The host names that a shell session shows."""

import re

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


def host_names_in(text: str) -> list[str]:
    patterns = (_AFTER_USER, _BANNER, _BARE_PROMPT, *((_ANSIBLE, _SYSLOG) if "[" in text else ()))
    matches = (match for pattern in patterns for match in pattern.finditer(f"\n{text}"))
    return list(dict.fromkeys(match[match.lastindex or 0].rstrip(".-") for match in matches))
