"""The host's own list of what iostrata may touch. Nothing that comes from the dashboard changes it."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import tomlkit
from pydantic import AfterValidator, Field, StringConstraints, ValidationError
from tomlkit.exceptions import TOMLKitError

from iostrata_spec.model import HostPath, Spec
from iostrata_spec.units import VolumeSize
from iostrata_worker.errors import StepError
from iostrata_worker.home import write_durably
from iostrata_worker.portals.entries import PortalEntry

_EMPTY = """\
# What iostrata may touch on this host. Changes apply without a restart.

# Marks this host's results as coming from emulated hardware.
emulated = false

[allow]
# Disks, partitions and logical volumes that it may OVERWRITE, once it has proved them unused.
devices = []
# Devices that it may read, even while they are in use.
read_only_devices = []
# Directories in which it may make and remove its own files.
directories = []
# Addresses on which its iSCSI, NVMe and NFS servers may listen, and from which it may mount their exports.
addresses = []
# Whether it may time requests with the kernel's block tracepoints, which takes CPU time while it lasts.
tracing = false

# Volume groups that may lend free space, and how much: data = "20 GiB"
[allow.groups]
"""


def _one_address(text: str) -> str:
    address = ip_address(text)
    if address.is_unspecified or "%" in text:
        raise ValueError(f"{text} is not one address of this host")
    return str(address)


Address = Annotated[str, AfterValidator(_one_address)]
GroupName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_+][A-Za-z0-9_+.-]{0,126}$")]


class Allowances(Spec):
    devices: list[HostPath] = []
    read_only_devices: list[HostPath] = []
    directories: list[HostPath] = []
    addresses: list[Address] = []
    tracing: bool = False
    groups: dict[GroupName, VolumeSize] = {}
    portals: list[PortalEntry] = []


class RecordingLimits(Spec):
    enabled: bool = True
    size: VolumeSize = 200_000_000
    days: float = Field(14, gt=0, le=3650)


class Config(Spec):
    emulated: bool = False
    record: RecordingLimits = RecordingLimits()
    allow: Allowances = Allowances()


def faults_in(error: ValidationError) -> str:
    """Without the values, one of which may be a secret."""
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())


def _parse(text: str, path: Path) -> Config:
    try:
        return Config.model_validate(tomlkit.parse(text).unwrap())
    except TOMLKitError as error:
        raise StepError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise StepError(f"{path} cannot be used. {faults_in(error)}") from None


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else _EMPTY


def load_config(path: Path) -> Config:
    return _parse(_text(path), path)


def _save(document: tomlkit.TOMLDocument, path: Path) -> None:
    _parse(document.as_string(), path)
    write_durably(path, document.as_string())


def allow(path: Path, key: str, value: str, size: str | None = None) -> None:
    """Adds an entry, keeping the admin's comments. A size makes it an entry of a table."""
    load_config(path)
    document = tomlkit.parse(_text(path))
    section = document.setdefault("allow", tomlkit.table())
    if size is not None:
        section.setdefault(key, tomlkit.table())[value] = size
    elif value not in section.setdefault(key, tomlkit.array()):
        section[key].append(value)
    _save(document, path)


def allow_portal(path: Path, entry: PortalEntry) -> None:
    """It takes the place of an earlier entry for the same LUN."""
    urls = [listed.url for listed in load_config(path).allow.portals]
    document = tomlkit.parse(_text(path))
    portals = document.setdefault("allow", tomlkit.table()).setdefault("portals", tomlkit.aot())
    if entry.url in urls:
        del portals[urls.index(entry.url)]
    portals.append(entry.model_dump(mode="json", exclude_defaults=True))
    _save(document, path)


def allow_tracing(path: Path) -> None:
    load_config(path)
    document = tomlkit.parse(_text(path))
    document.setdefault("allow", tomlkit.table())["tracing"] = True
    _save(document, path)


def set_recording(path: Path, **settings: bool | str | float) -> None:
    load_config(path)
    document = tomlkit.parse(_text(path))
    document.setdefault("record", tomlkit.table()).update(settings)
    _save(document, path)


def mark_emulated(path: Path, emulated: bool) -> None:
    document = tomlkit.parse(_text(path))
    document["emulated"] = emulated or document.get("emulated", False)
    _save(document, path)
