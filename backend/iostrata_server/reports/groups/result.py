"""A group's hosts against the median of those with the same hardware."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from statistics import median

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from iostrata_server.analysis.statistics.estimates import ObjectiveVerdict
from iostrata_server.analysis.statistics.outliers import FEWEST_PEERS, falling_behind
from iostrata_server.analysis.trials.figures import HIGHER_IS_BETTER, Metric, common_tail
from iostrata_server.analysis.tuning.history import score_of
from iostrata_server.analysis.wording import METRIC_NAMES, amount, percent
from iostrata_server.reports.groups.digests import Digest, RowDigest, digest_of
from iostrata_server.schema import View
from iostrata_server.store.origins import GroupRun, Origin
from iostrata_server.store.runs import RunState
from iostrata_spec.findings import Finding
from iostrata_spec.wording import counted, some

# A fact is usual when this share of the others has it.
_USUAL_SHARE = 0.6

# A workload and a layer.
_Place = tuple[str, str]


class GroupColumn(View):
    workload: str
    layer: str
    title: str
    metric: Metric


class GroupCell(View):
    value: float
    # From the median of the hosts with the same hardware. None if there is no other such host.
    change_percent: float | None
    is_behind: bool


class Member(View):
    host: str
    run_id: int
    state: RunState
    hardware: str | None
    # One for each column.
    cells: list[GroupCell | None]
    # The worst verdict, once a run with objectives has ended, and a sentence on each that it did not meet.
    objectives: ObjectiveVerdict | None = None
    unmet_objectives: list[str] = []


class LeftOut(View):
    host: str
    reason: str


class GroupResult(View):
    id: int
    name: str
    label: str
    author: str
    most_at_once: int
    created_at: datetime
    ended_at: datetime | None
    emulated: bool
    findings: list[Finding]
    columns: list[GroupColumn]
    # Those that missed an objective come first, and then those that fall behind.
    members: list[Member]
    left_out: list[LeftOut]


class _Peers:
    """Hosts with the same hardware."""

    def __init__(self, digests: Mapping[str, Digest], classes: int) -> None:
        self.digests = digests
        self.rows: dict[_Place, dict[str, RowDigest]] = defaultdict(dict)
        for host, digest in digests.items():
            for row in digest.rows:
                if row.metric in row.figures:
                    self.rows[row.workload, row.layer][host] = row
        self.behind: dict[str, list[RowDigest]] = defaultdict(list)
        self.medians: dict[tuple[str, str, Metric], float] = {}
        for place, rows in self.rows.items():
            scores = [score_of(row.figures[row.metric], row.metric in HIGHER_IS_BETTER) for row in rows.values()]
            for (host, row), is_behind in zip(
                rows.items(), falling_behind(scores, classes * len(self.rows)), strict=True
            ):
                self.behind[host] += [row] if is_behind else []
            for metric in {metric for row in rows.values() for metric in row.figures} if len(rows) > 1 else ():
                self.medians[*place, metric] = median(
                    row.figures[metric] for row in rows.values() if metric in row.figures
                )

    @property
    def can_tell(self) -> bool:
        return any(len(rows) >= FEWEST_PEERS for rows in self.rows.values())

    def cell(self, host: str, column: GroupColumn) -> GroupCell | None:
        row = self.rows.get((column.workload, column.layer), {}).get(host)
        if row is None or column.metric not in row.figures:
            return None
        value, middle = row.figures[column.metric], self.medians.get((column.workload, column.layer, column.metric))
        return GroupCell(
            value=value,
            change_percent=100 * (value / middle - 1) if middle else None,
            is_behind=column.metric == row.metric and row in self.behind[host],
        )

    def finding(self, host: str) -> Finding | None:
        """Of the lowest layer at which it is furthest behind."""
        behind = self.behind[host]
        places = {(row.workload, row.layer) for row in behind}
        lowest = [row for row in behind if (row.workload, row.against) not in places]
        if not lowest:
            return None

        def gap_percent(row: RowDigest) -> float:
            return abs(100 * (row.figures[row.metric] / self.medians[row.workload, row.layer, row.metric] - 1))

        row = max(lowest, key=lambda own: (own.device is not None, gap_percent(own)))
        middle = amount(row.metric, self.medians[row.workload, row.layer, row.metric])
        subject = f"{row.device} of {host} is slow" if row.device else f"{host} falls behind at {row.title}"
        text = (
            f"{subject}: {amount(row.metric, row.figures[row.metric])} on {row.workload}, against a median of {middle} "
        )
        text += (
            f"among {len(self.rows[row.workload, row.layer])} similar hosts, a gap of {percent(gap_percent(row))}% in "
        )
        text += f"{METRIC_NAMES[row.metric]}. {self._differences(host)}"
        text += f" Its diagnosis found: {cause}" if (cause := self.digests[host].cause) else ""
        code = "slow-disk" if row.device else "slow-host"
        return Finding(code=code, tone="worse", text=text, layer=row.layer, figures={"gap_percent": gap_percent(row)})

    def _differences(self, host: str) -> str:
        others = [digest.facts for other, digest in self.digests.items() if other != host]
        found = []
        for name, own in self.digests[host].facts.items():
            usual, count = Counter(facts.get(name) for facts in others).most_common(1)[0]
            if usual and own != usual and count >= _USUAL_SHARE * len(others):
                found.append(f"{name} {own}, where most have {usual}")
        return f"It has {some(found, '; ', 5)}." if found else "Nothing in its recorded set-up differs from most."


def _put_on_one_metric(digests: Sequence[Digest]) -> None:
    """Each host judges a paced workload by its longer wait, or by its rate if it could not time that."""
    by_workload: dict[str, list[RowDigest]] = defaultdict(list)
    for row in (row for digest in digests for row in digest.rows):
        by_workload[row.workload].append(row)
    for rows in by_workload.values():
        _, _, metric = max((row.metric in HIGHER_IS_BETTER, row.figures.get(row.metric, 0), row.metric) for row in rows)
        for row in rows:
            row.metric = metric


def _columns(digests: Sequence[Digest]) -> Iterator[GroupColumn]:
    """Every layer's primary metric, and the top one's p99."""
    rows = {(row.workload, row.layer): row for digest in digests for row in digest.rows}
    tops = {row.workload: row for row in rows.values()}
    for workload, top in tops.items():
        measured = [
            row.figures
            for digest in digests
            for row in digest.rows
            if (row.workload, row.layer) == (workload, top.layer)
        ]
        tail = common_tail(*measured)
        primary = [(row, row.metric) for row in rows.values() if row.workload == workload]
        for row, metric in (
            primary if top.metric == tail or not any(tail in own for own in measured) else [*primary, (top, tail)]
        ):
            yield GroupColumn(workload=workload, layer=row.layer, title=row.title, metric=metric)


def _objective_findings(members: Sequence[Member]) -> Iterator[Finding]:
    hosts: dict[ObjectiveVerdict | None, list[str]] = defaultdict(list)
    for member in members:
        hosts[member.objectives].append(member.host)
    of_all = f"of {counted(len(members), 'host')}"
    if missed := hosts["missed"]:
        text = f"{len(missed):,} {of_all} missed an objective: {some(missed)}."
        yield Finding(code="objective-missed", tone="worse", text=text)
    if undecided := hosts["undecided"]:
        text = f"Cannot tell whether {len(undecided):,} {of_all} met every objective: {some(undecided)}."
        yield Finding(code="objective-undecided", text=text)
    if (met := hosts["met"]) and not missed and not undecided:
        yield Finding(code="objective-met", tone="better", text=f"Every objective is met on {len(met):,} {of_all}.")


def _worst_first(member: Member) -> tuple[bool, bool]:
    return member.objectives != "missed", not any(cell and cell.is_behind for cell in member.cells)


def _findings(classes: Mapping[str, _Peers], unmeasured: Sequence[str]) -> Iterator[Finding]:
    outliers = [own for peers in classes.values() for host in peers.digests if (own := peers.finding(host))]
    yield from sorted(outliers, key=lambda finding: -finding.figures["gap_percent"])
    slow = [
        (host, own.slow_members[0])
        for peers in classes.values()
        for host, own in peers.digests.items()
        if own.slow_members
    ]
    yield from (Finding(code="slow-disk", tone="worse", text=f"On {host}: {text}") for host, text in slow)
    compared = sum(len(peers.digests) for peers in classes.values() if peers.can_tell)
    if compared and not outliers and not slow:
        yield Finding(
            code="no-outlier",
            text=f"None of {compared} hosts falls clearly behind those with the same hardware.",
        )
    if few := [host for peers in classes.values() if not peers.can_tell for host in peers.digests]:
        text = f"Cannot tell whether {some(few)} {'fall' if few[1:] else 'falls'} behind: "
        text += f"that takes {FEWEST_PEERS} hosts with the same CPU and disk models."
        yield Finding(code="too-few-peers", tone="warning" if compared else "neutral", text=text)
    if unmeasured:
        text = f"{counted(len(unmeasured), 'host')} ended with no valid figure: {some(unmeasured)}."
        yield Finding(code="no-figure", tone="warning", text=text)


def _deletions(hosts: Sequence[str]) -> Iterator[Finding]:
    if hosts:
        text = f"This result leaves out {some(hosts)}, whose {'runs were' if hosts[1:] else 'run was'} deleted."
        yield Finding(code="runs-deleted", tone="warning", text=text)


def members_of(session: Session, group: GroupRun) -> Sequence[Origin]:
    own = select(Origin).where(Origin.group_run_id == group.id).options(joinedload(Origin.run))
    return session.scalars(own.order_by(Origin.host_name)).all()


def group_result(session: Session, group: GroupRun) -> GroupResult:
    origins = members_of(session, group)
    ended = {origin.host_name: digest for origin in origins if (digest := digest_of(session, origin))}
    digests = {host: digest for host, digest in ended.items() if any(row.figures for row in digest.rows)}
    _put_on_one_metric(list(digests.values()))
    by_hardware: dict[str, dict[str, Digest]] = defaultdict(dict)
    for host, digest in digests.items():
        by_hardware[digest.hardware][host] = digest
    classes = {hardware: _Peers(own, len(by_hardware)) for hardware, own in by_hardware.items()}
    columns = list(_columns(list(digests.values())))

    def member(origin: Origin) -> Member:
        host = origin.host_name
        hardware = digests[host].hardware if host in digests else None
        cells = [classes[hardware].cell(host, column) if hardware else None for column in columns]
        judged = ended[host].model_dump(include={"objectives", "unmet_objectives"}) if host in ended else {}
        return Member(host=host, run_id=origin.run_id, state=origin.run.state, hardware=hardware, cells=cells, **judged)

    members = sorted(map(member, origins), key=_worst_first)
    return GroupResult(
        **{name: getattr(group, name) for name in ("id", "name", "label", "author", "most_at_once")},
        created_at=group.created_at,
        ended_at=group.ended_at,
        emulated=any(origin.run.emulated for origin in origins),
        findings=[
            *_objective_findings(members),
            *_findings(classes, sorted(ended.keys() - digests.keys())),
            *_deletions(group.hosts_of_deleted_runs),
        ],
        columns=columns,
        members=members,
        left_out=[LeftOut(host=host, reason=reason) for host, reason in sorted(group.left_out.items())],
    )
