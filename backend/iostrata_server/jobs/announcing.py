"""Decides what people are told when a run ends."""

from sqlalchemy import select, union_all
from sqlalchemy.orm import Session

from iostrata_server.analysis.result import Result
from iostrata_server.database import get_or_404, now
from iostrata_server.hosts.notices.delivery import is_wanted, tell
from iostrata_server.hosts.notices.models import NoticeEvent
from iostrata_server.hosts.schedules.firing import repeat
from iostrata_server.job_queue import enqueue_closing
from iostrata_server.reports.comparisons.compare import Comparison
from iostrata_server.reports.comparisons.service import ComparisonRequest, comparison_of
from iostrata_server.reports.groups.digests import digest_of
from iostrata_server.reports.groups.result import group_result, members_of
from iostrata_server.results.deriving import result_if_derivable, surviving_failed_analysis
from iostrata_server.store.hosts import LOST_AFTER, Host
from iostrata_server.store.origins import GroupRun, Origin
from iostrata_server.store.runs import Assignment, Run, Watch
from iostrata_spec.wording import some

_FAILED = ("failed", "interrupted")
_MOST_LINES = 5
_NO_RESULT = "Its result could not be derived, and the dashboard's log says why. Bundles still hold the raw output."


def announce_run(session: Session, run: Run) -> None:
    """Safe to repeat, since each notice has a key."""
    if run.ended_at is None:
        return
    origin = session.get(Origin, run.id)
    if origin and origin.repeats_run_id:
        _after_the_repeat(session, origin)
        return
    result = result_if_derivable(session, run)
    if origin and origin.group_run_id:
        enqueue_closing(session, origin.group_run_id)
        if result:
            digest_of(session, origin)
    else:
        _tell_the_end(session, run, result)
    if result and run.state == "succeeded" and run.launched:
        _tell_missed_objectives(session, run, result)
        with surviving_failed_analysis(session, f"the baseline of {run}"):
            _look_for_a_regression(session, run, origin)


def _key(event: NoticeEvent, run: Run) -> str:
    """A run that is resumed ends again."""
    return f"{event} {run.id} {run.ended_at and run.ended_at.timestamp()}"


def _named(run: Run) -> str:
    return f"{run.name} on {some(run.summary['hosts'])}"


def _tell_the_end(session: Session, run: Run, result: Result | None) -> None:
    failures = [own.failure["message"] for own in run.assignments if own.failure]
    failures += [watch.failure for watch in run.watches if watch.failure]
    failures += [f"Left on {own.host.name}: {leftover}" for own in run.assignments for leftover in own.leftovers]
    findings = [finding.text for finding in result.findings[:2]] if result else [_NO_RESULT]
    events: list[NoticeEvent] = ["failed", "ended"] if run.state in _FAILED or not result else ["ended"]
    outcome = run.state if run.state in ("succeeded", "failed") else f"was {run.state}"
    tell(session, events, _key("ended", run), f"{_named(run)} {outcome}", [*failures, *findings], f"/runs/{run.id}")


def _tell_missed_objectives(session: Session, run: Run, result: Result) -> None:
    if missed := [finding.text for finding in result.findings if finding.code == "objective-missed"]:
        title = f"{_named(run)} missed an objective"
        tell(
            session, ["objective-missed"], _key("objective-missed", run), title, missed[:_MOST_LINES], f"/runs/{run.id}"
        )


def _baseline_of(session: Session, run: Run, origin: Origin | None) -> int | None:
    """The pinned one, or else the first that its schedule made of the same thing."""
    alike = select(Run.id).where(Run.series == run.series, Run.id != run.id)
    if pinned := session.scalar(alike.where(Run.baseline)):
        return pinned
    if origin is None or origin.schedule_id is None:
        return None
    scheduled = alike.join(Origin).where(Origin.schedule_id == origin.schedule_id, Run.state == "succeeded")
    return session.scalar(scheduled.where(Run.id < run.id).order_by(Run.id).limit(1))


def _regression(session: Session, run: Run, origin: Origin | None) -> Comparison | None:
    base = _baseline_of(session, run, origin)
    comparison = comparison_of(session, ComparisonRequest(runs=[base, run.id], base=base)) if base else None
    return comparison if comparison and comparison.regression else None


