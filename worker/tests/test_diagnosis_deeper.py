"""Moments, probes, tails and rebuilding, each with a case in which the simple answer would be wrong."""

import pytest

from iostrata_spec.diagnosis.rebuilding import Rebuild
from iostrata_spec.diagnosis.recording import Probing
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_spec.planning.topology import checked_stack
from iostrata_spec.tails import Tail, Tracing
from iostrata_worker.tracing.timing import RequestTimer
from worker.tests.recordings import causes, chain, finding, io, layer, reads, row, seen

HEALTHY = reads(lv=9, delay=9, crypt=9, sda=8)


def test_a_spike_is_the_charts_slowest_moment_and_is_explained_by_its_own_counters():
    diagnosis = seen(chain(), *[HEALTHY] * 9, reads(lv=90, delay=90, crypt=89, sda=8), *[HEALTHY] * 5)
    worst = max(diagnosis.over_time["read"], key=lambda moment: moment.await_us)
    spike = finding(diagnosis, "spike")
    assert (spike.device, spike.figures["start_s"], spike.figures["await_us"]) == ("/dev/crypt", 9, worst.await_us)
    assert {step.layer: step.us for step in worst.steps} == pytest.approx(
        {"too little": 1000, "crypt": 81_000, "disks": 8000}
    )


def test_a_light_load_is_charted_in_moments_with_enough_requests():
    moments = seen(chain(), reads(10, lv=9, delay=9, crypt=9, sda=8)).over_time["read"]
    assert [(moment.seconds, moment.await_us) for moment in moments] == [(3, 9000)] * 5


