"""Nothing of the host's is harmed, and nothing of ours is left, however a run ends."""

import pytest

from e2e.definitions import WRITE, chain, disks, layer, workload
from e2e.instance import wait_for
from e2e.lab.guest import DISKS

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
LONG = workload(read_percent=50, runtime_s=300)
full = pytest.mark.full

VICTIM = "/dev/loop7"
QUIET_LVM = "--config 'backup/backup=0 backup/archive=0'"
HOLD_OPEN = "systemd-run --quiet --unit holder --service-type notify python3 -c \"import os,socket,time; os.open('{}', {}); socket.socket(1, 2).sendto(b'READY=1', os.environ['NOTIFY_SOCKET']); time.sleep(900)\""
BACKSTORE = "/sys/kernel/config/target/core/iblock_0/theirs"
NAMESPACE = "/sys/kernel/config/nvmet/subsystems/theirs/namespaces/1"

# What is done to the device after the preview, how that is undone, and what the refusal says.
REFUSALS = {
    "not listed": (
        f"sed -i 's|{VICTIM}|/dev/null|' /var/lib/iostrata/worker/worker.toml",
        "",
        "not on this host's list",
    ),
    "mounted": (f"mkfs.ext4 -q {VICTIM}; mount -o ro {VICTIM} /mnt", "umount /mnt", "is mounted at /mnt"),
    "mounted partition": (
        f"echo , | sfdisk -q --no-tell-kernel {VICTIM}; partx -u {VICTIM}; mkfs.ext4 -q {VICTIM}p1; mount -o ro {VICTIM}p1 /mnt",
        f"umount /mnt; udevadm settle; partx -d {VICTIM}",
        "partition loop7p1 is mounted",
    ),
    "filesystem": (f"mkfs.ext4 -q {VICTIM}", "", "a filesystem (ext4)"),
    "partition table": (f"echo label: gpt | sfdisk -q --no-tell-kernel {VICTIM}", "", "a partition table (gpt)"),
    "PV": (f"pvcreate -q --devices {VICTIM} {VICTIM}", "", "an LVM physical volume"),
    "md": (
        f"mdadm -qC /dev/md9 -R -l1 -n2 {VICTIM} missing; udevadm settle; mdadm -qS /dev/md9",
        "",
        "an md RAID member",
    ),
    "LUKS": (
        f"echo key | cryptsetup luksFormat -q --type luks1 --pbkdf-force-iterations 1000 {VICTIM}",
        "",
        "a LUKS volume",
    ),
    "swap": (f"mkswap -q {VICTIM}; swapon {VICTIM}", f"swapoff {VICTIM}", "in use as swap"),
    "holders": (
        f"dmsetup create theirs --table '0 8 linear {VICTIM} 0'",
        "dmsetup remove --retry theirs",
        "held by theirs",
    ),
    "open exclusively": (
        f"modprobe target_core_iblock; mount -t tmpfs none /mnt; mknod /mnt/alias b 7 7; {HOLD_OPEN.format('/mnt/alias', 'os.O_EXCL')}",
        "systemctl stop holder; umount /mnt",
        "open exclusively",
    ),
    "open": (HOLD_OPEN.format(VICTIM, "os.O_RDWR"), "systemctl stop holder", "is open in process"),
    "exported by LIO": (
        f"modprobe target_core_iblock; mkdir -p {BACKSTORE}; echo udev_path={VICTIM} >{BACKSTORE}/control; echo 1 >{BACKSTORE}/enable",
        f"rmdir {BACKSTORE} {BACKSTORE.rpartition('/')[0]}",
        "exported by the LIO backstore theirs",
    ),
    "exported by NVMe": (
        f"modprobe nvmet; mkdir -p {NAMESPACE}; printf {VICTIM} >{NAMESPACE}/device_path; echo 1 >{NAMESPACE}/enable",
        f"rmdir {NAMESPACE} {NAMESPACE.removesuffix('/namespaces/1')}",
        "exported by the NVMe subsystem theirs",
    ),
    "cannot be probed": (
        f"losetup -d {VICTIM}; udevadm settle; truncate -s 0 /srv/victim; losetup {VICTIM} /srv/victim",
        "",
        "cannot be probed",
    ),
    "another device": (
        f"losetup -d {VICTIM}; udevadm settle; cp /srv/victim /srv/other; losetup {VICTIM} /srv/other",
        "",
        "no longer the device that was previewed",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_device_that_may_be_in_use_is_refused_and_unchanged(lab, case):
    """The change comes after the launch, while the worker is paused, so it is the host's own check that refuses."""
    change, undo, reason = REFUSALS[case]
    setup = f"""
        yes data | head -c 24M >/srv/victim || true; modprobe loop; losetup {VICTIM} /srv/victim
        sed -i 's|^devices = .*|devices = ["{VICTIM}"]|' /var/lib/iostrata/worker/worker.toml
    """
    thaw = "systemctl kill --signal CONT iostrata-worker"
    checksum = f"udevadm settle; sync; md5sum {VICTIM}"
    with lab.changed(setup, f"{thaw}\n{undo}\nudevadm settle; losetup -d {VICTIM}; rm -f /srv/victim /srv/other"):
        lab.dashboard.refreshed_host("lab")
        lab.sh("flock /var/lib/iostrata/worker/devices.lock systemctl kill --signal STOP iostrata-worker")
        run_id = lab.launch([layer("disk")], WRITE, bindings={"disk": VICTIM})
        before = lab.sh(f"{{\n{change}\n}} >/dev/null; {checksum}; {thaw}")
        outcome = lab.outcome(run_id)
        assert outcome.run["state"] == "failed"
        assert reason in outcome.failure["message"]
        assert lab.dashboard.get(f"/runs/{run_id}/log") == []
        assert lab.sh(checksum) == before
    lab.dashboard.refreshed_host("lab")


def test_the_hosts_own_group_target_and_login_stay_intact(lab):
    iqn = "iqn.2026-01.org.example:theirs"
    setup = f"""
        vgcreate -q {QUIET_LVM} theirs {DISKS[5]} --devices {DISKS[5]}
        for name in data exported spare; do lvcreate -qy {QUIET_LVM} -n $name -L 32M theirs --devices {DISKS[5]}; done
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
        cp -a /etc/lvm /tmp/lvm
    """
    undo = f"""
        iscsiadm -m node -T {iqn} --logout; iscsiadm -m node -T {iqn} -o delete
        printf '/iscsi delete {iqn}\\n/backstores/block delete theirs\\n' | targetcli
        umount /mnt; vgremove -qy {QUIET_LVM} theirs; wipefs -aq {DISKS[5]}; rm -r /etc/lvm; mv /tmp/lvm /etc/lvm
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

        def refusal(layers, **bindings):
            draft = lab.definition(layers, bindings=bindings)
            return lab.dashboard.call("POST", "/runs/preview", draft)["problems"][0]["message"]

        assert "is mounted at /mnt" in refusal([layer("existing_lv", "lv")], lv="/dev/theirs/data")
        greedy = chain(layer("existing_group", "vg"), layer("linear_lv", size_bytes="300M"))
        assert "which has 200 MiB" in refusal(greedy, vg="theirs")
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
        ("vgcreate", "nested-vg", "Build Volume group (nested-vg)"),
        ("iscsiadm", "--login", "Build iSCSI initiator"),
        ("mount", "iostrata", "Build ext4"),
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
        lab.sh("systemctl kill --kill-whom main --signal KILL iostrata-worker")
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
