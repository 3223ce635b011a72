"""A diagnosis as a run, with a host that is scripted, and as pasted lsblk and iostat."""

import csv
import io
import json
import re
import zipfile

import httpx
import pytest

from backend.tests.slow_pastes import PASTE, iostat
from e2e.instance import wait_for
from iostrata_spec.diagnosis.recording import Interval, Recording
from worker.tests.recordings import chain, layer, reads

IQN = {"name": "iqn.2026-01.org.example:db", "number": 0}
SLOW, MENDED = reads(lv=65, delay=64.5, crypt=14.5, sda=8), reads(lv=15, delay=14.5, crypt=14.5, sda=8)


def recorded(layers, counters, seconds=15, started_ms=0):
    parts = [Interval(start_s=at, seconds=1, counters=counters) for at in range(seconds)]
    return Recording(path="/srv/db", layers=layers, intervals=parts, started_ms=started_ms).model_dump(mode="json")


def able(host, **changes):
    host.report(**changes)
    return host


def claimed(host, running=()):
    return host.post("/watches/claim", {"ids": running}).json()["orders"]


def begin(host, **request):
    run = host.server.call("POST", "/diagnoses", {"host": host.name, "path": "/srv/db"} | request)
    assert host.post("/heartbeat", {}).json()["claim_watches"]
    return run["id"], max(claimed(host), key=int)


def watched(host, counters, layers=None):
    run_id, watch = begin(host)
    host.post(
        f"/watches/{watch}", {"recording": recorded(layers or chain(), counters), "ended": True}
    ).raise_for_status()
    return run_id


def diagnosis(server, run_id):
    (only,) = server.get(f"/runs/{run_id}/result")["diagnoses"]
    return only


def causes(found):
    return [(finding["code"], finding["device"]) for finding in found["findings"] if finding["group"] == "cause"]


def test_a_watch_is_live_holds_no_host_and_is_listed_with_its_answer(server, host):
    run_id, watch = begin(able(host), seconds="2 min")
    answer = host.post(f"/watches/{watch}", {"recording": recorded(chain(), SLOW)}).json()
    assert answer["seconds_left"] == pytest.approx(105, abs=10)
    assert (claimed(host, [watch]), host.post("/heartbeat", {}).json()["claim_watches"]) == ({}, False)
    assert (server.get(f"/runs/{run_id}")["state"], server.host(host.name)["state"]) == ("running", "online")
    assert causes(diagnosis(server, run_id)) == [("slow-layer", "/dev/delay")]
    server.call("POST", f"/runs/{run_id}/cancel")
    assert host.post(f"/watches/{watch}", {"recording": recorded(chain(), MENDED)}).status_code == 410
    (row,) = wait_for(lambda: server.get(f"/runs?state=diagnosis&host={host.name}&kind=crypt")["runs"], 30, "its job")
    assert (row["id"], row["state"], row["summary"]["headline"]["code"]) == (run_id, "cancelled", "slow-layer")


