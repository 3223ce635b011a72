"""Nothing of the host's is harmed, and nothing of ours is left, however a run ends."""

import pytest

from e2e.definitions import chain, disks, layer, workload
from e2e.instance import wait_for
from e2e.lab.guest import DISKS
from e2e.lab_tests.bench import BORROW_LVM_CONFIG, RETURN_LVM_CONFIG

RAM = layer("disk", "ram")
DEEP = chain(
    RAM,
    layer("volume_group", "vg"),
    layer("linear_lv", "lv"),
    layer("volume_group", "nested-vg"),
    layer("linear_lv", "nested-lv"),
    "iscsi_target",
    "iscsi_initiator",
    "ext4",
)
# Paced, or fio on the RAM disk would take the CPU from the commands that are run beside it.
LONG = workload(read_percent=50, runtime_s=300, rate_iops=200)
full = pytest.mark.full

QUIET_LVM = "--config 'backup/backup=0 backup/archive=0'"


def test_the_hosts_own_group_target_and_login_stay_intact(lab):
    iqn = "iqn.2026-01.org.example:theirs"
    setup = f"""
        {BORROW_LVM_CONFIG}
        vgcreate -q {QUIET_LVM} theirs {DISKS[5]}
        for name in data exported spare; do lvcreate -qy {QUIET_LVM} -n $name -L 32M theirs; done
        mkfs.ext4 -q /dev/theirs/data; mount /dev/theirs/data /mnt; head -c 8M /dev/urandom >/mnt/precious; sync
        head -c 8M /dev/urandom | dd of=/dev/theirs/exported bs=1M oflag=direct iflag=fullblock
        targetcli <<'END'
set global auto_save_on_exit=false
/backstores/block create theirs /dev/theirs/exported
/iscsi create {iqn}
/iscsi/{iqn}/tpg1/luns create /backstores/block/theirs
/iscsi/{iqn}/tpg1 set attribute generate_node_acls=1 authentication=0
END
        iscsiadm -m node -T {iqn} -p 127.0.0.1:3260,1 -o new; iscsiadm -m node -T {iqn} --login; sleep 3
        iostrata-worker allow group theirs 200M; iostrata-worker allow device /dev/theirs/spare /dev/theirs/data
    """
    undo = f"""
        iscsiadm -m node -T {iqn} --logout; iscsiadm -m node -T {iqn} -o delete
        printf '/iscsi delete {iqn}\\n/backstores/block delete theirs\\n' | targetcli
        umount /mnt; vgremove -qy {QUIET_LVM} theirs; wipefs -aq {DISKS[5]}; {RETURN_LVM_CONFIG}
    """
    theirs = f"""
        lvs --noheadings -o lv_name,lv_uuid,seg_pe_ranges,vg_free theirs; iscsiadm -m session; iscsiadm -m node
        cat /etc/iscsi/initiatorname.iscsi; ls /sys/kernel/config/target/iscsi/{iqn}/tpgt_1/{{np,lun}}
        dd if=/mnt/precious iflag=direct bs=1M status=none | md5sum
        dd if=$(ls /dev/disk/by-path/*{iqn}*) iflag=direct bs=1M count=8 status=none | md5sum
    """
    with lab.changed(setup, undo, refresh=True):
        before = lab.sh(theirs)
        borrowing = chain("existing_group", *({k: v for k, v in each.items() if k != "on"} for each in DEEP[2:]))
        outcome = lab.measure(borrowing, bindings={"existing-group": "theirs"})
        assert outcome.invalid == []
        assert outcome.settings("existing-group")["group"] == "theirs"
        assert outcome.moved("existing-group", "host disk vdg")

        stack = chain("existing_lv", "volume_group", "linear_lv")
        outcome = lab.measure(stack, bindings={"existing-lv": "/dev/theirs/spare"})
        assert outcome.moved("existing-lv")
        assert outcome.settings("existing-lv")["identity"].startswith("LVM-")

        assert "is mounted at /mnt" in lab.refusal([layer("existing_lv", "lv")], bindings={"lv": "/dev/theirs/data"})
        greedy = chain(layer("existing_group", "vg"), layer("linear_lv", size_bytes="300M"))
        assert "which has 200 MiB" in lab.refusal(greedy, bindings={"vg": "theirs"})
        assert lab.sh(theirs) == before


