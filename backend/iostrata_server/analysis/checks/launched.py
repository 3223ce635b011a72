"""Whether a trial's number can be believed. Each check gives its evidence and a remedy."""

import os
from collections.abc import Callable, Mapping
from itertools import product
from statistics import fmean, linear_regression

from iostrata_server.analysis.checks.catalogue import Checks, FailedCheck, failed_check
from iostrata_server.analysis.checks.rates import rate_checks
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.figures import TOP_BUCKET_US, histograms_of, percentiles_us, requests_of
from iostrata_server.analysis.wording import percent
from iostrata_server.formats.fio_json import FioReport
from iostrata_spec.layers.base import PORTAL_BINDS, Reported
from iostrata_spec.processes import ended_by_signal
from iostrata_spec.units import MIB, format_size
from iostrata_spec.wording import duration, number
from iostrata_spec.workloads import zfs

LEAST_ARRIVING = 0.9
_MOST_FOREIGN = 0.1
# udev and LVM read this much when they probe a device.
_PROBING_BYTES = 4 * MIB
BUSY_PERCENT = 90
_MOST_STEAL_PERCENT = 5
_FEWEST_SAMPLES = 6
_MOST_OUTSIDE_THE_WINDOW = 0.01
_TIMER_SLACK_MS = 100


def failed_checks(trial: Evidence, read_back: Mapping[str, Reported] | None = None) -> list[FailedCheck]:
    """`read_back` is what the kernel reported of each layer."""
    found = [*_completion(trial)]
    if trial.report and not found:  # the figures of a broken trial would only raise false alarms
        found += [failed for check in _CHECKS for failed in check(trial, trial.report)]
        found += _zfs_cache(trial, read_back or {})
    if trial.kernel_errors:
        found.append(failed_check("kernel-errors", f"The first was: {trial.kernel_errors[0]}"))
    return found


def _completion(trial: Evidence) -> Checks:
    report, workload = trial.report, trial.workload
    timed = workload.stop == "time" and not trial.variant.point(trial.step.point).first_touch
    if trial.interrupted:
        yield failed_check("interrupted", "fio was stopped before the trial's end.", True)
    elif trial.status < 0:
        last_words = "".join(f" Its last message was: {line}" for line in trial.errors.strip().splitlines()[-1:])
        yield failed_check("fio-crashed", f"fio {ended_by_signal(-trial.status)}.{last_words}", True)
    elif report and report.error:
        yield failed_check(
            "io-errors", f"fio stopped with error {report.error}: {os.strerror(report.error % 4096)}.", True
        )
    elif report and not trial.status and not trial.figures:
        yield failed_check("no-io", "fio ended normally, but no request completed in the counted time.", True)
    elif trial.status or not trial.figures or any(own.report and own.report.error for own in trial.of_each_workload):
        yield failed_check("io-errors", f"fio ended with status {trial.status}, and no complete result.", True)
    elif timed and trial.runtime_ms < 900 * workload.runtime_s:
        counted = f"{trial.runtime_ms / 1000:.1f} s of {workload.runtime_s}"
        if _had_its_full_time(trial):  # fio sees that its ramp is over only between requests
            yield failed_check("ramp-overran", f"It ran for the whole trial, but fio counted only {counted}.", True)
        else:  # fio can exit with 0 after a job was killed
            yield failed_check("interrupted", f"It ran for {counted}.", True)


def _had_its_full_time(trial: Evidence) -> bool:
    """The worker stops the loads of a scenario, and does so early if one of them ends."""
    if trial.began_ms is None or trial.stopped_ms is None:
        return False
    return trial.stopped_ms - trial.began_ms >= 1000 * trial.group.longest_s - _TIMER_SLACK_MS


def _arrival(trial: Evidence, report: FioReport) -> Checks:
    for code, noun, direction in (
        ("reads-not-from-device", "reads", report.read),
        ("writes-not-flushed", "writes", report.write),
    ):
        if (arrived := trial.arrived(direction is report.write)) and arrived[0] < LEAST_ARRIVING:
            share, level = arrived
            sizes = f"{format_size(share * direction.bytes)} of {format_size(direction.bytes)}"
            evidence = f"{100 * share:.1f}% of {noun} reached {trial.title(level)} ({sizes})."
            asking = [own.asked_bytes(direction is report.write) for own in trial.all_through(level)]
            if sum(map(bool, asking)) > 1:
                seen = level.written_bytes if direction is report.write else level.read_bytes
                whose = "of the loads" if trial.beside else f"in {trial.group.name}"
                evidence = f"{format_size(seen)} of the {format_size(sum(asking))} of {noun} {whose} reached "
                evidence += f"{trial.title(level)}. The counters cannot tell which workload's are missing."
            if caches := trial.caches_above(level):
                if direction is report.read and level.read_factor > 1:
                    evidence = f"{100 * share:.1f}% of the blocks that were read came from {trial.title(level)}."
                code = "served-from-memory"
                compressed = ", or were compressed" if trial.workload.compressible_percent else ""
                evidence += f" The rest went no further than {' or '.join(caches)}{compressed}."
            yield failed_check(code, evidence, True)


