"""A workload that is made from the traffic on a stripe has the application's requests, and not their pieces."""

import pytest

from e2e.replayed_tests.slow_stacks import Stack
from iostrata_server.library.workloads.from_traffic import workload_like
from iostrata_spec.diagnosis.report import Diagnosis
from iostrata_spec.units import KIB

STRIPES = {
    "lvm": "vgcreate -q data /dev/vd[b-e]; lvcreate -qy -n db -i 4 -I 64k -L 400M data; xfs /dev/data/db",
    "md": "mdadm --create --quiet --run /dev/md50 -l0 -n4 --chunk=64 /dev/vd[b-e]; ext4 /dev/md50",
}
LOAD = "--rw=randrw --rate_iops=20,10"


def traffic_on(watcher, stripe, application):
    with Stack(stripe, f"{STRIPES[stripe]}; written; app -p IOAccounting=yes {application}").built(watcher):
        seen = watcher.diagnose("/srv/db", 12)
    made = workload_like(Diagnosis.model_validate(seen.document))
    return seen, made.workload, " ".join(made.caveats)


@pytest.mark.parametrize("stripe", STRIPES)
def test_calls_give_the_size_and_rate(watcher, stripe):
    seen, workload, caveats = traffic_on(watcher, stripe, f"$DIRECT {LOAD} --bs=256k,128k")
    assert seen.one("counted-in-pieces")["figures"]["read_counted_bytes"] <= 64 * KIB
    assert (workload.block_size_bytes, workload.write_block_sizes) == (256 * KIB, "128k")
    assert (workload.rate_iops, workload.write_rate_iops) == pytest.approx((20, 10), abs=1)
    assert ("the application's own calls" in caveats, "larger and fewer" in caveats) == (True, False)


def test_nothing_shows_the_size_of_asynchronous_requests(watcher):
    seen, workload, caveats = traffic_on(watcher, "lvm", f"$AIO {LOAD} --bs=256k,128k")
    assert workload.block_size_bytes <= 64 * KIB
    assert "reads and writes may be larger and fewer" in caveats
    # The application's cgroup counts the pieces too.
    counted = [own["rates"]["riops"] for own in seen.document["host"]["cgroups"] if "app.service" in own["cgroup"]]
    assert max(counted) == pytest.approx(seen.layers["/dev/mapper/data-db"]["read"]["iops"], rel=0.1)


def test_small_requests_need_no_caveat(watcher):
    seen, workload, caveats = traffic_on(watcher, "md", f"$AIO {LOAD} --bs=4k")
    assert (workload.block_size_bytes, "pieces" in caveats, seen.all("counted-in-pieces")) == (4 * KIB, False, [])
