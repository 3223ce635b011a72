"""What trials' threads show: whose work the CPU time was, and where the target's threads were blocked."""

import re
from collections.abc import Callable, Sequence

from iostrata_server.analysis.layer_cost import Part
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_spec.protocol.events import Blocked

_THREADS_OF: dict[Part, re.Pattern[str]] = {
    "initiator": re.compile(r"iscsi_q_|nvme_tcp|rpciod|xprtiod|nfsiod|NFSv4"),
    "target": re.compile(r"iscsi_t[rt]x|target_(completion|submission)|nvmet|nfsd"),
}
# The time of ksoftirqd is among the soft interrupts'. The others keep house, mostly whatever the load.
_LEFT_OUT = re.compile(r"ksoftirqd|rcu|events|migration|mm_percpu|khugepaged|kcompactd|ksmd|kauditd|watchdog|vhost-")
_FEWEST_SAMPLES, _FEWEST_TO_SPLIT = 3, 10
# Of the samples, those that must find a write throttled for that to count.
LEAST_THROTTLED = 0.2


def part_of(thread: str) -> Part:
    return next((part for part, pattern in _THREADS_OF.items() if pattern.match(thread)), "device")


def cpu_by_part(trial: Evidence) -> dict[Part, float] | None:
    """In µs for each request, without fio's start and end, the worker, or any other program.

    fio's jobs count as the initiator's, soft interrupts as the network's, and all else in the kernel as the device's.
    """
    threads, report = trial.threads_seen, trial.report
    # With offload, fio's report leaves out the threads that submit.
    if not (threads and report and trial.figures and trial.has_the_counters_to_itself) or trial.workload.offload:
        return None
    used_us: dict[Part, float] = {"initiator": 0, "network": 0, "target": 0, "device": 0}
    for work in threads.kernel:
        used_us[part_of(work.name)] += 0 if _LEFT_OUT.match(work.name) else work.cpu_us
    # Most kernels charge an interrupt to the thread that it lands on. The host's total shows how much they did not.
    interrupts_us = sum(threads.interrupts_us)
    in_kernel_us = sum(work.cpu_us for work in threads.kernel if work.name != "ksoftirqd")
    uncharged_us = min(interrupts_us, max(0, threads.busy_us - threads.processes_us - in_kernel_us))
    counted = _share_that_fio_counted(trial)
    used_us = {part: counted * us for part, us in used_us.items()}
    used_us["initiator"] += 10 * report.cpu_percent * report.job_runtime_ms + threads.helpers_us
    in_threads_us = sum(used_us.values())
    # Those that landed on fio's start or on the worker are no request's.
    share = min(1, in_threads_us / (threads.processes_us + in_kernel_us or 1))
    charged_us = min(in_threads_us, share * (interrupts_us - uncharged_us))
    used_us = {part: us - charged_us * us / (in_threads_us or 1) for part, us in used_us.items()}
    hard_us, soft_us = (
        (charged_us + counted * uncharged_us) * us / (interrupts_us or 1) for us in threads.interrupts_us
    )
    used_us["device"] += hard_us
    used_us["network"] += soft_us
    # Unlike fio's own count, this takes in the requests that were in flight as a ramp ended.
    requests = trial.figures["iops"] * trial.runtime_ms / 1000
    return {part: us / requests for part, us in used_us.items()}


def tells_the_ends_apart(trials: Sequence[Evidence]) -> bool:
    """NVMe's initiator and target share the kernel's workers, whose time is split by samples."""
    seen = [threads for trial in trials if (threads := trial.threads_seen)]
    shares_workers = any(work.name.startswith(("nvme_tcp", "nvmet")) for threads in seen for work in threads.kernel)
    return not shares_workers or sum(threads.samples for threads in seen) >= _FEWEST_TO_SPLIT


def _share_that_fio_counted(trial: Evidence) -> float:
    """The clocks take in as much of a ramp as fio took to start."""
    asked, charged = trial.asked_bytes(written=False) + trial.asked_bytes(written=True), sum(trial.charged_bytes or ())
    return min(1, asked / charged) if asked and charged and trial.group.direct else 1


def blocked_threads(trials: Sequence[Evidence], counts: Callable[[Blocked], bool]) -> float | None:
    """Their mean number. None where the threads were hardly looked at."""
    seen = [threads for trial in trials if (threads := trial.threads_seen)]
    if (samples := sum(threads.samples for threads in seen)) < _FEWEST_SAMPLES:
        return None
    return sum(own.threads * threads.samples for threads in seen for own in filter(counts, threads.blocked)) / samples


def is_the_targets(blocked: Blocked) -> bool:
    return part_of(blocked.name or "") == "target"


def is_throttled(blocked: Blocked) -> bool:
    return "wbt_wait" in blocked.frames
