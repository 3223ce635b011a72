"""Which variant of a sweep is best.

The leader among many noisy variants is partly the luckiest, so its lead counts only once fresh trials repeat it.
"""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from iostrata_server.analysis.result import Recommendation
from iostrata_server.analysis.statistics import FEWEST_TRIALS, Estimate, paired, verdict
from iostrata_server.analysis.wording import counted, percent, some, span

# By variant, then by round. Higher is better.
Scores = Mapping[int, Mapping[int, float]]


def overall(workloads: Sequence[Scores]) -> Scores:
    """The geometric mean over workloads, in the rounds in which all are valid."""
    return {
        variant: {
            number: geometric_mean(each[variant][number] for each in workloads)
            for number in rounds
            if all(number in each.get(variant, {}) for each in workloads)
        }
        for variant, rounds in workloads[0].items()
    }


def _lead(scores: Scores, leader: int, other: int) -> Estimate | None:
    own, theirs = scores.get(leader, {}), scores.get(other, {})
    pairs = [(theirs[number], value) for number, value in own.items() if number in theirs]
    return paired(pairs) if len(pairs) >= FEWEST_TRIALS else None


def recommend(
    workload: str | None,
    what: str,
    labels: Sequence[str],
    scores: Scores,
    fresh: Scores,
    threshold_percent: float,
    repeats: int = 0,
) -> Recommendation:
    """`what` names the score in a sentence. `repeats` counts the variants that are left out as equal to another."""
    where = f"for {workload}" if workload else "overall"
    ranked = sorted(
        (variant for variant, rounds in scores.items() if len(rounds) >= FEWEST_TRIALS),
        key=lambda variant: -geometric_mean(scores[variant].values()),
    )
    if len(ranked) < 2:
        text = f"No setting is recommended {where}: that takes three valid rounds of at least two variants that differ."
        return Recommendation(workload=workload, status="too-few-trials", variants=[], finalists=[], text=text)

    def wins(lead: Estimate | None) -> bool:
        return lead is not None and verdict(lead, True, threshold_percent) == "better"

    leader, *others = ranked
    rival = next((other for other in others if wins(_lead(scores, leader, other))), None)
    tied = [leader, *(other for other in others if not wins(_lead(scores, leader, other)))]
    again = None if rival is None else _lead(fresh, leader, rival)
    answer = Recommendation(
        workload=workload,
        status="tied",
        variants=[*tied, rival] if rival is not None and again and not wins(again) else tied,
        finalists=[] if rival is None else [leader, rival],
        gain_percent=again.percent if again else None,
        interval_percent=again.interval_percent if again else None,
        text="",
    )
    names = some([labels[variant] for variant in answer.variants], "; ")
    if rival is None:
        leads = (_lead(scores, leader, other) for other in others)
        bounds = [abs(end) for lead in leads if lead for end in lead.interval_percent or ()]
        within = f", within ±{percent(max(bounds))}%" if bounds else ""
        answer.text = f"The {len(ranked)} variants cannot be told apart {where}{within}."
    elif again is None:
        answer.status = "unconfirmed"
        verb = "leads" if len(tied) == 1 else "lead together"
        answer.text = f"{names} {verb} {where}, ahead of {labels[rival]}. No fresh trials have confirmed that."
    elif not wins(again):
        answer.text = f"These cannot be told apart {where}: {names}. Fresh trials did not repeat the first one's lead."
    else:
        gain = f"{percent(again.percent)}% more {what} than {labels[rival]} ({span(again.interval_percent or (0, 0))})"
        if len(tied) == 1:
            answer.status, answer.text = "best", f"{names} is best {where}: in fresh trials it gave {gain}."
        else:
            answer.text = (
                f"These are best {where}, and cannot be told apart: {names}. In fresh trials the first gave {gain}."
            )
    if left_out := len(labels) - repeats - len(ranked):
        answer.text += f" {counted(left_out, 'variant')} had too few valid trials to take part."
    return answer