def _zfs_cache(trial: Evidence, read_back: Mapping[str, Reported]) -> Checks:
    """A dataset has no counters, and a zvol's lie above the cache, so this goes by their settings."""
    stack, workload = trial.variant.stack, trial.workload
    driven = [stack[layer_id] for layer_id in trial.step.layers]
    sources = (lower for layer in driven for lower in (layer, *stack.all_beneath(layer)) if not lower.on)
    directions = [writes for writes in (False, True) if (workload.writes if writes else workload.read_percent)]
    for source, writes in product(sources, directions):
        settings = read_back.get(source.id, {})
        if zfs.is_zfs(settings) and (reason := zfs.why_through_memory(settings, workload, writes)):
            outcome = "took the writes into its cache" if writes else "could answer the reads from its cache"
            yield failed_check(
                "zfs-cache", f"{reason}, so under {trial.variant.layer_title(source)} it {outcome}.", True
            )
            return


def libaio_fsync_checks(overlaps_fsync: bool | None, fio_version: str | None) -> Checks:
    fio = (fio_version or "").replace("-", " ", 1)
    if overlaps_fsync:
        evidence = f"{fio} goes on writing while libaio's fsync is pending, so it can show several times the IOPS"
        yield failed_check("fsync-not-awaited", f"{evidence} of a program that waits, or of fio before 3.41.")
    elif overlaps_fsync is False:
        evidence = f"{fio} times libaio's fsync from the wrong moment, so no time is shown for it."
        yield failed_check("fsync-not-timed", f"{evidence} IOPS and throughput include the wait.")


def _fsync(trial: Evidence, report: FioReport) -> Checks:
    return libaio_fsync_checks(trial.overlaps_fsync, report.version)


def _foreign_io(trial: Evidence, report: FioReport) -> Checks:
    if trial.variant.point(trial.step.point).damage:  # the members also move what stands in for the failed one
        return
    for level in trial.levels:
        sharing = [(trial, level), *trial.sharing(level)]
        if not level.exact or not all(own_level.unamplified for _, own_level in sharing):
            continue
        loads = [load for load, _ in sharing]
        workloads = [own for load in loads for own in load.of_each_workload]
        read, written = (sum(_moved_by_fio(load, way) for load in loads) for way in (False, True))
        asked = sum(own.asked_bytes(False) + own.asked_bytes(True) for own in workloads)
        in_flight = sum(own.workload.in_flight * own.workload.largest_block_bytes for own in workloads)
        # fio opens a device once to size it and once to run. If for writing, udev probes a mapped one after each.
        written_to = (layer_id for load in loads if load.group.destroys_data for layer_id in load.step.layers)
        probing = _PROBING_BYTES * max(1, 2 * sum(bool(trial.variant.stack[own].on) for own in written_to))
        extra = max(0, level.read_bytes - read) + max(0, level.written_bytes - written)
        if extra > _MOST_FOREIGN * asked + probing + in_flight:
            evidence = f"fio moved {format_size(asked)}, and {trial.title(level)} {format_size(extra)} more than that."
            yield failed_check("foreign-io", evidence, True)
            return


def _moved_by_fio(trial: Evidence, written: bool) -> float:
    """While the counters ran. They take in the end of a ramp, which may have been far faster than the counted time."""
    workloads = trial.of_each_workload
    asked = sum(workload.asked_bytes(written) for workload in workloads)
    charged = trial.charged_bytes[written] if trial.charged_bytes else 0
    if charged and charged >= LEAST_ARRIVING * asked:
        return max(charged, asked)
    return sum(workload.asked_bytes(written) * _ramp_allowance(workload) for workload in workloads)


