"""Incidents and the past at the dashboard, with a host that is scripted."""

import json
import secrets
import time

import httpx
import psycopg
import pytest

from backend.tests.fleets import keep_online
from backend.tests.scripted import ScriptedHost
from backend.tests.test_access import invited
from backend.tests.test_diagnoses import IQN, claimed
from e2e.instance import wait_for
from e2e.receivers import Webhook
from iostrata_server.database import connect, open_session
from iostrata_server.hosts.incidents.assessing import forget_old
from worker.tests.test_past import SLOW, STUCK, past, recorded, steady

DAY_MS = 86_400_000
NOW_MS = round(1000 * time.time())
SLOWED = past(recorded(steady(0, 100), steady(100, 130, SLOW), steady(130, 160))[0], 100, 130)
STALLED = past(recorded(steady(0, 100), steady(100, 130, STUCK, in_flight=4), steady(130, 160))[0], 97, 133)


def report(host, began_ms, evidence=SLOWED, seconds=30, state="ended", token=None):
    """Returns its token, once it has been assessed."""
    recording = evidence and evidence.model_copy(update={"started_ms": began_ms}).model_dump(mode="json")
    body = {"token": token or secrets.token_hex(8), "began_ms": began_ms, "last_ms": began_ms + 1000 * seconds}
    host.post("/incidents", body | {"state": state, "recording": recording}).raise_for_status()
    with psycopg.connect(host.server.instance.database_url, autocommit=True) as database:
        waiting = "SELECT FROM procrastinate_jobs WHERE task_name = 'assess_incident'"
        wait_for(lambda: not database.execute(waiting).rowcount, 60, "the assessment")
    keep_online(host.server)
    return body["token"]


def listed(host):
    return host.server.get(f"/incidents?host={host.name}")


@pytest.fixture
def host(server):
    """A retired host's incidents are listed under its name too, so no name comes twice."""
    return ScriptedHost(server, f"db-{secrets.token_hex(4)}")


@pytest.fixture
def notices(server, host):
    with Webhook() as webhook:
        destination = server.call("POST", "/destinations", {"url": webhook.url, "events": ["incident"]})
        yield lambda: [own for own in server.get("/notices") if f" on {host.name} " in own["title"]]
        server.call("DELETE", f"/destinations/{destination['id']}")


def test_an_incident_is_listed_and_told_once_while_it_lasts_and_outlives_its_host(server, host, notices):
    token = report(host, NOW_MS - 60_000, seconds=12, state="lasting")
    (lasting,) = json.loads(server.command("incidents", "--host", host.name.upper(), "--json").stdout)
    assert (lasting["host"], lasting["ended"], lasting["causes"][0]["device"]) == (host.name, None, "/dev/sda")
    report(host, NOW_MS - 60_000, None, token=token)
    (notice,) = notices()
    assert notice["title"] == f"/srv on {host.name} is slow"
    assert all(words in notice["body"] for words in ("takes 90 ms", "from the usual 2 ms", lasting["url"]))
    fleet = server.get(f"/fleet?had_incident=true&text={host.name}")
    assert fleet["incidents"][str(lasting["host_id"])]["latest"]["state"] == "ended"

    server.call("DELETE", f"/hosts/{lasting['host_id']}")
    assert f"/srv on {host.name}, for 30 s" in server.command("incidents").stdout
    run = server.call("POST", f"/incidents/{lasting['id']}/run")
    assert server.call("POST", f"/incidents/{lasting['id']}/run")["id"] == run["id"]
    assert server.get(f"/runs/{run['id']}/result")["diagnoses"] == [
        server.get(f"/incidents/{lasting['id']}")["diagnosis"]
    ]
    link = server.call("POST", "/shares", {"runs": [run["id"]], "hide_hosts": True})["url"].rpartition("/")[2]
    shared = httpx.get(f"{server.url}/api/shared/{link}", timeout=60).raise_for_status().text
    assert ("from the usual 2 ms" in shared, host.name in shared) == (True, False)


