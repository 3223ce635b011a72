"""What differs between hosts (ZFS, fio's version, clamped settings) is neither measured wrongly nor compared."""

import json
import random

import pytest

from backend.tests.made_up import analysed, fio_output, report
from e2e.definitions import READ, WRITE, chain, disks, inventory, layer, plan
from iostrata_server.analysis.trials.evidence import Evidence

TEN_SECONDS = {"runtime_s": 10}
FSYNCING = WRITE | {"sync": "fsync"}


def result_of(planned, read_back=lambda own, layer: {}, fio=lambda step: {}, iops=lambda step: 1000):
    noise, trials, settings = random.Random(1), [], {}
    for index, step in enumerate(planned.steps):
        own = planned.plan.variant_of(step)
        if step.kind == "build":
            settings[index] = {"size": "1 GiB"} | read_back(own, own.stack[step.layers[0]])
        elif step.kind == "trial":
            figures = report(iops(step) * noise.uniform(0.99, 1.01), own.workload_of(step).in_flight, **fio(step))
            trials.append(Evidence(own, index, step, 0, 10_000, figures))
    return analysed(planned, trials, settings=settings)


def texts(result, code):
    return [finding.text for finding in result.findings if finding.code == code]


NEW_ZFS = {"ZFS version": "2.3.1-1", "ZFS direct": "standard", "ZFS recordsize": "131072"}


@pytest.mark.parametrize(
    ("settings", "load", "reason"),
    [
        ({"ZFS version": "2.2.7-pve1"}, READ, "ZFS 2.2.7-pve1 accepts direct I/O and ignores it"),
        ({"ZFS version": "2.2.7"}, WRITE, "took the writes into its cache"),
        ({"ZFS version": "2.2.7", "ZFS sync": "disabled"}, FSYNCING, "took the writes into its cache"),
        ({}, READ, "did not tell this one's version"),
        (NEW_ZFS, WRITE, "direct writes only in multiples of 128 KiB"),
        (NEW_ZFS | {"ZFS direct": "disabled"}, READ, "direct=disabled"),
        (NEW_ZFS | {"ZFS type": "volume"}, READ, "A zvol has no direct I/O"),
        (NEW_ZFS, READ, None),
        (NEW_ZFS, WRITE | {"block_size_bytes": "1M"}, None),
        ({"ZFS version": "2.2.7", "ZFS primarycache": "metadata"}, READ, None),
        ({"ZFS version": "2.2.7"}, FSYNCING, None),
    ],
)
def test_a_trial_that_zfs_can_serve_from_memory_is_invalid(settings, load, reason):
    planned = plan(chain("file", "loop"), [load | TEN_SECONDS])
    result = result_of(planned, lambda own, layer: {"filesystem": "zfs"} | settings if layer.id == "file" else {})
    assert [trial.valid for trial in result.trials] == [reason is None] * 2
    assert [reason in text for text in texts(result, "zfs-cache")] == [True] * bool(reason)


@pytest.mark.parametrize(
    ("engine", "version", "shown_us", "warnings"),
    [
        ("libaio", "fio-3.19", None, ["fsync-not-timed"]),
        ("libaio", "fio-3.39", None, ["fsync-not-timed"]),
        ("libaio", "fio-3.41-12-gabc", 2000, ["fsync-not-awaited"]),
        ("psync", "fio-3.19", 2000, []),
    ],
)
def test_libaios_fsync_is_timed_only_where_fio_times_it_truly(engine, version, shown_us, warnings):
    planned = plan(disks(1), [FSYNCING | TEN_SECONDS | {"engine": engine}])
    result = result_of(planned, fio=lambda step: {"version": version, "sync_mean_ns": 2e6})
    assert result.rows[0].sync_mean_us == shown_us
    assert [check.code for check in result.trials[0].checks if "fsync" in check.code] == warnings


