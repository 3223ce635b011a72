"""`iostrata list`, `show`, `pin` and `cancel`."""

import json
import re
from datetime import datetime
from typing import Annotated

import typer
from rich.table import Column, Table

from iostrata_server.cli.client import Api, AsJson, plain_console
from iostrata_server.cli.report import print_result, result_document

commands = typer.Typer()


def run_number(text: str) -> int:
    if match := re.fullmatch(r"(?:#|.*/runs/)?([0-9]{1,9})(?:[/?#].*)?", text.strip()):
        return int(match[1])
    raise typer.BadParameter(f"Give a run's number or its address, and not “{text}”.")


RunNumber = Annotated[int, typer.Argument(metavar="RUN", parser=run_number, help="A run's number or address.")]


@commands.command("list")
def list_runs(
    text: Annotated[str, typer.Argument(help="Words to search for.")] = "",
    host: str = "",
    topology: str = "",
    kind: Annotated[str, typer.Option(help="A layer kind.")] = "",
    workload: str = "",
    tag: str = "",
    author: str = "",
    state: Annotated[str, typer.Option(help="A run's state, or imported, diagnosis, baseline or archived.")] = "",
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 20,
    page: int = 1,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    wanted = {"text": text, "host": host, "topology": topology, "kind": kind, "workload": workload, "tag": tag}
    wanted |= {"author": author, "state": state, "limit": str(limit), "page": str(page)}
    wanted |= {name: at.astimezone().isoformat() for name, at in (("since", since), ("until", until)) if at}
    runs = Api().call("GET", "/runs", params={name: value for name, value in wanted.items() if value})["runs"]
    if as_json:
        print(json.dumps(runs))
        return
    table = Table(Column("Run", justify="right"), "Date", "Name", "State", "Main finding", box=None)
    for run in runs:
        date = datetime.fromisoformat(run["created_at"]).astimezone()
        finding = (run["summary"]["headline"] or {}).get("text", "")
        table.add_row(str(run["id"]), f"{date:%Y-%m-%d %H:%M}", run["name"], run["state"], finding)
    plain_console().print(table if runs else "No run matches.")


@commands.command()
def show(run_id: RunNumber, as_json: AsJson = False) -> None:
    """Print a run's result."""
    api = Api()
    run, result = api.call("GET", f"/runs/{run_id}"), api.call("GET", f"/runs/{run_id}/result")
    if as_json:
        print(json.dumps(result_document(run, result)))
    else:
        print_result(run, result, plain_console(), plain_console(stderr=True))


@commands.command()
def pin(
    run_id: RunNumber, undo: Annotated[bool, typer.Option("--undo", help="Unpin it.")] = False, as_json: AsJson = False
) -> None:
    """Make a run the baseline of its definition, in place of any other."""
    run = Api().call("PATCH", f"/runs/{run_id}", json={"baseline": not undo})
    print(json.dumps(run) if as_json else f"Run {run_id} is {'a' if run['baseline'] else 'not a'} baseline.")


@commands.command()
def cancel(run_id: RunNumber, as_json: AsJson = False) -> None:
    """Stop a run. Its stack comes down, and its finished trials are kept."""
    api = Api()
    api.call("POST", f"/runs/{run_id}/cancel")
    state = api.call("GET", f"/runs/{run_id}/progress")["state"]
    print(json.dumps({"id": run_id, "state": state}) if as_json else f"Run {run_id}: {state}")