def test_a_nightly_backup_is_one_entry_and_one_notice_until_it_is_far_worse(server, host, notices):
    for night in range(6, 1, -1):
        report(host, NOW_MS - night * DAY_MS + night % 2 * 1_200_000)
    (entry,) = listed(host)
    assert (entry["times"], len(notices()), len(server.get(f"/incidents/{entry['id']}")["occurrences"])) == (5, 1, 5)
    assert len(server.get(f"/hosts/{entry['host_id']}/timeline")["marks"]) == 5

    report(host, NOW_MS - 3 * DAY_MS // 2)
    report(host, NOW_MS - DAY_MS - 600_000, STALLED)
    token = report(host, NOW_MS - DAY_MS, state="lasting")
    assert ([own["times"] for own in listed(host)], len(notices())) == ([6, 1, 1], 3)
    report(host, NOW_MS - DAY_MS, seconds=3000, token=token)
    assert ([own["times"] for own in listed(host)], len(notices())) == ([1, 1, 1, 5], 4)


def test_what_comes_again_and_again_within_a_day_is_told_twice(host, notices):
    for hour in range(5, 0, -1):
        report(host, NOW_MS - hour * 3_600_000, STALLED)
    assert ([own["times"] for own in listed(host)], len(notices())) == ([5], 2)


def test_one_that_a_restarted_recorder_has_lost_is_cut_short_and_keeps_its_evidence(server, host):
    token = report(host, NOW_MS - 60_000, STALLED, state="lasting")
    host.post("/recorder", {"is_on": True, "unfinished": [token]}).raise_for_status()
    assert listed(host)[0]["state"] == "lasting"
    host.post("/recorder", {"is_on": False, "timeline": [{"start_ms": NOW_MS, "seconds": 45, "await_us": 900}]})
    report(host, NOW_MS - 60_000, SLOWED, seconds=5, state="cut short", token=token)
    (incident,) = listed(host)
    assert (incident["state"], incident["causes"][0]["code"]) == ("cut short", "stalled")
    timeline = server.get(f"/hosts/{incident['host_id']}/timeline")
    assert (timeline["is_recording"], timeline["stretches"][0]["await_us"]) == (False, 900)


def test_a_viewer_reads_incidents_and_old_ones_go_but_not_their_runs(server, host):
    report(host, NOW_MS - 89 * DAY_MS)
    number, viewer = listed(host)[0]["id"], invited(server, "Night shift", "viewer")
    assert [
        viewer.get(f"/api/incidents/{number}").status_code,
        viewer.post(f"/api/incidents/{number}/run").status_code,
    ] == [200, 403]
    run_id = server.call("POST", f"/incidents/{number}/run")["id"]
    with psycopg.connect(server.instance.database_url) as database:
        database.execute("UPDATE incidents SET last_at = last_at - interval '2 days' WHERE id = %s", [number])
    with open_session(engine := connect(server.instance.database_url)) as session:
        forget_old(session)
        session.commit()
    engine.dispose()
    assert (listed(host), server.get(f"/runs/{run_id}/result")["diagnoses"][0]["causes"][0]["code"]) == (
        [],
        "slow-layer",
    )


def test_the_past_is_asked_of_the_host_in_the_askers_zone_and_followed_to_the_target(server, host, other_host):
    other_host.report(exports=[{"export": IQN | {"number": 36}, "path": "/dev/data/lun"}])
    keep_online(server)
    asked = {"host": host.name, "path": "/srv", "at": "2026-07-01 03:10", "time_zone": "europe/berlin"}
    run = server.call("POST", "/diagnoses", asked)
    assert run["name"] == f"/srv on {host.name}, around 2026-07-01 03:10:00 CEST"
    ((watch, order),) = claimed(host).items()
    assert (order["past"]["at_ms"], order["seconds"]) == (1_782_868_200_000, 600)
    recording = SLOWED.model_dump(mode="json")
    recording["layers"][-1] |= {"kind": "iscsi_initiator", "export": IQN | {"number": 36}}
    assert host.post(f"/watches/{watch}", {"recording": recording}).json()["seconds_left"]
    ((target, order),) = claimed(other_host).items()
    assert (order["past"]["began_ms"], order["past"]["ended_ms"] - 30_000) == (SLOWED.started_ms,) * 2
    theirs = SLOWED.model_copy(update={"layers": SLOWED.layers[1:]}).model_dump(mode="json")
    other_host.post(f"/watches/{target}", {"recording": theirs, "ended": True}).raise_for_status()
    assert not host.post(f"/watches/{watch}", {}).json()["seconds_left"]
    host.post(f"/watches/{watch}", {"recording": recording, "ended": True})
    assert (
        server.get(f"/runs/{run['id']}/result")["diagnoses"][0]["causes"][0]["device"] == f"{other_host.name}:/dev/sda"
    )


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"at": "soon"}, "is not a time"),
        ({"at": "03:10", "probe": True}, "measure the present"),
        ({"since": "2020-01-01T00:00Z"}, "30.0 days of the past"),
        ({"at": "03:10", "time_zone": "Mars"}, "Give a time zone"),
    ],
)
def test_a_past_that_cannot_be_diagnosed_is_refused(server, host, asked, words):
    keep_online(server)
    assert words in server.http.post("/diagnoses", json={"host": host.name, "path": "/srv"} | asked).text
