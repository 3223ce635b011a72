"""The sentences at the top of a sweep's result."""

from collections.abc import Iterator
from typing import Literal

from iostrata_server.analysis.findings.changes import change_figures, change_findings, without_interval
from iostrata_server.analysis.findings.layers import check_findings
from iostrata_server.analysis.result import Result, Row, SweepResult
from iostrata_server.analysis.trials.figures import lacks_submission
from iostrata_server.analysis.wording import METRIC_NAMES, amount, percent
from iostrata_spec.diagnosis.findings.members import SLOW_MEMBER
from iostrata_spec.findings import Finding
from iostrata_spec.planning.sweep import label_of
from iostrata_spec.wording import duration, number, some

# Of one variant's own findings, those that explain its figure.
_CAUSES = (
    "queue-limit",
    "write-throttling",
    "split-and-merge",
    "idle-members",
    "ideal",
    "cache-hits",
    "sync-rate",
    "sync-cap",
    "neighbour-cost",
    "limit",
)
_CAVEATS = ("drift", "not-steady", "not-cross-checked", "uneven-members")
_MOST_OF_A_KIND = 6
_TONES: dict[str, Literal["better", "worse", "neutral"]] = {"best": "better", "objectives-missed": "worse"}
_NOT_WON_BACK: dict[str | None, str] = {"worse": "nothing", "no-difference": "nothing that can be shown"}


def sweep_findings(result: Result, sweep: SweepResult, details: list[Result]) -> list[Finding]:
    leaders = [recommendation.variants[0] for recommendation in sweep.recommendations if recommendation.variants]
    # The first rounds' figure for a leader that fresh trials refuted was luck.
    lucky = {
        (sweep.variants[recommendation.variants[0]].label, recommendation.workload)
        for recommendation in sweep.recommendations
        if recommendation.refuted
    }
    confirmed = sorted(
        (change for change in result.changes if change.confirmed and (change.layer, change.workload) not in lucky),
        key=lambda change: -abs(change.change_percent or 0),
    )
    unsure = without_interval(change for change in result.changes if change.primary)
    unsure.sort(key=lambda change: -abs(change.change_percent or 0))
    told = change_findings((confirmed or unsure)[:_MOST_OF_A_KIND], result)
    # With few variants all are explained, and otherwise those that the sentences above name.
    named = [row.variant or 0 for change in confirmed[:2] if (row := result.row(change.layer, change.workload))]
    explained = dict.fromkeys([*leaders, 0, *named, *(range(len(details)) if len(details) <= 4 else [])])
    causes = [
        _of_variant(finding, index, sweep)
        for index in explained
        for finding in details[index].findings
        if finding.code in _CAUSES
    ]
    caveats = {
        (finding.code, finding.workload): _of_variant(finding, index, sweep)
        for index, detail in enumerate(details)
        for finding in detail.findings
        if finding.code in _CAVEATS
    }
    advice = [
        Finding(
            code="recommendation",
            tone=_TONES.get(recommendation.status, "neutral"),
            text=recommendation.text,
            workload=recommendation.workload,
            figures=change_figures(
                recommendation.gain_percent, recommendation.interval_percent, trials_needed=recommendation.rounds_needed
            ),
        )
        for recommendation in sweep.recommendations
        if recommendation.status != "too-few-trials"
    ]
    scaling = [*_scaling(result, sweep), *_under_limit(result, sweep)]
    answers = [*scaling, *advice, *_won_back(result, sweep, leaders)]
    slow = {
        finding.workload: finding for detail in details for finding in detail.findings if finding.code == SLOW_MEMBER
    }
    if result.ranking:  # its table has it all
        main = []
    elif result.syncs:
        main = causes + told
    elif answers:
        main = answers + causes[:2] + told + causes[2:]
    else:
        main = told + causes
    return [
        *slow.values(),
        *check_findings(result, invalidating=True),
        *_equal_variants(result, sweep),
        *main,
        *caveats.values(),
        *_adjustments(sweep, details),
        *check_findings(result, invalidating=False),
    ]


def _equal_variants(result: Result, sweep: SweepResult) -> Iterator[Finding]:
    repeats: dict[int, dict[str, None]] = {}
    for row in result.rows:
        if row.same_as is not None:
            repeats.setdefault(row.same_as, {})[row.title] = None
    for first, titles in list(repeats.items())[:_MOST_OF_A_KIND]:
        verb = "is" if len(titles) == 1 else "are"
        text = f"{some(list(titles), '; ')} ended up with the same settings as {sweep.variants[first].label}, "
        yield Finding(code="equal-variants", tone="warning", text=f"{text}and {verb} not compared or ranked.")


def _adjustments(sweep: SweepResult, details: list[Result]) -> list[Finding]:
    """Each once, with the first variant that it befell."""
    found: dict[str, Finding] = {}
    for index, detail in enumerate(details):
        for finding in detail.findings:
            if finding.code == "setting-adjusted":
                found.setdefault(finding.text, _of_variant(finding, index, sweep))
    return list(found.values())[:_MOST_OF_A_KIND]


def _of_variant(finding: Finding, index: int, sweep: SweepResult) -> Finding:
    return finding.model_copy(update={"text": f"With {sweep.variants[index].label}: {finding.text}", "variant": index})