def test_a_live_diagnosis_can_be_followed_like_any_run(server, host):
    run_id, watch = begin(able(host))
    host.post(f"/watches/{watch}", {"recording": recorded(chain(), SLOW)}).raise_for_status()
    with server.http.stream("GET", f"/runs/{run_id}/events?since=0") as stream:
        update = next(line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
    assert json.loads(update)["progress"]["state"] == "running"


def test_a_restarted_or_retired_host_ends_its_watches_and_their_figures_stay(server, host):
    first, watch = begin(able(host))
    host.post(f"/watches/{watch}", {"recording": recorded(chain(), SLOW)})
    second, _ = begin(host)
    assert (server.get(f"/runs/{first}")["state"], len(diagnosis(server, first)["layers"])) == ("interrupted", 5)
    server.call("DELETE", f"/hosts/{server.host(host.name)['id']}")
    assert server.get(f"/runs/{second}")["watch"]["failure"] == f"{host.name} was retired."


@pytest.mark.parametrize(
    ("request_", "field", "cause"),
    [
        ({"path": "srv/db"}, "path", "whole path"),
        ({"seconds": "31 days"}, "seconds", "30.0 days"),
        ({"host": "nowhere"}, "host", "no host called"),
        ({"probe": True}, "probe", "allow read-only"),
        ({"tail": True}, "tail", "cannot trace"),
    ],
)
def test_a_request_that_cannot_work_is_refused_on_its_field(server, host, request_, field, cause):
    host.report(tracing_problems=["It has no tracefs."])
    answer = server.http.post("/diagnoses", json={"host": host.name, "path": "/srv/db"} | request_)
    (problem,) = answer.json()["problems"]
    assert (answer.status_code, problem["path"][-1], cause in problem["message"]) == (422, field, True)


def test_another_host_cannot_report(host, other_host):
    _, watch = begin(able(host))
    assert other_host.post(f"/watches/{watch}", {"ended": True}).status_code == 410
    circle = recorded(chain(), SLOW)
    circle["layers"][-1]["on"] = ["lv"]
    assert host.post(f"/watches/{watch}", {"recording": circle}).status_code == 422


def test_the_stack_is_followed_to_the_host_that_serves_it(server, host, other_host):
    export = IQN | {"name": f"{IQN['name']}-{host.name}"}
    able(other_host, exports=[{"export": export, "path": "/dev/data/db"}])
    run_id, watch = begin(able(host), seconds=10)
    near = [layer("sda", "iscsi_initiator", export=export)]
    host.post(f"/watches/{watch}", {"recording": recorded(near, reads(sda=66), 1)})
    ((far_watch, order),) = claimed(other_host).items()
    assert order["path"] == "/dev/data/db"
    far = recorded(chain()[1:], SLOW, 10, started_ms=2500)
    other_host.post(f"/watches/{far_watch}", {"recording": far, "ended": True})
    host.post(f"/watches/{watch}", {"recording": recorded(near, reads(sda=66), 13), "ended": True})
    found = diagnosis(server, run_id)
    assert causes(found) == [("slow-layer", f"{other_host.name}:/dev/delay")]
    assert (found["seconds"], found["layers"][0]["read"]["own_us"]) == (9, pytest.approx(1000))
    assert [step["includes_beneath"] for step in found["over_time"]["read"][0]["steps"]] == [True]
    rebuilt = [each["kind"] for each in server.get(f"/runs/{run_id}/topology")["layers"]]
    assert rebuilt == ["disk", "crypt", "volume_group", "linear_lv", "iscsi_target", "iscsi_initiator"]
    hidden = server.call("POST", "/shares", {"runs": [run_id], "hide_hosts": True})["url"]
    assert "scripted" not in (page := httpx.get(hidden, timeout=60).text).replace("noscript", "")
    assert "host 2:/dev/delay adds 50 ms" in page


def test_a_target_that_is_not_enrolled_is_said_to_be_unwatched(server, host):
    run_id = watched(able(host), reads(sda=66), [layer("sda", "iscsi_initiator", export=IQN)])
    assert "not-followed" in [finding["code"] for finding in diagnosis(server, run_id)["findings"]]


@pytest.mark.parametrize("path", ["/srv/db/", "//srv//db/."])
def test_a_folder_keeps_its_earlier_watches_however_its_slashes_are_typed(server, host, path):
    before = watched(able(host), SLOW)
    after, _ = begin(host, path=path)
    assert server.get(f"/runs/{after}")["watch"]["earlier_id"] == before


def test_before_and_after_are_compared_without_a_verdict(server, host):
    before, after, same = (watched(able(host), counters) for counters in (SLOW, MENDED, MENDED))
    assert server.get(f"/runs/{after}")["watch"]["earlier_id"] == before
    comparison = server.call("POST", "/comparisons", {"runs": [before, after]})
    outcome, change, gone, *_ = comparison["findings"]
    assert outcome["text"].startswith(f"Run {after} is faster than run {before}: reads take 15 ms, down from 65 ms")
    assert (change["code"], change["figures"]["await_us"], change["figures"]["base_await_us"]) == (
        "await-lower",
        15_000,
        65_000,
    )
    assert (gone["code"], gone["figures"]["run"], comparison["regression"]) == ("slow-layer", before, False)
    assert [own["own_us"] for own in comparison["watched"][0]["lines"][1]["figures"]] == [50_000, 0]
    assert server.call("POST", "/comparisons", {"runs": [after, same]})["findings"][-2]["code"] == "cannot-compare"
    assert (
        "| /dev/delay | 40 | 64.5 ms | 50 ms |" in server.http.post("/exports/md", json={"runs": [before, after]}).text
    )
    mixed = server.http.post("/comparisons", json={"runs": [before, paste_id(server, PASTE)]})
    assert "compares only with other diagnoses" in mixed.json()["message"]


def test_exports_and_the_bundle_hold_the_same_figures(server, host):
    layers = chain()
    layers[2].device = "=cmd|<b>"
    run_id = watched(able(host), SLOW, layers)
    markdown, table = (server.http.post(f"/exports/{form}", json={"runs": [run_id]}).text for form in ("md", "csv"))
    assert "└─\\=cmd\\|\\<b\\> | dm-delay | 40 | 160 KiB/s | 4 KiB | 64.5 ms | 50 ms |" in markdown
    rows = csv.DictReader(io.StringIO(table.removeprefix("\ufeff")))
    (own,) = (row for row in rows if (row["workload"], row["layer"], row["metric"]) == ("read", "delay", "own_us"))
    assert (own["title"], float(own["value"])) == ("'=cmd|<b>", 50_000)
    bundle, found = server.http.get(f"/runs/{run_id}/bundle").content, diagnosis(server, run_id)
    assert json.loads(zipfile.ZipFile(io.BytesIO(bundle)).read("run.json"))["format"] == 3
    server.call("DELETE", f"/runs/{run_id}")
    assert diagnosis(server, server.http.post("/bundles", content=bundle).json()["id"]) == found
    shown = server.command("show", str(server.get("/runs")["runs"][0]["id"]))
    assert shown.stdout.count("50 ms of that is spent in =cmd|<b>") == 1


def test_what_only_launched_runs_have_is_refused_in_words(server, host):
    run_id = watched(able(host), SLOW)
    answers = [server.http.get(f"/runs/{run_id}/{part}") for part in ("flow", "result?variant=0")]
    answers += [
        server.http.post(f"/runs/{run_id}/resume", json={}),
        server.http.post(f"/runs/{run_id}/rounds", json={"rounds": 1}),
    ]
    assert all("is a diagnosis" in answer.json()["message"] for answer in answers)


def test_the_host_page_has_each_device_once_and_then_its_io(server, host):
    volume = {"name": "data-db", "type": "lvm", "size_bytes": 1, "content": "xfs", "mount_points": ["/srv/db"]}
    able(
        host, devices=[{"name": name, "type": "disk", "size_bytes": 1, "children": [volume]} for name in ("sda", "sdb")]
    )
    address = f"/hosts/{server.host(host.name)['id']}/stacks"
    assert not host.post("/heartbeat", {}).json()["send_survey"]
    assert {device["device"]: device["on"] for device in server.get(address)["devices"]} == {
        "/dev/sda": [],
        "/dev/mapper/data-db": ["sda", "sdb"],
        "/srv/db": ["data-db"],
        "/dev/sdb": [],
    }
    assert host.post("/heartbeat", {}).json()["send_survey"]
    seen = recorded(chain(), SLOW)
    host.post("/survey", {"layers": seen["layers"], "interval": seen["intervals"][0]})
    assert server.get(address)["devices"][1]["rates"]["read"] == {"iops": 40, "await_us": 65_000}


def paste_id(server, text):
    upload = server.http.post("/uploads", content=text).json()
    return server.call("POST", "/imports", {"files": [{"name": "paste", "digest": upload["digest"]}]})["id"]


def test_pasted_lsblk_and_iostat_are_diagnosed_as_a_stack(server):
    run = server.get(f"/runs/{paste_id(server, PASTE)}")
    found = diagnosis(server, run["id"])
    devices = ["/srv/db", "/dev/mapper/data-db", "/dev/mapper/secure", "/dev/sda2", "/dev/sda"]
    assert [each["device"] for each in found["layers"]] == devices
    assert (causes(found), found["seconds"], found["span"]) == ([("slow-layer", devices[2])], None, "2 iostat tables")
    assert run["summary"]["headline"]["figures"] == pytest.approx({"read_own_us": 40_000})


def test_pasted_drbd_is_followed_to_its_disk(server):
    listed = """NAME    MAJ:MIN RM SIZE RO TYPE MOUNTPOINT
sda       8:0    0  10G  0 disk
└─drbd0 147:0    0  10G  0 disk /srv/db
"""
    found = diagnosis(server, paste_id(server, listed + iostat(drbd0=42, sda=2)))
    assert [each["kind"] for each in found["layers"]] == ["filesystem", "drbd", "disk"]
    assert causes(found) == [("slow-layer", "/dev/drbd0")]


def test_no_route_of_a_run_breaks_on_a_diagnosis(server, host):
    number = watched(able(host), SLOW)
    paths = server.get("/openapi.json")["paths"]
    asked = [path for path in paths if "get" in paths[path] and "/runs/{run_id}" in path and "events" not in path]
    urls = [re.sub(r"{\w+}", "1", path.removeprefix("/api").replace("{run_id}", str(number))) for path in asked]
    statuses = {url: server.http.get(url).status_code for url in urls}
    assert (statuses[f"/runs/{number}/samples"], max(statuses.values()) < 500) == (404, True), statuses