def test_cancel_stops_fio_and_takes_the_stack_down(lab):
    run_id = lab.launch(DEEP, LONG, measure=["ext4"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    wait_for(lambda: lab.sh("pgrep -x fio || true"), 60, "fio")
    assert lab.sh("iscsiadm -m session; findmnt -t ext4").count("iostrata") >= 2
    lab.dashboard.call("POST", f"/runs/{run_id}/cancel")
    assert lab.dashboard.get(f"/runs/{run_id}")["state"] == "cancelling"
    outcome = lab.outcome(run_id)
    assert outcome.run["state"] == "cancelled"
    assert list(outcome.checks("ext4", "read")) == ["interrupted"]


@pytest.mark.parametrize(
    ("tool", "argument", "step"),
    [
        pytest.param("vgcreate", "nested-vg", "Build Volume group (nested-vg)", marks=pytest.mark.full),
        ("iscsiadm", "--login", "Build iSCSI initiator"),
        pytest.param("mount", "iostrata", "Build ext4", marks=pytest.mark.full),
    ],
    ids=["vgcreate", "login", "mount"],
)
def test_a_failed_step_shows_its_command_and_the_stack_comes_down(lab, tool, argument, step):
    sabotage = f"""
        printf '#!/bin/sh\\ncase "$*" in *%s*) echo made to fail >&2; exit 5;; esac\\nexec %s "$@"\\n' \\
            '{argument}' $(command -v {tool}) >/usr/local/sbin/{tool}
        chmod +x /usr/local/sbin/{tool}
    """
    with lab.changed(sabotage, f"rm /usr/local/sbin/{tool}"):
        outcome = lab.outcome(lab.launch(DEEP, measure=["ext4"]))
    assert outcome.run["state"] == "failed"
    assert outcome.failure["command"].startswith(tool)
    assert outcome.failure["output"] == "made to fail"
    assert outcome.run["steps"][outcome.failure["step"]]["title"] == step
    assert outcome.run["hosts"][0]["leftovers"] == []


@full
def test_cancel_and_cleanup_on_the_host_need_no_server(lab):
    run_id = lab.launch(DEEP, LONG, measure=["ext4"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    with lab.changed("ip link set eth0 down", "ip link set eth0 up"):
        assert "A run is in progress" in lab.sh("iostrata-worker cleanup", check=False)
        assert "has these layers up: ram, vg" in lab.sh("iostrata-worker doctor")
        assert "Nothing of iostrata's is left" in lab.sh("iostrata-worker cancel")
        assert lab.sh("dmsetup ls; ip link set eth0 up").strip() == "No devices found"
        assert lab.outcome(run_id).run["state"] == "cancelled"


@full
def test_what_cannot_be_removed_blocks_the_host_until_cleanup(lab):
    run_id = lab.launch(chain(RAM, "ext4"), keep_stack_up=True)
    lab.dashboard.wait_for_activity(run_id, "Keep the stack up")
    lab.sh("systemd-run --quiet --unit squatter --working-directory /run/iostrata/* sleep 900")
    lab.dashboard.call("POST", f"/runs/{run_id}/cancel")
    assert "target is busy" in lab.outcome(run_id).run["hosts"][0]["leftovers"][0]
    assert lab.dashboard.host("lab")["state"] == "needs clean-up"
    queued = lab.launch([layer("file")])
    assert "needs cleaning up" in lab.dashboard.get(f"/runs/{queued}/progress")["activity"]
    lab.sh("systemctl stop squatter; iostrata-worker cleanup")
    assert lab.outcome(queued).run["state"] == "succeeded"
    lab.dashboard.refreshed_host("lab")


@full
@pytest.mark.parametrize("fault", ["kill", "reset"])
def test_the_journal_cleans_up_after_a_crash(lab, fault):
    stack = chain(disks(1), *({k: v for k, v in each.items() if k != "on"} for each in DEEP[1:]))
    run_id = lab.launch(stack, LONG, measure=["ext4"])
    lab.dashboard.wait_for_activity(run_id, "Measure")
    if fault == "kill":
        lab.sh("systemctl kill --kill-who main --signal KILL iostrata-worker")
    else:
        lab.sh("sync -f /etc")
        lab.guest.reset()
    outcome = lab.outcome(run_id)
    assert outcome.run["state"] == "interrupted"
    assert outcome.run["hosts"][0]["leftovers"] == []


@full
def test_foreign_signatures_go_only_by_an_explicit_wipe(lab):
    lab.sh(f"mkfs.ext4 -q {DISKS[1]} 16M; udevadm settle")
    assert "Nothing was wiped" in lab.sh(f"echo no | iostrata-worker wipe {DISKS[1]}", check=False)
    assert "not a device that" in lab.sh("echo vda | iostrata-worker wipe /dev/vda", check=False)
    assert "ext4" in lab.sh(f"iostrata-worker cleanup; blkid -p {DISKS[1]}")
    lab.sh(f"basename $(readlink -f {DISKS[1]}) | iostrata-worker wipe {DISKS[1]}")


def two_over(protocol):
    """Two disks, each through a target and an initiator of its own."""
    targets = [layer(f"{protocol}_target", f"t{n}", [f"d{n}"]) for n in (1, 2)]
    if protocol == "nvme":
        targets[1]["port"] = 14421
    return [disks(2), targets, [layer(f"{protocol}_initiator", f"i{n}", [f"t{n}"]) for n in (1, 2)]]


ACROSS_THE_NETWORK = {
    "md on iSCSI": chain(*two_over("iscsi"), "mdraid", "volume_group", "linear_lv", "ext4"),
    "md on NVMe and a disk": chain(
        disks(1),
        "nvme_target",
        [layer("nvme_initiator"), layer("disk", "d2", [])],
        layer("mdraid", level="raid0"),
        "ext4",
    ),
    "md in partitions": chain(
        *two_over("nvme"), [layer("partition", f"p{n}", [f"i{n}"]) for n in (1, 2)], "mdraid", "crypt", "ext4"
    ),
    "LVM on iSCSI": chain(disks(1), "iscsi_target", "iscsi_initiator", "volume_group", "thin_pool", "thin_lv", "ext4"),
}
THEIR_ARRAY = f"""
    mdadm --create -q /dev/md/theirs --run --level 1 --raid-devices 2 --size 8M --assume-clean --bitmap none {DISKS[4]} {DISKS[5]}
    udevadm settle; head -c 4M /dev/urandom | dd of=/dev/md/theirs bs=1M oflag=direct iflag=fullblock
"""


@full
@pytest.mark.parametrize("stack", ACROSS_THE_NETWORK)
def test_what_udev_starts_from_the_backing_disks_after_a_reset_is_removed(lab, stack):
    """The host's own array, which udev starts in the same way, stays."""
    digest = "udevadm settle; dd if=$(ls /dev/md/*theirs) iflag=direct bs=1M count=4 status=none | md5sum"
    undo = f"systemctl stop mdmonitor; mdadm --stop /dev/md/*theirs; wipefs -aq {DISKS[4]} {DISKS[5]}"
    with lab.changed(THEIR_ARRAY, undo, refresh=True):
        before = lab.sh(digest)
        run_id = lab.launch(ACROSS_THE_NETWORK[stack], LONG | {"region_bytes": "4M"}, measure=["ext4"])
        lab.dashboard.wait_for_activity(run_id, "Measure")
        lab.sh("sync -f /etc")
        lab.guest.reset()
        outcome = lab.outcome(run_id)
        assert (outcome.run["state"], outcome.run["hosts"][0]["leftovers"]) == ("interrupted", [])
        assert lab.sh(digest) == before


@full
@pytest.mark.parametrize(
    "above",
    [("crypt", "ext4"), ("volume_group", "thin_pool", "thin_lv", "ext4"), ("ext4",)],
    ids=lambda above: above[0],
)
def test_a_stack_comes_down_when_its_initiators_disk_has_vanished(lab, above):
    run_id = lab.launch(chain(RAM, "nvme_target", "nvme_initiator", *above), measure=["ext4"], keep_stack_up=True)
    lab.dashboard.wait_for_activity(run_id, "Keep the stack up")
    lab.sh("echo 1 >$(dirname $(grep -l iostrata /sys/class/nvme/*/subsysnqn))/delete_controller")
    lab.dashboard.call("POST", f"/runs/{run_id}/release")
    assert lab.outcome(run_id).run["hosts"][0]["leftovers"] == []
    assert "iostrata" not in lab.sh("cat /proc/mounts")


@full
def test_the_hosts_autoextend_policy_does_not_grow_a_pool_in_its_group(lab):
    setup = f"""
        {BORROW_LVM_CONFIG}
        echo 'activation {{ thin_pool_autoextend_threshold = 50 thin_pool_autoextend_percent = 100 }}' >/etc/lvm/lvmlocal.conf
        vgcreate -q theirs {DISKS[5]}; lvcreate -qy -n data -L 8M theirs
        head -c 8M /dev/urandom | dd of=/dev/theirs/data bs=1M oflag=direct iflag=fullblock
        iostrata-worker allow group theirs 80M
    """
    undo = f"vgremove -qfy theirs; wipefs -aq {DISKS[5]}; {RETURN_LVM_CONFIG}"
    free = "vgs --noheadings --units m --nosuffix -o vg_free theirs"
    digest = "dd if=/dev/theirs/data iflag=direct bs=1M status=none | md5sum"
    stack = chain(layer("existing_group", "vg"), "thin_pool", layer("thin_lv", first_touch=False))
    with lab.changed(setup, undo, refresh=True):
        before, free_before = lab.sh(digest), float(lab.sh(free))
        load = workload(region_bytes="24M")
        run_id = lab.launch(stack, load, bindings={"vg": "theirs"}, keep_stack_up=True)
        lab.dashboard.wait_for_activity(run_id, "Keep the stack up")
        pool = "lvs --noheadings --select segtype=thin-pool -o data_percent,seg_monitor,lv_skip_activation theirs"
        percent, *state = lab.sh(f"sleep 12; {pool}").split()  # dmeventd looks every ten seconds
        assert (float(percent) > 50, " ".join(state)) == (True, "not monitored skip activation")
        assert free_before - float(lab.sh(free)) == 28 + 4  # the pool and its metadata
        lab.dashboard.call("POST", f"/runs/{run_id}/release")
        assert lab.outcome(run_id).run["state"] == "succeeded"
        assert (lab.sh(digest), float(lab.sh(free))) == (before, free_before)


@full
def test_a_reset_leaves_no_volume_or_signature_in_a_borrowed_group(lab):
    setup = f"""
        vgcreate -qAn theirs {DISKS[5]}; lvcreate -qyAn -n data -L 8M theirs
        head -c 8M /dev/urandom | dd of=/dev/theirs/data bs=1M oflag=direct iflag=fullblock
        iostrata-worker allow group theirs 200M
    """
    undo = f"vgremove -qfy theirs; wipefs -aq {DISKS[5]}; udevadm settle; rm -f /etc/lvm/*/theirs*"
    digest = "dd if=/dev/theirs/data iflag=direct bs=1M status=none | md5sum"
    with lab.changed(setup, undo, refresh=True):
        before = lab.sh(digest)
        stack = chain(layer("existing_group", "vg"), "linear_lv", "ext4")
        run_id = lab.launch(stack, LONG, bindings={"vg": "theirs"}, measure=["ext4"])
        lab.dashboard.wait_for_activity(run_id, "Measure")
        lab.sh("sync -f /etc")
        lab.guest.reset()
        assert lab.outcome(run_id).run["hosts"][0]["leftovers"] == []
        next_volume = (
            "lvcreate -qy --zero n --wipesignatures n -n next -L 80M theirs >/dev/null; wipefs /dev/theirs/next"
        )
        assert lab.sh(f"lvs --noheadings -o lv_name theirs; {next_volume}").split() == ["data"]
        assert lab.sh(digest) == before
