"""Joining a dashboard, and taking its runs."""

import socket
from typing import Annotated

import httpx
import typer
from pydantic import ValidationError

from iostrata_spec.logs import start_logging
from iostrata_spec.protocol.messages import Enrolment
from iostrata_worker import config
from iostrata_worker.cli.context import home_of
from iostrata_worker.client import Client
from iostrata_worker.errors import StepError
from iostrata_worker.home import Busy, Enrolled, write_durably
from iostrata_worker.own_command import own_command
from iostrata_worker.systemd import install_unit

commands = typer.Typer()


@commands.command()
def enrol(
    context: typer.Context,
    url: str,
    token: str,
    name: Annotated[str, typer.Option(help="The host's name in the dashboard.")] = socket.gethostname(),
    emulated: Annotated[bool, typer.Option(help="Mark its results as coming from emulated hardware.")] = False,
    replace: Annotated[bool, typer.Option(help="Give up an earlier enrolment.")] = False,
) -> None:
    """Join a dashboard, with the single-use token from its Hosts page."""
    with home_of(context) as home:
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
        if config.load_config(home.config).record.enabled:
            print(f"It records its storage's counters in {home.recording}. To end that: {own_command()} record off")


@commands.command()
def run(
    context: typer.Context,
    url: Annotated[str | None, typer.Option(help="The dashboard's address, if it has moved.")] = None,
    quiet: Annotated[bool, typer.Option(help="Log only problems.")] = False,
) -> None:
    """Take runs from the dashboard until interrupted."""
    from iostrata_worker.service import Service  # Celery is slow to import

    start_logging("iostrata_worker", verbose=not quiet)
    with home_of(context) as home:
        if not home.credentials.exists():
            raise StepError("This host is not enrolled. Copy the commands from the dashboard's Hosts page.")
        try:
            with home.lock("service", wait=False):
                Service(home, url).serve()
        except Busy:
            raise StepError(f"Another worker is already running in {home.path}.") from None


@commands.command()
def install_service(context: typer.Context) -> None:
    """Start the worker now and at every boot, through systemd."""
    with home_of(context) as home:
        print(f"Started {install_unit(home)}.")
