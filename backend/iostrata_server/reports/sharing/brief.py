"""What a reviewer asks first: what was the question, and what was measured to answer it."""

from collections import defaultdict

from iostrata_server.analysis.result import Result
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER
from iostrata_server.analysis.tuning.findings import BARE
from iostrata_server.analysis.wording import METRIC_NAMES, amount
from iostrata_server.reports.comparisons.compare import Comparison
from iostrata_server.reports.comparisons.setup import changed_settings
from iostrata_server.results.listing import RunRow
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.wording import some

_MOST_NAMED = 3


def run_question(run: RunRow, result: Result) -> str:
    hosts = f" on {some(run.summary.hosts)}" if run.summary.hosts else ""
    if run.diagnosis or (result.diagnoses and not result.changes):
        return f"Which layer of the running stack{hosts} takes the time?"
    if tuning := result.tuning:
        return f"Can other settings improve {METRIC_NAMES[tuning.metric]} on {tuning.workload}?"
    if result.capacity:
        return f"What is the highest load at which this stack{hosts} meets its objectives?"
    if result.syncs:
        return f"How long does {result.syncs[0].title} take to sync?"
    if result.contention:
        return "How does this stack scale with clients?" if result.contention.total else "What does a neighbour cost?"
    if result.ranking:
        return f"Which layout should these disks{hosts} have?"
    if result.sweep and len(result.sweep.variants) <= _MOST_NAMED:
        return f"Which is best: {'; or '.join(variant.label for variant in result.sweep.variants)}?"
    if result.sweep:
        return f"What is the best choice of {some(run.summary.dimensions)}?"
    if run.imported and run.summary.dimensions:
        return f"How do {some(run.summary.dimensions)} compare?"
    if result.changes:
        return f"What does each layer of this stack{hosts} cost?"
    return f"How fast is this storage{hosts}?"


def comparison_question(comparison: Comparison) -> str:
    others = [str(run.id) for run in comparison.runs if run.id != comparison.base]
    return f"How {'does run' if len(others) == 1 else 'do runs'} {some(others)} differ from run {comparison.base}?"


def bare_figures(variant: PlannedVariant, by_layer: Result) -> list[str]:
    """Of the lowest layers that fio can drive, each under a load of its own."""
    stack, metrics = variant.stack, {workload.name: workload.primary_metric for workload in by_layer.workloads}
    lowest = {
        layer.id for layer in stack.layers if not any(lower.traits.measurable for lower in stack.all_beneath(layer))
    }
    sentences = []
    for row in by_layer.rows:
        is_bare = row.key.layers and lowest.issuperset(row.key.layers) and row.key.scenario in (None, BARE)
        if is_bare and (metric := metrics[row.workload]) in row.figures:
            title = row.title.removeprefix("Bare: ")
            named = "" if metric in HIGHER_IS_BETTER else f"a {METRIC_NAMES[metric]} of "
            sentences.append(f"{title} gives {named}{amount(metric, row.figures[metric])} on {row.workload}.")
    return sentences


def chosen_settings(variant: PlannedVariant) -> list[str]:
    """Those that are not the defaults, with like layers on one line."""
    titles: dict[tuple[str, str], list[str]] = defaultdict(list)
    for layer in variant.stack.bottom_up:
        if settings := ", ".join(f"{name} {value}" for name, value in changed_settings(layer).items()):
            titles[layer.kind, settings].append(variant.stack.title(layer))
    return [f"{some(alike)}: {settings}." for (_, settings), alike in titles.items()]
