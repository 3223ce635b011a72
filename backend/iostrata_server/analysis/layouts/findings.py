"""What a ranking of layouts comes to: a winner, or the trade that is left."""

from collections.abc import Iterator, Sequence

from iostrata_server.analysis.layouts.ranked import Ranked
from iostrata_server.analysis.layouts.ranking import has_more_room, lead_and_verdict, meets_all
from iostrata_server.analysis.recommendation import Contest
from iostrata_server.analysis.wording import percent, span
from iostrata_spec.findings import Finding
from iostrata_spec.units import format_size
from iostrata_spec.wording import counted, some

_MOST_TRADES = 3


def layout_finding(ranking: Sequence[Ranked], overall: Contest, contests: Sequence[Contest]) -> Iterator[Finding]:
    """`contests` has one for each workload."""
    if not any(overall.scores.values()):
        return
    allowed = [layout for layout in ranking if not layout.ruled_out]
    ruled_out = [f"{layout.title} {layout.ruled_out}" for layout in ranking if layout.ruled_out]
    if not allowed:
        yield Finding(code="layout", tone="worse", text=f"No layout does what was asked: {some(ruled_out, '; ')}.")
        return
    best, *others = allowed
    is_alone = not best.is_open and all(layout.rank > best.rank for layout in others)
    trades = list(_trades(allowed, contests))[:_MOST_TRADES]
    sentences = [_lead(allowed, overall), *_misses(best)]
    if trades:
        sentences.append(f"The trade that is left: {'; '.join(trades)}.")
    elif is_alone and others and not meets_all(best):
        sentences.append("It wins, since no other that does what was asked has more capacity or survives more.")
    if ruled_out:
        sentences.append(f"Ruled out: {some(ruled_out, '; ')}.")
    if healthy_only := [layout.title for layout in allowed if layout.failures_survived and not layout.has_array]:
        names = some(healthy_only, "; ")
        sentences.append(f"Measured only when healthy, since a run fails and rebuilds only md arrays: {names}.")
    figures = {"usable_bytes": best.usable_bytes, "failures_survived": best.failures_survived}
    tone = "better" if is_alone else "neutral"
    yield Finding(code="layout", tone=tone, text=" ".join(sentences), variant=best.variant, figures=figures)


def _lead(allowed: Sequence[Ranked], overall: Contest) -> str:
    best, *others = allowed
    names = some([layout.title for layout in allowed if layout.rank == best.rank], "; ")
    if not others:
        return f"{best.title} is the only layout that {'does what was asked' if meets_all(best) else 'is left'}."
    if meets_all(best):
        states = "healthy, degraded and rebuilding" if best.rebuild_seconds else "in each state that was measured"
        if not meets_all(others[0]):
            return f"{best.title} wins: it alone is shown to meet the objectives {states}."
        if has_more_room(best, others[0]):
            room = format_size(best.usable_bytes)
            return f"{best.title} wins: of those that meet the objectives {states}, it has the most capacity, {room}."
    if best.is_open:
        return f"There is too little evidence to say which of these is fastest: {names}."
    if others[0].rank == best.rank:
        return f"These are fastest, and no difference was found between them: {names}."
    lead, verdict = lead_and_verdict(overall, best, others[0])
    if verdict != "better" or not lead or not lead.interval_percent:
        return f"{best.title} comes first, since it is shown to meet the most objectives."
    ahead = f"{percent(abs(lead.percent))}% {'more' if overall.higher_is_better else 'lower'} {overall.what}"
    return f"{best.title} is fastest when healthy, with {ahead} than {others[0].title} ({span(lead.interval_percent)})."


def _misses(best: Ranked) -> Iterator[str]:
    for verdict, words in (("missed", "misses an objective"), ("undecided", "has an objective undecided")):
        if where := [f"on {own.workload}, {own.state}" for own in best.figures if own.objectives == verdict]:
            yield f"{best.title} {words} {some(where, '; ')}."


def _trades(allowed: Sequence[Ranked], contests: Sequence[Contest]) -> Iterator[str]:
    """Each advantage over the first layout that no layout ranked higher has too."""
    best, told = allowed[0], set[str | None]()
    rivals = [layout for layout in allowed if meets_all(layout)] if meets_all(best) else allowed
    for place, layout in enumerate(rivals[1:], 1):
        gains = []
        if all(_offers_more(layout, higher) for higher in rivals[:place]):
            if has_more_room(layout, best):
                gains.append(f"has {format_size(layout.usable_bytes)} against {format_size(best.usable_bytes)}")
            if layout.failures_survived > best.failures_survived:
                survived = counted(layout.failures_survived, "disk failure")
                gains.append(f"survives {survived} against {best.failures_survived or 'none'}")
        for contest in () if meets_all(best) else contests:
            lead, verdict = lead_and_verdict(contest, layout, best)
            if lead and verdict == "better" and contest.workload not in told:
                told.add(contest.workload)
                better = "more" if contest.higher_is_better else "lower"
                gains.append(f"gives {percent(abs(lead.percent))}% {better} {contest.what} on {contest.workload}")
        if gains:
            yield f"{layout.title} {' and '.join(gains)}"


def _offers_more(layout: Ranked, other: Ranked) -> bool:
    return has_more_room(layout, other) or layout.failures_survived > other.failures_survived
