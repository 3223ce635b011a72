"""What the worker makes of tools and kernels that this machine does not have, played by scripts and files."""

import os
import shutil
from pathlib import Path

import pytest

from e2e.definitions import inventory
from iostrata_spec.inventory import Allowed
from iostrata_worker import blockdev, capabilities, commands, doctor, queues, zfs
from iostrata_worker.commands import Runner
from iostrata_worker.errors import StepError
from iostrata_worker.inventory import device_tree
from iostrata_worker.layers import DRIVERS


@pytest.fixture
def program(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setattr(commands, "SEARCH_PATH", path := f"{folder}:{commands.SEARCH_PATH}")
    monkeypatch.setitem(commands._ENVIRONMENT, "PATH", path)

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


@pytest.fixture
def kernel_says(monkeypatch):
    files, read = {}, blockdev.read
    monkeypatch.setattr(blockdev, "read", lambda path: files.get(str(path)) or read(path))
    return files


def test_an_old_lsblk_still_gives_the_devices(program):
    row = '{"name":"sda","kname":"sda","type":"disk","size":"1024","model":"HDD  ","serial":null,"fstype":null}'
    program("lsblk", f"""case "$*" in *PTTYPE*|*MOUNTPOINTS*) exit 1;; esac; echo '{{"blockdevices":[{row}]}}'""")
    assert [(each.name, each.size_bytes, each.model) for each in device_tree(Runner())] == [("sda", 1024, "HDD")]


def test_engines_are_tried_and_an_upgrade_needs_no_restart(program):
    real = shutil.which("fio")
    program(
        "fio", 'case "$*" in --version) echo fio-3.35;; *libaio*) echo "fio: engine libaio not loadable"; exit 1;; esac'
    )
    assert "fio-engine-libaio" in capabilities.engine_problems()["libaio"][0]
    assert capabilities.tool_version("fio") == "3.35"
    program("fio", f'exec {real} "$@"')
    assert capabilities.engine_problems()["libaio"] == []
    assert capabilities.tool_version("fio") in Runner().ask(commands.Command((real, "--version")))


def test_a_module_that_hardening_forbids_is_missing(program):
    program("modprobe", 'case "$2" in forbidden) echo "install /bin/false ";; *) echo "insmod /lib/$2.ko";; esac')
    assert [capabilities.kernel_has(module) for module in ("forbidden", "allowed")] == [False, True]


def test_an_initiator_needs_its_daemon(program, kernel_says, tmp_path, monkeypatch):
    program("iscsiadm", "true")
    monkeypatch.setattr(blockdev, "host_file", lambda path: tmp_path / "absent")
    for sockets, missing in (("none", True), ("0: 2 @ISCSIADM_ABSTRACT_NAMESPACE", False)):
        kernel_says["/proc/net/unix"] = sockets
        assert ("iscsid is not running" in " ".join(DRIVERS["iscsi_initiator"].lacking())) == missing


def test_doctor_gives_the_commands_for_selinux_and_the_firewall(program, kernel_says, monkeypatch):
    monkeypatch.setattr(doctor, "why_not_listen", lambda address, port: None)
    found = inventory(allowed=[Allowed(binds="address", value="192.0.2.1")])
    kernel_says["/sys/fs/selinux/enforce"] = "1"
    program("semanage", "echo 'iscsi_port_t  tcp  3260'")
    program("firewall-cmd", "echo running")
    text = "\n".join(doctor.checkup(found))
    assert "semanage port --add --type iscsi_port_t --proto tcp 13260" in text
    assert "firewall-cmd --permanent --add-port=13260/tcp --add-port=14420/tcp" in text
    program("semanage", "echo 'iscsi_port_t  tcp  13260, 3260'")
    program("firewall-cmd", "exit 252")
    program("ufw", "echo 'Status: inactive'")
    assert "sudo" not in "\n".join(doctor.checkup(found))


def test_a_datasets_caching_is_read_back(program, kernel_says):
    kernel_says["/sys/module/zfs/version"] = "2.2.7-pve1"
    program("zfs", r"printf 'type\tfilesystem\nused\t12\nrecordsize\t131072\nprimarycache\tall\n'")
    assert zfs.describe_dataset("tank/a", Runner()) == {
        "ZFS version": "2.2.7-pve1",
        "ZFS type": "filesystem",
        "ZFS primarycache": "all",
        "ZFS recordsize": "131072",
    }


@pytest.mark.parametrize(("after", "fails"), [("256", True), ("62", False), ("64", False)])
def test_a_queue_setting_that_stays_as_it_was_is_ignored_and_one_that_is_clamped_is_not(monkeypatch, after, fails):
    values = iter(["256", after])
    monkeypatch.setattr(blockdev, "queue_setting", lambda name, setting: next(values))
    monkeypatch.setattr(blockdev, "queue_folder", lambda name: Path(os.devnull))
    monkeypatch.setattr(Runner, "apply", lambda runner, actions: None)
    if fails:
        with pytest.raises(StepError, match="ignored it: it is still 256"):
            queues.tune("sda", {"nr_requests": "64"}, Runner())
    else:
        queues.tune("sda", {"nr_requests": "64"}, Runner())
    assert list(values) == []
