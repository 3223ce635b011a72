"""Each remedy for something that a host does not allow works as it is pasted."""

import shlex

import pytest
from typer.testing import CliRunner

from e2e.definitions import inventory, layer, plan
from iostrata_spec.model import Refusal
from iostrata_spec.planning.allowances import ALLOWANCES, how_to_allow
from iostrata_worker.cli import app
from iostrata_worker.config import load_config
from iostrata_worker.home import Home

WORKER = "sudo iostrata-worker"


def pasted(remedy, folder):
    return CliRunner().invoke(app, ["--dir", str(folder), *shlex.split(remedy.partition(WORKER)[2])])


def refusal(kind, value, **facts):
    with pytest.raises(Refusal) as refused:
        plan([layer(kind, "source")], hosts={"here": inventory(**facts)}, bindings={"source": value})
    return refused.value.problems[0].message


@pytest.mark.parametrize("binds", ALLOWANCES)
def test_a_remedy_with_no_value_has_no_placeholder_and_allows_no_device(binds, tmp_path):
    answer = pasted(how_to_allow(binds, inventory()), tmp_path)
    assert answer.exit_code == 0 or answer.output.startswith("Nothing was allowed. These")
    assert not load_config(Home(tmp_path).config).allow.devices


@pytest.mark.parametrize(
    ("binds", "value", "command"),
    [
        ("disk", "/dev/sdq", "allow device /dev/sdq"),
        ("disk", "/dev/x; reboot", "allow device '/dev/x; reboot'"),
        ("disk", "--help", "allow device"),
        ("read_only_device", "/dev/md0", "allow read-only /dev/md0"),
        ("group", "data", "allow group data 20G"),
        ("address", "192.0.2.7", "allow address 192.0.2.7"),
        ("iscsi_lun", "iscsi://192.0.2.7:3260/iqn.2020-01.a.b:c/1", "192.0.2.7 iqn.2020-01.a.b:c 1 --port 3260"),
        ("nvme_namespace", "nvme://[", "allow nvme-portal --help"),
    ],
)
def test_a_remedy_names_what_was_asked_for(binds, value, command):
    assert how_to_allow(binds, inventory(), value).endswith(command)


def test_the_remedy_for_a_directory_allows_that_directory(tmp_path):
    (folder := tmp_path / "my data").mkdir()
    assert pasted(refusal("directory", str(folder)), tmp_path).exit_code == 0
    assert load_config(Home(tmp_path).config).allow.directories == [str(folder)]


def test_nobody_is_told_to_let_a_mounted_disk_be_overwritten():
    partition = {"name": "sdq1", "type": "part", "size_bytes": 2**30, "mount_points": ["/srv/db"]}
    message = refusal(
        "disk", "/dev/sdq", devices=[{"name": "sdq", "type": "disk", "size_bytes": 2**30, "children": [partition]}]
    )
    assert "It is in use for /srv/db" in message
    assert message.endswith("allow read-only /dev/sdq")


def test_a_disk_that_is_allowed_under_another_name_is_named():
    allowed = [{"binds": "disk", "value": "/dev/disk/by-id/wwn-1", "description": "sdq, Acme SSD"}]
    assert refusal("disk", "/dev/sdq", allowed=allowed).endswith("It allows sdq as /dev/disk/by-id/wwn-1. Choose that.")
