"""What a group's page needs of each run. It is kept, since a page has hundreds."""

from sqlalchemy.orm import Session

from iostrata_server.analysis.findings.slow_members import SLOW_MEMBER
from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.analysis.version import ANALYSIS_VERSION
from iostrata_server.comparisons.subjects import subject_of
from iostrata_server.runs.models import Run
from iostrata_server.runs.origins import Origin
from iostrata_server.runs.plans import inventories_of, plan_of
from iostrata_server.schema import View

# Every host has its own.
_UNIQUE_FACTS = {"name", "identity", "bound to"}


class RowDigest(View):
    layer: str
    title: str
    workload: str
    against: str | None
    metric: Metric
    figures: dict[Metric, float]
    # If it measures one bound device alone.
    device: str | None


class Digest(View):
    stamp: str
    # The CPU and the disks' models. Only hosts with the same are compared.
    hardware: str
    rows: list[RowDigest]
    slow_members: list[str]
    facts: dict[str, str]


def digest_of(session: Session, origin: Origin) -> Digest | None:
    """None until its run has ended."""
    run = origin.run
    if run.ended_at is None:
        return None
    stamp = f"{ANALYSIS_VERSION} {run.ended_at.timestamp()}"
    if origin.digest is None or origin.digest["stamp"] != stamp:
        origin.digest = _digested(session, run, stamp).model_dump(mode="json")
    return Digest.model_validate(origin.digest)


def _digested(session: Session, run: Run, stamp: str) -> Digest:
    subject, bindings = subject_of(session, run), plan_of(run).baseline.build.bindings
    (inventory,) = inventories_of(run).values()
    disks = {
        own.value: own.model or "disk" for own in inventory.allowed if own.identity and own.value in bindings.values()
    }
    metrics = {workload.name: workload.primary_metric for workload in subject.result.workloads}

    def device(layers: tuple[str, ...]) -> str | None:
        path = bindings.get(layers[0]) if len(layers) == 1 else None
        return path if path in disks else None

    return Digest(
        stamp=stamp,
        hardware=", ".join([f"{inventory.cpu_count} × {inventory.cpu_model}", *sorted(set(disks.values()))])
        + ", emulated" * inventory.emulated,
        rows=[
            RowDigest(
                **row.model_dump(include={"layer", "title", "workload", "against"}),
                metric=metrics[row.workload],
                figures={own: row.figures[own] for own in (metrics[row.workload], "clat_p99_us") if own in row.figures},
                device=device(row.key.layers),
            )
            for row in subject.result.rows
        ],
        slow_members=[finding.text for finding in subject.result.findings if finding.code == SLOW_MEMBER],
        facts={
            f"{section} {name}".removeprefix("Host "): value
            for section, facts in subject.setup.items()
            for name, value in facts.items()
            if name not in _UNIQUE_FACTS
        },
    )
