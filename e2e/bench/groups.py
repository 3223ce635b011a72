"""The Hosts page of a very large fleet, and the page of a run on a large group."""

from pathlib import Path

import psycopg

from e2e.bench.figures import Figures, p95, timed
from e2e.bench.seeding import SeededHost, fio_outputs, series_events, step_events
from e2e.definitions import READ, chain, definition, layer
from e2e.instance import Dashboard, wait_for
from iostrata_spec.planning.plan import steps_in
from iostrata_spec.protocol.events import Finished
from iostrata_spec.protocol.messages import Heartbeat

GROUP, FLEET = 200, 5000
_SEARCHES = ("", "page=50", "text=copy-4", "text=test+copy-123", "label=rack=7", "state=offline&page=9")
_COPY_HOSTS = """
INSERT INTO hosts (name, token_digest, broker_password_digest, inventory, inventory_at, seen_at, leftovers, labels, enrolled_at, inventory_wanted)
SELECT 'copy-' || n, md5(n::text), '', inventory, inventory_at, seen_at, leftovers, ARRAY['rack=' || n %% 100], enrolled_at, false
FROM hosts, generate_series(1, %s) n WHERE id = 1
"""


def _run_on_a_group(dashboard: Dashboard, folder: Path) -> int:
    outputs, hosts = fio_outputs(folder, 5), [SeededHost(dashboard) for _ in range(GROUP)]
    dashboard.call("POST", "/fleet/labels", {"hosts": list(range(1, GROUP + 1)), "add": ["all"]})
    for host in hosts:
        host.client.heartbeat(Heartbeat())
    run = definition(chain("directory", layer("file", size_bytes="32M")), [READ], rounds=3)
    group = dashboard.call("POST", "/group-runs", {"definition": run, "group": {"label": "all", "most_at_once": GROUP}})
    run_ids = {member["host"]: member["run_id"] for member in group["members"]}
    # One that has gone silent meanwhile would wait for the dispatcher's next turn.
    for host in hosts:
        host.client.heartbeat(Heartbeat())
    for host, claim in [(host, host.claim(run_ids[host.name])) for host in hosts]:
        events = step_events(steps_in(claim.passes), ["file"], outputs)
        host.send(*series_events(["file"]), *events, Finished(outcome="succeeded"))
    wait_for(lambda: dashboard.get("/group-runs")[0]["ended_at"], 300, "the group's end")
    return int(group["id"])


def _p95_ms(dashboard: Dashboard, paths: list[str]) -> float:
    milliseconds: list[float] = []
    for path in paths:
        with timed(milliseconds):
            dashboard.http.get(path).raise_for_status()
    return p95(milliseconds)


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    group_run_id = _run_on_a_group(dashboard, folder)
    with psycopg.connect(dashboard.instance.database_url) as connection:
        connection.execute(_COPY_HOSTS, [FLEET - GROUP])
    return {
        "group_result_p95_ms": _p95_ms(dashboard, [f"/group-runs/{group_run_id}"] * 30),
        "hosts_page_p95_ms": _p95_ms(dashboard, [f"/fleet?{search}" for search in _SEARCHES] * 10),
    }
