"""The dashboard speaks one protocol, and a worker of any other takes no work."""

import hashlib
import json

import pytest
from pydantic import TypeAdapter

from backend.tests.test_passes import OVERWRITE, Worker, rounds_of, unsteady
from iostrata_spec.diagnosis.incidents import IncidentReport, RecorderReport
from iostrata_spec.diagnosis.messages import Survey, WatchOrders, WatchReport
from iostrata_spec.protocol.messages import PROTOCOL_VERSION, Batch, Claim, Hello, Orders


def shape_of(schema):
    """Its fields and the values that they take, without the words that describe them."""
    if isinstance(schema, list):
        return list(map(shape_of, schema))
    if isinstance(schema, dict):
        words = {key for key in ("title", "description") if isinstance(schema.get(key), str)}
        return {key: shape_of(value) for key, value in schema.items() if key not in words}
    return schema


def test_the_protocols_number_is_raised_when_its_messages_change():
    messages = TypeAdapter(
        Hello | Claim | Orders | Batch | WatchOrders | WatchReport | Survey | IncidentReport | RecorderReport
    ).json_schema()
    digest = hashlib.sha256(json.dumps(shape_of(messages), sort_keys=True).encode()).hexdigest()[:12]
    assert (PROTOCOL_VERSION, digest) == (6, "bb00ea86d8f6")


@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5, 99])
def test_a_worker_of_another_protocol_needs_upgrading_and_is_refused_work(server, host, protocol):
    host.report(protocol)
    shown = server.host(host.name)
    assert shown["state"] == "needs upgrading"
    assert shown["upgrade_command"].startswith("sudo /opt/iostrata/bin/pip install ")
    assert server.url in shown["upgrade_command"]
    assert host.name in [own["name"] for own in server.get("/fleet?state=needs upgrading")["hosts"]]
    (problem,) = server.call("POST", "/runs/preview", Worker(host).definition())["problems"]
    diagnosis = server.http.post("/diagnoses", json={"host": host.name, "path": "/srv/db"}).json()
    assert all(f"{host.name} needs upgrading" in refusal["message"] for refusal in (problem, diagnosis))
    host.report()
    assert (server.host(host.name)["state"], server.host(host.name)["upgrade_command"]) == ("online", None)


def test_its_run_is_stopped_and_the_next_waits_and_both_go_on_after_the_upgrade(server, host):
    worker = Worker(host)
    begun, queued = worker.launch(), worker.launch()
    worker.take(worker.claim(begun)["passes"][0]["steps"], unsteady)
    host.report(protocol=2)
    assert host.post("/heartbeat", {"run_id": begun}).json()["stop"]
    worker.send({"type": "finished", "outcome": "cancelled"})
    run = server.get(f"/runs/{begun}")
    assert (run["state"], "needs upgrading" in run["hosts"][0]["failure"]["message"]) == ("interrupted", True)
    assert "needs upgrading" in server.http.post(f"/runs/{begun}/resume", json=OVERWRITE).json()["message"]
    assert "needs upgrading" in server.get(f"/runs/{queued}/progress")["activity"]
    assert host.post(f"/runs/{queued}/claim").status_code == 409

    host.report()
    assert rounds_of(worker.carry_out(queued, unsteady)) == [1, 2, 3]
    server.call("POST", f"/runs/{begun}/resume", OVERWRITE)
    assert rounds_of(worker.carry_out(begun, unsteady)) == [1, 2, 3]