def test_two_hosts_on_either_side_of_fio_3_41_are_compared_only_without_fsync():
    stack, hosts = chain(disks(1), "iscsi_target", "iscsi_initiator"), {"here": inventory(), "there": inventory()}
    hosts["here"].allowed[-1].value = "192.0.2.1"
    loads = [FSYNCING | TEN_SECONDS, READ | TEN_SECONDS]
    planned = plan(stack, loads, hosts, {"iscsi-initiator": "there"}, rounds=3)
    result = result_of(planned, fio=lambda step: {"version": "fio-3.41" if step.host == "there" else "fio-3.33"})
    verdicts = {change.workload: change.verdict for change in result.changes if change.primary}
    assert verdicts == {"write": "not-comparable", "read": "no-difference"}
    assert "their versions of fio differ" in texts(result, "not-comparable")[0]


def test_runs_on_either_side_of_fio_3_41_are_neither_compared_nor_a_trend(server, host):
    old, newer = (host.measure(1000 + extra, workloads=[FSYNCING]) for extra in (0, 1))
    new = host.measure(9000, workloads=[FSYNCING], fio="fio-3.41")
    across, within = (server.call("POST", "/comparisons", {"runs": [old, other]}) for other in (new, newer))
    assert {change["verdict"] for change in across["changes"]} == {"not-comparable"}
    assert "before fio 3.41" in across["findings"][0]["text"]
    assert "not-comparable" not in {change["verdict"] for change in within["changes"]}
    trend = server.get(f"/runs/{new}/trend")
    assert {point["index"] for line in trend["lines"] for point in line["points"]} == {2}
    assert "leaves out 2 runs" in trend["findings"][-1]["text"]


def test_imports_on_either_side_are_not_compared(server, paste):
    def text(version, iops):
        document = json.loads(fio_output(iops, version))
        job = document["jobs"][0]
        job |= {"jobname": "log", "read": job["write"], "write": job["read"]}
        job["job options"] = {"ioengine": "libaio", "rw": "write", "fsync": "1"}
        return json.dumps(document, indent=1)

    old, new = (paste(text(version, iops))["id"] for version, iops in (("fio-3.33", 700), ("fio-3.41", 7000)))
    comparison = server.call("POST", "/comparisons", {"runs": [old, new]})
    assert {change["verdict"] for change in comparison["changes"]} == {"not-comparable"}


def test_variants_that_the_kernel_made_equal_are_not_compared_or_ranked():
    sweep = {"axes": [{"layers": ["initiator"], "setting": "queue_depth", "values": [32, 128, 256]}]}
    stack = chain(disks(1), "iscsi_target", layer("iscsi_initiator", "initiator"))
    planned = plan(stack, [READ | TEN_SECONDS], sweep=sweep, rounds=3, measure=["initiator"])

    def clamped(own, layer):
        return {"device queue depth": str(min(113, layer.queue_depth))} if layer.id == "initiator" else {}

    # The last one has been lucky.
    result = result_of(planned, clamped, iops=lambda step: (1000, 3000, 3400)[step.variant])
    assert [change.verdict for change in result.changes if change.primary] == ["better", "not-comparable"]
    assert result.sweep.recommendations[0].variants == [1]
    assert "too few" not in result.sweep.recommendations[0].text
    assert texts(result, "equal-variants") == [
        "Queue depth 256 ended up with the same settings as Queue depth 128, and is not compared or ranked."
    ]
    assert "Queue depth is 113, though 128 was asked for" in texts(result, "setting-adjusted")[0]


@pytest.mark.parametrize(
    ("model", "reported", "ignored"),
    [
        (layer("xfs", discard=True), {"mount options": "rw,relatime"}, ["discard"]),
        (layer("btrfs", discard=True, compression="zstd"), {"mount options": "discard=async,compress=zstd:3"}, []),
        (layer("ext4", data_mode="journal"), {"mount options": "rw,data=journal"}, []),
        (layer("crypt", same_cpu_crypt=True), {"cipher": "aes", "sector size": "512 [bytes]"}, ["same_cpu_crypt"]),
    ],
)
def test_an_option_that_did_not_take_is_known_as_ignored(model, reported, ignored):
    built = plan(chain(disks(1), model)).variant.build.layers[1]
    assert [each.field for each in built.applied(reported) if each.differs and not each.adjustable] == ignored
