"""How a diagnosis begins, hears from its hosts and ends. It reserves no host. Callers hold its run's row lock."""

import secrets
from datetime import UTC, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import HTTPException
from pydantic import AfterValidator, Field, StringConstraints
from sqlalchemy import func, select
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import flag_modified

from iostrata_server.database import get_or_404, now, without_nul
from iostrata_server.job_queue import enqueue
from iostrata_server.recordings import watches
from iostrata_server.recordings.store import compact
from iostrata_server.results.listing import Summary, list_run, watch_key_of
from iostrata_server.store.enrolment import active_hosts, require_upgraded
from iostrata_server.store.hosts import Host
from iostrata_server.store.runs import Run, RunState, Watch
from iostrata_spec.diagnosis.bundle import name_of
from iostrata_spec.diagnosis.messages import (
    PAST_IS_OVER,
    PATH_HELP,
    PROBES_NEED_A_PATH,
    PastOrder,
    WatchedPath,
    WatchOrder,
    WatchReport,
    watchable_seconds,
)
from iostrata_spec.diagnosis.period import AT_HELP, FROM_HELP, TimeZone, period_of
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Recording
from iostrata_spec.inventory import Inventory
from iostrata_spec.model import Name, Spec, refusal, refuse_any
from iostrata_spec.planning.allowances import how_to_allow
from iostrata_spec.planning.host_limits import tracing_problems
from iostrata_spec.units import Seconds

MOST_WATCHES_ON_A_HOST = 16
_MOST_TARGETS = 64
# For a target's host to begin, and to send its last report.
_PATIENCE = timedelta(seconds=30)


Time = Annotated[str, StringConstraints(max_length=64)]


class DiagnosisRequest(Spec):
    host: Name | None = Field(None, description="If empty, the only host.")
    path: WatchedPath = Field(WHOLE_HOST, description=PATH_HELP)
    seconds: Annotated[Seconds, AfterValidator(watchable_seconds)] = 60
    probe: bool = Field(False, description="Then sends a few direct reads to each layer that the host allows.")
    tail: bool = Field(False, description="Traces each layer's p99, if the host allows that.")
    at: Time | None = Field(None, description=AT_HELP)
    since: Time | None = Field(None, description=FROM_HELP)
    until: Time | None = Field(None, description="Where `since` ends. The default is now.")
    time_zone: TimeZone | None = Field(None, description="Times are read and shown in it. By default, UTC.")


def _order_of(request: DiagnosisRequest) -> WatchOrder:
    zone = ZoneInfo(request.time_zone) if request.time_zone else None
    try:
        period = period_of(request.at, request.since, request.until, now(), zone or UTC)
        past = PastOrder.of(period, zone) if period else None
    except ValueError as error:
        raise refusal(str(error), "at" if request.at else "since") from None
    if past and (request.probe or request.tail):
        raise refusal(PAST_IS_OVER, "probe" if request.probe else "tail")
    seconds = past.seconds if past else request.seconds
    return WatchOrder(path=request.path, seconds=seconds, probe=request.probe, tail=request.tail, past=past)


def begin(session: Session, request: DiagnosisRequest, author: str) -> Run:
    host = chosen_host(session, request.host)
    require_upgraded([host])
    order = _order_of(request)
    inventory = Inventory.model_validate(host.inventory)
    refuse_any(tracing_problems([host.name] if request.tail else [], {host.name: inventory}))
    if request.probe and request.path == WHOLE_HOST:
        raise refusal(PROBES_NEED_A_PATH, "probe")
    if request.probe and not any(allowed.binds == "read_only_device" for allowed in inventory.allowed):
        raise refusal(f"{host.name} allows no reads. {how_to_allow('read_only_device', inventory)}", "probe")
    unfinished = select(func.count()).where(Watch.host_id == host.id, Watch.state != "ended")
    if (session.scalar(unfinished) or 0) >= MOST_WATCHES_ON_A_HOST:
        raise refusal(f"{host.name} has {MOST_WATCHES_ON_A_HOST} watches going, which is the limit. Stop one.", "host")
    run = _add_run(session, host, order, author)
    _add_watch(session, run, host, order, [])
    session.flush()
    return run


