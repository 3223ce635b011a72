"""The options and steps of a run on a group, for `run` and `schedule add`."""

import json
import time
from typing import Annotated, Any

import typer
from rich.console import Console

from iostrata_server.cli.client import Api, plain_console
from iostrata_server.cli.plans import print_overwrites

GroupName = Annotated[str | None, typer.Option("--group", help="Runs on every host with this label.")]
Model = Annotated[str, typer.Option(help="In a group, picks only disks with this in their model.")]
Least = Annotated[str | None, typer.Option(help="In a group, picks only disks of at least this size.")]
Most = Annotated[str | None, typer.Option(help="In a group, picks only disks of at most this size.")]
MostAtOnce = Annotated[int, typer.Option(help="How many hosts of a group run at once.")]


def group_of(label: str, model: str, least: str | None, most: str | None, most_at_once: int) -> dict[str, Any]:
    return {
        "label": label,
        "rule": {"model": model, "least_bytes": least, "most_bytes": most},
        "most_at_once": most_at_once,
    }


def preview_on_group(api: Api, definition: Any, group: Any, messages: Console) -> tuple[Any, list[Any]]:
    """The preview, and all the devices that it overwrites."""
    preview = api.call("POST", "/group-runs/preview", json={"definition": definition, "group": group})
    for member in preview["members"]:
        if member["reason"]:
            messages.print(f"{member['host']} is left out. {member['reason']}", style="yellow")
        print_overwrites(member["overwrites"], messages)
    return preview, [device for member in preview["members"] for device in member["overwrites"]]


def follow_group(api: Api, group_run_id: int, messages: Console, as_json: bool) -> None:
    url, path = f"{api.url}/groups/{group_run_id}", f"/group-runs/{group_run_id}"
    messages.print(url)
    try:
        while not ((result := api.poll(path)) and result["ended_at"]):
            time.sleep(2)
    except KeyboardInterrupt:
        api.call("POST", f"{path}/cancel")
        raise
    if as_json:
        print(json.dumps(result | {"url": url}))
    for finding in result["findings"]:
        plain_console(stderr=as_json).print(f"• {finding['text']}")
    is_unmet = any(member["objectives"] in ("missed", "undecided") for member in result["members"])
    if is_unmet or any(member["state"] != "succeeded" for member in result["members"]):
        raise typer.Exit(1)
