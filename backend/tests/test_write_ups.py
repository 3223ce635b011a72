"""What a reviewer gets: the question first, several results under one link, and a run in progress."""

import csv
import io
import json

import httpx
import pytest

from backend.tests.test_sharing import AWKWARD, data, public_text, share
from e2e.definitions import READ, chain, definition, disks, layer
from e2e.instance import wait_for


def write_up(*parts, **words):
    return {"write_up": {"title": "Why db1 is slow", "parts": [{"runs": runs} for runs in parts]} | words}


def launch(server, host):
    layers = chain(disks(2), "volume_group", layer("striped_lv", "lv", stripe_size_bytes="16k"))
    bindings = {"d1": "/dev/d1", "d2": "/dev/d2"}
    return server.launch(definition(layers, [READ], host=host.name, bindings=bindings, rounds=4))


def test_markdown_leads_with_the_question_the_answer_and_what_was_measured(server, host):
    run_id = host.perform(launch(server, host), lambda layers: 700 if layers == ["lv"] else 1000 * len(layers))
    _, question, answer, *rest = server.http.post("/exports/md", json={"runs": [run_id]}).text.split("\n\n")
    assert question == f"**What does each layer of this stack on {host.name} cost?**"
    assert answer.startswith("Striped LV costs 65% of IOPS")
    report = data(share(server, run_id)).json()["report"]["run"]
    assert report["chosen_settings"] == ["Striped LV: stripe size 16 KiB."]
    assert [text.partition(" gives ")[2] for text in report["bare_figures"]] == [
        "1,002 IOPS on read.",
        "2,002 IOPS on read.",
    ]
    assert all(text in "".join(rest) for text in report["chosen_settings"] + report["bare_figures"])


def test_markdown_counts_twins_and_keeps_the_number_in_a_label(server, host):
    layers = chain(disks(2), "volume_group", layer("striped_lv", "lv", label="Tier 1"))
    run = definition(layers, [READ], host=host.name, bindings={"d1": "/dev/d1", "d2": "/dev/d2"})
    run_id = host.perform(server.launch(run), lambda layers: 1000)
    assert "Disk × 2 → Volume group → Tier 1" in server.http.post("/exports/md", json={"runs": [run_id]}).text


def test_a_write_up_has_each_part_as_its_own_link_would(server, host):
    before, after = host.measure(1000), host.measure(1500)
    link = server.call("POST", "/shares", write_up([before], [after], [before, after], conclusion=f"Go.\n{AWKWARD}"))
    assert (link["run_ids"], link["write_up_title"]) == ([before, after], "Why db1 is slow")
    first, _, compared = data(link).json()["report"]["parts"]
    assert first["run"] == data(share(server, before)).json()["report"]["run"]
    assert compared["comparison"] == data(share(server, before, after)).json()["report"]["comparison"]

    exports = link["url"].replace("/s/", "/api/shared/")
    text = httpx.get(f"{exports}/md", timeout=60).text
    assert text.startswith("## Why db1 is slow\n\n> Go.\n>\n> \\=1+1 \\<script\\>")
    assert text.count("\n### ") == 3
    assert "<script>alert" not in httpx.get(link["url"], timeout=60).text
    rows = csv.DictReader(io.StringIO(httpx.get(f"{exports}/csv", timeout=60).text.removeprefix("\ufeff")))
    titles = {(int(row["part"]), int(row["run"])): row["part_title"] for row in rows}
    assert list(titles) == [(1, before), (2, after), (3, before), (3, after)]
    assert (titles[1, before], titles[3, after]) == (first["title"], compared["title"])
    assert server.http.delete(f"/runs/{after}").status_code == 409


def test_a_write_up_hides_hosts_in_every_part_and_in_the_conclusion(server, host):
    request = write_up([host.measure(1000)], [host.measure(900)], conclusion=f"{host.name} is slow.")
    text = public_text(server.call("POST", "/shares", request | {"hide_hosts": True}))
    assert "is slow" in text
    assert not [secret for secret in (host.name.lower(), "serial-1", "192.0.2.7") if secret in text]


@pytest.mark.parametrize(("parts", "status"), [([], 422), ([[]], 422), ([[2**30]], 404), ([[1]] * 13, 422)])
def test_a_write_up_of_nothing_or_of_too_much_is_refused(server, parts, status):
    assert server.http.post("/shares", json=write_up(*parts)).status_code == status


def test_the_command_line_makes_a_write_up(server, host):
    first, second = host.measure(1000), host.measure(1100)
    words = ("--title", "Stripes", "--conclusion", "Keep them.")
    link = json.loads(server.command("share", str(first), f"{first},{second}", *words, "--json").stdout)
    report = data(link).json()["report"]
    assert (report["conclusion"], [bool(part["comparison"]) for part in report["parts"]]) == (
        "Keep them.",
        [False, True],
    )


def test_a_link_follows_a_run_and_is_frozen_at_its_end_though_nobody_looks(server, host):
    run_id = launch(server, host)
    assert server.http.post("/shares", json={"runs": [run_id]}).status_code == 409
    link, revoked = (share(server, run_id, in_progress=True) for _ in range(2))
    server.call("DELETE", f"/shares/{revoked['id']}")
    early = data(link).json()
    assert (early["in_progress"], early["report"]["run"]["result"]["rows"]) == (True, [])

    host.perform(run_id, lambda layers: 1000)
    wait_for(lambda: not server.get(f"/shares?run={run_id}")[0]["is_following"], 30, "the link to be frozen")
    server.call("PATCH", f"/runs/{run_id}", {"note": "Private"})
    late = data(link).json()
    assert (late["in_progress"], late["report"]["run"]["run"]["note"]) == (False, "")
    assert late["report"]["run"]["result"] == server.get(f"/runs/{run_id}/result")
    assert data(revoked).status_code == 410


def test_a_large_runs_link_is_not_made_anew_for_each_viewer_and_ends_with_the_run(server, host):
    loads = [READ | {"name": f"read {number}"} for number in range(3)]
    run_id = server.launch(definition(disks(1), loads, host=host.name, bindings={"d1": "/dev/d1"}, rounds=90))
    link = share(server, run_id, in_progress=True)
    assert data(link).json()["report"]["made_at"] != data(link).json()["report"]["made_at"]
    events = host.events_of(run_id, lambda layers: 1000, top="d1")
    for start in range(0, len(events), 500):
        host.send(run_id, 1 + start, *events[start : start + 500]).raise_for_status()
    first, second = (data(link).json()["report"] for _ in range(2))
    assert (first["made_at"], len(first["run"]["result"]["trials"])) == (second["made_at"], 270)

    host.send(run_id, 1 + len(events), {"type": "finished", "outcome": "succeeded"}).raise_for_status()
    wait_for(lambda: not server.get(f"/shares?run={run_id}")[0]["is_following"], 30, "the link to be frozen")
    assert data(link).json()["in_progress"] is False


def test_the_oldest_run_can_be_the_base_whatever_its_number(server, host, sql):
    first, second = host.measure(1000), host.measure(1100)
    sql("UPDATE runs SET created_at = created_at - interval '1 year' WHERE id = %s", second)
    assert server.call("POST", "/comparisons", {"runs": [first, second]})["base"] == first
    assert server.call("POST", "/comparisons", {"runs": [first, second], "oldest_first": True})["base"] == second
