"""Discovery, the inventory and the proof that a device is unused, on what three releases of Debian really showed."""

import pytest

from e2e.lab.guest import FIXED_LATENCY_DISK, LARGE_OPTIMAL_LUN, NVME_4KN, NVME_TWO_PATHS, OPTIMAL_IO_BYTES
from e2e.lab_tests.watching import KEY
from e2e.replayed_tests import captured_hosts
from e2e.replayed_tests.captured_hosts import IQN
from e2e.replayed_tests.tape import RECORDINGS
from iostrata_spec.diagnosis.rebuilding import Rebuild
from iostrata_spec.diagnosis.stack import FoundStack
from iostrata_worker import blockdev, unused
from iostrata_worker.cli.candidates import device_lines
from iostrata_worker.commands import Runner
from iostrata_worker.config import load_config
from iostrata_worker.inventory import take_inventory
from iostrata_worker.watching.discovery import Discovery

RELEASES = {"bullseye": ("11", "5.10", "3.25"), "bookworm": ("12", "6.1", "3.33"), "trixie": ("13", "6.12", "3.39")}


@pytest.fixture(scope="module", params=RELEASES)
def tree(request, tmp_path_factory):
    file, folder = RECORDINGS / f"hosts/{request.param}.tar.xz", tmp_path_factory.mktemp("captured") / request.param
    if request.config.getoption("record"):
        captured_hosts.record(request.getfixturevalue("dashboard"), request.param, file)
    captured_hosts.unpack(file, folder)
    return folder


@pytest.fixture(autouse=True)
def played(tree, monkeypatch):
    captured_hosts.play(tree, monkeypatch)


def node(path):
    return f"/dev/{blockdev.kernel_name(path)}"


def test_a_deep_stack_is_found_whole_with_its_spare_and_its_neighbour():
    found = Discovery("/srv/db")
    assert [(layer.kind, layer.device) for layer in found.layers] == [
        ("filesystem", "/srv/db"),
        ("linear_lv", "/dev/mapper/data-db"),
        ("crypt", "/dev/mapper/secure"),
        ("mdraid", "/dev/md50"),
        *(("disk", f"/dev/vd{letter}") for letter in "bcd"),
    ]
    _, _, crypt, array, disk, *_ = found.layers
    assert crypt.settings.items() >= {"cipher": "aes-xts-plain64", "flags": "allow_discards"}.items()
    assert KEY[:12] not in str(found.layers)
    assert (array.title, array.passing, array.metadata_on) == ("md RAID (raid1)", "mirror", ["vdd"])
    assert (disk.settings["size"], disk.queue.hardware_queues, disk.counted) == ("1 GiB", 2, True)
    assert [(other.device, other.on) for other in found.neighbours()] == [("/dev/mapper/data-logs", [crypt.id])]
    rebuilt = Rebuild(FoundStack(found.layers)).topology("Like it").layers
    assert [layer.kind for layer in rebuilt] == ["disk", "disk", "mdraid", "crypt", "volume_group", "linear_lv", "xfs"]


def test_a_loop_device_is_followed_through_its_file():
    assert [layer.device for layer in Discovery("/dev/loop50").layers] == [
        "/dev/loop50",
        "/srv/images",
        "/dev/vde1",
        "/dev/vde",
    ]


def test_an_nvme_namespace_is_found_on_both_its_paths():
    head, *paths = Discovery(NVME_TWO_PATHS).layers
    assert (head.kind, head.counted, [path.kind for path in paths]) == ("nvme_multipath", False, ["disk", "disk"])


def test_an_iscsi_disk_names_its_target_and_is_not_local():
    (disk,) = (layer for layer in Discovery(None).layers if layer.kind == "iscsi_initiator")
    assert (disk.export.name, disk.export.number, disk.settings["portal"]) == (IQN, 0, "127.0.0.1")
    assert (disk.queue.device_depth, blockdev.is_local(disk.id)) == (32, False)
    assert blockdev.is_local(blockdev.kernel_name("/dev/data/db"))


def test_the_inventory_tells_the_release_its_tools_and_its_disks(tree):
    debian, kernel, fio = RELEASES[tree.name]
    found = take_inventory(load_config(tree / "worker.toml"), tree / "worker.toml")
    assert (found.os.split()[2], found.kernel.startswith(f"{kernel}."), found.tools["fio"]) == (debian, True, fio)
    assert {kind for kind, lacking in found.layer_kinds.items() if lacking} == {"zpool", "zfs", "zvol"}
    assert not any(found.engines.values())
    assert [(served.export.name, served.path) for served in found.exports] == [(IQN, FIXED_LATENCY_DISK)]
    disks = {allowed.value: allowed for allowed in found.allowed if allowed.binds == "disk"}
    assert [path for path, disk in disks.items() if not disk.problems] == [
        "/dev/disk/by-id/virtio-lab-6",
        NVME_TWO_PATHS,
    ]
    assert disks["/dev/disk/by-id/virtio-lab-6"].identity == "lab-6"
    (partitioned,) = (device for device in found.devices if device.name == "vde")
    assert [part.mount_points for part in partitioned.children] == [["/srv/images"], []]


def test_sector_and_optimal_sizes_are_read():
    assert blockdev.sector_bytes(blockdev.kernel_name(NVME_4KN)) == 4096
    assert blockdev.describe(blockdev.kernel_name(LARGE_OPTIMAL_LUN))["optimal_io_size"] == str(OPTIMAL_IO_BYTES)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/dev/vdb", "It is held by md50."),
        ("/dev/vdd", "It is held by md50."),
        ("/dev/md50", "It is held by secure."),
        ("/dev/data/db", "It is mounted at /srv/db."),
        ("/dev/vde", "Its partition vde1 is mounted at /srv/images."),
        ("/dev/vdf", "It is held by unsigned."),
        ("/dev/ram0", "It is named in /etc/fstab"),
        (NVME_4KN, "It is in use as swap."),
        (LARGE_OPTIMAL_LUN, "It is open in process"),
        (FIXED_LATENCY_DISK, "It is exported by the LIO backstore db."),
    ],
)
def test_a_device_in_use_is_refused_for_its_own_reason(path, reason):
    assert reason in " ".join(unused.reasons_in_use(node(path), Runner()))


@pytest.mark.parametrize("path", ["/dev/vdg", "/dev/vde2", "/dev/data/logs", NVME_TWO_PATHS])
def test_a_spare_device_is_proved_unused(path):
    assert unused.reasons_in_use(node(path), Runner()) == []


@pytest.mark.parametrize(("path", "folder"), [("/dev/data/db", "/srv/db"), ("/dev/vde", "/srv/images")])
def test_a_mounted_device_can_be_measured_through_its_folder(path, folder):
    assert unused.reasons_in_use(node(path), Runner(), with_remedy=True)[-1].endswith(f" allow directory {folder}")


def test_only_blank_devices_are_listed_for_overwriting():
    offered = {line.partition("# ")[2].partition(",")[0]: line for line in device_lines("device", only_blank=True)}
    assert "vdg" in offered
    assert offered.keys().isdisjoint({"vda", "vdb", "vde", "vde1", "vdf", "md50", "data-db"})
    assert " allow device /dev/disk/by-id/" in offered["vdg"]
