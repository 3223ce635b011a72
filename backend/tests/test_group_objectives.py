"""A group's page, exports and exit status say which hosts missed an objective."""

import csv
from types import SimpleNamespace

import pytest
import typer
from rich.console import Console

from backend.tests.fleets import RUN, healthy, identities, member, preview, slower
from backend.tests.test_groups import ended
from iostrata_server.cli.groups import follow_group
from iostrata_server.reports.groups.digests import RowDigest
from iostrata_server.reports.groups.result import _put_on_one_metric


def measured(server, label, speeds):
    """A host for each speed. One with none is cancelled before its first trial."""
    hosts = [member(server, label, f"{label}-{number}") for number in range(len(speeds))]
    request, members = preview(server, label)
    request["definition"] = RUN | {"objectives": [{"metric": "iops", "at_least": 1500}]}
    group = server.call("POST", "/group-runs", request | {"overwrite": identities(members)})
    for host, run, speed in zip(hosts, group["members"], speeds, strict=True):
        if speed:
            host.perform(run["run_id"], speed)
        else:
            server.call("POST", f"/runs/{run['run_id']}/cancel")
    return ended(server, group)


def follow(group):
    follow_group(SimpleNamespace(url="", poll=lambda _: group), group["id"], Console(quiet=True), as_json=False)


def test_a_missed_objective_leads_the_page_and_the_exports(server):
    group = measured(server, "missing", [healthy, None, slower])
    assert [finding["text"] for finding in group["findings"][:2]] == [
        "1 of 3 hosts missed an objective: missing-2.",
        "Cannot tell whether 1 of 3 hosts met every objective: missing-1.",
    ]
    assert [(each["host"], each["objectives"]) for each in group["members"]] == [
        *(("missing-2", "missed"), ("missing-0", "met"), ("missing-1", "undecided"))
    ]
    markdown, table = (
        server.http.post(f"/exports/{form}", json={"group_run": group["id"]}).raise_for_status().text
        for form in ("md", "csv")
    )
    assert "missing-2: Rate of at least 1,500 IOPS on read is missed at Striped LV, with 1,002 IOPS." in markdown
    verdicts = {row["host"]: row["objectives"] for row in csv.DictReader(table.lstrip("\ufeff").splitlines())}
    assert verdicts == {"missing-2": "missed", "missing-0": "met"}
    with pytest.raises(typer.Exit):
        follow(group | {"members": group["members"][:2]})


def test_hosts_that_wait_for_different_things_are_compared_on_one():
    def digest(metric, write_us, sync_us):
        row = {"layer": "lv", "title": "LV", "workload": "log", "against": None, "device": None, "metric": metric}
        return SimpleNamespace(rows=[RowDigest(**row, figures={"lat_mean_us": write_us, "sync_mean_us": sync_us})])

    digests = [digest("lat_mean_us", 90, 40), digest("sync_mean_us", 90, 4000)]
    _put_on_one_metric(digests)
    assert [each.rows[0].metric for each in digests] == ["sync_mean_us"] * 2


def test_a_group_that_met_its_objectives_says_so(server):
    group = measured(server, "meeting", [healthy, healthy])
    assert group["findings"][0]["text"] == "Every objective is met on 2 of 2 hosts."
    follow(group)
