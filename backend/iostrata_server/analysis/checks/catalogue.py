"""Every check's title and remedy."""

from collections.abc import Iterator

from iostrata_server.schema import View
from iostrata_spec.codes import Code


class FailedCheck(View):
    code: Code
    title: str
    # Keeps the trial out of every loss figure. Otherwise it only warns.
    invalidates: bool
    evidence: str
    remedy: str


_TEXTS = {
    "interrupted": ("Interrupted", "Run it again."),
    "fio-crashed": (
        "fio crashed or was killed",
        "This says nothing of the storage. After SIGKILL, look for the out-of-memory killer in the host's kernel log. "
        "Otherwise try the trial's job file with a newer fio.",
    ),
    "io-errors": ("I/O errors", "Look at fio's output and the host's kernel log, and fix the device or the job."),
    "ramp-overran": ("The ramp ended late", "Lengthen the trial, or look for what kept this load waiting."),
    "no-io": ("No I/O completed", "Lengthen the trial, or look for a stalled device."),
    "reads-not-from-device": (
        "Reads did not reach a device",
        "Use direct I/O at every layer, and fill the region first: unwritten space is read without a device.",
    ),
    "writes-not-flushed": (
        "Writes did not reach a device",
        "Use direct I/O at every layer, sync the writes, or use a region much larger than memory.",
    ),
    "served-from-memory": (
        "A cache answered in place of the disks",
        "Use a region large enough that the trial touches no block twice. For writes, keep sync on.",
    ),
    "zfs-cache": (
        "ZFS served it from memory",
        "For reads, measure in a scratch dataset with primarycache=metadata, which stops all caching of its data. "
        "For writes, sync them. On a dataset of ZFS 2.3 or later, direct I/O in multiples of the record size also "
        "reaches the disks.",
    ),
    "fsync-not-awaited": ("fio did not wait for fsync", "Use psync, with more jobs in place of depth."),
    "fsync-not-timed": ("fio cannot time this fsync", "Use psync, with more jobs in place of depth."),
    "foreign-io": ("Someone else's I/O", "Stop whatever else uses these devices, and run it again."),
    "background-sync": ("A RAID sync was running", "Let the sync finish first, unless its cost is the question."),
    "sync-ended": ("The sync ended too soon", "Make the volume larger, the trial shorter or the sync's cap lower."),
    "turns-differ": (
        "Short turns gave other figures than a whole trial",
        "A cache or a burst allowance may favour short trials, or the storage has drifted. "
        "The run goes on with turns of the full length.",
    ),
    "rebuild-ended": ("The rebuild went too fast", "Use larger disks or a shorter trial, or cap the sync's rate."),
    "cpu-bound": ("fio was CPU-bound", "Add jobs and lower the depth of each, so that the load spreads over cores."),
    "core-saturated": (
        "A core was saturated",
        "Spread the work: more jobs, sessions or queues, or pin jobs elsewhere.",
    ),
    "steal-time": ("The hypervisor took CPU time", "Use a quieter or dedicated machine."),
    "depth-not-reached": ("The depth was not reached", "Use libaio with direct I/O, or io_uring; or add jobs instead."),
    "latency-not-measured": ("Latency was not measured", "Run fio without gtod_reduce or disable_lat."),
    "in-flight-mismatch": (
        "IOPS × latency does not match the requests in flight",
        "Time was spent outside the latency that fio counts. Look for CPU limits or stalls, or lengthen the trial.",
    ),
    "iops-understated": (
        "fio's own IOPS figure is low",
        "The figure here includes them. In a longer trial the two agree.",
    ),
    "throughput-cliff": (
        "Throughput fell off a cliff",
        "A cache or burst allowance ran out. Precondition, or ramp for longer.",
    ),
    "throughput-drift": ("Throughput drifted", "Lengthen the ramp, or turn on steady state."),
    "jobs-uneven": ("Jobs ended unevenly", "Stop on time, so that every job runs for the whole trial."),
    "ran-on-alone": ("It ran on alone", "Give the workloads that run together the same runtime."),
    "not-together": (
        "The loads were not in step",
        "Lengthen the ramp, which must cover the difference between their starts.",
    ),
    "beside-invalid": (
        "A load beside it is invalid",
        "Fix that load first, since this one was to be measured beside it.",
    ),
    "other-load": (
        "Another load ran than the workload states",
        "The figures are those of the load that ran. Run it again, with the host's worker up to date.",
    ),
    "rate-not-reached": (
        "The rate was not reached",
        "This layer cannot keep up at this depth. Raise the depth, or add jobs.",
    ),
    "under-lowest-rate": ("Under the lowest rate", "This layer gives less than the workload needs."),
    "not-verified": ("Not all was verified", "Raise the time limit, which ends the reading back too."),
    "p99-beyond-range": ("The p99 is beyond fio's range", "No p99 is shown. Lower the depth, or use the mean."),
    "slow-member": ("A member is slow", "Check or replace that device, or leave it out of the stack."),
    "tcp-retransmits": ("TCP lost packets", "Look for drops on the interfaces and switches, and for unequal MTUs."),
    "kernel-errors": ("The kernel logged errors", "Look at the host's kernel log."),
}

Checks = Iterator[FailedCheck]


def failed_check(code: str, evidence: str, invalidates: bool = False) -> FailedCheck:
    title, remedy = _TEXTS[code]
    return FailedCheck(code=code, title=title, invalidates=invalidates, evidence=evidence, remedy=remedy)
