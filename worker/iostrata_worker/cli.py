"""The `iostrata-worker` command."""

import os
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import httpx
import typer
from pydantic import ValidationError

from iostrata_spec.actions import command
from iostrata_spec.locations import default_data_dir, worker_dir
from iostrata_spec.logs import start_logging
from iostrata_spec.protocol.messages import Enrolment
from iostrata_worker import blockdev, config, unused
from iostrata_worker.client import Client, Rejected
from iostrata_worker.commands import Runner
from iostrata_worker.doctor import checkup
from iostrata_worker.errors import CommandError, StepError
from iostrata_worker.home import Busy, Enrolled, Home, write_durably
from iostrata_worker.inventory import take_inventory
from iostrata_worker.journal import Journal
from iostrata_worker.own_command import FOLDER_VARIABLE, own_command
from iostrata_worker.portals.allowing import examined
from iostrata_worker.portals.entries import PortalEntry
from iostrata_worker.recovery import recover
from iostrata_worker.spool import Spool
from iostrata_worker.systemd import install_unit
from iostrata_worker.watching.command import diagnose

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
allow = typer.Typer(no_args_is_help=True, help="Add to the list of what iostrata may touch on this host.")
app.add_typer(allow, name="allow")


@app.callback()
def main(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Option("--dir", envvar=FOLDER_VARIABLE, help="The worker's own folder.")
    ] = None,
) -> None:
    """Builds and measures storage stacks on this host for an iostrata dashboard."""
    context.obj = Home((folder or worker_dir(default_data_dir())).absolute())
    os.environ[FOLDER_VARIABLE] = str(context.obj.path)


@contextmanager
def _home(context: typer.Context) -> Iterator[Home]:
    """Also turns what can go wrong into one line and a failing status."""
    try:
        context.obj.create()
        yield context.obj
    except CommandError as error:
        sys.exit(f"iostrata-worker: {error} {error.output}")
    except (StepError, Rejected, OSError) as error:
        sys.exit(f"iostrata-worker: {error}")


