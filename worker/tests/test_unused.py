"""A device that anything uses, in any way, is refused and keeps its bytes. On real loop devices."""

import hashlib
import os
import shutil
import stat
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

from iostrata_worker import blockdev, unused
from iostrata_worker.cli import app
from iostrata_worker.commands import Runner
from iostrata_worker.unused import users

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/dev/loop-control").exists(), reason="making loop devices takes root"
)

BIOS_BOOT = "21686148-6449-6E6F-744E-656564454649"
PARTITION_UUID = "0a0a0a0a-1111-4222-8333-444444444444"


def sh(*argv, stdin=None):
    return subprocess.run(list(map(str, argv)), input=stdin, check=True, capture_output=True, text=True).stdout.strip()


class Rig:
    """A disk with two partitions. The first holds data, and no signature."""

    def __init__(self, folder, undo):
        self.folder, self.undo, self.image = folder, undo, folder / "disk.img"
        (folder / "etc").mkdir()
        self.image.write_bytes(b"precious" * 1024**2)

    def attach(self, backing):
        loop = sh("losetup", "--find", "--show", "--partscan", backing)
        self.undo.callback(sh, "losetup", "--detach", loop)
        return loop

    def partition(self, first="", label="gpt"):
        named = f'uuid={PARTITION_UUID}, name="spare one"' if label == "gpt" else ""
        sh(
            "sfdisk",
            self.image,
            stdin=f"label: {label}\nstart=2048, size=6144, {named} {first}\nstart=8192, size=6144\n",
        )
        self.disk = self.attach(self.image)
        sh("partx", "--update", self.disk)
        self.first, self.second = f"{self.disk}p1", f"{self.disk}p2"

    def other_node(self, device):
        """Such as a container has. It is on a filesystem that allows devices."""
        (nodes := self.folder / "nodes").mkdir()
        sh("mount", "-t", "tmpfs", "none", nodes)
        self.undo.callback(sh, "umount", nodes)
        os.mknod(nodes / "xvda", stat.S_IFBLK | 0o600, Path(device).stat().st_rdev)
        return nodes / "xvda"

    def hold(self, path):
        with Path(path).open("rb") as held:
            holder = self.undo.enter_context(subprocess.Popen(["sleep", "600"], stdin=held))
        self.undo.callback(holder.kill)

    def mount(self, device):
        (folder := self.folder / "mounted").mkdir()
        sh("mkfs.ext4", "-qF", device)
        sh("mount", "-o", "ro", device, folder)
        self.undo.callback(sh, "umount", folder)

    def digest(self):
        with Path(self.disk).open("rb") as disk:
            os.fsync(disk.fileno())
        return hashlib.sha256(self.image.read_bytes()).hexdigest()

    def wipe(self, device):
        home = ["--dir", str(self.folder / "home")]
        assert CliRunner().invoke(app, [*home, "allow", "device", device]).exit_code == 0
        return CliRunner().invoke(app, [*home, "wipe", device], input=f"{Path(device).name}\n")

    def assert_refused(self, device, reason):
        before = self.digest()
        assert reason in " ".join(unused.reasons_in_use(device, Runner()))
        assert reason in " ".join(unused.survey([self.disk, device], Runner())[device])
        wiping = self.wipe(device)
        assert wiping.exit_code == 1
        assert reason in wiping.output
        assert self.digest() == before


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(users, "_OPENER_PATIENCE_S", 0)
    monkeypatch.setattr(blockdev, "host_file", lambda path: tmp_path / path.lstrip("/"))
    with ExitStack() as undo:
        yield Rig(tmp_path, undo)


def backing_a_loop_through_a_node_that_is_gone(rig):
    rig.attach(node := rig.other_node(rig.first))
    node.unlink()


