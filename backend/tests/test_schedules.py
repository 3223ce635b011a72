"""Schedules, and the notices that follow from runs."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import psycopg
import pytest
from sqlalchemy import create_engine, text

from backend.tests.fleets import RUN, device, healthy, identities, keep_online, launch, member, preview, slower
from backend.tests.stored import break_analysis
from e2e.instance import Dashboard, wait_for
from e2e.receivers import SECRET, Mailbox, Webhook
from iostrata_server.database import open_session
from iostrata_server.hosts.schedules.firing import fire_due
from iostrata_server.hosts.schedules.timing import Timing
from iostrata_server.jobs.announcing import announce_run
from iostrata_server.jobs.fleet import see_to_lost_hosts
from iostrata_server.store.runs import Run


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its own, since a destination hears of every run, and one test kills it."""
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


@pytest.fixture
def each_minute(server):
    """Does now what the server does each minute."""
    engine = create_engine(server.instance.database_url.replace("postgresql:", "postgresql+psycopg:"))

    def each_minute(job):
        with open_session(engine) as session:
            job(session)

    yield each_minute
    engine.dispose()


@pytest.fixture
def listen(server):
    def listen(receiver, *events):
        return server.call("POST", "/destinations", {"url": receiver.url, "events": events})

    yield listen
    for own in server.get("/destinations"):
        server.call("DELETE", f"/destinations/{own['id']}")


def schedule(server, label, cron="0 0 29 2 *"):
    request, members = preview(server, label)
    work = {"run": RUN, "group": request["group"]}
    return server.call("POST", "/schedules", {"cron": cron, "work": work, "overwrite": identities(members)})["id"]


def run_now(server, schedule_id):
    keep_online(server)
    return server.call("POST", f"/schedules/{schedule_id}/run")


def is_settled(server):
    with psycopg.connect(server.instance.database_url) as database:
        return not database.execute("SELECT FROM procrastinate_jobs WHERE args ?| '{run_id,group_id}'").rowcount


@pytest.mark.parametrize(
    ("day", "hours_utc"), [((2027, 3, 27), ["01:30", "01:00", "00:30"]), ((2027, 10, 30), ["00:30", "00:30", "01:30"])]
)
def test_it_fires_once_on_the_nights_when_the_clocks_change(day, hours_utc):
    times = Timing(cron="30 2 * * *", time_zone=" europe/berlin").times_after(datetime(*day, tzinfo=UTC))
    assert [f"{time.astimezone(UTC):%H:%M}" for time in islice(times, 3)] == hours_utc


@pytest.mark.parametrize("cron", ["30 2 * * *", "15,45 1-3 * * *", "*/20 2 * * *", "30 * * * *", "30 0,23 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", datetime(2027, 10, 31, 1, tzinfo=UTC)),
        ("America/Havana", datetime(2027, 11, 7, 5, tzinfo=UTC)),
        ("Australia/Lord_Howe", datetime(2027, 4, 3, 15, tzinfo=UTC)),
    ],
)
def test_next_times_lie_ahead_while_the_clocks_go_back(cron, zone, change):
    for minutes in range(-90, 90, 5):
        moment = change + timedelta(minutes=minutes)
        times = [time.astimezone(UTC) for time in islice(Timing(cron=cron, time_zone=zone).times_after(moment), 4)]
        assert all(earlier < later for earlier, later in pairwise([moment, *times]))


def test_a_time_that_has_fired_is_next_due_a_day_later_when_asked_in_the_repeated_hour():
    times = Timing(cron="30 2 * * *", time_zone="Europe/Berlin").times_after(datetime(2027, 10, 31, 1, 10, tzinfo=UTC))
    assert next(times) == datetime(2027, 11, 1, 1, 30, tzinfo=UTC)


@pytest.mark.parametrize(("cron", "why"), [("0 2 * *", "five fields"), ("61 2 * * *", "Bad minute"), ("", "five")])
def test_a_bad_cron_line_is_explained(server, cron, why):
    assert why in server.http.post("/schedules/check", json={"cron": cron}).json()["message"]


