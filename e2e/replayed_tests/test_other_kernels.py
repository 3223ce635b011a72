"""Slow stacks that need what Debian 12's plain image lacks: io.latency, DRBD's tools, READ_PLUS and ZFS."""

import re
from contextlib import contextmanager, nullcontext

import pytest

from e2e.lab.guest import Guest
from e2e.lab_tests.test_zfs import ZfsGuest
from e2e.replayed_tests.slow_stacks import NFS, TOOLS
from e2e.replayed_tests.taped import AbsentGuest, TapedWatcher


class LatencyGuest(Guest):
    has_own_kernel = True


@pytest.fixture
def booted(request, dashboard, tape):
    """Each stack has a guest to itself, so nothing is taken down."""

    @contextmanager
    def boot(setup, kind=Guest, release="bookworm"):
        is_recording = request.config.getoption("record")
        with kind(dashboard, release=release) if is_recording else nullcontext(AbsentGuest(dashboard)) as guest:
            watcher = TapedWatcher(guest, tape)
            watcher.sh(f"systemctl stop iostrata-worker\n{TOOLS}\n{setup}")
            yield watcher

    return boot


def test_a_service_that_io_latency_holds_back(booted):
    setup = """
        ext4 /dev/vdb; written; written 32 /srv/db/archive
        service protected -p 'IODeviceLatencyTargetSec=/dev/vdb 2ms' ${DIRECT/table/archive} --rw=randread --rate_iops=30
        app -p IOAccounting=yes $DIRECT --rw=randread --numjobs=12; sleep 15
    """
    with booted(setup, LatencyGuest) as watcher:
        seen = watcher.diagnose("/srv/db")
    first = seen.document["causes"][0]
    assert (first["code"], seen.document["waits"][0]["wait"]) == ("cgroup-cap", "io.latency")
    assert "held back by io.latency in the cgroup /system.slice/app.service" in first["text"]
    assert "/system.slice/protected.service has a target of 2 ms on /dev/vdb" in first["text"]


# Both nodes are on this guest, and each has a disk.
DRBD = """
modprobe drbd
node() {{
    drbdmeta --force $1 v08 $2 internal create-md >/dev/null 2>&1
    drbdsetup new-resource r$1; drbdsetup new-minor r$1 $1 0; drbdsetup attach $1 $2 $2 internal --size=320M
    drbdsetup connect r$1 ipv4:127.0.0.1:$((7789 + $1)) ipv4:127.0.0.1:$((7790 - $1)) --protocol=C
}}
node 0 {local}; node 1 {peer}; timeout 60 sh -c 'until [ $(drbdsetup cstate 0) = Connected ]; do sleep 1; done'
drbdsetup new-current-uuid 0 --clear-bitmap; sleep 2; drbdsetup primary 0
ext4 /dev/drbd0; written; app $AIO --rw=randrw --iodepth=8 --rate_iops=20,20 --rate_process=poisson; sleep 5
"""


def test_drbd_with_a_slow_peer(booted):
    with booted(DRBD.format(local="/dev/vdb", peer="$SLOW"), release="trixie") as watcher:
        seen = watcher.diagnose("/srv/db", 12)
    assert seen.causes == [("slow-layer", "/dev/drbd0")]
    assert "the peer's disk" in seen.one("slow-layer")["text"]
    assert list(seen.one("slow-layer")["figures"]) == ["write_own_us"]


def test_drbd_on_a_slow_disk(booted):
    with booted(DRBD.format(local="$SLOW", peer="/dev/vdb"), release="trixie") as watcher:
        seen = watcher.diagnose("/srv/db", 12)
    assert [device[:7] for _, device in seen.causes] == ["/dev/sd"]


def test_nfs_reads_that_go_as_read_plus(booted, tape):
    setup = f"{NFS}tc qdisc add dev lo root netem delay 40ms\n"
    setup += "app $AIO --rw=randread --bs=16k --iodepth=8 --rate_iops=40 --rate_process=poisson"
    with booted(setup, release="trixie") as watcher:
        seen = watcher.diagnose("/srv/db", 12)
        counted = tape.text(lambda: watcher.sh("grep -E '^\\s*READ(_PLUS)?:' /proc/self/mountstats"))
    calls = {name: int(count) for name, count in re.findall(r"(\w+): (\d+)", counted)}
    assert calls["READ"] == 0 < calls["READ_PLUS"]
    reads = seen.layers["/srv/db"]["read"]
    assert (reads["iops"], reads["await_us"]) == pytest.approx((40, 85_000), rel=0.2)
    assert reads["bytes_per_s"] / reads["iops"] == pytest.approx(16 * 1024, rel=0.05)
    assert seen.causes == [("slow-layer", "/srv/db")]


@pytest.mark.parametrize(
    ("layout", "load"),
    [
        ("mirror /dev/vdb $SLOW", "$FIO --rw=randwrite --bs=16k --fdatasync=1 --numjobs=2"),
        ("raidz /dev/vdb /dev/vdc $SLOW", "$FIO --rw=randread --bs=16k --numjobs=3"),
    ],
    ids=["mirror", "raidz"],
)
def test_a_slow_member_of_a_zfs_pool(booted, layout, load):
    setup = f"""
        modprobe zfs; zpool create -f -o ashift=12 -O recordsize=16k -O primarycache=metadata -O compression=off -m /srv/db tank {layout}
        head -c 32M /dev/urandom >$TABLE; zpool sync; app {load}; sleep 3
    """
    with booted(setup, ZfsGuest) as watcher:
        seen = watcher.diagnose("/srv/db", 15)
    assert [(code, device[:7]) for code, device in seen.causes[:1]] == [("slow-member", "/dev/sd")]
    assert f"for each {seen.document['directions'][0]}," in seen.document["causes"][0]["text"]
    assert "which gets only some of them" in seen.all("where-time-goes")[0]["text"]
