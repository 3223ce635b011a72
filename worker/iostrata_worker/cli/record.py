"""`iostrata-worker record`, which needs no dashboard."""

import signal
import sys
from enum import StrEnum
from typing import Annotated

import typer

from iostrata_spec.logs import start_logging
from iostrata_worker import config
from iostrata_worker.cli.context import home_of
from iostrata_worker.errors import StepError
from iostrata_worker.home import Busy, Home
from iostrata_worker.own_command import own_command
from iostrata_worker.past import handover
from iostrata_worker.past.recorder import Recorder
from iostrata_worker.past.service import Limits

commands = typer.Typer()


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


@commands.command()
def record(
    context: typer.Context,
    switch: Annotated[
        Switch | None, typer.Argument(case_sensitive=False, help="Whether this host's worker records.")
    ] = None,
    size: Annotated[str | None, typer.Option(help="The most room that it takes from now on. At first, 200 MB.")] = None,
    days: Annotated[float | None, typer.Option(help="How long it is kept from now on. At first, 14.")] = None,
) -> None:
    """Record this host's stacks each second, until interrupted, for `diagnose --at`. An enrolled worker does so too."""
    with home_of(context) as home:
        given = {"enabled": switch and switch == Switch.ON, "size": size, "days": days}
        if settings := {name: value for name, value in given.items() if value is not None}:
            config.set_recording(home.config, **settings)
        limits = config.load_config(home.config).record
        kept = f"{home.recording}, within {limits.size / 1e6:,.4g} MB and {limits.days:g} days"
        if switch == Switch.OFF:
            handover.ask(home, b"stop")
            print(f"Recording is off. What was recorded stays in {home.recording}, which you may delete.")
        elif switch == Switch.ON:
            alone = "" if home.credentials.exists() else f" This host has none, so run: {own_command()} record"
            print(f"Recording is on whenever the worker runs, in {kept}.{alone}")
        else:
            _record_alone(home, kept, has_new_limits=bool(settings))


def _record_alone(home: Home, kept: str, has_new_limits: bool) -> None:
    start_logging("iostrata_worker", verbose=False)
    try:
        with home.lock("recorder", wait=False):
            recorder, signalled = Recorder(home, Limits(home)), []

            def stop(number: int, _: object) -> None:
                signalled.append(number)
                recorder.stop(waits=False)

            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, stop)
            print(f"Recording in {kept}. Ctrl-C ends that.", file=sys.stderr)
            recorder.run()
    except Busy:
        if not has_new_limits:
            raise StepError(f"This host is being recorded already, in {kept}.") from None
        print(f"The running recorder now keeps {kept}.")
        return
    if not signalled:
        print("Recording was turned off, or this host's worker has started and taken it over.", file=sys.stderr)