@app.command()
def enrol(
    context: typer.Context,
    url: str,
    token: str,
    name: Annotated[str, typer.Option(help="The host's name in the dashboard.")] = socket.gethostname(),
    emulated: Annotated[bool, typer.Option(help="Mark its results as coming from emulated hardware.")] = False,
    replace: Annotated[bool, typer.Option(help="Give up an earlier enrolment.")] = False,
) -> None:
    """Join a dashboard, with the single-use token from its Hosts page."""
    with _home(context) as home:
        if home.credentials.exists() and not replace:
            raise StepError(f"This worker is enrolled at {home.enrolled().url}. To give that up, add --replace.")
        try:
            credentials = Client(url).enrol(Enrolment(token=token, hostname=name))
        except ValidationError:
            raise StepError("A host's name takes letters, digits, dots, hyphens and underscores.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise StepError(f"No answer from {url}: {error}. Was it started with `iostrata up --listen`?") from None
        write_durably(home.credentials, Enrolled(url=url, **credentials.model_dump()).model_dump_json())
        for file in home.path.glob(f"{home.spool.name}*"):
            file.unlink()  # its run numbers are another dashboard's
        config.mark_emulated(home.config, emulated)
        print(f"Enrolled as {credentials.host}. It may touch only what {home.config} lists.")


@app.command()
def run(
    context: typer.Context,
    url: Annotated[str | None, typer.Option(help="The dashboard's address, if it has moved.")] = None,
    quiet: Annotated[bool, typer.Option(help="Log only problems.")] = False,
) -> None:
    """Take runs from the dashboard until interrupted."""
    from iostrata_worker.service import Service  # Celery is slow to import

    start_logging("iostrata_worker", verbose=not quiet)
    with _home(context) as home:
        if not home.credentials.exists():
            raise StepError("This host is not enrolled. Copy the commands from the dashboard's Hosts page.")
        try:
            with home.lock("service", wait=False):
                Service(home, url).serve()
        except Busy:
            raise StepError(f"Another worker is already running in {home.path}.") from None


@app.command()
def install_service(context: typer.Context) -> None:
    """Start the worker now and at every boot, through systemd."""
    with _home(context) as home:
        print(f"Started {install_unit(home)}.")


def _allow(context: typer.Context, key: str, value: str, size: str | None = None) -> None:
    with _home(context) as home:
        config.allow(home.config, key, value, size)
        print(f"Allowed {value} in {home.config}.")


def _allow_devices(context: typer.Context, key: str, paths: list[Path]) -> None:
    for path in map(os.path.abspath, paths):
        if not blockdev.kernel_name(path):
            sys.exit(f"iostrata-worker: {path} is not a block device.")
        _allow(context, key, path)


@allow.command()
def device(context: typer.Context, paths: list[Path]) -> None:
    """Disks, partitions or logical volumes that it may OVERWRITE, once it has proved them unused."""
    _allow_devices(context, "devices", paths)


@allow.command()
def read_only(context: typer.Context, paths: list[Path]) -> None:
    """Devices that it may read, even while they are in use."""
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
def address(context: typer.Context, address: str) -> None:
    """An address on which its iSCSI, NVMe and NFS servers may listen, and from which it may mount their exports."""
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
    with _home(context) as home, home.lock("devices"):
        try:
            entry = PortalEntry.model_validate(fields)
        except ValidationError as error:
            raise StepError(config.faults_in(error)) from None
        config.allow_portal(home.config, examined(entry, overwrite))
        print(f"Allowed {'overwriting' if overwrite else 'reading'} it in {home.config}.")


@allow.command()
def tracing(context: typer.Context) -> None:
    """Timing each request with the kernel's block tracepoints, when a run or diagnosis asks for each layer's p99."""
    with _home(context) as home:
        config.allow_tracing(home.config)
        print(f"Allowed tracing in {home.config}.")


@app.command()
def doctor(context: typer.Context) -> None:
    """Explain what this host can build and may touch. Needs no server."""
    with _home(context) as home:
        found = take_inventory(config.load_config(home.config), home.config)
        print(f"{found.hostname}: {found.os}, kernel {found.kernel}, {found.cpu_count} × {found.cpu_model}")
        print(f"Enrolled at {home.enrolled().url}" if home.credentials.exists() else "Not enrolled")
        print("\n".join(checkup(found)))
        if journal := Journal.load(home.journal):
            print(f"\nRun {journal.record.run_id} has these layers up: {', '.join(journal.standing) or 'none'}")


app.command()(diagnose)


@app.command()
def cancel(context: typer.Context) -> None:
    """Stop the run on this host and take its stack down. Needs no server."""
    with _home(context) as home:
        home.cancel_request.touch()
        with home.lock("devices"):
            home.cancel_request.unlink(missing_ok=True)
            _clean(home)


@app.command()
def cleanup(context: typer.Context) -> None:
    """Remove what an ended run left, and nothing else. Needs no server."""
    with _home(context) as home:
        journal = Journal.load(home.journal)
        try:
            # Between runs the worker holds the lock only while it takes an inventory.
            with home.lock("devices", wait=journal is None or journal.record.reported):
                _clean(home)
        except Busy:
            raise StepError(f"A run is in progress. To stop it, run: {own_command()} cancel") from None


def _clean(home: Home) -> None:
    if leftovers := recover(home, Spool(home.spool), lambda line, *_: print(line)):
        raise StepError("\n".join(["Some layers are left.", *leftovers]))
    print("Nothing of iostrata's is left on this host.")


@app.command()
def wipe(context: typer.Context, path: Path) -> None:
    """DESTROY the signatures on an allowed device, so that it counts as unused."""
    with _home(context) as home, home.lock("devices"):
        name = blockdev.kernel_name(str(path))
        if name is None or name not in map(blockdev.kernel_name, config.load_config(home.config).allow.devices):
            raise StepError(f"{path} is not a device that {home.config} allows.")
        _require_no_users(path, name)
        print(f"{path}: {' '.join(unused.contents(str(path), Runner())) or 'It holds no signature.'}")
        if typer.prompt(f"Type {name} to destroy what it holds") != name:
            raise StepError("Nothing was wiped.")
        _require_no_users(path, name)  # the question may have waited for hours
        partitions = [f"/dev/{partition}" for partition in blockdev.partitions(name)]
        Runner(lambda line, *_: print(line)).apply(
            command("wipefs", "--all", node) for node in (*partitions, str(path))
        )


def _require_no_users(path: Path, name: str) -> None:
    if blockdev.kernel_name(str(path)) != name:
        raise StepError(f"{path} is no longer {name}. Nothing was wiped.")
    if reasons := unused.readability_problems(str(path)) or unused.reasons_not_to_wipe(str(path), Runner()):
        raise StepError(f"{path} is in use. {' '.join(reasons)}")
