"""`iostrata templates`, `run`, `resume` and `add-rounds`."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column, Table

from iostrata_server.cli.client import Api, AsJson, fail, plain_console
from iostrata_server.cli.groups import (
    GroupName,
    Least,
    Model,
    Most,
    MostAtOnce,
    follow_group,
    group_of,
    preview_on_group,
)
from iostrata_server.cli.history import RunNumber
from iostrata_server.cli.plans import print_knobs, print_offers, print_overwrites, print_plan
from iostrata_server.cli.report import print_result, result_document
from iostrata_server.formats.pasted import decode
from iostrata_server.library.templates.catalogue import TEMPLATES
from iostrata_spec.model import Problem
from iostrata_spec.units import format_duration
from iostrata_spec.validation import describe
from iostrata_spec.wording import counted

commands = typer.Typer()

Yes = Annotated[bool, typer.Option("--yes", help="Overwrite the run's devices without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the commands, and launch nothing.")]
Bindings = Annotated[
    list[str] | None, typer.Option(metavar="LAYER=VALUE", help="A layer's device, group, address or host.")
]

_ACTIVE = ("queued", "running", "cancelling")
_MOST_FILE_BYTES = 1_000_000


@commands.command()
def templates(as_json: AsJson = False) -> None:
    """List the ready run definitions."""
    listed = [
        {key: getattr(template, key) for key in ("name", "title", "question", "needs")}
        for template in TEMPLATES.values()
    ]
    if as_json:
        print(json.dumps(listed))
        return
    table = Table(Column("Name", no_wrap=True), "Question", "Needs", box=None)
    for entry in listed:
        table.add_row(entry["name"], entry["question"], entry["needs"])
    Console().print(table)


@commands.command()
def run(
    what: Annotated[str, typer.Argument(metavar="TEMPLATE-OR-FILE")],
    host: Annotated[str | None, typer.Option(help="The host to run on.")] = None,
    bind: Bindings = None,
    workload: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A fio job file, in place of its own workloads.")
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="So many. By default it runs until it is settled.")] = None,
    budget: Annotated[str | None, typer.Option(help="The most time to spend on settling, such as 20min.")] = None,
    name: Annotated[str | None, typer.Option(help="The run's name.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Tags the run.")] = None,
    size: Annotated[str | None, typer.Option(help="A template's region, or the volume that syncs.")] = None,
    runtime: Annotated[str | None, typer.Option(help="A template's time for each trial, or for the sync.")] = None,
    disks: Annotated[int | None, typer.Option(help="How many disks a template uses.")] = None,
    clients: Annotated[int | None, typer.Option(help="How many clients a template has.")] = None,
    layouts: Annotated[
        str | None, typer.Option(help="Those to rank, such as raid10,raid6+crypt, or saved topologies' names.")
    ] = None,
    survive: Annotated[int | None, typer.Option(help="How many disk failures a layout must survive.")] = None,
    iops: Annotated[str | None, typer.Option(help="The IOPS that a volume should give, such as 16k.")] = None,
    throughput: Annotated[str | None, typer.Option(help="What a volume should stream, such as 250MiB/s.")] = None,
    group: GroupName = None,
    model: Model = "",
    least_size: Least = None,
    most_size: Most = None,
    most_at_once: MostAtOnce = 10,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Launch a template or a run file, and wait for its result. Ctrl-C cancels the run."""
    api, messages = Api(), Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    parameters = {"size_bytes": size, "runtime_s": runtime, "disks": disks, "clients": clients}
    parameters |= {"layouts": layouts, "survive": survive, "iops": iops, "bytes_per_s": throughput}
    if Path(what).is_file() and any(value is not None for value in parameters.values()):
        options = "--size, --runtime, --disks, --clients, --layouts, --survive, --iops and --throughput"
        fail(f"{options} are for templates. A run file holds its own values.")
    definition = load_definition(api, what, parameters | {"host": host}, messages)
    given = {"host": host, "rounds": rounds, "budget_s": budget, "name": name}
    definition |= {key: value for key, value in given.items() if value is not None}
    if workload:
        definition["workloads"] = _read_jobs(api, workload, messages)
    definition = with_bindings(definition, bind)
    if group:
        chosen = group_of(group, model, least_size, most_size, most_at_once)
        preview, overwrites = preview_on_group(api, definition, chosen, messages)
        if not dry_run:
            request = {"definition": definition, "group": chosen, "overwrite": confirmed(overwrites, yes)}
            follow_group(api, api.call("POST", "/group-runs", json=request)["id"], messages, as_json)
        elif as_json:
            print(json.dumps(preview))
    elif launched := launch(api, definition, messages, yes, dry_run, as_json):
        if tag:
            api.call("PATCH", f"/runs/{launched}", json={"tags": tag})
        _follow(api, launched, messages, as_json)


