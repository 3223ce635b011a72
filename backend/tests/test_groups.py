import json
import re

import numpy as np
import pytest

from backend.tests.fleets import RUN, device, healthy, identities, keep_online, launch, member, preview
from e2e.instance import wait_for
from iostrata_server.analysis.statistics.outliers import falling_behind


def ended(server, group):
    return wait_for(lambda: (own := server.get(f"/group-runs/{group['id']}"))["ended_at"] and own, 90, "the group")


def test_a_slow_host_and_a_slow_disk_are_named_among_twenty(server):
    facts = {7: {"kernel": "6.12"}, 19: {"cpu_model": "other"}}
    hosts = [member(server, "twenty", f"store-{number:02}", **facts.get(number, {})) for number in range(20)]
    group = launch(server, "twenty", most_at_once=20)
    planted = {("store-07", "lv"): 0.6, ("store-12", "d1"): 0.5, ("store-12", "lv"): 0.5, ("store-19", "lv"): 0.1}
    chance = np.random.default_rng(1)
    for host, own in zip(hosts, group["members"], strict=True):
        speed = chance.normal(1, 0.02)
        host.perform(
            own["run_id"],
            lambda layers, name=host.name, speed=speed: (
                speed * healthy(layers) * min(planted.get((name, layer), 1) for layer in layers)
            ),
        )
    result = ended(server, group)
    disk, host, unlike = result["findings"]
    assert disk["text"].startswith("/dev/sdb of store-12 is slow")
    assert host["text"].startswith("store-07 falls behind at Striped")
    assert "6.12, where most have test" in host["text"]
    assert unlike["text"].startswith("Cannot tell whether store-19 falls behind")
    behind = [own["host"] for own in result["members"] if any(cell["is_behind"] for cell in own["cells"])]
    assert behind == ["store-07", "store-12"]

    for form in ("md", "csv", "json", "html"):
        request = {"group_run": group["id"]}
        assert "store-12" in server.http.post(f"/exports/{form}", json=request).raise_for_status().text
        hidden = server.http.post(f"/exports/{form}", json=request | {"hide_hosts": True}).raise_for_status().text
        assert not re.search(r"store-\d", hidden)
    assert server.call("POST", "/shares", {"group_run": group["id"]})["group_run_id"] == group["id"]


@pytest.mark.parametrize("hosts", [5, 8, 20, 200])
def test_few_healthy_fleets_get_an_outlier(hosts):
    chance = np.random.default_rng(hosts)
    fleets = chance.normal(0, 0.08, (1000, 4, hosts))
    assert np.mean([any(any(falling_behind(list(scores), 4)) for scores in fleet) for fleet in fleets]) <= 0.05


def test_a_rule_passes_over_what_may_be_another_machines(server):
    twice = device("/dev/sdb")
    hosts = {
        "is on a SAN": [device("/dev/sdb", is_local=False)],
        "is also reported by": [twice],
        "is a Rusty HDD": [device("/dev/sdb", model="Rusty HDD")],
        "has 1 GiB": [device("/dev/sdb", size_bytes=1024**3)],
        "cannot be used: It is mounted": [device("/dev/sdb", problems=["It is mounted."])],
    }
    names = {member(server, "rule", allowed=[*own, device("/dev/sdc")]).name: why for why, own in hosts.items()}
    member(server, "elsewhere", allowed=[twice])
    good = member(server, "rule")
    _, members = preview(server, "rule", rule={"model": "acme*ssd", "least_bytes": "50G"})
    assert identities(members) == [own["identity"] for own in good.allowed]
    assert all(names[own["host"]] in own["reason"] for own in members if own["host"] != good.name)


def test_only_confirmed_devices_are_overwritten_and_a_launch_counts_once(server):
    first, second = member(server, "consent"), member(server, "consent")
    request, members = preview(server, "consent")
    second.report(allowed=[device("/dev/sdb"), second.allowed[1]])
    keep_online(server)
    request |= {"overwrite": identities(members), "token": "0123abcd"}
    group, again = (server.call("POST", "/group-runs", request) for _ in range(2))
    assert again["id"] == group["id"]
    assert [own["host"] for own in group["members"]] == [first.name]
    assert "/dev/sdb was not confirmed" in group["left_out"][0]["reason"]
    server.call("POST", f"/group-runs/{group['id']}/cancel")


