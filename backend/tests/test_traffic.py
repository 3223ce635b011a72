"""The load under which a diagnosed stack is tuned."""

import pytest

from iostrata_server.library.workloads.from_traffic import load_to_tune_for, workload_like
from iostrata_spec.diagnosis.activity import Activity, Process
from iostrata_spec.diagnosis.stack import Queue
from iostrata_spec.units import KIB, MIB
from worker.tests.recordings import io, layer
from worker.tests.test_diagnosis import seen


@pytest.mark.parametrize(("await_ms", "rate", "depth"), [(100, None, 40), (1, 150, 32)])
def test_a_stack_that_held_its_application_back_is_tuned_flat_out(await_ms, rate, depth):
    disk = layer("sda", queue=Queue(nr_requests=16, hardware_tags=256))
    diagnosis = seen([disk], {"sda": io(read=(150, await_ms), write=(50, await_ms))})
    workload, _ = load_to_tune_for(diagnosis)
    assert (workload.rate_iops, workload.depth, workload.read_percent) == (rate, depth, 75)


@pytest.mark.parametrize(
    ("calls", "block_kib", "rate"),
    [
        ({"asked_bytes_per_s": 25 * MIB, "read_calls_per_s": 100}, 256, 100),
        ({"asked_bytes_per_s": 250 * MIB, "read_calls_per_s": 1000}, 64, 400),
        ({"asked_bytes_per_s": 25 * MIB, "read_calls_per_s": 6400}, 64, 400),
        ({}, 64, 400),
    ],
    ids=["direct", "mostly cached", "read ahead", "asynchronous"],
)
def test_calls_stand_for_a_stripes_requests_only_where_they_move_its_bytes(calls, block_kib, rate):
    layers = [layer("md0p1", "partition", "md0"), layer("md0", "mdraid", settings={"chunk size": "64 KiB"})]
    reader = Process(pid=7, name="db", uses=["md0p1"], read_bytes_per_s=25 * MIB, **calls)
    counters = dict.fromkeys(("md0p1", "md0"), io(read=(400, 1), sectors=128))
    made = workload_like(seen(layers, counters, activity=Activity(processes=[reader], samples=40)))
    assert (made.workload.block_size_bytes, made.workload.rate_iops) == (block_kib * KIB, rate)
    assert ("larger and fewer" in made.caveats[1]) == (block_kib == 64)