def _finding(code: str, row: Row, text: str, **figures: float) -> Finding:
    return Finding(code=code, text=text, workload=row.workload, layer=row.layer, figures=figures)


def _scaling(result: Result, sweep: SweepResult) -> Iterator[Finding]:
    for curve in [candidate for candidate in sweep.curves if len(candidate.variants) > 1][:_MOST_OF_A_KIND]:
        rows = {row.variant: row for row in result.rows if row.workload == curve.workload}
        first, last = rows[curve.variants[0]], rows[curve.variants[-1]]
        low, high = first.figures["iops"], last.figures["iops"]
        text = f"On {curve.workload}, {first.title} gives {number(low)} IOPS and {last.title} gives {number(high)}, "
        text += f"{high / low:.1f} times as many. "
        if len(curve.knee_among) > 1:
            text += _unsettled_knee(rows[curve.knee_among[0]], rows[curve.knee_among[-1]], first, last)
        elif curve.knee is None:
            text += "It is still scaling: the knee lies beyond the heaviest load."
        elif (knee := rows[curve.knee]) is first:
            text += "The knee is at the lightest load or below it: more load adds more latency than IOPS."
        else:
            latency = duration(knee.figures[knee.limiting_mean])
            text += f"The knee is at {knee.title}, with {amount('iops', knee.figures['iops'])} "
            text += f"at a mean {'sync time' if knee.limiting_mean == 'sync_mean_us' else 'latency'} of {latency}."
        yield _finding("knee", first, text, lightest_iops=low, heaviest_iops=high)


def _unsettled_knee(lowest: Row, highest: Row, lightest: Row, heaviest: Row) -> str:
    if lowest is lightest and highest is heaviest:
        return "The trials cannot tell where the knee is."
    if lowest is lightest:
        place = f"at {highest.title} or below"
    elif highest is heaviest:
        place = f"at {lowest.title} or beyond"
    else:
        place = f"between {lowest.title} and {highest.title}"
    return f"The knee is {place}; the trials cannot place it more closely."


def _under_limit(result: Result, sweep: SweepResult) -> Iterator[Finding]:
    if (limit := sweep.p99_limit_us) is None:
        return
    for workload in result.workloads:
        rows = [row for row in result.rows if row.workload == workload.name and row.same_as is None]
        judged = [(row, metric, row.figures[metric]) for row in rows if (metric := row.limiting_p99)]
        if within := [(row, metric, p99) for row, metric, p99 in judged if p99 <= limit]:
            row, metric, p99 = max(within, key=lambda entry: entry[0].figures["iops"])
            text = f"Under a p99 of {duration(limit)}, the best on {row.workload} is "
            text += f"{amount('iops', row.figures['iops'])}, with {row.title} ({METRIC_NAMES[metric]} {duration(p99)})."
            yield _finding("under-p99-limit", row, text, iops=row.figures["iops"], **{metric: p99})
        elif judged:
            row, metric, p99 = min(judged, key=lambda entry: entry[2])
            keeps = "keeps" if len(judged) == len(rows) else "is known to keep"
            text = f"No variant {keeps} p99 under {duration(limit)} on {row.workload}. "
            text += f"The nearest is {row.title}, with a {METRIC_NAMES[metric]} of {duration(p99)}."
            yield _finding("over-p99-limit", row, text, **{metric: p99})
        untimed = [row for row in rows if row.overlaps_fsync is False]
        partly_timed = [row for row in rows if lacks_submission(row.figures) and row not in untimed]
        reasons = ("this fio cannot time libaio's fsync", "fio kept percentiles of completion alone")
        for unknown, reason in zip((untimed, partly_timed), reasons, strict=True):
            if unknown:
                text = f"Whether {some([row.title for row in unknown], '; ')} kept p99 under {duration(limit)} on "
                yield _finding("p99-limit-unknown", unknown[0], f"{text}{workload.name} is not known: {reason}.")


def _won_back(result: Result, sweep: SweepResult, leaders: list[int]) -> Iterator[Finding]:
    """For the leader, and for each setting changed by itself."""
    verdicts = {(change.layer, change.workload): change.verdict for change in result.changes if change.primary}
    for workload in result.workloads:
        alone, best = [], []
        for row in result.rows:
            if row.workload != workload.name or row.won_back_percent is None or row.variant is None:
                continue
            verdict = verdicts.get((row.layer, row.workload))
            share = (
                f"{percent(row.won_back_percent)}%"
                if verdict == "better"
                else _NOT_WON_BACK.get(verdict, "an unknown share")
            )
            changed = [
                (dimension, pick)
                for dimension, pick in zip(sweep.dimensions, sweep.variants[row.variant].picks, strict=True)
                if pick
            ]
            if len(changed) == 1:
                ((dimension, pick),) = changed
                alone.append((row, f"{label_of([dimension], {0: pick})} wins back {share}"))
            elif row.variant in leaders[:1]:
                best.append((row, f" Together, {row.title} win back {share}."))
        if alone and any(verdicts.get((row.layer, row.workload)) == "better" for row, _ in alone + best):
            each_alone = "; ".join(text for _, text in alone[:_MOST_OF_A_KIND])
            text = f"Of the baseline's loss on {workload.name}, each change alone: {each_alone}."
            text += "".join(text for _, text in best)
            yield _finding("won-back", alone[0][0], text, won_back_percent=alone[0][0].won_back_percent or 0)