def load_definition(api: Api, what: str, parameters: dict[str, Any], messages: Console) -> Any:
    return _read_file(api, Path(what)) if Path(what).is_file() else _fill_template(api, what, parameters, messages)


def with_bindings(definition: Any, bindings: list[str] | None) -> Any:
    for binding in bindings or []:
        layer, separator, value = binding.partition("=")
        if not separator:
            fail(f"Write --bind as LAYER=VALUE, such as disk=/dev/sdb, and not “{binding}”.")
        definition["bindings"][layer] = value
    return definition


def launch(api: Api, definition: Any, messages: Console, yes: bool, dry_run: bool, as_json: bool) -> int | None:
    """The run's number, once the user has seen its plan and confirmed its devices. None for a dry run."""
    preview = api.call("POST", "/runs/preview", json=definition)
    print_offers(api, definition, preview["problems"], messages)
    fail_on(preview["problems"])
    plan = preview["plan"]
    print_knobs(preview.get("knobs", []), messages)
    print_plan(plan, messages, commands=dry_run)
    if dry_run:
        if as_json:
            print(json.dumps(preview))
        return None
    request = {"definition": definition, "token": plan["token"], "overwrite": confirmed(plan["overwrites"], yes)}
    launched = api.call("POST", "/runs", json=request)
    messages.print(launched["url"])
    return int(launched["id"])


@commands.command()
def resume(run_id: RunNumber, yes: Yes = False, as_json: AsJson = False) -> None:
    """Run the trials that an interrupted, failed or cancelled run did not reach, and wait for its result."""
    api, messages = Api(), plain_console(stderr=True)
    overwrites = (api.call("GET", f"/runs/{run_id}")["remainder"] or {}).get("overwrites", [])
    print_overwrites(overwrites, messages)
    api.call("POST", f"/runs/{run_id}/resume", json={"overwrite": confirmed(overwrites, yes)})
    _follow(api, run_id, messages, as_json)