def test_it_fires_once_among_many_processes_and_never_piles_up(server, sql, each_minute):
    member(server, "once")
    number = schedule(server, "once")
    for _ in range(2):
        keep_online(server)
        sql("UPDATE schedules SET next_at = now() WHERE id = %s", number)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(each_minute, [fire_due] * 4))
    wait_for(lambda: server.get(f"/schedules/{number}/history")[1:], 30, "both firings")
    second, first = server.get(f"/schedules/{number}/history")
    assert (len(first["run_ids"]), second["run_ids"]) == (1, [])
    assert f"busy with run {first['run_ids'][0]}" in second["skipped"][0]


def test_consent_never_extends_to_a_new_device_or_host(server):
    host = member(server, "swapped")
    number = schedule(server, "swapped")
    member(server, "swapped")
    host.report(allowed=[device("/dev/sdb"), host.allowed[1]])
    firing = run_now(server, number)
    assert firing["run_ids"] == []
    assert firing["skipped"][0].count("/dev/sdb was not confirmed") == 2


@pytest.mark.parametrize(
    ("change", "why", "is_paused"),
    [
        ("next_at = now() - interval '2 hours'", "over an hour late", False),
        ("next_at = now(), owner_id = NULL", "owner", True),
    ],
)
def test_downtime_and_a_removed_owner_skip_it(server, sql, each_minute, change, why, is_paused):
    member(server, "skipped")
    number = schedule(server, "skipped")
    sql(f"UPDATE schedules SET {change} WHERE id = %s", number)
    each_minute(fire_due)
    own = wait_for(
        lambda: next(own for own in server.get("/schedules") if own["id"] == number and own["last"]), 30, "it"
    )
    assert (own["last"]["run_ids"], why in own["last"]["skipped"][0], own["paused"]) == ([], True, is_paused)


def schedule_view(server, number):
    return next(listed for listed in server.get("/schedules") if listed["id"] == number)


def notices_with(server, words):
    return [notice for notice in server.get("/notices") if words in notice["title"]]


def test_a_schedule_that_starts_nothing_says_why_once(server, sql, each_minute, listen):
    host = member(server, "idle")
    number = schedule(server, "idle")
    host.report(allowed=[device("/dev/sdb"), host.allowed[1]])
    with Webhook() as webhook:
        listen(webhook, "failed")
        for count in (1, 2):
            keep_online(server)
            sql("UPDATE schedules SET next_at = now() WHERE id = %s", number)
            each_minute(fire_due)
            wait_for(lambda: len(server.get(f"/schedules/{number}/history")) == count, 30, "the firing")  # noqa: B023
        ((title, body),) = wait_for(lambda: webhook.received, 30, "the notice")
    assert title == "The schedule Nightly started nothing"
    assert ("/dev/sdb was not confirmed" in body, f"{server.url}/schedules" in body) == (True, True)
    assert len(notices_with(server, "started nothing")) == 1


def test_a_schedule_that_cannot_be_read_holds_up_no_other(server, sql, each_minute):
    member(server, "sound")
    broken, sound = schedule(server, "sound"), schedule(server, "sound")
    sql("UPDATE schedules SET work = '{}' WHERE id = %s", broken)
    sql("UPDATE schedules SET next_at = now() WHERE id = ANY(%s)", [broken, sound])
    each_minute(fire_due)
    (fired,) = wait_for(lambda: server.get(f"/schedules/{sound}/history"), 30, "the firing")
    (skipped,) = server.get(f"/schedules/{broken}/history")
    server.call("DELETE", f"/schedules/{broken}")
    assert (len(fired["run_ids"]), "a fault in the dashboard" in skipped["skipped"][0]) == (1, True)