def _look_for_a_regression(session: Session, run: Run, origin: Origin | None) -> None:
    if not is_wanted(session, "regression") or (comparison := _regression(session, run, origin)) is None:
        return
    if origin is None or origin.schedule_id is None:
        _tell_regression(session, run, comparison, "")
        return
    earlier = select(Origin).join(Run).where(Origin.schedule_id == origin.schedule_id, Origin.repeats_run_id.is_(None))
    earlier = earlier.where(Run.series == run.series, Run.state == "succeeded", Run.id < run.id)
    last = session.scalar(earlier.order_by(Run.id.desc()).limit(1))
    if last and last.regressed:  # it has not recovered since people were told
        origin.regressed = True
    elif not session.scalar(select(Origin).where(Origin.repeats_run_id == run.id)) and (why := repeat(session, origin)):
        origin.regressed = True
        _tell_regression(session, run, comparison, f"It could not be repeated, so it may be chance. {why}")


def _after_the_repeat(session: Session, again: Origin) -> None:
    first = session.get(Origin, again.repeats_run_id)
    if first is None or (comparison := _regression(session, first.run, first)) is None:
        return
    if again.run.state != "succeeded":
        note = f"Its repeat, run {again.run_id}, did not finish, so it may be chance."
    elif _regression(session, again.run, again):
        note = f"Its repeat, run {again.run_id}, is worse too."
    else:
        return
    first.regressed = True
    _tell_regression(session, first.run, comparison, note)


def _tell_regression(session: Session, run: Run, comparison: Comparison, note: str) -> None:
    worse = [finding.text for finding in comparison.findings if finding.tone == "worse"]
    base_at = [own.id for own in comparison.runs].index(comparison.base)
    changes = [
        f"{own.section} {own.name}, from {own.values[base_at] or 'none'} to {own.values[1 - base_at] or 'none'}"
        for own in comparison.differences
    ]
    changed = f"What changed: {some(changes, '; ', 6)}." if changes else "Nothing in the recorded set-up changed."
    title, path = (
        f"{_named(run)} is worse than its baseline",
        f"/compare?runs={comparison.base}-{run.id}&base={comparison.base}",
    )
    tell(session, ["regression"], _key("regression", run), title, [*worse[:_MOST_LINES], changed, note], path)


def close_group_if_done(session: Session, group_id: int) -> None:
    """A lost host holds nobody up. Its run still joins the page if it ends later.

    It takes the locks of the group's runs after the group's own, so the caller must hold none of them.
    """
    group = get_or_404(session, GroupRun, group_id, lock=True)
    unended = union_all(
        select(Assignment.run_id, Assignment.host_id).where(Assignment.state != "finished"),
        select(Watch.run_id, Watch.host_id).where(Watch.state != "ended"),
    ).subquery()
    active = (
        select(Origin.run_id).join(unended, unended.c.run_id == Origin.run_id).join(Host, Host.id == unended.c.host_id)
    )
    active = active.where(Origin.group_run_id == group_id, Host.seen_at > now() - LOST_AFTER)
    if group.ended_at or session.scalar(active.limit(1)):
        return
    group.ended_at = now()
    members = members_of(session, group)
    troubled = [member.host_name for member in members if member.run.state not in ("succeeded", "cancelled")]
    cancelled = [member.host_name for member in members if member.run.state == "cancelled"]
    lines = [_NO_RESULT]
    with surviving_failed_analysis(session, group):
        lines = [finding.text for finding in group_result(session, group).findings[:_MOST_LINES]]
    lines = [f"It was cancelled on {some(cancelled)}.", *lines] if cancelled else lines
    lines += [f"It failed, or did not end, on {some(troubled)}."] if troubled else []
    lines += [f"Left out: {some(list(group.left_out))}."] if group.left_out else []
    events: list[NoticeEvent] = ["failed", "ended"] if troubled or _NO_RESULT in lines else ["ended"]
    outcome = "has ended"
    if cancelled:
        outcome = "was cancelled" + f" on {len(cancelled)} of {len(members)} hosts" * (len(cancelled) < len(members))
    tell(session, events, f"group {group.id}", f"{group.name} on {group.label} {outcome}", lines, f"/groups/{group.id}")
