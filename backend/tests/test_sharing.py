import csv
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from backend.tests.made_up import fio_text
from e2e.definitions import READ
from e2e.instance import Dashboard

AWKWARD = '=1+1 <script>alert("x")</script> a|b'


def share(server, *runs, **request):
    return server.call("POST", "/shares", {"runs": runs} | request)


def data(link):
    return httpx.get(link["url"].replace("/s/", "/api/shared/"))


def change_link(server, link, assignment):
    with psycopg.connect(server.instance.database_url) as connection:
        connection.execute(f"UPDATE shares SET {assignment} WHERE id = %s", [link["id"]])


def test_a_link_is_frozen_until_it_is_revoked(server, host):
    run_id = host.measure(1000)
    link = json.loads(server.command("share", str(run_id), "--json").stdout)
    frozen = data(link).json()
    assert frozen["report"]["run"]["result"] == server.get(f"/runs/{run_id}/result")
    assert '<meta property="og:description" content="Striped LV costs 50% of IOPS' in httpx.get(link["url"]).text
    server.call("PATCH", f"/runs/{run_id}", {"name": "Other", "note": "Later"})
    assert data(link).json() == frozen
    server.call("DELETE", f"/shares/{link['id']}")
    assert [each.status_code for each in (data(link), httpx.get(link["url"]))] == [410, 410]


def test_a_link_expires(server, host):
    link = share(server, host.measure(1000), expires_in_days=1)
    assert data(link).status_code == 200
    change_link(server, link, "expires_at = expires_at - interval '25 hours'")
    assert "expired" in data(link).json()["message"]


def test_a_later_correction_adds_a_banner(server, host):
    link = share(server, host.measure(1000))
    assert not data(link).json()["corrected"]
    change_link(server, link, """report = (report::jsonb || '{"analysis_version": 0}')::json""")
    assert data(link).json()["corrected"]


def test_deleting_a_shared_run_warns_first(server, host):
    first, second = host.measure(1000), host.measure(1100)
    link = share(server, first, second)
    refused = server.http.delete(f"/runs/{second}")
    assert (refused.status_code, "ends 1 link" in refused.text) == (409, True)
    server.call("DELETE", f"/runs/{second}?with_links=true")
    assert data(link).status_code == 404


def test_host_names_addresses_and_serials_can_be_hidden(server, host, other_host):
    runs = host.measure(1000, name=f"On {host.name.upper()}"), other_host.measure(1100)
    for link in (share(server, runs[0], view={"tab": "samples"}), share(server, *runs)):
        shown = data(link)
        assert host.name in shown.text
        server.call("PATCH", f"/shares/{link['id']}", {"hide_hosts": True})
        for form in ("", "/md", "/csv", "/html"):
            text = httpx.get(f"{shown.url}{form}").text.rpartition("</style>")[2].partition("<script>")[0].lower()
            assert [secret for secret in ("scripted", "serial-1", "192.0.2.7") if secret in text] == []
    comparison = data(link).json()["report"]["comparison"]
    assert {"section": "Host", "name": "name", "values": ["host 1", "host 2"]} in comparison["differences"]
    assert comparison["changes"] == shown.json()["report"]["comparison"]["changes"]


def test_names_stay_text_in_every_export(server, host):
    run_id = host.measure(1000, name=AWKWARD, workloads=[READ | {"name": AWKWARD}])
    md, table, page = (server.http.post(f"/exports/{form}", json={"runs": [run_id]}) for form in ("md", "csv", "html"))
    assert md.text.startswith('### \\=1+1 \\<script\\>alert("x")\\</script\\> a\\|b\n')
    row = next(csv.DictReader(io.StringIO(table.content.decode("utf-8-sig"))))
    assert (row["run_name"], row["workload"], float(row["value"])) == (f"'{AWKWARD}",) * 2 + (
        pytest.approx(1002.5, 1e-3),
    )
    assert "<script>alert" not in page.text + httpx.get(share(server, run_id)["url"]).text
    assert table.headers["content-disposition"].endswith("''1-1-script-alert-x-script-a-b.csv")


def test_a_bundle_gives_the_same_figures_on_another_dashboard(server, host, paste, tmp_path):
    runs = host.measure(1000, name=AWKWARD), paste(f"## A\n{fio_text(600)}## B\n{fio_text(300)}")["id"]

    def whole(dashboard, run_id):
        run, result = (dashboard.get(f"/runs/{run_id}{part}") for part in ("", "/result"))
        if run["imported"]:
            return result, dashboard.get(f"/runs/{run_id}/import")
        samples = [each | {"id": 0} for each in dashboard.get(f"/runs/{run_id}/samples")["series"]]
        log = [each | {"id": 0} for each in dashboard.get(f"/runs/{run_id}/log")]
        trial = dashboard.get(f"/runs/{run_id}/trials/{result['trials'][0]['step']}")
        return result, samples, log, trial, [run[key] for key in ("name", "steps", "definition", "created_at")]

    with Dashboard(tmp_path / "other", "--no-worker") as other:
        for run_id in runs:
            bundle = str(tmp_path / f"{run_id}.zip")
            assert server.command("export", str(run_id), "-o", bundle).returncode == 0
            imported = json.loads(other.command("import", bundle, "--json").stdout)
            assert whole(other, imported["id"]) == whole(server, run_id)
            assert json.loads(other.command("import", bundle, "--json").stdout) == imported | {"duplicate": True}
        assert other.get("/hosts") == []


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda files: files.pop("samples/0.csv"), "damaged"),
        (lambda files: files.pop("run.json"), "not an iostrata bundle"),
        (lambda files: files.update({"run.json": files["run.json"].replace(b'"format":1', b'"format":2')}), "newer"),
        (
            lambda files: files.update({"run.json": files["run.json"].replace(b'"point":"lv"', b'"point":"x"')}),
            "damaged",
        ),
    ],
    ids=["file", "manifest", "format", "plan"],
)
def test_a_damaged_bundle_is_refused_whole(server, host, damage, cause):
    run_id = host.measure(1000, rounds=1)
    with zipfile.ZipFile(io.BytesIO(server.http.get(f"/runs/{run_id}/bundle").content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    server.call("DELETE", f"/runs/{run_id}")
    damage(files)
    with zipfile.ZipFile(damaged := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    answer = server.http.post("/bundles", content=damaged.getvalue())
    assert (answer.status_code, cause in answer.text) == (422, True)
    assert server.get(f"/runs?host={host.name}")["runs"] == []


def test_a_run_that_is_deleted_while_it_is_shared_leaves_no_link(server, host):
    with ThreadPoolExecutor(2) as pool:
        for run_id in [host.measure(1000, rounds=1) for _ in range(5)]:
            sharing = pool.submit(server.http.post, "/shares", json={"runs": [run_id]})
            pool.submit(server.call, "DELETE", f"/runs/{run_id}?with_links=true").result()
            assert sharing.result().status_code in (201, 404)
            assert server.get(f"/shares?run={run_id}") == []