def _add_run(session: Session, host: Host, order: WatchOrder, author: str) -> Run:
    run = Run(
        token=secrets.token_hex(8),
        name=name_of(order, host.name),
        author=author,
        emulated=bool(host.inventory and host.inventory.get("emulated")),
        diagnosis=True,
        series=watch_key_of(host.name, order.path),
    )
    list_run(run, Summary.of_diagnosis([host.name], []))
    session.add(run)
    return run


def keep(session: Session, host: Host, recording: Recording, author: str) -> Run:
    """A run of a stretch of the past that the dashboard has already. Its host may be gone."""
    began_ms, seconds = recording.started_ms or 0, max(1, recording.intervals[-1].end_s)
    past = PastOrder(began_ms=began_ms, ended_ms=began_ms + round(1000 * seconds), zone=recording.zone)
    order = WatchOrder.model_construct(path=recording.path, seconds=seconds, past=past)
    run = _add_run(session, host, order, author)
    fields = {"host_name": host.name, "inventory": host.inventory, "order": order.model_dump()}
    session.add(watch := Watch(run=run, host=host, state="ended", **fields))
    session.flush()
    watches.append(session, watch, recording)
    run.state, run.started_at, run.ended_at = "succeeded", run.created_at, run.created_at
    enqueue(session, "analyse_run", run.id)
    return run


def chosen_host(session: Session, name: str | None) -> Host:
    hosts = [host for host in active_hosts(session, Host.name == name) or active_hosts(session) if host.inventory]
    chosen = [host for host in hosts if name is None or host.name.lower() == name.lower()]
    chosen = [host for host in chosen if host.name == name] or chosen
    if len(chosen) != 1:
        known = f"Choose from: {', '.join(host.name for host in hosts)}." if hosts else "No host is enrolled."
        raise refusal(f"{'Say which host.' if name is None else f'There is no host called “{name}”.'} {known}", "host")
    if not chosen[0].online:
        raise refusal(f"The worker on {chosen[0].name} is offline.", "host")
    return chosen[0]


def _add_watch(session: Session, run: Run, host: Host, order: WatchOrder, serves: list[str]) -> None:
    fields = {"host_name": host.name, "inventory": host.inventory, "order": order.model_dump(), "serves": serves}
    session.add(Watch(run=run, host=host, state="waiting", created_at=now(), **fields))
    host.watches_waiting = True
    flag_modified(host, "watches_waiting")  # a claim may be clearing it just now


def _unfinished(session: Session, host: Host) -> list[Watch]:
    """With their runs locked."""
    own = select(Watch).where(Watch.host_id == host.id, Watch.state != "ended").order_by(Watch.run_id)
    for run_id in session.scalars(own.with_only_columns(Watch.run_id)).all():
        get_or_404(session, Run, run_id, lock=True)
    return list(session.scalars(own.execution_options(populate_existing=True)))


def claim(session: Session, host: Host, running: list[int]) -> dict[int, WatchOrder]:
    for watch in _unfinished(session, host):
        if watch.state in ("watching", "probing") and watch.id not in running:
            _end_watch(session, watch, "interrupted", f"The worker on {host.name} stopped during the watch.")
    # With the host locked, no watch can be added between looking for them and saying that there are none.
    session.flush()
    get_or_404(session, Host, host.id, lock=True)
    waiting = session.scalars(select(Watch).where(Watch.host_id == host.id, Watch.state == "waiting")).all()
    host.watches_waiting = any(watch.id not in running for watch in waiting)
    return {watch.id: WatchOrder.model_validate(watch.order) for watch in waiting}


def abandon_watches_of(session: Session, host: Host, reason: str) -> None:
    for watch in _unfinished(session, host):
        _end_watch(session, watch, "interrupted", reason)


