"""The `iostrata-worker` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from iostrata_spec.lazy_commands import Catalogue, lazy_app
from iostrata_spec.locations import default_data_dir, worker_dir
from iostrata_worker.own_command import FOLDER_VARIABLE

COMMANDS: Catalogue = {
    "iostrata_worker.cli.service": {
        "enrol": "Join a dashboard, with a token from its Hosts page.",
        "run": "Take runs from the dashboard until interrupted.",
        "install-service": "Start the worker now and at every boot.",
    },
    "iostrata_worker.cli.allow": {"allow": "Add to the list of what iostrata may touch on this host."},
    "iostrata_worker.cli.diagnose": {"diagnose": "Watch a running stack, and say why it is slow."},
    "iostrata_worker.cli.record": {"record": "Record this host's stacks, so that the past can be diagnosed."},
    "iostrata_worker.cli.upkeep": {
        "doctor": "Explain what this host can build and may touch.",
        "cancel": "Stop the run on this host, and take its stack down.",
        "cleanup": "Remove what an ended run left, and nothing else.",
        "wipe": "DESTROY the signatures on an allowed device.",
    },
}

app = lazy_app(COMMANDS, "Builds and measures storage stacks on this host for an iostrata dashboard.")


@app.callback()
def main(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Option("--dir", envvar=FOLDER_VARIABLE, help="The worker's own folder.")
    ] = None,
) -> None:
    context.obj = (folder or worker_dir(default_data_dir())).absolute()
    os.environ[FOLDER_VARIABLE] = str(context.obj)
