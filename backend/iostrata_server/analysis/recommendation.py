"""Which variant of a sweep is best.

The leader among many noisy variants is partly the luckiest, so its lead counts only once fresh trials repeat it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from statistics import geometric_mean

from iostrata_server.analysis.result import Recommendation
from iostrata_server.analysis.statistics.estimates import (
    FEWEST_TRIALS,
    Estimate,
    Standard,
    Verdict,
    by_round,
    trials_to_settle,
    verdict,
)
from iostrata_server.analysis.wording import between, percent, signed, span, would_settle
from iostrata_spec.wording import counted, some

# By variant, then by round. Higher is better.
Scores = Mapping[int, Mapping[int, float]]


def overall(workloads: Sequence[Scores]) -> Scores:
    """The geometric mean over workloads, in the rounds in which all are valid."""
    return {
        variant: {
            number: geometric_mean(workload[variant][number] for workload in workloads)
            for number in rounds
            if all(number in workload.get(variant, {}) for workload in workloads)
        }
        for variant, rounds in workloads[0].items()
    }


def _lead(scores: Scores, leader: int, other: int) -> Estimate | None:
    lead = by_round(scores.get(other, {}), scores.get(leader, {}))
    return lead if lead and lead.trials >= FEWEST_TRIALS else None


@dataclass(frozen=True)
class Contest:
    """The variants of a sweep on one score."""

    # None is over all workloads.
    workload: str | None
    # Names the score in a sentence.
    what: str
    labels: Sequence[str]
    scores: Scores
    fresh: Scores
    standard: Standard

    @property
    def where(self) -> str:
        return f"for {self.workload}" if self.workload else "overall"

    def verdict(self, lead: Estimate, share: float = 1) -> Verdict:
        return verdict(lead, True, self.standard, share)

    def names(self, variants: Sequence[int]) -> str:
        return some([self.labels[variant] for variant in variants], "; ")


def recommend(
    workload: str | None,
    what: str,
    labels: Sequence[str],
    scores: Scores,
    fresh: Scores,
    standard: Standard,
    repeats: int = 0,
) -> Recommendation:
    """`repeats` counts the variants that are left out as equal to another."""
    contest = Contest(workload, what, labels, scores, fresh, standard)
    ranked = sorted(
        (variant for variant, rounds in scores.items() if len(rounds) >= FEWEST_TRIALS),
        key=lambda variant: -geometric_mean(scores[variant].values()),
    )
    if len(ranked) < 2:
        text = f"No setting is recommended {contest.where}: "
        text += "that takes three valid rounds of at least two variants that differ."
        return Recommendation(workload=workload, status="too-few-trials", variants=[], finalists=[], text=text)

    leader = ranked[0]
    leads = {other: lead for other in ranked[1:] if (lead := _lead(scores, leader, other))}
    beaten = [other for other, lead in leads.items() if contest.verdict(lead) == "better"]
    close = {other: lead for other, lead in leads.items() if other not in beaten}
    answer = Recommendation(workload=workload, status="tied", variants=[leader, *close], finalists=[], text="")
    if beaten:
        answer.finalists = [leader, beaten[0]]
        _with_rival(answer, contest, list(close.values()), pairs=comb(len(ranked), 2))
    elif _note_open_leads(answer, contest, list(close.values())):
        answer.text = f"There is too little evidence to say which variant is best {contest.where}. "
        answer.text += f"{labels[leader]} leads so far. {would_settle(answer.rounds_needed)}"
    else:
        bound = percent(max(abs(end) for lead in close.values() for end in lead.interval_percent or ()))
        others = labels[ranked[1]] if len(close) == 1 else f"the other {len(close)} variants"
        answer.text = f"No difference found {contest.where} between {labels[leader]} and {others}, within ±{bound}%."
    if left_out := len(labels) - repeats - len(ranked):
        answer.text += f" {counted(left_out, 'variant')} had too few valid trials to take part."
    return answer


def _note_open_leads(answer: Recommendation, contest: Contest, leads: Sequence[Estimate]) -> bool:
    """Whether any of these leads has too little evidence. If so the answer says how many rounds they need."""
    undecided = [lead for lead in leads if contest.verdict(lead) == "too-little-evidence"]
    if not undecided:
        return False
    needed = [trials_to_settle(lead, contest.standard) for lead in undecided]
    more = [count - lead.trials for count, lead in zip(needed, undecided, strict=True) if count]
    answer.status = "too-little-evidence"
    answer.rounds_needed = None if None in needed else max(filter(None, needed))
    answer.rounds_to_add = max(more, default=None)
    return True


def _with_rival(answer: Recommendation, contest: Contest, close: Sequence[Estimate], pairs: int) -> None:
    """The rival is the nearest variant that the leader beat. `close` are its leads over those that it did not."""
    leader, rival = answer.finalists
    first, second, where = contest.labels[leader], contest.labels[rival], contest.where
    again = _lead(contest.fresh, leader, rival)
    if again is None:
        answer.status = "unconfirmed"
        if close:
            answer.text = f"The best {where} is one of these, which the trials do not separate: "
            answer.text += f"{contest.names(answer.variants)}. {first} is ahead of {second}, "
        else:
            answer.text = f"{first} leads {where}, ahead of {second}, "
        answer.text += "but no fresh trials have confirmed that."
        return
    gain, source, outcome = again, "In fresh trials", contest.verdict(again)
    if outcome == "too-little-evidence":
        # All rounds can count if the lead would stand whichever two variants had come to be compared.
        both = {variant: {**contest.scores[variant], **contest.fresh[variant]} for variant in (leader, rival)}
        whole = _lead(both, leader, rival)
        if whole and contest.verdict(whole, 1 / pairs) == "better":
            gain, source, outcome = whole, f"Over all {whole.trials} rounds", "better"
    answer.gain_percent, answer.interval_percent = gain.percent, gain.interval_percent
    interval = gain.interval_percent or (0, 0)
    if outcome == "better":
        gave = f"gave {percent(gain.percent)}% more {contest.what} than {second} ({span(interval)})."
        if not close:
            answer.status, answer.text = "best", f"{first} is best {where}. {source} it {gave}"
        elif _note_open_leads(answer, contest, close):
            answer.text = f"The best {where} is one of these: {contest.names(answer.variants)}. {source} {first} {gave}"
            answer.text += f" There is too little evidence to tell which. {would_settle(answer.rounds_needed)}"
        else:
            answer.text = f"These are best {where}, and too close to separate: {contest.names(answer.variants)}. "
            answer.text += f"{source} {first} {gave}"
        return
    answer.variants.append(rival)
    showed = f"{signed(gain.percent)} {contest.what} ({between(interval)})"
    answer.text = f"{first} led {second} {where} in the first rounds, "
    if _note_open_leads(answer, contest, [again]):
        answer.text += f"and showed {showed} in fresh trials. That is too little evidence to recommend it. "
        answer.text += would_settle(answer.rounds_needed, "fresh round")
    else:
        answer.refuted = True
        answer.text += f"but fresh trials did not repeat that: they showed {showed}. No setting is recommended."