@pytest.mark.parametrize(("method", "path", "body"), [("DELETE", "", None), ("PUT", "/role", {"role": "viewer"})])
def test_it_pauses_and_says_so_as_soon_as_its_owner_goes(server, sql, each_minute, listen, method, path, body):
    member(server, "orphan")
    number = schedule(server, "orphan")
    server.call("POST", "/users", {"name": f"Kim {method}", "role": "operator"})
    owner = server.get("/users")[-1]["id"]
    sql("UPDATE schedules SET owner_id = %s WHERE id = %s", owner, number)
    with Webhook() as webhook:
        listen(webhook, "failed")
        server.call(method, f"/users/{owner}{path}", body)
        shown = schedule_view(server, number)
        assert (shown["paused"], shown["next_times"], "Its owner" in shown["paused_because"]) == (True, [], True)
        for _ in range(2):
            each_minute(fire_due)
        assert wait_for(lambda: webhook.received, 30, "the notice")[0][0] == "The schedule Nightly is paused"
    assert len(notices_with(server, "is paused")) == 1
    resumed = server.call("PATCH", f"/schedules/{number}", {"paused": False})
    assert (resumed["paused"], resumed["paused_because"], resumed["owner"]) == (False, None, "admin")


def test_a_paused_schedule_repeats_nothing(server, listen):
    host = member(server, "resting", "resting")
    number = schedule(server, "resting")
    with Webhook() as webhook:
        listen(webhook, "regression")
        host.perform(run_now(server, number)["run_ids"][0], healthy)
        (run_id,) = run_now(server, number)["run_ids"]
        server.call("PATCH", f"/schedules/{number}", {"paused": True})
        host.perform(run_id, slower)
        assert "Its schedule is paused" in wait_for(lambda: webhook.received, 60, "the notice")[0][1]
    assert server.get(f"/runs?host={host.name}")["total"] == 2


def test_a_member_is_announced_while_its_group_is_being_closed(server, sql, each_minute, listen):
    """Whoever closes a group holds its lock and takes those of its runs, so a run's job must not wait for the group."""
    hosts = [member(server, "closing", f"closing-{number}") for number in range(2)]
    with Webhook() as webhook:
        listen(webhook, "ended")
        group = launch(server, "closing")["id"]
        runs = {each["host"]: each["run_id"] for each in server.get(f"/group-runs/{group}")["members"]}

        def announce(session):
            session.execute(text("SET LOCAL lock_timeout = '10s'"))
            announce_run(session, session.get(Run, runs[hosts[0].name], with_for_update={"key_share": True}))
            session.commit()

        with psycopg.connect(server.instance.database_url) as closing:
            closing.execute("SELECT FROM group_runs WHERE id = %s FOR NO KEY UPDATE", [group])
            for host in hosts:
                host.perform(runs[host.name], healthy)
            each_minute(announce)
        wait_for(lambda: webhook.received and is_settled(server), 60, "the notice")
    assert [notice["title"] for notice in notices_with(server, "on closing")] == ["Nightly on closing has ended"]


def test_the_end_of_a_run_whose_analysis_fails_is_told(server, host, each_minute, listen):
    run_id = host.measure(1000, rounds=1, name="Unreadable")
    wait_for(lambda: is_settled(server), 60, "the run's jobs")
    break_analysis(server, run_id)
    with Webhook() as webhook:
        listen(webhook, "failed")
        each_minute(lambda session: (announce_run(session, session.get(Run, run_id)), session.commit()))
        assert "could not be derived" in wait_for(lambda: webhook.received, 30, "the notice")[0][1]


def test_a_regression_is_repeated_and_then_told_once(server, listen):
    host = member(server, "nightly", "nightly")
    number = schedule(server, "nightly")

    def night(speed, repeat_speed=None):
        (run_id,) = run_now(server, number)["run_ids"]
        host.perform(run_id, speed)
        wait_for(lambda: is_settled(server), 60, "the run's jobs")
        if repeat_speed:
            keep_online(server)
            host.perform(run_id + 1, repeat_speed)
            wait_for(lambda: is_settled(server), 60, "the repeat's jobs")
        return [own for own in server.get("/notices") if own["event"] == "regression"]

    with Webhook() as webhook:
        listen(webhook, "regression")
        assert night(healthy) == night(slower, healthy) == []
        host.report(allowed=host.allowed, kernel="6.12")
        assert len(night(slower, slower)) == len(night(slower)) == 1
        ((title, body),) = wait_for(lambda: webhook.received, 30, "the notice")
    assert title == "Nightly on nightly is worse than its baseline"
    assert all(words in body for words in ("from test to 6.12", "is worse too", f"{server.url}/compare?"))