@commands.command()
def add_rounds(
    run_id: RunNumber,
    rounds: Annotated[int | None, typer.Option(help="By default, as many as are likely to settle it.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Add rounds to a run that ended with too little evidence, and wait for its result."""
    api, messages = Api(), plain_console(stderr=True)
    room = api.call("GET", f"/runs/{run_id}")["room_for_rounds"]
    if room and rounds is None:
        if (wanted := api.call("GET", f"/runs/{run_id}/result")["rounds_to_add"]) is None:
            fail(
                f"Run {run_id} has no open question that more rounds are likely to settle. To add some, give --rounds."
            )
        rounds = min(wanted, room["most_to_add"])
    overwrites = room["overwrites"] if room else []
    if room and rounds:
        messages.print(f"{counted(rounds, 'more round')}, about {format_duration(rounds * room['seconds_each'])}.")
    print_overwrites(overwrites, messages)
    request = {"rounds": 1 if rounds is None else rounds, "overwrite": confirmed(overwrites, yes)}
    api.call("POST", f"/runs/{run_id}/rounds", json=request)
    _follow(api, run_id, messages, as_json)


def confirmed(overwrites: list[dict[str, Any]], yes: bool) -> list[str]:
    if overwrites and not yes:
        if not sys.stdin.isatty():
            fail("This run overwrites the devices above. To go ahead, add --yes.")
        typer.confirm("Overwrite them?", abort=True, err=True)
    return [device["identity"] for device in overwrites]


def _follow(api: Api, run_id: int, messages: Console, as_json: bool) -> None:
    ended = wait_for_end(api, run_id, messages)
    result = api.call("GET", f"/runs/{run_id}/result")
    if as_json:
        print(json.dumps(result_document(ended, result)))
    print_result(ended, result, plain_console(stderr=as_json), messages)
    is_unmet = any(objective["verdict"] != "met" for objective in result.get("objectives", []))
    found_no_load = result.get("capacity") and not result["capacity"]["highest_met"]
    if ended["state"] != "succeeded" or is_unmet or found_no_load:
        raise typer.Exit(1)


def fail_on(problems: list[dict[str, Any]]) -> None:
    if problems:
        lines = [describe(Problem.model_validate(problem)) for problem in problems]
        layers = [own["path"][1] for own in problems if own["path"][:1] == ["bindings"] and own["path"][1:]]
        hint = [f"Give bindings as {' '.join(f'--bind {layer}=VALUE' for layer in layers)}"] if layers else []
        fail("\n".join(["The run is refused.", *lines, *hint]))


def _fill_template(api: Api, name: str, parameters: dict[str, Any], messages: Console) -> Any:
    if name.lower() not in TEMPLATES:
        fail(f"“{name}” is neither a file nor a template. The templates are: {', '.join(TEMPLATES)}.")
    filled = api.call(
        "GET", f"/templates/{name.lower()}", params={k: v for k, v in parameters.items() if v is not None}
    )
    if filled["note"]:
        messages.print(filled["note"])
    return filled["definition"]


def _read_file(api: Api, path: Path) -> Any:
    if path.stat().st_size > _MOST_FILE_BYTES:
        fail(f"{path} is too large for a run file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        fail(f"{path} is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        fail(f"Cannot read {path}: {error.strerror}.")
    parsed = api.call("POST", "/documents/parse", json={"text": text})
    fail_on(parsed["problems"])
    return parsed["run"] or fail(f"{path} is not a whole run: it needs both `topology:` and `workloads:`.")


def _read_jobs(api: Api, path: Path, messages: Console) -> list[Any]:
    if path.stat().st_size > _MOST_FILE_BYTES:
        fail(f"{path} is too large for a job file.")
    contents = api.call("POST", "/workloads/parse", json={"text": decode(path.read_bytes())})
    for problem in contents["problems"]:
        messages.print(f"{path}: {problem}")
    for pasted in contents["workloads"] or fail(f"{path} holds no fio job."):
        workload = pasted["workload"]
        for note in pasted["notes"]:
            messages.print(f"{workload['name']}, line {note['line']}: {note['message']}")
    return [pasted["workload"] for pasted in contents["workloads"]]


def wait_for_end(api: Api, run_id: int, messages: Console) -> Any:
    columns = (
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=messages, transient=True, refresh_per_second=1) as bar:
        task, said, progress = bar.add_task("", total=1, left=""), None, None
        while True:
            try:
                progress = api.poll(f"/runs/{run_id}/progress")
                if progress and progress["state"] not in _ACTIVE:
                    return api.call("GET", f"/runs/{run_id}")
                if progress:
                    left = (
                        "" if progress["seconds_left"] is None else f"{format_duration(progress['seconds_left'])} left"
                    )
                    bar.update(task, completed=progress["fraction"], description=progress["activity"], left=left)
                    if not messages.is_terminal and progress["activity"] != said:
                        messages.print(f"{progress['fraction']:4.0%} {(said := progress['activity'])}")
                time.sleep(1)
            except KeyboardInterrupt:
                if progress and progress["state"] == "cancelling":
                    raise
                api.call("POST", f"/runs/{run_id}/cancel")
