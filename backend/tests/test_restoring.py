"""A restored backup repeats nothing, however it was restored."""

import subprocess

import psycopg
import pytest

from backend.tests.fleets import RUN, healthy, identities, keep_online, member, preview
from backend.tests.test_incidents import NOW_MS, report
from e2e.instance import Dashboard, wait_for
from e2e.receivers import Webhook
from iostrata_server.cli.local.children import find_program
from iostrata_server.cli.local.stores import postgres_folders, private_postgres
from iostrata_server.cli.local.upkeep import upgrade
from iostrata_server.database import connect


def jobs_left(server):
    with psycopg.connect(server.instance.database_url) as database:
        return database.execute("SELECT FROM procrastinate_jobs WHERE args ?| '{run_id,group_id,notice_id}'").rowcount


@pytest.fixture(scope="module")
def webhook():
    with Webhook() as webhook:
        yield webhook


@pytest.fixture(scope="module")
def backup(tmp_path_factory, webhook):
    """Taken with a schedule, a queued run on a group, a notice that waits, and a run that is yet to be announced."""
    file = tmp_path_factory.mktemp("backup") / "backup.dump"
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as server:
        host = member(server, "nightly")
        request, members = preview(server, "nightly")
        schedule = {"cron": "0 0 29 2 *", "work": {"run": RUN, "group": request["group"]}}
        server.call("POST", "/schedules", schedule | {"overwrite": identities(members)})
        webhook.mood = "refuse"
        server.call("POST", "/destinations", {"url": webhook.url, "events": ["ended", "host-lost"]})
        host.perform(server.call("POST", "/schedules/1/run")["run_ids"][0], healthy)
        wait_for(lambda: server.get("/notices"), 60, "the notice")
        keep_online(server)
        server.call("POST", "/schedules/1/run")
        with psycopg.connect(server.instance.database_url) as database:
            database.execute(
                "INSERT INTO procrastinate_jobs (queue_name, task_name, args, scheduled_at)"
                """ VALUES ('default', 'announce_run', '{"run_id": 1}', now() + '1 day')"""
            )
        report(host, NOW_MS, state="lasting")
        assert server.command("backup", str(file)).returncode == 0
    webhook.mood = "accept"
    return file


def with_iostrata(restored, file):
    said = restored.command("restore", str(file)).stderr
    assert all(words in said for words in ("now paused", "Nightly", "1 notice", "1 run"))


def with_pg_restore(restored, file):
    restored.data_dir.mkdir()
    with private_postgres(restored.data_dir) as (url, _):
        program = find_program("pg_restore", "postgresql-client", postgres_folders(restored.data_dir / "postgres"))
        subprocess.run([program, "--single-transaction", f"--dbname={url}", file], check=True)


@pytest.mark.parametrize("restore", [with_iostrata, with_pg_restore])
def test_a_restored_dashboard_starts_nothing_and_sends_nothing(backup, webhook, restore, tmp_path):
    restore(restored := Dashboard(tmp_path / "restored", "--no-worker"), backup)
    with restored:
        (schedule,) = restored.get("/schedules")
        assert (schedule["paused"], "restored from a backup" in schedule["paused_because"]) == (True, True)
        wait_for(lambda: not jobs_left(restored), 60, "the jobs")
        assert [run["state"] for run in restored.get("/runs")["runs"]] == ["interrupted", "succeeded"]
        assert all(group["ended_at"] for group in restored.get("/group-runs"))
        assert [incident["state"] for incident in restored.get("/incidents")] == ["cut short"]
        (notice,) = restored.get("/notices")
        assert (notice["state"], "restored from a backup" in notice["error"], webhook.received) == ("failed", True, [])

        assert not restored.call("PATCH", "/schedules/1", {"paused": False})["paused"]
        with psycopg.connect(restored.instance.database_url, autocommit=True) as database:
            database.execute("VACUUM (FULL, FREEZE) restore_marks")
        upgrade(engine := connect(restored.instance.database_url))  # as each later start does
        engine.dispose()
        assert not restored.get("/schedules")[0]["paused"]