def hear(session: Session, host: Host, watch_id: int, report: WatchReport) -> float:
    """Returns for how many more seconds to watch."""
    run_id = session.scalar(select(Watch.run_id).where(Watch.id == watch_id, Watch.host_id == host.id))
    run = run_id and session.get(Run, run_id, with_for_update={"key_share": True})
    watch = next((own for own in run.watches if own.id == watch_id), None) if run else None
    if not run or watch is None or watch.state == "ended":
        raise HTTPException(410, f"Watch {watch_id} is over.")
    if host.needs_upgrading:
        _end_watch(session, watch, "interrupted", f"The worker on {host.name} needs upgrading.")
        return 0
    if report.recording:
        watches.append(session, watch, report.recording)
        if watch.started_at is None:
            watch.started_at = now() - timedelta(seconds=min(report.recording.seconds, watch.order["seconds"]))
            if watch is run.watches[0]:
                run.state, run.started_at = "running", max(watch.started_at, run.created_at)
                if not report.ended:
                    _follow_to_targets(session, run, report.recording)
    if report.ended:
        _end_watch(session, watch, "failed" if report.failure else "succeeded", without_nul(report.failure))
    elif watch.started_at:
        watch.state = "probing" if report.probing else "watching"
    return seconds_left(watch)


def _follow_to_targets(session: Session, run: Run, recording: Recording) -> None:
    initiators = [layer for layer in recording.layers if layer.export]
    order = WatchOrder.model_validate(run.watches[0].order)
    hosts = [host for host in active_hosts(session) if host.online and host.inventory] if initiators else []
    inventories = {host: Inventory.model_validate(host.inventory) for host in hosts if not host.needs_upgrading}
    served: dict[tuple[Host, str], list[str]] = {}
    for layer in initiators:
        serving = {
            (host, offered.path)
            for host, inventory in inventories.items()
            for offered in inventory.exports
            if offered.export == layer.export and offered.path.startswith("/") and offered.path.isprintable()
        }
        # Hosts that were cloned, or stand by for each other, give one name to different devices.
        if len(serving) == 1:
            served.setdefault(serving.pop(), []).append(layer.id)
    # The first host may have cut the stretch down to a slow spell.
    began_ms = recording.started_ms or 0
    stretch = (
        {"began_ms": began_ms, "ended_ms": began_ms + round(1000 * recording.past.seconds)} if recording.past else {}
    )
    past = order.past and order.past.model_copy(update=stretch | {"at_ms": None})
    for (host, path), layers in list(served.items())[:_MOST_TARGETS]:
        tail = order.tail and not inventories[host].tracing_problems
        _add_watch(session, run, host, WatchOrder(path=path, seconds=order.seconds, tail=tail, past=past), layers)
        run.emulated = run.emulated or inventories[host].emulated


def seconds_left(watch: Watch) -> float:
    """All of a run's hosts stop together, once the last to begin has been watched for the whole time."""
    first, *targets = watch.run.watches
    if first.order.get("past"):
        awaited = (own for own in targets if own.state != "ended" and now() < own.created_at + _PATIENCE)
        return 2 * (watch is first and any(awaited))
    length = timedelta(seconds=first.order["seconds"])
    starting = [target for target in targets if target.state == "waiting" and now() < target.created_at + _PATIENCE]
    begun = [own.started_at for own in (first, *targets) if own.started_at and not own.failure]
    left = (now() if starting else max(begun, default=now())) + length - now()
    # The first ends the run, so it goes on until the others' last reports are in.
    if watch is first and left > -_PATIENCE and any(target.state == "watching" for target in targets):
        return max(1, left.total_seconds())
    return max(0, left.total_seconds())


def _end_watch(session: Session, watch: Watch, state: RunState, failure: str | None) -> None:
    watch.state, watch.failure = "ended", failure
    if watch is watch.run.watches[0]:
        end(session, watch.run, state)


def end(session: Session, run: Run, state: RunState) -> None:
    """It keeps what its hosts have reported. Their workers stop when their next reports are refused."""
    for watch in run.watches:
        watch.state = "ended"
    run.state, run.ended_at = state, max(now(), run.started_at or run.created_at)
    run.revision += 1
    compact(session, run)
    enqueue(session, "analyse_run", run.id)
    enqueue(session, "announce_run", run.id)
