"""What a host's list can allow, and the command that adds to it. Every command here works as it is pasted."""

import shlex
from urllib.parse import urlsplit

from iostrata_spec.inventory import Inventory
from iostrata_spec.layers.base import PORTAL_BINDS, Binds

# What each is called, and the option of `iostrata-worker allow` that lists one.
ALLOWANCES: dict[Binds, tuple[str, str]] = {
    "disk": ("disk", "device"),
    "lv": ("logical volume", "device"),
    "read_only_device": ("device to read", "read-only"),
    "iscsi_lun": ("LUN on a SAN", "iscsi-portal"),
    "nvme_namespace": ("namespace on a SAN", "nvme-portal"),
    "group": ("volume group", "group"),
    "directory": ("directory", "directory"),
    "address": ("listening address", "address"),
}
DEVICE_BINDS: tuple[Binds, ...] = ("disk", "lv", "read_only_device")

# Every host has these.
_EXAMPLES: dict[Binds, str] = {"directory": "/var/tmp", "address": "127.0.0.1"}
_LENT_GIB = 20


def prompt_for(binds: Binds) -> str:
    return f"Choose a {ALLOWANCES[binds][0]}."


def portal_arguments(url: str) -> list[str]:
    """Of `allow iscsi-portal` or `allow nvme-portal`. Empty for what is no LUN's or namespace's URL."""
    try:
        parts = urlsplit(url)
        port = ["--port", str(parts.port)] if parts.port else []
    except ValueError:
        return []
    target, _, number = parts.path[1:].partition("/")
    return [parts.hostname, target, number, *port] if parts.hostname and target and number.isdecimal() else []


def how_to_allow(binds: Binds, inventory: Inventory, value: str | None = None) -> str:
    """A sentence that ends in the command. With no value, that command never allows a device by itself."""
    allowing = f"{inventory.command} allow {ALLOWANCES[binds][1]}"
    if binds in PORTAL_BINDS:
        arguments = portal_arguments(value or "")
    else:
        is_usable = value and value.startswith("/") == (binds in (*DEVICE_BINDS, "directory")) and value[0] != "-"
        arguments = [value] if value and is_usable else []
    if arguments and binds == "group":
        return f"To lend up to {_LENT_GIB} GiB of it, run there: {allowing} {shlex.join(arguments)} {_LENT_GIB}G"
    if arguments:
        purpose = "let runs overwrite it" if binds in ("disk", "lv") else "allow it"
        return f"To {purpose}, run there: {allowing} {shlex.join(arguments)}"
    if example := _EXAMPLES.get(binds):
        return f"To allow one, such as {example}, run there: {allowing} {example}"
    if binds in DEVICE_BINDS:
        return f"To list its devices, each with the command that allows it, run there: {allowing}"
    return f"To see how to allow one, run there: {allowing} --help"
