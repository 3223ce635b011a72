"""Takes host names, addresses, serials and the sharer's own words out of a report."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import Any

from pydantic import BaseModel
from sqlalchemy.orm import Session

from iostrata_server.formats.pasted.host_names import host_names_in
from iostrata_server.schema import View
from iostrata_server.sharing.identifiers import Identifiers, identifiers_of
from iostrata_server.sharing.report import Report

# Unlike \b, these take _ for a separator.
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_OCTET = r"\d{1,3}"
_ADDRESS = (
    rf"(?<!\d)(?<!\d\.){_OCTET}(?:\.{_OCTET}){{3}}(?!\.?\d)"
    # As file names and cloud hosts write a private one.
    rf"|{_START}(?:10|100|172|192)(?:(?:-{_OCTET}){{3}}|(?:_{_OCTET}){{3}}){_END}"
    rf"|{_START}(?<!:)[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+"
)
_NAMED_BY_SERIAL = r"/dev/disk/by-[\w-]+/[^\s,;()]*[^\s,;().]|" + rf"{_START}(?:iqn|nqn|eui|naa)\.[\w.:-]*\w"
# Multipath names a device by its WWID, unless it has an alias.
_NAMED_BY_SERIAL += r"|(?<=/dev/mapper/)[0-9a-f]{17,}"
_DOMAIN = r"(?:\.[a-z0-9-]+)*\.(?:com|net|org|edu|gov|io|corp|internal|local|localdomain|lan)|(?:\.[a-z][a-z0-9-]*){2,}"
# Of a row's key, such as lv@first, which is no prompt.
_OUR_SUFFIX = re.compile(r"^[\w+-]+(?:@(?:raw|first|warm|paused|syncing))+$")
# Words of our own, which a host might share.
_CODED = {"code", "tone", "verdict", "metric", "primary_metric", "state", "status", "kind", "kinds", "families", "view"}
_CODED |= {"pattern", "engine", "files", "stop", "phases", "group", "family", "direction", "purpose", "role", "limit"}
_CODED |= {"binds"}


class Replacement(View):
    text: str
    stand_in: str


def hide(session: Session, report: Report, hosts: bool, words: Sequence[str]) -> tuple[Report, list[Replacement]]:
    """The report as others may see it, and what was replaced in it."""
    if not hosts and not words:
        return report, []
    known = identifiers_of(session, (run.id for run in report.runs)) if hosts else Identifiers()
    if hosts:
        for left_out in report.group_result.left_out if report.group_result else ():
            known.add_host(left_out.host)
        _add_names_in_prose(report, known)
    for word in words:
        known.add("word", word)
    # A host called 1 must not change the figures in a sentence.
    names = [name for name in known.stand_ins if len(name) > 5 or not name.isdigit()]
    patterns = {"device": _NAMED_BY_SERIAL, "address": _ADDRESS} if hosts else {}
    patterns |= {
        "name": f"{_START}{_any_of(names)}{_END}",
        "word": _any_of(word for word in words if not word.isdigit()),
    }
    anything = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in patterns.items()), re.IGNORECASE)
    replaced: dict[str, Replacement] = {}

    def stand_in(match: re.Match[str]) -> str:
        kind, text = str(match.lastgroup), match[0]
        if kind == "address" and not _is_address(text):
            return text
        entry = Replacement(text=text, stand_in=known.add(kind, text))
        return replaced.setdefault(text.lower(), entry).stand_in

    if hosts and report.group_result:  # a reason can name any host of the fleet, and its devices
        left_out_hosts = [
            own.model_copy(update={"reason": "It could not take part."}) for own in report.group_result.left_out
        ]
        report = report.model_copy(
            update={"group_result": report.group_result.model_copy(update={"left_out": left_out_hosts})}
        )
    hidden: Report = _rewritten(_without_run_files(report), cache(lambda text: anything.sub(stand_in, text)))
    return hidden, list(replaced.values())


def _without_run_files(report: Report) -> Report:
    """YAML may break a line inside a hidden phrase, and with stand-ins the file would not run."""
    run = report.run and report.run.model_copy(update={"run_file": ""})
    return report.model_copy(update={"run": run, "parts": list(map(_without_run_files, report.parts))})


def _any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(re.sub("[-_]", ".", text)))
    return False


def _add_names_in_prose(report: Report, known: Identifiers) -> None:
    """A note or a title may quote a prompt, or give a known host its full name."""
    texts: dict[str, None] = {}
    _rewritten(report, lambda text: texts.setdefault(text) or text)
    prose = "\n".join(text for text in texts if not _OUR_SUFFIX.search(text))
    for name in host_names_in(prose):
        known.add_host(name)
    hosts = [name for name, stand_in in known.stand_ins.items() if stand_in.startswith("host")]
    for match in re.finditer(f"{_START}({_any_of(hosts)})(?:{_DOMAIN}){_END}", prose, re.IGNORECASE):
        known.add_host(match[1], match[0])


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A copy, which is not validated again: a stand-in may make a name longer than a user could have."""
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, list | tuple):
        return type(value)(_rewritten(item, rewrite) for item in value)
    if isinstance(value, dict):
        return {key: _rewritten(item, rewrite) for key, item in value.items()}
    if not isinstance(value, BaseModel):
        return value
    fields = {name: _rewritten(item, rewrite) for name, item in value if name not in _CODED}
    if "setup" in fields:  # the only keys that hold a user's words
        fields["setup"] = {rewrite(section): facts for section, facts in fields["setup"].items()}
    return value.model_copy(update=fields)
