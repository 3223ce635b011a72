"""A plan, for the terminal."""

from typing import Any

from rich.console import Console

from iostrata_server.cli.client import Api
from iostrata_spec.planning.allowances import ALLOWANCES, prompt_for
from iostrata_spec.planning.load_ladder import LOAD_SETTING
from iostrata_spec.units import format_duration, format_size
from iostrata_spec.wording import counted, for_a_terminal


def print_plan(plan: dict[str, Any], console: Console, commands: bool) -> None:
    writes = plan["writes"]
    timed = f", plus {format_duration(writes['timed_seconds'])} of timed writes" if writes["timed_seconds"] else ""
    variants = f" of {plan['variant_count']} variants" if plan["dimensions"] else ""
    again = f", then {plan['confirming_rounds']} of the leaders" if plan["confirming_rounds"] else ""
    trials = f"{counted(plan['trial_count'], 'trial')} in {counted(plan['rounds'], 'round')}{variants}{again}"
    if plan.get("is_tuning"):
        trials = "As many trials as fit in the time"
    if any(dimension["setting"] == LOAD_SETTING for dimension in plan["dimensions"]):
        trials = f"About {counted(plan['trial_count'], 'trial')}, one load at a time"
    time = f"about {format_duration(plan['expected_seconds'])}"
    if budget := plan["budget_seconds"]:
        trials = f"Until settled: about {counted(plan['trial_count'], 'trial')}{variants}{again}"
        time += _beside_the_budget(plan["expected_seconds"], budget)
    console.print(f"{trials}, {time}. Writes about {format_size(writes['known_bytes'])}{timed}.")
    for warning in plan["warnings"]:
        console.print(f"Note: {warning}", style="yellow")
    print_overwrites(plan["overwrites"], console)
    if commands:
        console.print("\nThe commands of the first round:")
        for step in plan["steps"]:
            console.print("\n".join([f"# {step['title']}", *step["commands"]]))


def _beside_the_budget(expected_s: float, budget_s: float) -> str:
    if (budget := format_duration(budget_s)) == format_duration(expected_s):
        return ""
    if budget_s < expected_s:
        return f", or less if its budget of {budget} cuts it short"
    return f", or {budget} if it is a close call"


def print_offers(api: Api, definition: dict[str, Any], problems: list[dict[str, Any]], console: Console) -> None:
    """What the launch page has in its lists, for the layers that still need a binding."""
    messages = {problem["message"] for problem in problems}
    for binds in (binds for binds in ALLOWANCES if prompt_for(binds) in messages):
        for host in api.call("GET", "/host-choices"):
            if definition.get("host") in (None, host["name"]) and host["inventory_at"]:
                allowed = api.call("GET", f"/hosts/{host['id']}")["inventory"]["allowed"]
                console.print(f"To choose from on {host['name']}:")
                for own in (own for own in allowed if own["binds"] == binds):
                    facts = [own["size_bytes"] and format_size(own["size_bytes"]), own["description"]]
                    refused = f". Refused: {own['problems'][0]}" if own["problems"] else ""
                    console.print(for_a_terminal(f"  {own['value']}  {', '.join(filter(None, facts))}{refused}"))


def print_knobs(knobs: list[dict[str, Any]], console: Console) -> None:
    for knob in knobs:
        own, *others = knob["labels"]
        may = "May change" if knob["chosen"] else "Leaves alone"
        trade = f" It gives up safety: {knob['gives_up']}." if knob["gives_up"] else ""
        console.print(f"{may} {knob['key']}, from {own} to {', '.join(others)}.{trade}")


def print_overwrites(devices: list[dict[str, Any]], console: Console) -> None:
    for device in devices:
        size = format_size(device["size_bytes"])
        console.print(f"OVERWRITES {device['path']} on {device['host']} ({size}, {device['identity']})", style="red")