@pytest.mark.parametrize(
    ("use", "asked", "reason"),
    [
        (lambda rig: rig.hold(rig.disk), "first", "Its disk {disk} is open in process"),
        (lambda rig: rig.hold(rig.other_node(rig.first)), "first", "It is open in process"),
        (lambda rig: rig.hold(rig.other_node(rig.disk)), "first", "Its disk {disk} is open in process"),
        (lambda rig: rig.hold(rig.first), "disk", "Its partition {disk}p1 is open in process"),
        (lambda rig: rig.attach(rig.first), "disk", "Its partition {disk}p1 backs the loop device"),
        (lambda rig: rig.attach(rig.disk), "first", "Its disk {disk} backs the loop device"),
        (backing_a_loop_through_a_node_that_is_gone, "first", "It backs the loop device"),
        (lambda rig: rig.hold(rig.attach(rig.image)), "disk", "on another path to it, is open in process"),
    ],
    ids=["disk", "node", "disk's node", "partition", "partition's loop", "disk's loop", "gone node", "other path"],
)
def test_use_of_a_relative_or_through_another_node_is_use(rig, use, asked, reason):
    rig.partition()
    sh("mkfs.ext4", "-qF", rig.first)
    use(rig)
    rig.assert_refused(getattr(rig, asked), reason.format(disk=Path(rig.disk).name))


@pytest.mark.parametrize("use", [Rig.mount, Rig.hold, Rig.attach], ids=["mounted", "open", "looped"])
def test_a_used_sibling_leaves_a_spare_partition_spare(rig, use):
    rig.partition()
    use(rig, rig.second)
    assert unused.reasons_in_use(rig.first, Runner()) == []


@pytest.mark.parametrize(
    ("entry", "label", "what"),
    [
        (f"type={BIOS_BOOT}", "gpt", "a BIOS boot partition"),
        ("type=C12A7328-F81F-11D2-BA4B-00A0C93EC93B", "gpt", "an EFI system partition"),
        ("type=45B0969E-9B03-4F30-B4C6-B4B80CEFF106", "gpt", "a Ceph partition"),
        ("type=12345678-1234-4234-8234-123456789012", "gpt", "a partition of type 12345678-"),
        ("attrs=RequiredPartition", "gpt", "a partition that is marked as required"),
        ("type=41", "dos", "a PowerPC PReP boot partition"),
    ],
)
def test_a_partition_whose_type_needs_no_signature_is_refused(rig, entry, label, what):
    rig.partition(entry, label)
    rig.assert_refused(rig.first, f"It is {what}")
    assert unused.reasons_in_use(rig.second, Runner()) == []
    assert f"p1 is {what}" in " ".join(unused.contents(rig.disk, Runner()))


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("fstab", "{first} /data ext4 noauto 0 0"),
        ("fstab", f"PARTUUID={PARTITION_UUID.upper()}\t/data ext4 nofail"),
        ("fstab", "PARTLABEL=spare\\040one /data ext4 defaults"),
        ("fstab", 'LABEL="cold" /data ext4 x-systemd.automount'),
        ("fstab", "/dev/elsewhere /data xfs noatime,logdev={first},nofail"),
        ("crypttab", "swap {first} /dev/urandom swap"),
        ("crypttab", "plain {disk} /dev/urandom tmp"),
    ],
)
def test_a_device_that_is_to_be_mounted_or_opened_is_refused(rig, table, line):
    rig.partition()
    sh("mkfs.ext4", "-qF", "-L", "cold", rig.first)
    line = line.format(first=rig.first, disk=rig.disk)
    (rig.folder / "etc" / table).write_text(f"# {rig.second} was here\r\n\n{line}\r\n")
    rig.assert_refused(rig.first, f"is named in /etc/{table}")
    rig.assert_refused(rig.disk, f"is named in /etc/{table}")
    assert bool(unused.reasons_in_use(rig.second, Runner())) == line.startswith("plain")


def test_a_daemon_that_only_watches_disks_is_no_user(rig):
    rig.partition()
    with Path(rig.disk).open("rb") as held:
        watcher = subprocess.Popen([shutil.copy(shutil.which("sleep"), rig.folder / "multipathd"), "600"], stdin=held)
    rig.undo.enter_context(watcher)
    rig.undo.callback(watcher.kill)
    assert unused.reasons_in_use(rig.first, Runner()) == []


def test_wipe_erases_what_nothing_uses_and_looks_again_after_its_question(rig, monkeypatch):
    rig.partition()
    for partition in (rig.first, rig.second):
        sh("mkfs.ext4", "-qF", partition)
    assert rig.wipe(rig.second).exit_code == 0
    assert unused.reasons_in_use(rig.second, Runner()) == []

    before = rig.digest()
    monkeypatch.setattr("typer.prompt", lambda _: rig.hold(rig.disk) or Path(rig.first).name)
    assert "is open in process" in rig.wipe(rig.first).output
    assert rig.digest() == before
