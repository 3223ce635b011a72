"""`iostrata incidents`."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer

from iostrata_server.cli.client import Api, AsJson, plain_console
from iostrata_spec.units import format_duration
from iostrata_spec.wording import for_a_terminal

commands = typer.Typer()


@commands.command()
def incidents(
    host: Annotated[str | None, typer.Option(help="Only this host's.")] = None, as_json: AsJson = False
) -> None:
    """List the stalls and slow spells that hosts' recorders have found, newest first."""
    listed = Api().call("GET", "/incidents", params={"host": host} if host else {})
    if as_json:
        print(json.dumps(listed))
        return
    console = plain_console()
    for incident in listed:
        console.print(for_a_terminal(_heading(incident)), style="bold", soft_wrap=True)
        for line in (*(cause["text"] for cause in incident["causes"]), incident["url"]):
            console.print(f"  {for_a_terminal(line)}", soft_wrap=True)
    if not listed:
        console.print(f"No incident has been reported{f' on {host}' if host else ''}.")


def _heading(incident: dict[str, Any]) -> str:
    began, first, last = (
        datetime.fromisoformat(incident[key]).astimezone() for key in ("began", "first_began", "last_seen")
    )
    length = format_duration((last - began).total_seconds())
    lasted = {"ended": f"for {length}", "lasting": f"for {length} so far", "cut short": f"for at least {length}"}
    recurs = f". It recurs: {incident['times']} times since {first:%Y-%m-%d}" * (incident["times"] > 1)
    return (
        f"{began:%Y-%m-%d %H:%M:%S %Z}  {incident['path']} on {incident['host']}, {lasted[incident['state']]}{recurs}"
    )
