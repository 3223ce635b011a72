"""Planted faults are named at the right device, and healthy stacks get no blame."""

import pytest

from e2e.lab.guest import DISK_IOPS, NVME_TWO_PATHS
from e2e.lab_tests.watching import DATABASE, KEY, LIGHT, READS, STOP_ARRAY, Watcher, deep_stack

pytestmark = pytest.mark.full


@pytest.fixture(scope="class")
def deep(guest):
    with deep_stack(guest) as watcher:
        yield watcher


class TestDeepStack:
    def test_it_is_found_whole_and_nothing_is_blamed(self, deep):
        seen = deep.watch("/srv/db", LIGHT, DATABASE)
        assert [(layer["kind"], layer["device"]) for layer in seen.layers.values()] == [
            ("filesystem", "/srv/db"),
            ("delay", "/dev/mapper/top"),
            ("linear_lv", "/dev/mapper/data-db"),
            ("delay", "/dev/mapper/middle"),
            ("crypt", "/dev/mapper/secure"),
            ("delay", "/dev/mapper/bottom"),
            ("mdraid", "/dev/md50"),
            *(("disk", f"/dev/vd{letter}") for letter in "bcde"),
        ]
        assert seen.layers["/dev/mapper/secure"]["settings"]["cipher"] == "aes-xts-plain64"
        assert KEY[:12] not in str(seen.document)
        assert seen.layers["/dev/mapper/top"]["read"]["iops"] == pytest.approx(40, rel=0.3)
        assert seen.blamed == set()
        assert "app.service" in seen.one("issuers")["text"]

    @pytest.mark.parametrize("place", ["bottom", "middle", "top"])
    def test_a_delay_is_named(self, deep, place):
        with deep.delayed(place, 80, 80):
            seen = deep.watch("/srv/db", LIGHT, DATABASE)
        assert seen.blamed == {("slow-layer", f"/dev/mapper/{place}")}
        assert seen.named("where-time-goes") == {("where-time-goes", f"/dev/mapper/{place}")}
        assert 75_000 < seen.layers[f"/dev/mapper/{place}"]["read"]["own_us"] < 120_000

    def test_a_delay_of_writes_alone_leaves_reads_clear(self, deep):
        with deep.delayed("middle", 0, 80):
            seen = deep.watch("/srv/db", LIGHT, DATABASE)
        assert seen.blamed == {("slow-layer", "/dev/mapper/middle")}
        assert list(seen.one("slow-layer")["figures"]) == ["write_own_us"]

    def test_a_plain_user_finds_the_delay_without_the_tables(self, deep):
        with deep.delayed("middle", 80, 80), deep.application(DATABASE, LIGHT):
            seen = deep.diagnose("/srv/db", user="setpriv --reuid=nobody --regid=nogroup --clear-groups")
        assert seen.blamed == {("slow-layer", "/dev/mapper/middle")}
        assert "need root" in seen.one("not-seen")["text"]

    def test_a_busy_sibling_is_named(self, deep):
        with deep.application("/dev/data/logs", "--rw=randwrite --iodepth=32", unit="logger"):
            seen = deep.watch("/srv/db", READS, DATABASE)
        assert seen.blamed == {("contention", "/dev/mapper/data-logs")}

    def test_a_cap_of_the_applications_cgroup_is_named(self, deep):
        # systemd puts the cap on the device beneath the one that it is given, if there is just one.
        cap = "-p 'IOReadIOPSMax=/dev/mapper/top 50'"
        with deep.application(DATABASE, "--rw=randread --iodepth=8", properties=cap):
            seen = deep.diagnose("/srv/db")
        finding = seen.one("cgroup-cap")
        assert (finding["device"], finding["figures"]["limit"], seen.blamed) == ("/dev/mapper/data-db", 50, set())
        assert "/system.slice/app.service" in finding["text"]

    def test_saturated_disks_are_no_layers_fault(self, deep):
        seen = deep.watch("/srv/db", "--rw=randwrite --iodepth=64", DATABASE)
        assert seen.blamed == set()
        assert seen.all("saturated")
        assert all(device.startswith("/dev/vd") for _, device in seen.named("saturated"))

    def test_an_idle_stack_cannot_be_judged(self, deep):
        seen = deep.diagnose("/srv/db", seconds=3)
        assert (len(seen.all("cannot-tell")), seen.all("where-time-goes"), seen.blamed) == (1, [], set())

    def test_watching_opens_no_device_and_changes_no_setting(self, deep):
        settings = "grep -rs . /sys/block/*/queue /sys/block/md50/md/sync_speed_m* | sort || true; dmsetup table"
        # inotify reports each open of a node in /dev, by any process.
        opens = """python3 - <<'END'
import ctypes, os, re, subprocess
libc = ctypes.CDLL(None)
events = libc.inotify_init1(os.O_NONBLOCK)
libc.inotify_add_watch(events, b"/dev", 0x20)
subprocess.run("iostrata-worker diagnose /srv/db --seconds 2 >&2 && : </dev/vdg", shell=True, check=True)
print(*(name.decode() for name in re.findall(rb"vd[a-z]|md\\d+|dm-\\d+", os.read(events, 1 << 20))))
END"""
        before = deep.sh(settings)
        # mdadm's monitor opens each array once a minute, and the worker's own inventory probes devices.
        alone = "systemctl stop mdmonitor; flock /var/lib/iostrata/worker/devices.lock"
        assert deep.sh(f"{alone} {opens}").split() == ["vdg"]
        assert deep.sh(settings) == before