def test_hosts_that_go_silent_together_are_one_notice(server, sql, each_minute, listen):
    ids = [member(server, "silent", "silent").id for _ in range(2)]
    with Webhook() as webhook:
        listen(webhook, "host-lost")
        sql("UPDATE hosts SET seen_at = CASE WHEN id = ANY(%s) THEN now() - interval '6 minutes' ELSE now() END", ids)
        for _ in range(2):
            each_minute(see_to_lost_hosts)
        assert [title for title, _ in wait_for(lambda: webhook.received, 30, "it")] == ["2 hosts went silent"]
    assert len(server.get("/notices")) == 1


def test_a_notice_outlives_receivers_that_refuse_and_hang_and_a_killed_server(server, host, listen):
    with Webhook() as webhook, Mailbox() as mailbox:
        receivers = (webhook, mailbox)
        for receiver in receivers:
            receiver.mood = "refuse"
            listen(receiver, "ended")
        run_id = host.measure(2000, name="<!channel> @all")
        wait_for(lambda: sum(bool(own["error"]) for own in server.get("/notices")) == 2, 60, "both refusals")
        assert SECRET not in json.dumps([server.get(path) for path in ("/notices", "/destinations", "/audit")])
        refused = [receiver.attempts for receiver in receivers]
        webhook.mood = mailbox.mood = "hang"
        wait_for(lambda: all(own.attempts > count for own, count in zip(receivers, refused, strict=True)), 60, "more")
        server.kill()
        webhook.mood = mailbox.mood = "accept"
        server.__enter__()
        wait_for(lambda: all(own["state"] == "sent" for own in server.get("/notices")), 180, "both notices")
    for receiver in receivers:
        ((title, body),) = receiver.received
        assert (f"/runs/{run_id}" in body, "succeeded" in title, "@all" in title) == (True, True, False)


def test_a_schedule_is_edited_in_place_and_overwrites_no_device_that_was_not_confirmed(server):
    member(server, "edited")
    path = f"/schedules/{schedule(server, 'edited')}"
    timing = {"cron": "30 4 29 2 *", "time_zone": "Europe/Berlin"}
    edited = server.call("PATCH", path, {"name": "Leap night", "timing": timing})
    assert (edited["name"], edited["paused"], edited["next_times"][0][4:16]) == ("Leap night", False, "-02-29T04:30")
    assert edited["work"]["run"]["rounds"] == 3

    member(server, "edited")
    request, members = preview(server, "edited")
    work = {"run": RUN | {"rounds": 5}, "group": request["group"]}
    assert server.http.patch(path, json={"work": work, "overwrite": edited["consent"]}).status_code == 409
    assert server.get(path) == edited
    server.call("PATCH", path, {"paused": True})
    changed = server.call("PATCH", path, {"work": work, "overwrite": identities(members), "timing": {"cron": "@daily"}})
    assert (changed["work"]["run"]["rounds"], len(changed["consent"]), changed["paused"]) == (5, 4, True)


def test_a_plain_webhook_is_added_once_and_hears_that_a_group_was_cancelled(server, listen):
    with Webhook() as webhook:
        webhook.url = f"http://127.0.0.1:{webhook.port}/hooks/{SECRET}?token=abc&method=x"
        listen(webhook, "ended")
        again = server.http.post("/destinations", json={"url": webhook.url, "events": ["failed"]})
        assert (again.status_code, "has this address" in again.text, SECRET in again.text) == (422, True, False)
        member(server, "called-off")
        server.call("POST", f"/group-runs/{launch(server, 'called-off')['id']}/cancel")
        wait_for(lambda: "Nightly on called-off was cancelled" in dict(webhook.received), 90, "the notice")
        assert set(webhook.paths) == {f"/hooks/{SECRET}?token=abc&method=x"}
