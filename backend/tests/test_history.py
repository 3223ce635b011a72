import json
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from backend.tests.made_up import fio_text


def found(server, query):
    return [run["id"] for run in server.get(f"/runs?{query}")["runs"]]


def test_runs_are_found_by_every_filter(server, host, paste):
    zebra = f"Zebra{uuid4().hex}"  # other tests' runs are on this server too
    launched, imported = host.measure(1900, name=f"{zebra} 100%"), paste(fio_text(4321), name="Aardvark")["id"]
    for run_id in (launched, imported):
        server.call("PATCH", f"/runs/{run_id}", {"tags": ["zoo", "zoo"], "note": "For the Tuesday review"})
    assert found(server, "tag=zoo") == found(server, "text=REVIEW+tuesd") == [imported, launched]
    assert found(server, "tag=zoo&sort=oldest") == found(server, "tag=zoo&sort=name")[::-1] == [launched, imported]
    for query in (f"host={host.name}", "kind=striped_lv", "topology=Test", "workload=read", "text=%25", "text=striped"):
        assert found(server, f"tag=zoo&{query}") == [launched], query
    assert found(server, "tag=zoo&state=imported") == [imported]
    assert launched in found(server, f"text=%23{launched}")
    for query in ("author=nobody", "state=failed", "since=2999-01-01T00:00Z", "until=2001-01-01T00:00Z"):
        assert found(server, f"tag=zoo&{query}") == []
    second = server.get("/runs?tag=zoo&limit=1&page=2")
    assert ([run["id"] for run in second["runs"]], second["total"]) == ([launched], 2)
    assert "zoo" in server.get("/run-filters")["tag"]
    assert [run["id"] for run in json.loads(server.command("list", zebra.lower(), "--json").stdout)] == [launched]


def test_an_archived_run_is_hidden_and_a_deleted_one_is_gone(server, host):
    run_id = host.measure(1900)
    server.call("PATCH", f"/runs/{run_id}", {"archived": True})
    assert (found(server, f"host={host.name}"), found(server, f"host={host.name}&state=archived")) == ([], [run_id])
    server.call("DELETE", f"/runs/{run_id}")
    assert server.http.get(f"/runs/{run_id}").status_code == 404


def test_a_definition_has_one_baseline(server, host):
    first, second, other = (
        host.measure(1900),
        host.measure(1900, name="Renamed", rounds=3),
        host.measure(1900, stripes=3),
    )
    for run_id in (first, other, second):
        server.call("PATCH", f"/runs/{run_id}", {"baseline": True})
    assert found(server, f"host={host.name}&state=baseline") == [other, second]
    assert server.get(f"/runs/{first}")["baseline_id"] == second


def test_retiring_its_host_does_not_change_a_past_run(server, host):
    run_id = host.measure(1900)
    run, result = server.get(f"/runs/{run_id}"), server.get(f"/runs/{run_id}/result")
    server.call("DELETE", f"/hosts/{server.host(host.name)['id']}")
    assert server.get(f"/runs/{run_id}") == run | {"room_for_rounds": None}
    assert server.get(f"/runs/{run_id}/result") == result


def test_pins_at_one_moment_leave_one_baseline(server, host):
    runs = [host.measure(1000, rounds=1) for _ in range(4)]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run_id: server.call("PATCH", f"/runs/{run_id}", {"baseline": True}), runs))
    assert sum(server.get(f"/runs/{run_id}")["baseline"] for run_id in runs) == 1


def test_a_name_cannot_reverse_the_text_after_it(server, host, paste):
    launched = host.measure(1000, name="night\u202ely")
    assert server.get(f"/runs/{launched}")["name"] == "nightly"
    imported = paste(fio_text(777, job="a\u202eb"))["id"]
    assert "\u202e" not in server.http.post("/exports/json", json={"runs": [imported]}).text


def test_a_note_is_not_saved_over_one_that_its_author_has_not_seen(server, paste):
    path = f"/runs/{paste(fio_text(2357))['id']}"
    for _ in range(2):  # a request that is sent again does not conflict with itself
        server.call("PATCH", path, {"note": "First", "replaces_note": ""})
    answer = server.http.patch(path, json={"name": "Renamed", "note": "Second", "replaces_note": ""})
    assert answer.status_code == 409
    assert (server.get(path)["note"], server.get(path)["name"] == "Renamed") == ("First", False)


def test_a_run_is_found_by_its_number_as_the_pages_write_it(server, host):
    run_id = host.measure(1000, rounds=1, name="Nightly")
    server.call("PATCH", f"/runs/{run_id}", {"archived": True})
    for text in (f"run {run_id}", f"Run+%23{run_id}", f"run{run_id}", f"nightly run {run_id}"):
        assert found(server, f"host={host.name}&text={text}") == [run_id], text
    assert found(server, f"host={host.name}&text=weekly run {run_id}") == []


def test_an_archived_baseline_stays_in_the_trend_and_among_the_baselines(server, host):
    baseline, archived, latest = (host.measure(1000, rounds=1) for _ in range(3))
    server.call("PATCH", f"/runs/{baseline}", {"baseline": True, "archived": True})
    server.call("PATCH", f"/runs/{archived}", {"archived": True})

    def over_time(run_id):
        return [run["id"] for run in server.get(f"/runs/{run_id}/trend")["runs"]]

    assert (over_time(latest), over_time(archived)) == ([baseline, latest], [baseline, archived, latest])
    assert found(server, f"host={host.name}&state=baseline") == [baseline]
