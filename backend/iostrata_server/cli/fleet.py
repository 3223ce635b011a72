"""`iostrata label`, `schedule` and `notify`."""

import json
from typing import Annotated, Any

import typer
from rich.table import Table

from iostrata_server.cli.client import Api, AsJson, fail, plain_console
from iostrata_server.cli.groups import GroupName, Least, Model, Most, MostAtOnce, group_of, preview_on_group
from iostrata_server.cli.plans import print_overwrites
from iostrata_server.cli.runs import Bindings, Yes, confirmed, fail_on, load_definition, with_bindings

commands = typer.Typer()
schedules = typer.Typer(no_args_is_help=True, help="Repeat a run by a cron line.")
notices = typer.Typer(no_args_is_help=True, help="Say where notices go. It takes an admin.")
commands.add_typer(schedules, name="schedule")
commands.add_typer(notices, name="notify")

Number = Annotated[int, typer.Argument(metavar="ID", min=0, max=2**31 - 1)]


def _show(answer: Any, as_json: bool, text: object) -> None:
    print(json.dumps(answer)) if as_json else plain_console().print(text)


@commands.command()
def label(
    name: Annotated[str, typer.Argument(metavar="LABEL")],
    hosts: Annotated[list[str], typer.Argument(metavar="HOST…")],
    remove: Annotated[bool, typer.Option("--remove")] = False,
    as_json: AsJson = False,
) -> None:
    """Give hosts a label, which makes them a group."""
    api = Api()
    ids = {host["name"]: host["id"] for host in api.call("GET", "/hosts")}
    if unknown := [host for host in hosts if host not in ids]:
        fail(f"There is no host called “{unknown[0]}”.")
    api.call(
        "POST", "/fleet/labels", json={"hosts": [ids[host] for host in hosts], "remove" if remove else "add": [name]}
    )
    count = api.call("GET", "/fleet", params={"label": name})["total"]
    _show({"label": name, "hosts": count}, as_json, f"Hosts with the label {name}: {count}.")


@schedules.command("add")
def add_schedule(
    what: Annotated[str, typer.Argument(metavar="TEMPLATE-OR-FILE")],
    cron: Annotated[str, typer.Option(help='Such as "0 2 * * *".')],
    time_zone: Annotated[str, typer.Option(help="Such as Europe/Berlin.")] = "UTC",
    host: Annotated[str | None, typer.Option()] = None,
    bind: Bindings = None,
    group: GroupName = None,
    model: Model = "",
    least_size: Least = None,
    most_size: Most = None,
    most_at_once: MostAtOnce = 10,
    name: Annotated[str, typer.Option(help="The schedule's name.")] = "",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Schedule a run. It may overwrite the devices that it shows now, and never any other."""
    api, messages = Api(), plain_console(stderr=True)
    definition = with_bindings(load_definition(api, what, {"host": host}, messages), bind)
    work = {"run": definition | ({"host": host} if host else {})}
    if group:
        work["group"] = group_of(group, model, least_size, most_size, most_at_once)
        overwrites = preview_on_group(api, work["run"], work["group"], messages)[1]
    else:
        preview = api.call("POST", "/runs/preview", json=work["run"])
        fail_on(preview["problems"])
        print_overwrites(overwrites := preview["plan"]["overwrites"], messages)
    request = {
        "name": name,
        "cron": cron,
        "time_zone": time_zone,
        "work": work,
        "overwrite": confirmed(overwrites, yes),
    }
    made = api.call("POST", "/schedules", json=request)
    _show(made, as_json, f"Schedule {made['id']}: {made['in_words']}. It first runs at {made['next_times'][0]}.")


@schedules.command("list")
def list_schedules(as_json: AsJson = False) -> None:
    """List the schedules."""
    listed, table = Api().call("GET", "/schedules"), Table("Id", "Name", "On", "When", "Next", box=None)
    for own in listed:
        upcoming = ". ".join(filter(None, ["paused", own["paused_because"]])) if own["paused"] else own["next_times"][0]
        table.add_row(str(own["id"]), own["name"], own["group"] or own["host"], own["in_words"], upcoming)
    _show(listed, as_json, table)


@schedules.command("remove")
def remove_schedule(number: Number, as_json: AsJson = False) -> None:
    """Remove a schedule. Its runs stay."""
    Api().call("DELETE", f"/schedules/{number}")
    _show({"id": number}, as_json, f"Schedule {number} is removed.")


@notices.command("add")
def add_destination(
    url: Annotated[str, typer.Argument(metavar="APPRISE-URL")],
    on: Annotated[list[str], typer.Option(help="ended, failed, regression, objective-missed, host-lost or incident.")],
    name: Annotated[str, typer.Option(help="What to call it, since its address is not shown again.")] = "",
    as_json: AsJson = False,
) -> None:
    """Add a destination."""
    events = [event.strip().lower() for given in on for event in given.split(",")]
    made = Api().call("POST", "/destinations", json={"url": url, "events": events, "name": name})
    _show(made, as_json, f"Destination {made['id']} is added. To try it: iostrata notify test {made['id']}")


@notices.command("list")
def list_destinations(as_json: AsJson = False) -> None:
    """List the destinations, without their addresses."""
    listed, table = Api().call("GET", "/destinations"), Table("Id", "Name", "Service", "Told of", box=None)
    for own in listed:
        table.add_row(str(own["id"]), own["name"], own["service"], ", ".join(own["events"]))
    _show(listed, as_json, table)


@notices.command("test")
def try_destination(number: Number, as_json: AsJson = False) -> None:
    """Send a test notice, and exit with 1 if it does not arrive."""
    outcome = Api().call("POST", f"/destinations/{number}/test")
    _show(outcome, as_json, outcome["error"] or "It was accepted.")
    if outcome["error"]:
        raise typer.Exit(1)


@notices.command("remove")
def remove_destination(number: Number, as_json: AsJson = False) -> None:
    """Remove a destination, with the notices that wait for it."""
    Api().call("DELETE", f"/destinations/{number}")
    _show({"id": number}, as_json, f"Destination {number} is removed.")
