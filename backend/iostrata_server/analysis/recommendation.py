"""Which variant of a sweep is best.

The leader among many noisy variants is partly the luckiest, so its lead counts only once fresh trials repeat it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import comb
from statistics import geometric_mean

from iostrata_server.analysis.result import ObjectiveResult, Recommendation
from iostrata_server.analysis.standings import Standings
from iostrata_server.analysis.statistics.estimates import (
    FEWEST_TRIALS,
    Estimate,
    Standard,
    Verdict,
    by_round,
    trials_to_settle,
    verdict,
)
from iostrata_server.analysis.wording import between, excludes_zero, percent, signed, span, within
from iostrata_spec.wording import counted, some

# By variant, then by round.
Scores = Mapping[int, Mapping[int, float]]


def lead_of(scores: Scores, leader: int, other: int, is_sequential: bool = False) -> Estimate | None:
    lead = by_round(scores.get(other, {}), scores.get(leader, {}), is_sequential)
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
    higher_is_better: bool = True

    @property
    def where(self) -> str:
        return f"for {self.workload}" if self.workload else "overall"

    def verdict(self, lead: Estimate, share: float = 1) -> Verdict:
        return verdict(lead, self.higher_is_better, self.standard, share)

    def names(self, variants: Sequence[int]) -> str:
        return some([self.labels[variant] for variant in variants], "; ")


def overall(contests: Sequence[Contest]) -> Contest:
    """On the geometric mean over workloads, in the rounds in which all are valid. A latency counts as its inverse."""
    powers = [1 if contest.higher_is_better else -1 for contest in contests]

    def combined(workloads: Sequence[Scores]) -> Scores:
        return {
            variant: {
                number: geometric_mean(
                    scores[variant][number] ** power for scores, power in zip(workloads, powers, strict=True)
                )
                for number in rounds
                if all(number in scores.get(variant, {}) for scores in workloads)
            }
            for variant, rounds in workloads[0].items()
        }

    return Contest(
        workload=None,
        what="performance (the workloads' geometric mean)",
        labels=contests[0].labels,
        scores=combined([contest.scores for contest in contests]),
        fresh=combined([contest.fresh for contest in contests]),
        standard=contests[0].standard,
    )


def recommend(contest: Contest, objectives: Sequence[ObjectiveResult] = (), repeats: int = 0) -> Recommendation:
    """The objectives decide first. `repeats` counts the variants that are left out as equal to another."""
    entrants = [variant for variant, rounds in contest.scores.items() if len(rounds) >= FEWEST_TRIALS]
    answer = Recommendation(workload=contest.workload, status="too-few-trials", variants=[], finalists=[], text="")
    if len(entrants) < 2:
        answer.text = f"No setting is recommended {contest.where}: "
        answer.text += "that takes three valid rounds of at least two variants that differ."
        return answer
    standings = Standings(objectives, contest.labels, entrants)
    ahead, behind = standings.ahead, standings.behind
    if standings.all_miss:
        answer.status = "objectives-missed"
        answer.text = f"No variant is recommended {contest.where}, since none meets the objectives. "
        answer.text += standings.faults_of(entrants)
    elif len(ahead) == 1:
        _by_objectives_alone(answer, contest, standings)
    else:
        _by_score(answer, contest, ahead)
        if behind:
            answer.text += f" Objectives decide first. {standings.faults_of(behind)}"
        if doubts := standings.faults_of(answer.variants):
            answer.text += f" {doubts}"
    if left_out := len(contest.labels) - repeats - len(entrants):
        answer.text += f" {counted(left_out, 'variant')} had too few valid trials to take part."
    return answer


def _by_objectives_alone(answer: Recommendation, contest: Contest, standings: Standings) -> None:
    (leader,), behind = standings.ahead, standings.behind
    name, where = contest.labels[leader], contest.where
    if standings.titles(leader, "undecided"):
        answer.status = "too-little-evidence"
        answer.text = f"No variant is recommended {where}, since none is shown to meet the objectives. "
    elif all(standings.titles(variant, "missed") for variant in behind):
        answer.status, answer.variants = "best", [leader]
        answer.text = f"{name} is best {where}, since it alone meets the objectives. "
    else:
        answer.status, answer.variants = "too-little-evidence", [leader]
        answer.text = f"{name} leads {where}, since it alone is shown to meet the objectives. "
    answer.text += standings.faults_of([leader, *behind])


def _by_score(answer: Recommendation, contest: Contest, variants: Sequence[int]) -> None:
    labels, scores = contest.labels, contest.scores
    leader, *others = sorted(
        variants, key=lambda variant: geometric_mean(scores[variant].values()), reverse=contest.higher_is_better
    )
    is_sequential = contest.standard.is_sequential
    leads = {other: lead for other in others if (lead := lead_of(scores, leader, other, is_sequential))}
    beaten = [other for other, lead in leads.items() if contest.verdict(lead) == "better"]
    # Noise alone must not put a variant among the leaders, ahead of one that did better and was ruled out.
    close = {other: leads[other] for other in takewhile(lambda other: other not in beaten, leads)}
    stragglers = {other: lead for other, lead in leads.items() if other not in close and other not in beaten}
    answer.status, answer.variants = "tied", [leader, *close]
    if beaten:
        answer.finalists = [leader, beaten[0]]
        _with_rival(answer, contest, list(close.values()), stragglers, pairs=comb(len(variants), 2))
    elif _note_open_leads(answer, contest, list(close.values())):
        answer.text = f"There is too little evidence to say which variant is best {contest.where}. "
        # No leader is named: a p99 of all requests, as the table has it, can put them in another order than rounds do.
        nearest, lead = next(iter(close.items()))
        answer.text += f"Of the likeliest two, from {labels[nearest]}" if others[1:] else f"From {labels[nearest]}"
        answer.text += f" to {labels[leader]}, the change in {contest.what} is "
        answer.text += f"{between(lead.interval_percent or (0, 0))}."
    else:
        intervals = [lead.interval_percent or (0, 0) for lead in close.values()]
        bound = within(*intervals)
        pair = f"{labels[leader]} and {labels[others[0]] if len(close) == 1 else f'the other {len(close)} variants'}"
        answer.text = f"No difference found {contest.where} between {pair}, within {bound}."
        if any(map(excludes_zero, intervals)):
            answer.text = f"The difference {contest.where} between {pair} is too small to recommend one: "
            answer.text += f"it is within {bound}."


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


def _with_rival(
    answer: Recommendation, contest: Contest, close: Sequence[Estimate], stragglers: Mapping[int, Estimate], pairs: int
) -> None:
    """The rival is the nearest variant that the leader beat.

    `close` are its leads over those ahead of the rival, and `stragglers` over those behind it that it did not beat.
    """
    leader, rival = answer.finalists
    first, second, where = contest.labels[leader], contest.labels[rival], contest.where
    doubt = f" {contest.names(list(stragglers))} did worse than {second}, but varied too much to be ruled out."
    doubt = doubt if stragglers else ""
    again = lead_of(contest.fresh, leader, rival)
    if again is None:
        answer.status = "unconfirmed"
        if close:
            answer.text = f"These lead {where}, and the trials do not separate them: "
            answer.text += f"{contest.names(answer.variants)}. {first} is ahead of {second}, "
        else:
            answer.text = f"{first} leads {where}, ahead of {second}, "
        answer.text += f"but no fresh trials have confirmed that.{doubt}"
        return
    gain, source, outcome = again, "In fresh trials", contest.verdict(again)
    if outcome == "too-little-evidence":
        # All rounds can count if the lead would stand whichever two variants had come to be compared.
        both = {variant: {**contest.scores[variant], **contest.fresh[variant]} for variant in (leader, rival)}
        whole = lead_of(both, leader, rival, contest.standard.is_sequential)
        if whole and contest.verdict(whole, 1 / pairs) == "better":
            gain, source, outcome = whole, f"Over all {whole.trials} rounds", "better"
    interval, sign = gain.interval_percent or (0, 0), 1 if contest.higher_is_better else -1
    low, high = sorted(sign * end for end in interval)
    answer.gain_percent, answer.interval_percent = sign * gain.percent, (low, high)
    if outcome == "better":
        better = "more" if contest.higher_is_better else "lower"
        gave = f"gave {percent(abs(gain.percent))}% {better} {contest.what} than {second} ({span(interval)})."
        if stragglers:
            answer.status = "too-little-evidence"
            answer.text = f"{contest.names(answer.variants)} {'lead' if close else 'leads'} {where}. "
            answer.text += f"{source} {first if close else 'it'} {gave}{doubt}"
            _note_open_leads(answer, contest, [*close, *stragglers.values()])
        elif not close:
            answer.status, answer.text = "best", f"{first} is best {where}. {source} it {gave}"
        elif _note_open_leads(answer, contest, close):
            answer.text = f"The best {where} is one of these: {contest.names(answer.variants)}. {source} {first} {gave}"
            answer.text += " There is too little evidence to tell which."
        else:
            answer.text = f"These are best {where}, and too close to separate: {contest.names(answer.variants)}. "
            answer.text += f"{source} {first} {gave}"
        return
    answer.variants.append(rival)
    showed = f"{signed(gain.percent)} {contest.what} ({between(interval)})"
    answer.text = f"{first} led {second} {where} in the first rounds, "
    if _note_open_leads(answer, contest, [again]):
        answer.text += f"and showed {showed} in fresh trials. That is too little evidence to recommend it."
    else:
        answer.refuted = True
        answer.text += f"but fresh trials did not repeat that: they showed {showed}. No setting is recommended."
