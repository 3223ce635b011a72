import pytest

from e2e.definitions import inventory
from iostrata_server.formats.documents import from_yaml, to_yaml
from iostrata_server.library.templates.catalogue import TEMPLATES, fitness
from iostrata_spec.layers import KINDS
from iostrata_spec.model import Refusal
from iostrata_spec.planning.planner import plan_run

each_template = pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)


def host(**changes):
    usable = [each for each in inventory().allowed if each.binds != "group"]
    lun = {"binds": "iscsi_lun", "value": "iscsi://192.0.2.1:3260/iqn.san/1", "identity": "naa.1", "size_bytes": 2**36}
    return inventory(allowed=[*usable, lun], **changes)


@each_template
@pytest.mark.parametrize("emulated", [False, True])
def test_every_template_plans(template, emulated):
    fit = fitness(template, host(emulated=emulated))
    assert fit.reasons == []
    assert 20 < fit.seconds < 4 * 3600


@each_template
def test_every_template_is_the_same_after_export_and_import(template):
    definition = template.define(host(emulated=True))
    assert from_yaml(to_yaml(definition)) == definition


def test_parameters_scale_a_template():
    run = TEMPLATES["striping"].define(None, {"size_bytes": "1.5G", "runtime_s": "2 min", "disks": "3"})
    assert (run.workloads[0].region_bytes, run.workloads[0].runtime_s) == (1536 * 1024**2, 120)
    assert sum(layer.kind == "disk" for layer in run.topology.layers) == 3


def test_a_host_that_cannot_run_one_says_why():
    kinds = {kind: ["The kernel has no dm_raid module."] if kind == "mirror" else [] for kind in KINDS}
    reasons = fitness(TEMPLATES["raid1-sync"], inventory(allowed=host().allowed[:2], layer_kinds=kinds)).reasons
    assert reasons == [
        "The kernel has no dm_raid module.",
        "This takes 6 spare disks by default, and the host has 2. Ask for fewer.",
    ]


def test_a_template_lists_each_distinct_stack_that_it_compares(server):
    tops = {own["name"]: [stack[-1][0]["title"] for stack in own["stacks"]] for own in server.get("/templates")}
    assert (tops["filesystems"], tops["encryption"]) == (["ext4", "XFS", "Btrfs"], ["dm-crypt"])


def test_a_bad_parameter_is_refused_on_its_field(server):
    for query, field in (("size_bytes=lots", "size_bytes"), ("disks=3", "disks")):
        refused = server.http.get(f"/templates/job-scaling?{query}")
        assert (refused.status_code, refused.json()["problems"][0]["path"]) == (422, [field])


@pytest.mark.parametrize(("typed", "status"), [("131072000", 200), ("125 MiB/s", 200), ("2000", 422)])
def test_a_paid_throughput_is_never_taken_for_a_millionth_of_itself(server, typed, status):
    assert server.http.get("/templates/check-my-volume", params={"bytes_per_s": typed}).status_code == status


def test_a_volume_is_never_picked_for_the_user():
    with pytest.raises(Refusal, match="Choose a directory"):
        plan_run(TEMPLATES["check-my-volume"].define(host()), {"lab": host()}, "00000000")
