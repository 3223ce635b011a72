"""The host names, domains and serials that some runs are known to hold, each with its stand-in."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_address

from sqlalchemy.orm import Session

from iostrata_server.runs.models import Run
from iostrata_server.runs.plans import inventories_of
from iostrata_server.uploads.texts import files_of
from iostrata_spec.inventory import BlockDevice

# As a domain these name nobody, and are ordinary words.
_GENERIC_DOMAINS = {"local", "localdomain", "lan", "home", "internal"}


class Identifiers:
    """Two that differ still differ afterwards, so that a comparison stays true."""

    def __init__(self) -> None:
        # By the text in lower case.
        self.stand_ins: dict[str, str] = {}
        self._counts: dict[str, int] = {}

    def add(self, kind: str, text: str) -> str:
        if (key := text.lower()) not in self.stand_ins:
            self._counts[kind] = self._counts.get(kind, 0) + 1
            self.stand_ins[key] = f"{kind} {self._counts[kind]}"
        return self.stand_ins[key]

    def add_host(self, name: str, *aliases: str) -> None:
        """With its short name and its domain, either of which can stand alone."""
        if not name or _is_address(name):
            return
        stand_in = self.add("host", name)
        for alias in filter(None, map(str.lower, (name, *aliases))):
            self.stand_ins.setdefault(alias, stand_in)
            short, _, domain = alias.partition(".")
            if domain and not _is_address(alias):
                self.stand_ins.setdefault(short, stand_in)
                self._add_domain(domain)

    def _add_domain(self, domain: str) -> None:
        if domain not in _GENERIC_DOMAINS:
            self.add("domain", domain)
            if domain.count(".") > 1:
                self._add_domain(domain.partition(".")[2])


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(name))
    return False


def identifiers_of(session: Session, run_ids: Iterable[int]) -> Identifiers:
    found = Identifiers()
    for run in (session.get_one(Run, run_id) for run_id in run_ids):
        for name, inventory in inventories_of(run).items():
            found.add_host(name, inventory.hostname)
            for serial in (*_serials(inventory.devices), *(allowed.identity for allowed in inventory.allowed)):
                if serial:
                    found.add("serial", serial)
        for watch in run.watches if run.diagnosis else ():
            found.add_host(watch.host_name)
        for _, contents in files_of(session, run.id) if run.imported else []:
            names = [*(name for item in contents.items for name in item.hosts), *contents.host_names]
            # Full names first, so that a short one is known for the same host.
            for name in sorted(names, key=lambda name: "." not in name):
                found.add_host(name)
    return found


def _serials(devices: list[BlockDevice]) -> Iterator[str | None]:
    for device in devices:
        yield device.serial
        yield from _serials(device.children)
