"""The result of one variant, layer by layer. A run that is no sweep has only that."""

from itertools import chain

from iostrata_server.analysis.contention.table import analyse_contention
from iostrata_server.analysis.costing import add_costs
from iostrata_server.analysis.entries import convergence_at, entry_at
from iostrata_server.analysis.findings.layers import added_rounds_findings, layer_findings
from iostrata_server.analysis.findings.syncs import sync_findings
from iostrata_server.analysis.findings.unlike import withdraw_across_fio_versions
from iostrata_server.analysis.observations import Observations
from iostrata_server.analysis.result import Ideal, Result, Row
from iostrata_server.analysis.sync import analyse_sync
from iostrata_server.analysis.table import result_with, rounds_to_add, row_of
from iostrata_server.analysis.trials.window import member_findings
from iostrata_spec.planning.plan import PlannedVariant
from iostrata_spec.workloads.workload import Workload


def analyse_variant(variant: PlannedVariant, observed: Observations) -> Result:
    """The answer may be shared with later calls, so it must not be changed."""
    points = variant.build.points
    trials = [observed.measurements_at(variant, point) for point in points]
    convergence = [curve for point in points for curve in convergence_at(variant, point, observed)]
    syncs = [sync for sync in observed.syncs if sync.variant.build is variant.build]
    read_back = observed.read_back(variant)
    slow = list(member_findings(observed.seen_in(chain.from_iterable(trials))))

    def analyse() -> Result:
        if variant.build.top.loads:
            return analyse_contention(variant, convergence, observed)
        result = _table(variant, observed)
        result.convergence = convergence
        result.syncs = [analyse_sync(sync, result) for sync in syncs]
        result.findings = [
            *withdraw_across_fio_versions(result),
            *result.findings,
            *sync_findings(result, variant),
            *layer_findings(result, variant, observed.evidence, read_back, slow),
            *added_rounds_findings(observed.standard),
        ]
        result.rounds_to_add = rounds_to_add(result.changes)
        return result

    inputs = (trials, convergence, syncs, read_back, slow, observed.standard)
    return observed.memo.get(("variant", variant.index), inputs, analyse)


def _table(variant: PlannedVariant, observed: Observations) -> Result:
    workloads = {workload.name: workload for workload in variant.workloads}
    metrics = {name: workload.primary_metric for name, workload in workloads.items()}
    places = {point.key: place for place, point in enumerate(variant.build.points)}
    # A warm point is measured before its cold twin, and shown after it.
    points = sorted(variant.build.points, key=lambda point: places[point.key] + 1.5 * point.warm)
    possible = (entry_at(variant, point, name, observed) for name in workloads for point in points)
    entries = [entry for entry in possible if entry.measurements]
    rows = [row_of(entry, metrics[entry.key.workload]) for entry in entries]
    paced = [name for name, workload in workloads.items() if workload.is_paced]
    result = result_with(rows, entries, metrics, observed.standard, has_rounds=True, paced=paced)
    trials = (trial.shown_under(entry.name) for entry in entries for trial in (*entry.measurements, *entry.controls))
    result.trials = sorted(trials, key=lambda trial: trial.step)
    add_costs(rows, entries, variant, observed)
    for row in rows:
        if (reference := result.row(row.against, row.workload)) and variant.runs_alone(row.workload):
            row.ideal = _ideal(row, reference, workloads[row.workload], result, variant)
    return result


def _ideal(row: Row, together: Row, workload: Workload, result: Result, variant: PlannedVariant) -> Ideal | None:
    point, metric = variant.point(row.layer), workload.primary_metric
    layer, members = variant.stack[row.key.layers[0]], together.key.layers
    directly_on_members = tuple(lower.id for lower in variant.stack.devices_beneath(layer)) == members
    # What geometry allows is known only for a load that drives all members evenly, and flat out.
    cost = layer.request_cost(workload, variant.stack) if workload.is_uniform and not workload.is_paced else None
    has_geometry = point.against_one or layer.traits.concatenates
    if not (has_geometry and directly_on_members and cost and metric in row.figures and metric in together.figures):
        return None
    one = result.row(point.against_one or point.against, row.workload)
    value = together.figures[metric] / cost
    return Ideal(
        value=value,
        reached_percent=100 * row.figures[metric] / value,
        geometry_percent=100 * (1 / cost - 1),
        members=len(members),
        times_one_member=row.figures[metric] / one.figures[metric] if one and metric in one.figures else None,
    )
