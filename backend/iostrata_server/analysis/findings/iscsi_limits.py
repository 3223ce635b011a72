"""What holds an iSCSI layer back: one of its queues, the device behind it, or the CPU."""

from iostrata_server.analysis.findings.cause import Case, Cause
from iostrata_server.analysis.trials.flow import members_flow
from iostrata_server.analysis.trials.threads import blocked_threads, is_throttled
from iostrata_spec.layers.base import Layer, QueueLimit
from iostrata_spec.layers.queues import throttling_target_us
from iostrata_spec.wording import number

# Work that passes between threads leaves short gaps even on a core that is the limit.
_LIMITING_CORE_PERCENT = 80
# Only under this is the CPU ruled out, since a short trial's start and end leave cores idle.
_IDLING_CORE_PERCENT = 60


def _on_a_san(case: Case, queue: QueueLimit) -> Cause | None:
    offered = case.trial.workload.in_flight
    if offered < 1.1 * queue.requests:
        return None
    text = f"{offered} requests were offered on {case.row.workload}, but {queue.description} {queue.requests}. "
    return Cause(f"{text}Whether the array would give more cannot be seen from here.", {"limit": queue.requests})


def _may_be_throttled(case: Case, layer: Layer) -> bool:
    trial = case.trial
    beneath = trial.variant.stack.all_beneath(layer)
    if trial.variant.build.hosts[layer.on[0]] == trial.step.host and blocked_threads([trial], is_throttled) == 0:
        return False
    return trial.workload.writes and any(throttling_target_us(case.settings.get(lower.id, {})) for lower in beneath)


def _full_by_its_own_counters(case: Case, layer: Layer, queue: QueueLimit) -> Cause | None:
    """For when the device behind does not hold the requests that were sent, as across a slow network."""
    trial, own = case.trial, case.flow.get(layer.id)
    offered, busy = trial.workload.in_flight, trial.busiest_core_percent
    # Any queue fills before a CPU that is the limit, or before throttled writes.
    if own is None or busy is None or busy >= _IDLING_CORE_PERCENT or _may_be_throttled(case, layer):
        return None
    if min(offered, own.queue_length) < 1.1 * queue.requests:
        return None
    text = f"{offered} requests were offered on {trial.workload.name}, but {queue.description} {queue.requests}: "
    text += f"{number(own.queue_length - queue.requests)} waited in the initiator on average."
    return Cause(text, {"offered": offered, "limit": queue.requests}, "queue")


def iscsi_limit(case: Case) -> Cause | None:
    trial, flow, stack = case.trial, case.flow, case.trial.variant.stack
    joined = case.layer.traits.joins_sessions
    layer = stack[case.layer.on[0]] if joined else case.layer
    limits = layer.queue_limits(case.settings)
    # A workload that sets its own pace offers fewer requests than its depth.
    if trial.workload.is_paced or not limits:
        return None
    tightest = min(limits, key=lambda queue: queue.requests)
    if not (behind := members_flow(layer, flow, stack)):
        return _full_by_its_own_counters(case, layer, tightest) if layer.on else _on_a_san(case, tightest)
    sessions = layer.session_count(case.settings.get(layer.id, {})) if joined else 1
    offered, held, limit = trial.workload.in_flight, behind[0].queue_length, tightest.requests * sessions
    # Under multipath, requests wait above the sessions, whose counters then show just what they have sent.
    sent = sum(device.queue_length for device in flow.values() if device.layer == layer.id) if joined else 0
    start = f"{offered} requests were offered on {trial.workload.name}"
    device = f"the device behind the target held {number(held)} on average"
    figures = {"offered": offered, "held": held, "limit": limit}
    # A write that is throttled behind the target holds up its whole connection, so any queue before it fills.
    may_be_throttled = _may_be_throttled(case, layer)
    sessions_are_full = 0.9 <= sent / limit <= 1.15 and not (may_be_throttled and held < limit / 2)
    if offered >= 1.1 * limit and (0.7 <= held / limit <= 1.15 or sessions_are_full):
        each = f" in each of {sessions} sessions" if sessions > 1 else ""
        return Cause(f"{start}, but {tightest.description} {tightest.requests}{each}: {device}.", figures, "queue")
    if not joined and (full := _full_by_its_own_counters(case, layer, tightest)):
        return full
    # Only among variants does it tell the reader something that no queue is in the way.
    if not trial.variant.plan.dimensions or offered == 1:
        return None
    if held >= 0.8 * offered:
        text = f"{start}, and {device}: the limit is that device at this depth, and no iSCSI queue."
        return Cause(text, figures, "device")
    if limit < offered:
        return None
    start += f" and the iSCSI queues had room for them all, but {device}"
    if (busy := trial.busiest_core_percent) is not None and busy >= _LIMITING_CORE_PERCENT:
        return Cause(f"{start} and a core was {busy:.0f}% busy: the limit is the CPU.", figures, "cpu")
    text = f"{start}: the rest were on their way, in the network or the software at its ends"
    throttled = ", or held back by the backing disk's writeback throttling (wbt_lat_usec)" if may_be_throttled else ""
    return Cause(f"{text}{throttled}.", figures, "path")
