"""`iostrata-worker allow`, which adds to the host's list."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from pydantic import ValidationError

from iostrata_worker import blockdev, config
from iostrata_worker.cli.candidates import address_lines, device_lines
from iostrata_worker.cli.context import home_of
from iostrata_worker.errors import StepError
from iostrata_worker.portals.allowing import examined
from iostrata_worker.portals.entries import PortalEntry

allow = typer.Typer(no_args_is_help=True, help="Add to the list of what iostrata may touch on this host.")
commands = typer.Typer()
commands.add_typer(allow, name="allow")


def _allow(context: typer.Context, key: str, value: str, size: str | None = None) -> None:
    with home_of(context) as home:
        config.allow(home.config, key, value, size)
        print(f"Allowed {value} in {home.config}.")


def _allow_devices(context: typer.Context, key: str, paths: list[Path]) -> None:
    for path in map(os.path.abspath, paths):
        if not blockdev.kernel_name(path):
            sys.exit(f"iostrata-worker: {path} is not a block device.")
        _allow(context, key, path)


def _offer(heading: str, lines: list[str]) -> NoReturn:
    """It fails, as a script whose variable was empty must."""
    sys.exit("\n".join([f"Nothing was allowed. {heading}", *(lines or ["There is none."])]))


_Devices = Annotated[list[Path] | None, typer.Argument(help="With none, it lists those to choose from.")]


@allow.command()
def device(context: typer.Context, paths: _Devices = None) -> None:
    """Disks, partitions or logical volumes that it may OVERWRITE, once it has proved them unused."""
    if not paths:
        heading = (
            "These let runs OVERWRITE a device on which lsblk shows nothing. Run one only if you know it is spare:"
        )
        _offer(heading, device_lines("device", only_blank=True))
    _allow_devices(context, "devices", paths)


@allow.command()
def read_only(context: typer.Context, paths: _Devices = None) -> None:
    """Devices that it may read, even while they are in use."""
    if not paths:
        _offer("These allow reading a device:", device_lines("read-only", only_blank=False))
    _allow_devices(context, "read_only_devices", paths)


@allow.command()
def directory(context: typer.Context, path: Annotated[Path, typer.Argument(exists=True, file_okay=False)]) -> None:
    """A directory in which it may make and remove its own files."""
    _allow(context, "directories", str(path.resolve()))


@allow.command()
def group(context: typer.Context, name: str, size: str) -> None:
    """A volume group that may lend up to SIZE of its free space."""
    _allow(context, "groups", name, size)


@allow.command()
def address(context: typer.Context, address: Annotated[str, typer.Argument()] = "") -> None:
    """An address on which its iSCSI, NVMe and NFS servers may listen, and from which it may mount their exports."""
    if not address:
        _offer("These allow an address:", address_lines())
    _allow(context, "addresses", address)


_Initiator = Annotated[str | None, typer.Option(help="The name to log in under, if not the host's own.")]
_Overwrite = Annotated[bool, typer.Option(help="Let runs OVERWRITE it, once they have proved it unused.")]


@allow.command()
def iscsi_portal(
    context: typer.Context,
    address: str,
    target: str,
    lun: int,
    port: int = 3260,
    initiator: _Initiator = None,
    chap_user: Annotated[str | None, typer.Option(help="The secret is asked for, and stays on this host.")] = None,
    overwrite: _Overwrite = False,
) -> None:
    """A LUN of an existing iSCSI target that it may log in to and read."""
    chap = {"chap_user": chap_user, "chap_secret": typer.prompt("CHAP secret", hide_input=True)} if chap_user else {}
    place = {"protocol": "iscsi", "address": address, "port": port, "target": target, "number": lun}
    _allow_portal(context, place | {"initiator": initiator} | chap, overwrite)


@allow.command()
def nvme_portal(
    context: typer.Context,
    address: str,
    subsystem: str,
    namespace: int,
    port: int = 4420,
    initiator: _Initiator = None,
    overwrite: _Overwrite = False,
) -> None:
    """A namespace of an existing NVMe/TCP subsystem that it may connect to and read."""
    place = {"protocol": "nvme", "address": address, "port": port, "target": subsystem, "number": namespace}
    _allow_portal(context, place | {"initiator": initiator}, overwrite)


def _allow_portal(context: typer.Context, fields: Mapping[str, object], overwrite: bool) -> None:
    with home_of(context) as home, home.lock("devices"):
        try:
            entry = PortalEntry.model_validate(fields)
        except ValidationError as error:
            raise StepError(config.faults_in(error)) from None
        config.allow_portal(home.config, examined(entry, overwrite))
        print(f"Allowed {'overwriting' if overwrite else 'reading'} it in {home.config}.")


@allow.command()
def tracing(context: typer.Context) -> None:
    """Timing each request with the kernel's block tracepoints, when a run or diagnosis asks for each layer's p99."""
    with home_of(context) as home:
        config.allow_tracing(home.config)
        print(f"Allowed tracing in {home.config}.")
