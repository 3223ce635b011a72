"""A result, for the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from iostrata_server.analysis.columns import HEADINGS, cells_of, columns_for, direction_cells
from iostrata_server.analysis.configuration.advice import Advice
from iostrata_server.analysis.cost_tables import cost_tables
from iostrata_server.analysis.layer_cost import LayerCost
from iostrata_server.analysis.layouts.cells import RANKING_HEADINGS, RANKING_NOTE, ranking_cells
from iostrata_server.analysis.layouts.ranked import Ranked
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER
from iostrata_server.analysis.wording import METRIC_NAMES, amount
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.wording import duration, some

# More do not fit a terminal of 80 columns.
_MOST_PADDED_COLUMNS = 4


def result_document(run: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    own = {key: run[key] for key in ("id", "name", "state", "url", "emulated", "imported")}
    own["failures"] = [host["failure"] for host in run["hosts"] if host["failure"]]
    own["failures"] += [{"message": failure} for failure in _watch_failures(run)]
    figures = {key: result[key] for key in ("changes", "findings", "rows", "sweep", "syncs")}
    own |= {key: result.get(key) for key in ("capacity", "contention", "tuning")}
    own["configuration"] = result.get("configuration", [])
    return own | figures | {key: result.get(key, []) for key in ("diagnoses", "objectives", "ranking")}


def _watch_failures(run: dict[str, Any]) -> list[str]:
    failure = (run.get("watch") or {}).get("failure")
    return [failure] if failure else []


def print_comparison(comparison: dict[str, Any], console: Console) -> None:
    runs = [f"Run {run['id']}" + " (base)" * (run["id"] == comparison["base"]) for run in comparison["runs"]]
    table = Table("Differs", *runs, box=None)
    for difference in comparison["differences"]:
        table.add_row(
            f"{difference['section']} {difference['name']}", *(value or "–" for value in difference["values"])
        )
    console.print(table if table.row_count else "No difference in the set-up is known.", "")
    for workload in comparison["workloads"]:
        metric = workload["primary_metric"]
        table = Table("Layer", "Run", Column(METRIC_NAMES[metric], justify="right"), "Change", "Verdict", box=None)
        table.title, table.title_justify = workload["name"], "left"
        for line in workload["lines"]:
            for cell in line["cells"]:
                change: dict[str, Any] = next((own for own in cell["changes"] if own["metric"] == metric), {})
                value = cell["row"]["figures"].get(metric)
                figure = "–" if value is None else amount(metric, value)
                table.add_row(cell["row"]["title"], str(cell["run"]), figure, *_change_cells(change, cell["row"]))
        console.print(
            table, *(f"{line['title']}: {reason}" for line in workload["lines"] for reason in line["reasons"]), ""
        )
    for watched in comparison.get("watched", []):
        heads = (f"{name}, {run['id']}" for run in comparison["runs"] for name in ("IOPS", "await", "own"))
        table = Table(
            f"{watched['direction'].capitalize()}s", *(Column(head, justify="right") for head in heads), box=None
        )
        for line in watched["lines"]:
            table.add_row(line["device"], *(cell for own in line["cells"] for cell in own))
        console.print(table, "")
    for finding in comparison["findings"]:
        console.print(f"• {finding['text']}")


def _change_cells(change: dict[str, Any], row: dict[str, Any]) -> tuple[str, str]:
    return (
        "" if change.get("change_percent") is None else f"{change['change_percent']:+z.1f}%",
        change.get("verdict_word", "" if row["valid_trials"] else "no valid trials"),
    )


def _ranking_table(ranking: list[dict[str, Any]]) -> Table:
    columns = (Column(name, justify="left" if name in ("Layout", "Workload") else "right") for name in RANKING_HEADINGS)
    table = Table(*columns, box=None)
    for cells in ranking_cells([Ranked.model_validate(layout) for layout in ranking]):
        table.add_row(*cells)
    return table


def _clients_table(scenario: dict[str, Any]) -> Table:
    columns = columns_for(load["figures"] for load in scenario["loads"])
    figures = (Column(name, justify="right") for name in (*(HEADINGS[column] for column in columns), "Share"))
    table = Table("Client", "Host", *figures, title=f"With {scenario['title']}", title_justify="left", box=None)
    for load in scenario["loads"]:
        share = "–" if load["share_percent"] is None else f"{load['share_percent']:.1f}%"
        table.add_row(load["name"], load["host"], *cells_of(load["figures"], columns), share)
    return table


def _where(row: dict[str, Any]) -> str | None:
    if (row.get("cost") or {}).get("division") and row["variant"] is None:  # its own table says more
        return None
    steps = [
        f"{step['title']}{' and all beneath it' * step['includes_beneath']} {duration(step['own_us'])}"
        for step in row["where"]
        if step["own_us"]
    ]
    return f"Where a request of {row['title']} waits: {some(steps, '; ', 8)}." if steps[1:] else None


def _cost_tables(rows: list[dict[str, Any]], is_sweep: bool) -> Iterator[Table | str]:
    costs = [(row["title"], LayerCost.model_validate(row["cost"])) for row in rows if row.get("cost")]
    for table in cost_tables(costs, is_sweep):
        yield _filled_columns(table.heads, table.lines)
        yield from (*table.notes, "")


def _filled_columns(heads: list[str], lines: list[list[str]]) -> Table:
    filled = [place for place in range(1, len(heads)) if any(line[place] for line in lines)]
    table = Table(heads[0], *(Column(heads[place], justify="right") for place in filled), box=None)
    for line in lines:
        table.add_row(line[0], *(line[place] for place in filled))
    return table


def print_result(run: dict[str, Any], result: dict[str, Any], console: Console, messages: Console) -> None:
    changes = {(change["layer"], change["workload"], change["metric"]): change for change in result["changes"]}
    contention = result.get("contention") or {}
    if ranking := result.get("ranking"):
        console.print(_ranking_table(ranking), RANKING_NOTE, "", sep="\n")
    for workload in () if ranking else result["workloads"]:
        if contention.get("total") not in (None, workload["name"]):
            continue
        rows = [row for row in result["rows"] if row["workload"] == workload["name"]]
        columns = columns_for(row["figures"] for row in rows)
        metric = workload["primary_metric"]
        changed = "Change" if metric in HIGHER_IS_BETTER else f"Change in {METRIC_NAMES[metric]}"
        table = Table(
            Column("Variant" if result["sweep"] else "Scenario" if contention else "Layer", overflow="fold"),
            *(Column(HEADINGS[column], justify="right", no_wrap=True) for column in columns),
            Column(changed, justify="right", overflow="fold"),
            Column("Verdict", overflow="fold"),
            collapse_padding=len(columns) > _MOST_PADDED_COLUMNS,
            title=workload["name"],
            title_justify="left",
            box=None,
        )
        for row in rows:
            change = changes.get((row["layer"], row["workload"], metric), {})
            table.add_row(row["title"], *cells_of(row["figures"], columns), *_change_cells(change, row))
            for direction, cells in direction_cells(row["figures"], columns).items():
                table.add_row(f"  {direction}", *cells, style="dim")
        if table.row_count:
            console.print(table, *filter(None, [_where(rows[-1])]), "", sep="\n")
        for block in _cost_tables(rows, bool(result["sweep"])):
            console.print(block)
    if contention.get("total") and contention["scenarios"]:
        console.print(_clients_table(contention["scenarios"][-1]), "")
    diagnoses = [Diagnosis.model_validate(diagnosis) for diagnosis in result.get("diagnoses", [])]
    for diagnosis in diagnoses:
        console.print(*filter(None, [diagnosis.caption, as_text(diagnosis)]), "", sep="\n", soft_wrap=True)
    printed = tuple(finding.text for diagnosis in diagnoses for finding in diagnosis.findings)
    for finding in result["findings"]:
        if not finding["text"].endswith(printed):
            console.print(f"• {finding['text']}")
    for advice in map(Advice.model_validate, result.get("configuration", [])):
        console.print("", advice.for_a_terminal(), sep="\n", soft_wrap=True)
    for failure_text in _watch_failures(run):
        messages.print(failure_text, style="red")
    if run["emulated"]:
        console.print("These figures come from an emulated host.")
    for host in run["hosts"]:
        failure = host["failure"] or {}
        for line in filter(None, [*map(failure.get, ("message", "command", "output")), *host["leftovers"]]):
            messages.print(f"{host['name']}: {line}", style="red")
    messages.print(f"Run {run['id']} {run['state']}: {run['url']}", soft_wrap=True)