def probed(layers, count=41, **medians_ms):
    reads_us = {name: [1000 * ms + 10 * (at - count // 2) for at in range(count)] for name, ms in medians_ms.items()}
    return seen(layers, {name: io() for name in medians_ms}, probing=Probing(reads_us=reads_us))


def test_probes_answer_for_an_idle_stack():
    diagnosis = probed(chain(), lv=59, delay=59, crypt=9, sda=8)
    assert [found.code for found in diagnosis.findings[:3]] == ["slow-layer", "probed", "cannot-tell"]
    assert (causes(diagnosis), row(diagnosis, "delay").probe.adds_us) == ([("slow-layer", "/dev/delay")], 50_000)


@pytest.mark.parametrize(
    ("layers", "medians_ms", "reason"),
    [
        ([layer("top", "mdraid", "a b"), layer("a"), layer("b")], {"a": 1, "b": 60}, "take different times"),
        ([layer("top", "linear_lv", "a"), layer("a", "crypt", "b"), layer("b")], {"b": 1}, "no probes of /dev/a"),
        ([layer("top", "thin_lv", "a"), layer("a", "thin_pool", "b"), layer("b")], {"a": 1, "b": 1}, "may answer"),
    ],
)
def test_probes_blame_no_layer_for_what_may_be_beneath_it(layers, medians_ms, reason):
    diagnosis = probed(layers, top=60, **medians_ms)
    assert (causes(diagnosis), reason in row(diagnosis, "top").probe.why_unknown) == ([], True)


def test_a_few_probes_give_no_median():
    assert row(probed(chain()[3:], count=14, crypt=60, sda=1), "crypt").probe.median_us is None


def traced(layers, counters, direction="read", **p99_ms):
    tails = [
        Tail(layer=name, direction=direction, requests=600, p50_us=8000, p99_us=1000 * ms)
        for name, ms in p99_ms.items()
    ]
    return seen(layers, counters, tracing=Tracing(seconds=15, tails=tails))


def test_a_long_tail_is_named_where_it_begins():
    diagnosis = traced(chain(), HEALTHY, lv=401, delay=400, crypt=12, sda=11)
    assert (causes(diagnosis), row(diagnosis, "lv").read.p99_us) == ([("long-tail", "/dev/delay")], 401_000)


def test_a_mirror_is_not_blamed_for_the_stalls_of_its_legs_together():
    layers = [layer("md", "mdraid", "a b", passes="mirror"), layer("a"), layer("b")]
    counters = {"md": io(write=(40, 12)), "a": io(write=(40, 10)), "b": io(write=(40, 10))}
    assert causes(traced(layers, counters, "write", md=400, a=9, b=9)) == []


def trace(*events):
    forms = {"queue": "bio_queue: {} {} {} + {} [fio]", "end": "bio_complete: {} {} {} + {} [0]"}
    forms["rq"] = "rq_complete: {} {} () {} + {} be,0,4 [0]"
    lines = (
        f" my app-7 [001] ..... {at_s:.6f}: block_{forms[form].format('8,0', *rest)}\n" for at_s, form, *rest in events
    )
    return "".join(lines).encode()


def timed(events_at, count=400, direction="read"):
    timer = RequestTimer(since_s=100)
    timer.add(trace(*(event for number in range(count) for event in events_at(100 + number, 1000 * number))))
    return timer.tail("sda", "8:0", direction)


def test_a_stall_of_one_in_fifty_is_the_p99_and_not_the_median():
    tail = timed(
        lambda at, sector: [(at, "queue", "R", sector, 8), (at + (0.001 if at % 50 else 0.4), "end", "R", sector, 8)]
    )
    assert (tail.requests, tail.p50_us, tail.p99_us) == pytest.approx((400, 1000, 400_000), rel=0.011)


def test_each_of_the_requests_that_were_merged_is_timed_from_its_own_start():
    def merged(at, sector):
        queued = [(at, "queue", "FWS", sector, 8), (at + 0.009, "queue", "WS", sector + 8, 8)]
        return [*queued, (at + 0.01, "rq", "WS", sector, 16)]

    tail = timed(merged, direction="write")
    assert (tail.requests, tail.p50_us, tail.p99_us) == pytest.approx((800, 1000, 10_000), rel=0.011)


def test_a_split_request_counts_once_until_its_last_piece_ends():
    def split(at, sector):
        pieces = [(at + 0.001, "end", "R", sector, 128), (at + 0.005, "end", "R", sector + 128, 128)]
        return [(at, "queue", "RA", sector, 256), *pieces]

    assert (timed(split).requests, timed(split).p99_us) == pytest.approx((400, 5000), rel=0.011)


def test_two_reads_of_one_block_in_flight_are_not_said_to_lack_an_end():
    def twice(at, sector):
        return [(at, "queue", "R", sector, 8)] * 2 + [(at + 0.001, "end", "R", sector, 8)] * 2

    assert timed(twice).why_unknown == "the trace cannot match the start and end of every read"


def test_requests_whose_ends_are_not_seen_and_too_few_give_no_p99():
    def some_unended(at, sector):
        return [(at, "queue", "R", sector, 8), (at + 0.001, "end", "R", sector, 8)][: 2 if at % 10 else 1]

    assert "end of every read" in timed(some_unended).why_unknown
    assert "fewer than 300" in timed(some_unended, count=50).why_unknown


def volume(name, kind, on, **others):
    return layer(name, kind, on, **others).model_copy(update={"device": f"/dev/mapper/{name}"})


def rebuilt(*layers):
    topology = Rebuild(FoundStack(layers)).topology("Like it")
    checked_stack(topology.layers)
    return topology


def test_hidden_volumes_become_one_volume_and_a_nested_group_stays_a_group():
    topology = rebuilt(
        volume("inner-db", "linear_lv", "my--vg-safe"),
        volume("my--vg-safe", "raid_lv", "my--vg-a my--vg-b", settings={"level": "raid1"}),
        volume("my--vg-a", "linear_lv", "sda1"),
        volume("my--vg-b", "linear_lv", "sdb"),
        layer("sda1", "partition", "sda"),
        layer("sda"),
        layer("sdb"),
    )
    assert [built.kind for built in topology.layers] == [
        "disk",
        "disk",
        "volume_group",
        "raid_lv",
        "volume_group",
        "linear_lv",
    ]


def test_settings_carry_over_and_what_cannot_be_built_is_said():
    topology = rebuilt(
        layer("secure", "crypt", "cached", settings={"cipher": "sm4-xts-plain64", "flags": "no_read_workqueue"}),
        layer("cached", "bcache", "md"),
        layer("md", "mdraid", "a b c d", settings={"level": "raid10", "chunk size": "512 KiB"}),
        *map(layer, "abcd"),
    )
    *_, array, crypt = topology.layers
    assert (array.level, array.stripe_size_bytes, crypt.no_read_workqueue) == ("raid10", 512 * 1024, True)
    assert "/dev/cached (bcache) is left out" in topology.description
    assert "sm4-xts-plain64" in topology.description


@pytest.mark.parametrize(
    ("level", "on", "found", "width", "said"),
    [
        ("raid5", "a b c d", {"metadata_on": ["b"], "members": "3"}, 3, "spare, failed"),
        ("raid1", "a b c", {"members": "2"}, 2, "spare, failed"),
        ("raid5", "a b", {"members": "3"}, 3, "lacks 1 member, and is rebuilt whole, with 3"),
        ("raid5", "a b c", {"members": "4"}, 4, "lacks 1 member"),
        ("raid10", "a b c d", {"metadata_on": ["d"], "members": "4"}, 4, "lacks 1 member"),
        ("raid1", "a", {"members": "2"}, 2, "lacks 1 member"),
        ("raid6", "a b", {}, 4, "lacks 2 members"),
    ],
)
def test_an_array_is_rebuilt_with_the_members_that_it_has_when_whole(level, on, found, width, said):
    settings = {"level": level, "members": found.get("members", "")}
    array = layer("md", "mdraid", on, metadata_on=found.get("metadata_on", []), settings=settings)
    topology = rebuilt(array, *map(layer, on.split()))
    assert (topology.layers[-1].level, len(topology.layers[-1].on), len(topology.layers)) == (level, width, width + 1)
    assert said in topology.description


def test_a_raid_volume_that_has_lost_a_disk_is_rebuilt_whole():
    topology = rebuilt(
        volume("vg-db", "raid_lv", "vg-a vg-b", settings={"level": "raid5_ls"}),
        volume("vg-a", "linear_lv", "sda"),
        volume("vg-b", "linear_lv", "sdb"),
        *map(layer, ("sda", "sdb")),
    )
    assert [built.kind for built in topology.layers] == ["disk", "disk", "disk", "volume_group", "raid_lv"]


@pytest.mark.parametrize(
    ("in_flight", "said"),
    [({}, "That does not clear the storage"), ({"lv": 8, "delay": 8}, "/dev/delay held requests and completed none")],
)
def test_a_stack_that_completes_nothing_is_not_cleared(in_flight, said):
    text = seen(chain(), reads(0, lv=0, delay=0, crypt=0, sda=0), peaks=in_flight).findings[0].text
    assert said in text
    assert "other than this storage" not in text
