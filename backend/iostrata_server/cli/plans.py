"""A plan, for the terminal."""

from typing import Any

from rich.console import Console

from iostrata_spec.planning.load_ladder import LOAD_SETTING
from iostrata_spec.units import format_duration, format_size
from iostrata_spec.wording import counted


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
        time += f", or {format_duration(budget)} if it is a close call"
    console.print(f"{trials}, {time}. Writes about {format_size(writes['known_bytes'])}{timed}.")
    for warning in plan["warnings"]:
        console.print(f"Note: {warning}", style="yellow")
    print_overwrites(plan["overwrites"], console)
    if commands:
        console.print("\nThe commands of the first round:")
        for step in plan["steps"]:
            console.print("\n".join([f"# {step['title']}", *step["commands"]]))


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