def _ramp_allowance(trial: Evidence) -> float:
    """Without the kernel's count, the ramp is taken at the counted rate, for as long as the counters saw it."""
    if trial.variant.point(trial.step.point).first_touch or not trial.workload.counted_ramp_s:
        return 1
    starting_ms = max(0, trial.ended_ms - trial.counted_from_ms - trial.span_ms)
    ramping_ms = min(1000 * trial.workload.ramp_s, trial.counted_span_ms[0])
    return 1 + (starting_ms + ramping_ms) / max(1, trial.runtime_ms)


def _company(trial: Evidence, report: FioReport) -> Checks:
    """Those that start late are meant to."""
    if others := [own.counted_span_ms[1] for own in trial.of_each_workload if own.place != trial.place]:
        alone_ms = min(trial.runtime_ms, trial.counted_span_ms[1] - max(others))
        if alone_ms > 0.15 * trial.runtime_ms:
            share = 100 * alone_ms / trial.runtime_ms
            yield failed_check("ran-on-alone", f"The others had ended for the last {share:.0f}% of its time.")


def _common_window(trial: Evidence, report: FioReport) -> Checks:
    if not trial.beside or not trial.stopped_ms:
        return
    loads = [trial, *trial.beside]
    # fio's own clock also counts the time in which its queue drains, so that estimate errs towards late.
    began = [load.began_ms or load.ended_ms - load.span_ms - 1000 * load.group.ramp_s for load in loads]
    early_ms = max(0, max(began) - began[0] - 1000 * trial.group.ramp_s)
    late_ms = trial.stopped_ms - min(load.stopped_ms or trial.stopped_ms for load in loads)
    if max(early_ms, late_ms) > max(_TIMER_SLACK_MS, _MOST_OUTSIDE_THE_WINDOW * trial.span_ms):
        when = "before the last had begun" if early_ms > late_ms else "after the first had stopped"
        yield failed_check("not-together", f"It counted for {duration(1000 * max(early_ms, late_ms))} {when}.", True)


def _retransmits(trial: Evidence, report: FioReport) -> Checks:
    stack = trial.variant.stack
    driven = (stack[layer_id] for layer_id in trial.step.layers)
    is_remote = any(
        own.binds in ("host", *PORTAL_BINDS) for layer in driven for own in (layer, *stack.all_beneath(layer))
    )
    sent, resent = trial.tcp_segments or (0, 0)
    if is_remote and resent >= max(10, sent / 200):
        yield failed_check(
            "tcp-retransmits", f"{trial.step.host} sent {resent:,} segments again, beside {sent:,} new ones."
        )


def _background_sync(trial: Evidence, report: FioReport) -> Checks:
    layers = trial.variant.stack.by_id
    followed = trial.variant.synced_layer
    if followed and trial.variant.point(trial.step.point).layers == [followed.id] and followed.id not in trial.syncing:
        yield failed_check("sync-ended", "The sync was over before the trial was.", True)
    rebuilding = trial.variant.build.array if trial.variant.point(trial.step.point).damage == "rebuilding" else None
    if rebuilding and rebuilding not in trial.syncing:
        yield failed_check("rebuild-ended", "It got as far as the trial's data, which was then healthy again.", True)
    for name in trial.syncing:
        if name in (followed and followed.id, rebuilding):
            continue
        if name in layers:
            yield failed_check(
                "background-sync", f"{trial.variant.layer_title(layers[name])} was still syncing, as chosen."
            )
        else:
            yield failed_check("background-sync", f"The host's array {name} was syncing or scrubbing.", True)


def _cpu(trial: Evidence, report: FioReport) -> Checks:
    ticks = trial.cpu_ticks
    total = sum(ticks.get(state, 0) for state in ("user", "system", "iowait", "steal", "idle"))
    if report.cpu_percent >= BUSY_PERCENT:
        yield failed_check(
            "cpu-bound", f"Each job used {min(100, report.cpu_percent):.0f}% of a core, so this measures the CPU."
        )
    elif (busy := trial.busiest_core_percent or 0) >= BUSY_PERCENT:
        yield failed_check("core-saturated", f"One core was {busy:.0f}% busy, mostly outside any one fio job.")
    if total and (steal := 100 * ticks["steal"] / total) >= _MOST_STEAL_PERCENT:
        yield failed_check("steal-time", f"{steal:.0f}% of CPU time was stolen.")


