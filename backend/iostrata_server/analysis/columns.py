"""A row's figures as the cells of a text table, for the terminal and for Markdown."""

from collections.abc import Iterable, Mapping

from iostrata_server.analysis.trials.figures import Metric, for_direction, lacks_submission, metrics_in
from iostrata_server.analysis.wording import amount

HEADINGS: dict[Metric, str] = {
    "iops": "IOPS",
    "bw_bytes_per_s": "Throughput",
    "lat_mean_us": "Mean",
    "lat_p99_us": "p99",
    "clat_p99_us": "Completion p99",
    "sync_mean_us": "Sync mean",
    "sync_p99_us": "Sync p99",
}


def columns_for(rows: Iterable[Mapping[Metric, float]]) -> list[Metric]:
    """The p99 of completion is shown only if a row has no other."""
    measured = list(rows)
    present = set(metrics_in(measured))
    if not any(map(lacks_submission, measured)):
        present.discard("clat_p99_us")
    elif not any("lat_p99_us" in figures for figures in measured):
        present.discard("lat_p99_us")
    return [metric for metric in HEADINGS if metric in present]


def cells_of(figures: Mapping[Metric, float], columns: Iterable[Metric]) -> list[str]:
    return [amount(metric, figures[metric]).removesuffix(" IOPS") if metric in figures else "–" for metric in columns]


def direction_cells(figures: Mapping[Metric, float], columns: list[Metric]) -> dict[str, list[str]]:
    """Of a mix, a line for its reads and one for its writes."""
    lines = {}
    for direction in ("read", "write"):
        own = list(for_direction(direction, {column: 0 for column in columns if not column.startswith("sync")}))
        if any(metric in figures for metric in own):
            lines[f"{direction}s"] = cells_of(figures, own) + [""] * (len(columns) - len(own))
    return lines
