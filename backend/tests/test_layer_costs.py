"""A layer's CPU time, the division of a network's time, and causes, on trials whose answers follow from arithmetic."""

from dataclasses import replace

import pytest

from backend.tests.made_up import analysed, coded, report, trials_of
from e2e.definitions import chain, disks, inventory, layer, plan, workload
from iostrata_server.analysis.trials.threads import cpu_by_part
from iostrata_server.analysis.tuning.hints import Counters, hints_from

ISCSI = chain(disks(1), layer("iscsi_target", "target"), layer("iscsi_initiator", "initiator"))
THROTTLED = {"name": "iscsi_trx", "frames": ["rq_qos_wait", "wbt_wait", "iblock_execute_rw"], "threads": 0.9}
DISK = {"device": "sdb", "nr_requests": "256", "rq_affinity": "1", "wbt_lat_usec": "2000"}
SETTINGS = {"d1": DISK, "initiator": {"device queue depth": "4"}}


def threads(blocked=(), **changes):
    """`changes` are its fields, or else the microseconds of the kernel's threads."""
    seen = {"helpers_us": 0, "processes_us": 0, "busy_us": 0, "interrupts_us": (0, 0), "samples": 40}
    kernel = [{"name": name, "cpu_us": us, "busiest_us": us} for name, us in changes.items() if name not in seen]
    return seen | {key: changes[key] for key in seen.keys() & changes} | {"kernel": kernel, "blocked": list(blocked)}


def counts(iops, await_ms, writes=False):
    """Of ten seconds of 4 KiB requests."""
    own, waited_ms = [10 * iops, 0, 80 * iops, round(10 * iops * await_ms)], round(10 * iops * await_ms)
    return [*([0] * 4 + own if writes else own + [0] * 4), 10_000, waited_ms]


def settings_of(planned, by_layer):
    builds = ((index, step.layers[0]) for index, step in enumerate(planned.steps) if step.kind == "build")
    return {index: by_layer[name] for index, name in builds if name in by_layer}


def cost_of(result, name):
    return next(row.cost for row in result.rows if row.layer == name)


def test_cpu_is_paired_within_the_rounds_that_measured_both_rows():
    planned = plan(chain(disks(1), "volume_group", layer("linear_lv", "lv")), [workload()], rounds=6)
    extra_us = {1: 9, 2: 10, 3: 11, 4: 10, 5: 10, 6: 10}
    trials = [
        replace(own, threads=threads(kblockd=10_000 * (100 * step.round + extra_us[step.round] * (step.point == "lv"))))
        for own in trials_of(planned, lambda *_: report(1000, 8, cpu_percent=0))
        if ((step := own.step).point, step.round) not in (("lv", 5), ("d1", 6))
    ]
    cost = cost_of(analysed(planned, trials), "lv")
    # Four pairs with a standard deviation of √(2/3), and Student's 3.182.
    assert (cost.added_cpu_us, cost.added_cpu_interval_us) == (10, pytest.approx((8.701, 11.299), abs=0.001))
    assert (cost.cpu_us, cost.is_whole_host, cost.division) == (330, False, None)


@pytest.mark.parametrize(
    ("busy_us", "total_us", "network_us"), [(2_600_000, 130, 10), (2_700_000, 140, 15), (9_000_000, 150, 20)]
)
def test_fios_start_and_other_programs_are_left_out_and_no_interrupt_counts_twice(busy_us, total_us, network_us):
    """fio's jobs take 100 µs and the target 30, which is half of all that ran. Interrupts take 20."""
    seen = threads(iscsi_trx=300_000, processes_us=2_300_000, busy_us=busy_us, interrupts_us=(0, 200_000))
    trial = trials_of(plan(ISCSI, [workload()]), lambda *_: report(1000, 8, cpu_percent=10, job_runtime_ms=10_000))[0]
    parts = cpu_by_part(replace(trial, threads=seen))
    assert (sum(parts.values()), parts["network"]) == pytest.approx((total_us, network_us))
    assert parts["initiator"] / parts["target"] == pytest.approx(100 / 30)


def test_a_run_without_threads_has_the_whole_hosts_cpu_and_says_so():
    planned = plan(disks(1), [workload()], rounds=3)
    trials = trials_of(planned, lambda *_: report(1000, 8), lambda *_: {"cpu": [10, 40, 0, 0, 950, 50, 1000]})
    cost = cost_of(analysed(planned, trials), "d1")
    assert (cost.cpu_us, cost.is_whole_host) == (50, True)


def over_iscsi(iops, device_ms, blocked=(), writes=False, round_trip_us=1000, planned=None):
    """Sixteen requests, which the disk alone serves in 10 ms each."""
    planned = planned or plan(ISCSI, [workload(depth=16, read_percent=0 if writes else 100)], rounds=3)

    def reported(_, step):
        read = report(1600 if step.point == "d1" else iops, 16)
        return read.model_copy(update={"read": read.write, "write": read.read}) if writes else read

    def counted(_, step):
        if step.point == "d1":
            return {"d1": counts(1600, 10, writes)}
        return {"d1": counts(iops, device_ms, writes), "initiator": counts(iops, 16_000 / iops, writes)}

    transports = {"initiator": {"round_trips_us": (round_trip_us, round_trip_us)}}
    trials = [
        replace(own, threads=threads(blocked if own.step.point != "d1" else ()), transports=transports)
        for own in trials_of(planned, reported, counted)
    ]
    return planned, trials


