"""What holds NVMe/TCP or NFS back: the initiator's queue size, or the server's threads."""

from collections.abc import Mapping

from iostrata_server.analysis.findings.cause import Cause, Lever
from iostrata_server.analysis.trials.division import Crossing
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.threads import blocked_threads, is_the_targets
from iostrata_spec.layers.base import Layer, Reported
from iostrata_spec.wording import counted, number

_NEARLY_ALL = 0.8


def served_limit(trial: Evidence, layer: Layer, settings: Mapping[str, Reported]) -> Cause | None:
    if not layer.on or trial.workload.is_paced:
        return None
    crossing = Crossing([trial], layer, settings)
    if queues := crossing.nvme_queues:
        return _queue_size(crossing, *queues)
    threads = settings.get(layer.on[0], {}).get("server threads")
    return _server_threads(crossing, int(threads)) if threads else None


def _queue_size(crossing: Crossing, size: int, queues: int) -> Cause | None:
    """A job submits to the queue of the CPU that it is on, and waits when that is full."""
    workload, held = crossing.trials[0].workload, crossing.held_while_busy
    limit = size * min(queues, workload.jobs)
    # With a scheduler, more wait in the device. Otherwise more means that the jobs moved among the queues.
    is_spread = held > 1.1 * limit and workload.jobs < queues
    if workload.in_flight < 1.25 * limit or held < _NEARLY_ALL * limit or is_spread:
        return None
    text = f"{workload.in_flight} requests were offered on {workload.name}, but the initiator's queue size is {size}, "
    text += "and it was full. A larger one helps only if the target can serve more at once."
    figures = {"offered": workload.in_flight, "held": held, "limit": limit}
    return Cause(text, figures, "queue", Lever(crossing.initiator.id, "queue_size", workload.in_flight * size / limit))


def _server_threads(crossing: Crossing, threads: int) -> Cause | None:
    """Each serves one call at a time, so they are all taken if all are blocked, or storage holds as many requests."""
    (trial,), mount = crossing.trials, crossing.initiator
    if not (calls := trial.transport_of(mount).calls):
        return None
    at_the_server, held = calls[1] / 1000 / crossing.seconds, crossing.behind()[1].waited_ms / 1000 / crossing.seconds
    blocked = (blocked_threads([trial], is_the_targets) or 0) if crossing.is_on_one_host else 0
    if _NEARLY_ALL * threads <= held <= 1.1 * threads:
        shown = f"its storage held {number(held)}"
    elif blocked >= _NEARLY_ALL * threads:
        shown = f"{number(min(blocked, threads))} of them were blocked on its storage"
    else:
        return None
    if at_the_server < 1.25 * threads:
        return None
    text = f"The NFS server had {number(at_the_server)} calls on {trial.workload.name} on average, but has only "
    text += f"{counted(threads, 'thread')}: {shown}. More threads help only if that can serve more at once."
    figures = {"offered": at_the_server, "limit": threads}
    return Cause(text, figures, "threads", Lever(mount.on[0], "threads", at_the_server))
