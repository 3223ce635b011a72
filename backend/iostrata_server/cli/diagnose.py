"""`iostrata diagnose`, which needs no dashboard."""

import os
import sys
from typing import Annotated

import typer

from iostrata_server.cli.client import AsJson

commands = typer.Typer()


@commands.command()
def diagnose(
    path: Annotated[str, typer.Argument(help="A mount point, folder, file or block device.")],
    seconds: Annotated[str, typer.Option(help="How long to watch, such as 30, 10min or 2d.")] = "60",
    as_json: AsJson = False,
) -> None:
    """Watch the storage beneath PATH on this machine, and say where its time goes. It does no I/O there."""
    worker = [sys.executable, "-m", "iostrata_worker", "diagnose", f"--seconds={seconds}", *["--json"] * as_json]
    os.execv(sys.executable, [*worker, "--", path])