def result_over_iscsi(*arguments, settings=SETTINGS, **options):
    planned, trials = over_iscsi(*arguments, **options)
    return analysed(planned, trials, settings=settings_of(planned, settings))


def test_the_parts_come_to_the_rows_latency_and_to_what_it_adds():
    """Four of the sixteen are sent at a time, so each is away for 12.5 ms of its 50."""
    result = result_over_iscsi(320, 10)
    parts = cost_of(result, "initiator").division.parts
    assert [part.us for part in parts] == pytest.approx([37_500, 1000, 1500, 10_000])
    assert sum(part.added_us for part in parts) == pytest.approx(result.rows[-1].added_latency_us)
    assert "takes 50 ms: 37.5 ms in the initiator and its queue, 10 ms in" in coded(result, "network-time")[0].text


def test_a_device_that_is_slower_behind_the_target_is_what_adds_the_time():
    parts = cost_of(result_over_iscsi(320, 48, settings={}), "initiator").division.parts
    assert [part.added_us for part in parts] == pytest.approx([0, 1000, 1000, 38_000], abs=1)


def test_throttling_is_named_only_when_a_thread_waits_in_it():
    assert coded(result_over_iscsi(320, 10, writes=True), "write-throttling") == []
    result = result_over_iscsi(80, 10, [THROTTLED], writes=True)
    (finding,) = coded(result, "write-throttling")
    assert ("/dev/sdb" in finding.text, "90% of the time" in finding.text, finding.remedy) == (True, True, None)
    assert coded(result, "queue-limit") == []
    assert cost_of(result, "initiator").division.parts[-1].us == pytest.approx(10_000 + 0.9 * 39_000)


@pytest.mark.parametrize(
    ("iops", "blocked", "first"), [(80, [THROTTLED], ["wbt_lat_usec", "queue_depth"]), (320, [], ["queue_depth"])]
)
def test_win_it_back_lifts_a_cause_before_its_symptom(iops, blocked, first):
    host, tuning = inventory(), {"ranges": {"initiator.queue_depth": [64]}}
    host.allowed[0].takes_a_scheduler = True
    planned = plan(ISCSI, [workload(depth=16, read_percent=0)], hosts={"here": host}, tuning=tuning)
    attempt = next(step for step in planned.steps if step.kind == "trial")
    measured = over_iscsi(iops, 10, blocked, writes=True)[1]
    trial = next(own for own in measured if own.step.point == "initiator")
    hints = hints_from(Counters(replace(trial, variant=planned.plan.variant_of(attempt)), SETTINGS), planned.plan.knobs)
    assert [planned.plan.knobs[hint.knob].setting for hint in hints] == first


def test_a_saturated_disk_is_no_cause_and_fios_waits_are():
    planned = plan(chain(disks(1), "ext4"), [workload(depth=1, jobs=8, engine="psync")], rounds=3)
    locked = {"name": None, "frames": ["ext4_file_read_iter", "vfs_read"], "call": "pread", "threads": 7}
    trials = [
        replace(own, threads=threads([locked] if own.step.point == "ext4" else []))
        for own in trials_of(planned, lambda *_: report(80, 8), lambda *_: {"d1": counts(80, 100)})
    ]
    result = analysed(planned, trials)
    assert cost_of(result, "d1").causes == []
    (cause,) = cost_of(result, "ext4").causes
    assert (cause.code, "7 threads of fio wait in pread" in cause.text) == ("file-lock", True)
    assert cause in result.findings


def on_two_hosts():
    there = inventory()
    there.allowed[-1].value = "192.0.2.1"
    return plan(
        ISCSI,
        [workload(depth=16, read_percent=0)],
        hosts={"here": there, "client": inventory()},
        bindings={"target": "192.0.2.1", "initiator": "client"},
        rounds=3,
    )


def test_a_target_on_another_host_has_no_cpu_and_its_throttling_is_only_suggested():
    result = result_over_iscsi(80, 10, writes=True, planned=on_two_hosts())
    cost = cost_of(result, "initiator")
    assert (cost.added_cpu_us, [part.cpu_us is None for part in cost.division.parts]) == (
        None,
        [False, False, True, True],
    )
    assert "may be holding writes back" in coded(result, "write-throttling")[0].text


@pytest.mark.parametrize(("megabits", "network_us"), [("1000", 1000 + 32.768), ("11", 40_000)])
def test_a_request_takes_its_time_on_the_link_and_a_full_link_takes_the_rest(megabits, network_us):
    settings = {"initiator": {"link speed (Mbit/s)": megabits}}
    result = result_over_iscsi(320, 10, writes=True, planned=on_two_hosts(), settings=settings)
    assert cost_of(result, "initiator").division.parts[1].us == pytest.approx(network_us)
