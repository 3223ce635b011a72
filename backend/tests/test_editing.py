"""Two people, and one saved topology or workload."""

import pytest

from e2e.definitions import READ, layer


@pytest.fixture(params=["topology", "workload"])
def saved(request, server):
    """Its path, its key in an answer, and what was saved."""
    path, body = {"topology": ("/topologies", {"layers": [layer("file")]}), "workload": ("/workloads", READ)}[
        request.param
    ]
    return f"{path}/{server.call('POST', path, body | {'name': 'Ours'})['id']}", request.param, body


def test_a_save_over_someone_elses_is_refused(server, saved):
    path, key, body = saved
    assert server.call("PUT", f"{path}?version=1", body | {"name": "Theirs"})["version"] == 2
    assert server.http.put(f"{path}?version=1", json=body | {"name": "Mine"}).status_code == 409
    same = server.call("PUT", f"{path}?version=1", body | {"name": "Theirs"})
    assert (same["version"], same[key]["name"]) == (2, "Theirs")


def test_a_client_that_sends_no_version_still_saves(server, saved):
    path, key, body = saved
    answers = [server.call("PUT", path, body | {"name": name}) for name in ("First", "Second")]
    assert [(answer["version"], answer[key]["name"]) for answer in answers] == [(2, "First"), (3, "Second")]


def test_no_two_are_saved_under_one_name(server, saved):
    path, key, body = saved
    listing = path.rpartition("/")[0]
    names = ("Twin", "twin", "Twin (2)", "x" * 120, "x" * 120)
    assert [server.call("POST", listing, body | {"name": name})[key]["name"] for name in names] == [
        *("Twin", "twin (2)", "Twin (3)"),
        *("x" * 120, "x" * 116 + " (2)"),
    ]
    assert "is taken" in server.http.put(path, json=body | {"name": "TWIN"}).json()["message"]


def test_a_copy_of_a_preset_gets_a_name_of_its_own(server):
    preset = server.get("/workloads")["presets"][0]["workload"]
    assert server.call("POST", "/workloads", preset)["workload"]["name"] == f"{preset['name']} (2)"