def test_no_more_run_at_once_than_allowed_and_an_absent_host_holds_nobody_up(server, sql):
    absent, *hosts = (member(server, "few", f"few-{number}") for number in range(3))
    sql("UPDATE hosts SET seen_at = now() - interval '1 hour' WHERE id = %s", absent.id)
    group = launch(server, "few", most_at_once=1)
    assert group["left_out"] == [{"host": absent.name, "reason": "Its worker is offline."}]
    first, second = (own["run_id"] for own in group["members"])
    hosts[0].claim(first)
    assert hosts[1].post(f"/runs/{second}/claim").is_error
    hosts[0].send(first, 1, {"type": "finished", "outcome": "cancelled"})
    keep_online(server)
    hosts[1].perform(second, healthy)
    assert [own["code"] for own in ended(server, group)["findings"]] == ["too-few-peers", "no-figure"]


def test_hosts_are_searched_and_filtered(server):
    host = member(server, "Rack=4", "needle_1", kernel="5.14-odd")
    keep_online(server)
    for query in ("text=NEEDLE_ 5.14-odd", "label=rack=4", "label=RACK=4&state=online"):
        assert [own["name"] for own in server.get(f"/fleet?{query}")["hosts"]] == [host.name]
    for query in ("text=needle%25", "label=rack=4&state=lost", "label=rack=4&page=2"):
        assert server.get(f"/fleet?{query}")["hosts"] == []
    refused = server.http.post("/fleet/labels", json={"hosts": [host.id], "add": ["two words"]})
    assert "A label has up to 60" in refused.json()["message"]


def test_the_command_line_labels_previews_and_schedules(server, tmp_path):
    host = member(server, "other")
    (file := tmp_path / "run.yaml").write_text(server.call("POST", "/documents/yaml", {"run": RUN})["text"])
    assert json.loads(server.command("label", "typed", host.name, "--json").stdout)["hosts"] == 1
    scheduling = ("schedule", "add", str(file), "--cron", "0 2 * * *", "--group", "typed", "--json")
    keep_online(server)
    assert "--yes" in server.command(*scheduling).stderr
    made = json.loads(server.command(*scheduling, "--yes").stdout)
    assert made["consent"] == sorted(own["identity"] for own in host.allowed)
    assert server.command("schedule", "remove", str(made["id"])).returncode == 0


def test_a_hosts_run_names_its_group_and_the_group_says_that_it_was_deleted(server):
    hosts = [member(server, "deleting", f"deleting-{number}") for number in range(2)]
    group = launch(server, "deleting")
    runs = [host.perform(own["run_id"], healthy) for host, own in zip(hosts, group["members"], strict=True)]
    ended(server, group)
    assert server.get(f"/runs/{runs[0]}")["group_run"] == {"id": group["id"], "label": "deleting"}
    server.call("DELETE", f"/runs/{runs[0]}")
    result = ended(server, group)
    assert result["findings"][-1]["text"] == "This result leaves out deleting-0, whose run was deleted."
    (left_out,) = result["left_out"]
    assert re.fullmatch(rf"Its run was deleted by admin on [\d-]+\. That was run {runs[0]}\.", left_out["reason"])


def test_hosts_are_offered_without_their_inventories(server):
    able, unable = (
        member(server, "offered", emulated=True),
        member(server, "offered", layer_kinds={"mdraid": ["No mdadm."]}),
    )
    offered = {host["name"]: host for host in server.get("/host-choices")}
    assert set(offered[able.name]) == {"id", "name", "labels", "state", "emulated", "inventory_at"}
    assert (offered[able.name]["emulated"], offered[unable.name]["emulated"]) == (True, False)
    assert {able.name, unable.name} & {host["name"] for host in server.get("/host-choices?builds=mdraid")} == {
        able.name
    }
