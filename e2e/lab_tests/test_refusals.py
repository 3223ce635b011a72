"""A device that may hold someone's data is refused, with the reason, and not written to."""

import pytest

from e2e.definitions import WRITE, layer
from e2e.instance import wait_for
from e2e.lab.guest import CONFIG
from e2e.lab.guest import LARGE_OPTIMAL_LUN as LUN
from e2e.lab_tests.bench import BORROW_LVM_CONFIG, RETURN_LVM_CONFIG

VICTIM = "/dev/loop7"
HOLD_OPEN = "systemd-run --quiet --unit holder --service-type notify python3 -c \"import os,socket,time; os.open('{}', {}); socket.socket(1, 2).sendto(b'READY=1', os.environ['NOTIFY_SOCKET']); time.sleep(900)\""
BACKSTORE = "/sys/kernel/config/target/core/iblock_0/theirs"
NAMESPACE = "/sys/kernel/config/nvmet/subsystems/theirs/namespaces/1"

# What is done to the device after the preview, how that is undone, and what the refusal says.
REFUSALS = {
    "not listed": (
        f"sed -i 's|{VICTIM}|/dev/null|' {CONFIG}",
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
    "PV": (f"pvcreate -q {VICTIM}", "", "an LVM physical volume"),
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
        f"mkfs.ext4 -q {VICTIM}; systemd-run --quiet --unit holder unshare --mount sh -c 'mount -o ro {VICTIM} /mnt; sleep 900'\n"
        "until grep -qs loop7 /proc/$(systemctl show --value -p MainPID holder)/mounts; do sleep 0.2; done",
        "systemctl stop holder",
        "open exclusively",
    ),
    "open": (HOLD_OPEN.format(VICTIM, "os.O_RDWR"), "systemctl stop holder", "is open in process"),
    "exported by LIO": (
        f"modprobe target_core_iblock; mkdir -p {BACKSTORE}; echo udev_path={VICTIM} >{BACKSTORE}/control; echo 1 >{BACKSTORE}/enable",
        f"rmdir {BACKSTORE} {BACKSTORE.rpartition('/')[0]}",
        "exported by the LIO backstore theirs",
    ),
    "partition exported by NVMe": (
        f"echo , | sfdisk -q --no-tell-kernel {VICTIM}; partx -u {VICTIM}; modprobe nvmet; mkdir -p {NAMESPACE}; printf {VICTIM}p1 >{NAMESPACE}/device_path; echo 1 >{NAMESPACE}/enable",
        f"rmdir {NAMESPACE} {NAMESPACE.removesuffix('/namespaces/1')}; udevadm settle; partx -d {VICTIM}",
        "Its partition loop7p1 is exported by the NVMe subsystem theirs",
    ),
    "in fstab": (f"echo '{VICTIM} /data xfs noauto' >>/etc/fstab", "sed -i /loop7/d /etc/fstab", "named in /etc/fstab"),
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
COMMONEST = ("not listed", "mounted", "PV", "another device")


@pytest.fixture(scope="module")
def only_the_victim_listed(guest):
    setup = f"""modprobe loop; sed -i 's|^devices = .*|devices = ["{VICTIM}"]|' {CONFIG}"""
    guest.run(f"cp {CONFIG} /tmp/whole.toml; {setup}")
    yield
    guest.run(f"cp /tmp/whole.toml {CONFIG}")
    guest.refreshed_inventory()


@pytest.mark.usefixtures("only_the_victim_listed")
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=() if case in COMMONEST else pytest.mark.full) for case in REFUSALS]
)
def test_a_device_that_may_be_in_use_is_refused_and_unchanged(lab, case):
    """The change comes after the launch, while the worker is paused, so it is the host's own check that refuses."""
    change, undo, reason = REFUSALS[case]
    setup = f"yes data | head -c 20M >/srv/victim || true; losetup {VICTIM} /srv/victim"
    thaw = "systemctl kill --signal CONT iostrata-worker"
    checksum = f"udevadm settle; sync; md5sum {VICTIM}"
    with lab.changed(setup, f"{thaw}\n{undo}\nudevadm settle; losetup -d {VICTIM}; rm -f /srv/victim /srv/other"):
        wait_for(
            lambda: not lab.guest.refreshed_inventory()["allowed"][0]["problems"],
            120,
            "a clean device",
        )
        lab.sh("flock /var/lib/iostrata/worker/devices.lock systemctl kill --signal STOP iostrata-worker")
        run_id = lab.launch([layer("disk")], WRITE, bindings={"disk": VICTIM})
        before = lab.sh(f"{{\n{change}\n}} >/dev/null; {checksum}; {thaw}")
        outcome = lab.outcome(run_id)
        assert outcome.run["state"] == "failed"
        assert reason in outcome.failure["message"]
        assert lab.dashboard.get(f"/runs/{run_id}/log") == []
        assert lab.sh(checksum) == before


PARTITIONED = f"echo ,8M | sfdisk -q {LUN}; udevadm settle; part=$(readlink -f {LUN})1; mkfs.ext4 -qF $part"
FILEIO = "/sys/kernel/config/target/core/fileio_0/theirs"
# A set-up that leaves the device to wipe in $part, how it is undone, and what the refusal says.
NOT_TO_BE_WIPED = {
    "disk exported by fileio": (
        f"{PARTITIONED}; modprobe target_core_file; mkdir -p {FILEIO}; echo fd_dev_name={LUN} >{FILEIO}/control; echo 1 >{FILEIO}/enable",
        f"rmdir {FILEIO} {FILEIO.rpartition('/')[0]}",
        "is exported by the LIO backstore theirs",
    ),
    "SCSI passthrough": (
        f"{PARTITIONED}; sg=/dev/$(ls /sys/class/block/$(basename $(readlink -f {LUN}))/device/scsi_generic); {HOLD_OPEN.format('$sg', 'os.O_RDWR')}",
        "systemctl stop holder",
        "is open in process",
    ),
    "a guest's volume": (
        f"vgcreate -qAn guests {LUN}; lvcreate -qyAn -n root -L 8M guests; part=/dev/guests/root; mkfs.ext4 -q $part; {HOLD_OPEN.format(LUN, 'os.O_RDWR')}",
        "systemctl stop holder; vgremove -qfy --config backup/archive=0 guests",
        "It lies on sd",
    ),
}


@pytest.mark.full
@pytest.mark.parametrize("case", NOT_TO_BE_WIPED)
def test_wipe_refuses_what_is_used_from_beneath(lab, case):
    setup, undo, reason = NOT_TO_BE_WIPED[case]
    allowing = "iostrata-worker allow device $part; ln -sf $part /tmp/victim"
    checksum = f"udevadm settle; sync; dd if={LUN} bs=1M count=32 iflag=direct status=none | md5sum"
    clearing = f"udevadm settle; wipefs -aq {LUN}; dd if=/dev/zero of={LUN} bs=1M count=32 oflag=direct"
    with lab.changed(
        f"modprobe sg; {BORROW_LVM_CONFIG}; {setup}; {allowing}",
        f"{undo}; {clearing}; {RETURN_LVM_CONFIG}",
    ):
        before = lab.sh(checksum)
        assert reason in lab.sh("basename $(readlink -f /tmp/victim) | iostrata-worker wipe /tmp/victim", check=False)
        assert lab.sh(checksum) == before