def _queueing(trial: Evidence, report: FioReport) -> Checks:
    workload, figures = trial.workload, trial.figures
    if "lat_mean_us" not in figures:
        yield failed_check("latency-not-measured", "fio reported no latency.")
        return
    # These keep the queue short on purpose, or hide it from fio's own count.
    if (
        workload.is_paced
        or workload.depth_low
        or workload.offload
        or workload.trim != "none"
        or workload.verify != "none"
    ):
        return
    if workload.submit_batch not in (None, 1) or workload.reap_least not in (None, 1):
        return
    offered, in_flight = workload.depth * workload.jobs, figures["iops"] * figures["lat_mean_us"] / 1e6
    band = max(depth for depth in report.depth_percent if depth <= workload.depth)
    reached = sum(share for depth, share in report.depth_percent.items() if depth >= band)
    if reached < 50:
        yield failed_check(
            "depth-not-reached", f"Depth {workload.depth} was asked for, and {reached:.0f}% of requests came near it."
        )
    # fio's latency leaves out the wait for a sync.
    elif workload.in_flight == offered and not report.sync_mean_ns and not 0.7 <= in_flight / offered <= 1.2:
        yield failed_check(
            "in-flight-mismatch", f"IOPS × mean latency is {number(in_flight)}, and {offered} were offered."
        )


def _ramp_edge(trial: Evidence, report: FioReport) -> Checks:
    """Says why fio's output differs from the figure that is shown."""
    counted = sum(direction.ios for direction in report.directions)
    missed = sum(requests_of(direction, report, trial.workload) for direction in report.directions) - counted
    if missed > 0.03 * counted:
        share = percent(100 * missed / (counted + missed))
        evidence = f"fio leaves out {missed} requests that were in flight as the ramp ended ({share}%)."
        yield failed_check("iops-understated", f"{evidence} They are counted here.")


def _steadiness(trial: Evidence, report: FioReport) -> Checks:
    # A page cache passes I/O on in bursts, so the devices would say nothing about the job.
    # Chance arrivals and pauses are uneven by design, and verifying ends with reads.
    group = trial.group
    is_even = all(own.arrivals == "even" and not own.think_us and own.verify == "none" for own in group.workloads)
    schedules = {(own.start_delay_s, own.stop, own.longest_s) for own in group.workloads}
    in_step = not group.is_several or (len(schedules) == 1 and trial.workload.stop == "time")
    rates = trial.top_bytes_per_s if group.direct and is_even and in_step else []
    if len(rates) < _FEWEST_SAMPLES or not any(rates):
        return
    cuts = range(2, len(rates) - 1, max(1, len(rates) // 200))
    cut = min(cuts, key=lambda at: fmean(rates[at:]) / (fmean(rates[:at]) or 1))
    before, after = fmean(rates[:cut]), fmean(rates[cut:])
    drift = linear_regression(range(len(rates)), rates).slope * (len(rates) - 1) / fmean(rates)
    if after < before / 2:
        yield failed_check(
            "throughput-cliff", f"After about {cut} s it fell from {format_size(before)}/s to {format_size(after)}/s."
        )
    elif abs(drift) > 0.2:
        yield failed_check(
            "throughput-drift",
            f"It {'rose' if drift > 0 else 'fell'} by {percent(abs(100 * drift))}% during the trial.",
        )


def _evenness(trial: Evidence, report: FioReport) -> Checks:
    share = report.job_runtime_ms / trial.workload.jobs / max(1, trial.runtime_ms)
    if trial.workload.jobs > 1 and share < 0.85:
        yield failed_check("jobs-uneven", f"The average job ran for {100 * share:.0f}% as long as the last one.")


def _verified(trial: Evidence, report: FioReport) -> Checks:
    region_bytes = min(report.write.bytes, trial.workload.region_bytes)
    if trial.workload.verify != "none" and report.read.bytes < LEAST_ARRIVING * region_bytes:
        yield failed_check(
            "not-verified", f"fio read back {format_size(report.read.bytes)} of {format_size(region_bytes)}."
        )


def _beyond_the_histogram(trial: Evidence, report: FioReport) -> Checks:
    if any(own and percentiles_us(own, [99])[0] >= TOP_BUCKET_US for own in histograms_of(report).values()):
        yield failed_check(
            "p99-beyond-range", "Over 1% of requests took 17.1 s or longer, which is the most that fio records."
        )


_CHECKS: tuple[Callable[[Evidence, FioReport], Checks], ...] = (
    _arrival,
    _fsync,
    _foreign_io,
    _background_sync,
    _cpu,
    _queueing,
    rate_checks,
    _verified,
    _beyond_the_histogram,
    _ramp_edge,
    _steadiness,
    _evenness,
    _company,
    _common_window,
    _retransmits,
)
