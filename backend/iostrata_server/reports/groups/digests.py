"""What a group's page needs of each run. It is kept, since a page has hundreds."""

from sqlalchemy.orm import Session

from iostrata_server.analysis.diagnoses import PATH_ROW
from iostrata_server.analysis.objectives.verdicts import WORST_FIRST
from iostrata_server.analysis.statistics.estimates import ObjectiveVerdict
from iostrata_server.analysis.trials.figures import Metric
from iostrata_server.analysis.version import ANALYSIS_VERSION
from iostrata_server.reports.comparisons.subjects import subject_with_rows
from iostrata_server.schema import View
from iostrata_server.store.origins import Origin
from iostrata_server.store.plans import inventories_of, plan_of
from iostrata_server.store.runs import Run
from iostrata_spec.diagnosis.findings.members import SLOW_MEMBER
from iostrata_spec.findings import Finding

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
    # Of a diagnosis, the first that it found.
    cause: str | None = None
    # The worst verdict, if the run has objectives, and the findings on those that it did not meet.
    objectives: ObjectiveVerdict | None
    unmet_objectives: list[str]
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


def _verdict_in(finding: Finding) -> ObjectiveVerdict | None:
    """A search for the highest load misses its objectives on purpose, so only its answer counts."""
    if finding.code == "no-load-met":
        return "missed" if finding.tone == "worse" else "undecided"
    if finding.code == "highest-load":
        return "met"
    return next((verdict for verdict in WORST_FIRST if finding.code == f"objective-{verdict}"), None)


def _digested(session: Session, run: Run, stamp: str) -> Digest:
    subject = subject_with_rows(session, run)
    bindings = plan_of(run).baseline.build.bindings if run.launched else {}
    inventory = inventories_of(run)[run.summary["hosts"][0]]
    disks = {
        own.value: own.model or "disk" for own in inventory.allowed if own.identity and own.value in bindings.values()
    }
    metrics = {workload.name: workload.primary_metric for workload in subject.result.workloads}
    judged = {finding.text: verdict for finding in subject.result.findings if (verdict := _verdict_in(finding))}

    def device(layers: tuple[str, ...]) -> str | None:
        path = bindings.get(layers[0]) if len(layers) == 1 else None
        return path if path in disks else None

    return Digest(
        stamp=stamp,
        hardware=", ".join([f"{inventory.cpu_count} × {inventory.cpu_model}", *sorted(set(disks.values()))])
        + ", emulated" * inventory.emulated,
        rows=[
            RowDigest(
                **row.model_dump(include={"layer", "title", "workload", "against", "figures"}),
                metric=metrics[row.workload],
                device=device(row.key.layers),
            )
            for row in subject.result.rows
            if run.launched or row.layer == PATH_ROW  # the devices beneath have other names on each host
        ],
        slow_members=[finding.text for finding in subject.result.findings if finding.code == SLOW_MEMBER],
        cause=next((own.text for one in subject.result.diagnoses if run.diagnosis for own in one.causes), None),
        objectives=min(judged.values(), key=WORST_FIRST.index, default=None),
        unmet_objectives=[text for text, verdict in judged.items() if verdict != "met"],
        facts={
            f"{section} {name}".removeprefix("Host "): value
            for section, facts in subject.setup.items()
            for name, value in facts.items()
            if name not in _UNIQUE_FACTS
        },
    )