@pytest.fixture
def watcher(lab):
    return Watcher(lab.guest)


def array(level, members, options="--assume-clean"):
    create = f"mdadm --create --quiet --run /dev/md50 --level={level} --raid-devices={len(members.split())}"
    return f"{create} {options} {'--bitmap=none' * (level != 0)} {members}"


STOP = f"{STOP_ARRAY}; wipefs -aq /dev/mapper/leg; dmsetup remove --retry leg; wipefs -aq /dev/vd[b-e]"


@pytest.mark.parametrize(("level", "load"), [(1, "randwrite"), (0, "randread")])
def test_a_slow_member_is_named_and_its_array_is_not(watcher, level, load):
    with watcher.built(f"add_delay leg /dev/vdc 80\n{array(level, '/dev/vdb /dev/mapper/leg')}", STOP):
        seen = watcher.watch("/dev/md50", f"--rw={load} --iodepth=4")
    assert seen.blamed == {("slow-member", "/dev/mapper/leg")}


@pytest.mark.parametrize(
    ("level", "load"),
    [(0, "randread --iodepth=32"), (1, "randwrite --iodepth=16"), (5, "write --bs=1M --iodepth=1 --rate_iops=4")],
)
def test_equal_members_get_no_blame(watcher, level, load):
    with watcher.built(array(level, "/dev/vdb /dev/vdc /dev/vdd"), STOP):
        seen = watcher.watch("/dev/md50", f"--rw={load}")
    assert seen.all("where-time-goes")
    assert seen.blamed == set()


def test_a_resync_is_named_with_its_rate(watcher):
    limit = "/proc/sys/dev/raid/speed_limit_max"
    with watcher.built(f"echo 4000 >{limit}; {array(1, '/dev/vdb /dev/vdc', '')}", f"{STOP}; echo 200000 >{limit}"):
        seen = watcher.watch("/dev/md50", READS, seconds=15)
    finding = seen.one("syncing")
    assert (finding["device"], finding["figures"]["cap_bytes_per_s"], seen.blamed) == ("/dev/md50", 4096_000, set())
    assert finding["figures"]["bytes_per_s"] == pytest.approx(4096_000, rel=0.6)


def test_a_degraded_array_is_named(watcher):
    with watcher.built(array(1, "/dev/vdb missing"), STOP):
        assert watcher.diagnose("/dev/md50", seconds=1).named("degraded") == {("degraded", "/dev/md50")}


LINEAR = "dmsetup create volume --table '0 131072 linear /dev/vdb 0'"


def test_a_throttled_disk_is_named_and_the_volume_on_it_is_not(watcher):
    with watcher.built(LINEAR, "dmsetup remove --retry volume"):
        seen = watcher.watch("/dev/mapper/volume", "--rw=randread --iodepth=16")
    assert (seen.named("saturated"), seen.blamed) == ({("saturated", "/dev/vdb")}, set())
    assert seen.one("saturated")["figures"]["iops"] == pytest.approx(DISK_IOPS, rel=0.1)


