"""Takes host names, addresses and serials out of a report."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from sqlalchemy.orm import Session

from iostrata_server.runs.models import Run
from iostrata_server.runs.results import imported_items
from iostrata_server.sharing.report import Report
from iostrata_spec.inventory import BlockDevice, Inventory

_ADDRESS = re.compile(
    r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\d)|(?<![\w:])[0-9a-f]*:[0-9a-f]*:[0-9a-f:]+", re.IGNORECASE
)
_NAMED_BY_SERIAL = re.compile(r"/dev/disk/by-[\w-]+/[^\s,;]+|\b(?:iqn|nqn|eui|naa)\.[\w.:-]+")
_PROMPT_HOST = re.compile(r"(?<=\w@)[\w.-]+")
# Words of our own, which a host might share.
_CODED = {"code", "tone", "verdict", "metric", "primary_metric", "state", "status", "kind", "kinds", "families", "view"}
_CODED |= {"pattern", "engine", "files", "stop", "made_at", "created_at", "started_at", "ended_at"}


def identifiers_of(session: Session, runs: Iterable[Run]) -> dict[str, str]:
    """Each with its stand-in. Two that differ still differ afterwards, so that a comparison stays true."""
    names: dict[str, str] = {}
    serials: list[str] = []
    for run in runs:
        hosts = [[name, Inventory.model_validate(each).hostname] for name, each in run.inventories.items()]
        for item in imported_items(session, run) if run.imported else []:
            hosts += [[name] for name in (*item.hosts, *_PROMPT_HOST.findall(f"{item.heading} {item.label}"))]
        for aliases in hosts:
            stand_in = names.get(aliases[0]) or f"host {len(set(names.values())) + 1}"
            names = dict.fromkeys(aliases, stand_in) | names
        for inventory in map(Inventory.model_validate, run.inventories.values()):
            serials += [*_serials(inventory.devices), *(each.identity for each in inventory.allowed if each.identity)]
    return {serial: f"serial {number}" for number, serial in enumerate(dict.fromkeys(serials), 1)} | names


def _serials(devices: list[BlockDevice]) -> Iterator[str]:
    for device in devices:
        yield from [*filter(None, [device.serial]), *_serials(device.children)]


def hidden(report: Report, identifiers: Mapping[str, str]) -> Report:
    # A host called 1 must not change the figures in a sentence.
    stand_ins = {name.lower(): stand_in for name, stand_in in identifiers.items() if name.strip()}
    words = sorted((name for name in stand_ins if len(name) > 5 or not name.isdigit()), key=len, reverse=True)
    known = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, words)) or '(?!)'})(?![^\W_])", re.IGNORECASE)
    numbered: dict[str, dict[str, int]] = {"address": {}, "device": {}}

    def number(kind: str, text: str) -> str:
        return f"{kind} {numbered[kind].setdefault(text, len(numbered[kind]) + 1)}"

    def address(match: re.Match[str]) -> str:
        with suppress(ValueError):
            return number("address", str(ip_address(match[0])))
        return match[0]

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key in _CODED else walk(each) for key, each in value.items()}
        if isinstance(value, list):
            return [walk(each) for each in value]
        if not isinstance(value, str):
            return value
        text = _ADDRESS.sub(address, _NAMED_BY_SERIAL.sub(lambda match: number("device", match[0]), value))
        return known.sub(lambda match: stand_ins.get(match[0].lower(), "host"), text)

    document = walk(report.model_dump(mode="json"))
    if report.run:  # the only keys that hold a user's words
        document["run"]["setup"] = {walk(section): facts for section, facts in document["run"]["setup"].items()}
    return Report.model_validate(document)
