"""On small stacks, planted faults are named at the right device, and healthy ones get no blame."""

import pytest

from e2e.lab.guest import DISK_IOPS, NVME_TWO_PATHS
from e2e.lab_tests.watching import LINEAR, READS, STOP_ARRAY
from iostrata_spec.wording import duration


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


def test_a_throttled_disk_is_named_and_the_volume_on_it_is_not(watcher):
    with watcher.built(LINEAR, "dmsetup remove --retry volume"):
        seen = watcher.watch("/dev/mapper/volume", "--rw=randread --iodepth=16")
    assert (seen.named("saturated"), seen.blamed) == ({("saturated", "/dev/vdb")}, set())
    assert seen.one("saturated")["figures"]["iops"] == pytest.approx(DISK_IOPS, rel=0.1)
    # The disk's counters can give a little more than the volume's, and the answer must then explain that.
    answer = seen.one("where-time-goes")
    above, own = (duration(answer["figures"][name]) for name in ("read_await_us", "spent_us"))
    assert above in answer["text"]
    assert own in answer["text"]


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