def test_a_burst_deeper_than_nr_requests_belongs_to_the_queue(watcher):
    queue = "/sys/block/vdb/queue"
    setup = f"cat {queue}/nr_requests >/run/depth; echo 16 >{queue}/nr_requests; {LINEAR}"
    bursts = "--rw=randread --numjobs=8 --iodepth=32 --thinktime=1s --thinktime_blocks=32 --thread --cpus_allowed=0"
    with watcher.built(setup, f"dmsetup remove --retry volume; cat /run/depth >{queue}/nr_requests"):
        seen = watcher.watch("/dev/mapper/volume", bursts, seconds=12)
        finding = seen.one("full-queue")
        assert (finding["device"], finding["figures"]["limit"], seen.blamed) == ("/dev/vdb", 16, set())
        for step, depth in (("command", "64"), ("undo", "16")):
            assert watcher.sh(f"{finding['remedy'][step]}; cat {queue}/nr_requests").strip() == depth


def test_lvms_kinds_and_their_settings_worth_a_look(watcher):
    setup = """
        vgcreate -q data /dev/vd[b-d]
        lvcreate -qy -n pool -T -L 16M -c 64k data; lvcreate -qy -n thin -V 64M --thinpool pool data
        dd if=/dev/zero of=/dev/data/thin bs=1M count=15 oflag=direct status=none
        lvcreate -qy -n wide -i 2 -L 32M data; lvcreate -qy -n before -s -L 8M data/wide
        lvcreate -qy -n safe --type raid1 -m 1 -L 512M --maxrecoveryrate 2000k data
    """
    with watcher.built(setup, "vgremove -qyf data; wipefs -aq /dev/vd[b-d]"):
        thin, wide, safe = (watcher.diagnose(f"/dev/data/{name}", seconds=3) for name in ("thin", "wide", "safe"))
    assert [layer["kind"] for layer in thin.layers.values()][:2] == ["thin_lv", "thin_pool"]
    assert "94% of its data" in thin.one("thin-pool-nearly-full")["text"]
    assert [layer["kind"] for layer in wide.layers.values()] == ["snapshot_origin", "striped_lv", "disk", "disk"]
    assert wide.one("classic-snapshot")["device"] == "/dev/mapper/data-wide"
    assert safe.layers["/dev/mapper/data-safe"]["settings"]["level"] == "raid1"
    assert safe.one("syncing")["figures"]["cap_bytes_per_s"] == 2048_000


def test_a_cache_is_not_blamed_for_the_slow_disk_behind_it(watcher):
    setup = """
        add_delay leg /dev/vdb 80; vgcreate -q data /dev/mapper/leg /dev/vdc; lvcreate -qy -n db -L 64M data /dev/mapper/leg
        lvcreate -qy -n fast -L 16M data /dev/vdc; lvconvert -qy --type cache --cachevol fast data/db
    """
    with watcher.built(setup, "vgremove -qyf data; wipefs -aq /dev/mapper/leg /dev/vdc; dmsetup remove --retry leg"):
        seen = watcher.watch("/dev/data/db", READS)
    cache = seen.layers["/dev/mapper/data-db"]
    assert (cache["kind"], cache["settings"]["mode"], cache["read"]["own_us"]) == ("cache", "writethrough", None)
    assert seen.blamed == {("slow-layer", "/dev/mapper/leg")}


def test_a_loop_device_is_followed_through_its_file_to_a_misaligned_partition(watcher):
    setup = """
        echo 63,200M | sfdisk --quiet /dev/vdb; udevadm settle; mkfs.ext4 -q /dev/vdb1; mount /dev/vdb1 /mnt
        truncate -s 32M /mnt/image; losetup /dev/loop50 /mnt/image
    """
    with watcher.built(
        setup, "losetup -d /dev/loop50; udevadm settle; umount /mnt; rm /dev/loop50; wipefs -aq /dev/vdb1 /dev/vdb"
    ):
        seen = watcher.diagnose("/dev/loop50", seconds=1)
    assert list(seen.layers) == ["/dev/loop50", "/mnt", "/dev/vdb1", "/dev/vdb"]
    assert seen.one("misaligned")["device"] == "/dev/vdb1"


def test_an_nvme_namespace_is_counted_on_its_paths(watcher):
    seen = watcher.watch(NVME_TWO_PATHS, READS)
    head, *paths = seen.layers.values()
    assert (head["kind"], len(paths), seen.blamed) == ("nvme_multipath", 2, set())
    assert sum(path["read"]["iops"] or 0 for path in paths) == pytest.approx(60, rel=0.3)
