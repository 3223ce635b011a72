"""Real processes are killed under real runs. The faults that need a kernel are in the lab's tests."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import psutil
import psycopg
import pytest
import redis

from e2e.definitions import definition, layer, workload
from e2e.instance import Dashboard, is_alive, wait_for
from e2e.worker import Worker
from iostrata_server.database import DISPATCHING

FILE = [layer("file")]
QUICK = workload(stop="bytes", region_bytes="1M")


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


@pytest.fixture(scope="module")
def running_worker(dashboard, tmp_path_factory):
    with Worker(dashboard, tmp_path_factory.mktemp("worker")) as worker:
        yield worker


@pytest.fixture
def worker(running_worker):
    yield running_worker
    assert list(running_worker.scratch.iterdir()) == []
    assert named(running_worker.process, "fio") == []


def named(parent, name):
    ours = {each.pid for each in psutil.Process(parent.pid).children(recursive=True)}
    return [each for each in psutil.process_iter(["name"]) if each.pid in ours and each.info["name"] == name]


def trials(dashboard, run_id):
    return dashboard.get(f"/runs/{run_id}/result")["trials"]


def fio_runs(dashboard, run_id):
    return sum(line["command"].startswith("fio") for line in dashboard.get(f"/runs/{run_id}/log"))


@pytest.mark.parametrize("victim", ["dashboard", "postgres", "redis-server"])
def test_a_run_outlasts_the_death_of(dashboard, worker, victim):
    run_id = dashboard.launch(definition(FILE, [workload(runtime_s=2, depth=1)], rounds=3))
    dashboard.wait_for_activity(run_id, "Measure")
    if victim == "dashboard":
        dashboard.kill()
        dashboard.__enter__()
    else:
        for process in (victims := named(dashboard.process, victim)):
            with suppress(psutil.NoSuchProcess):  # a backend may already have gone with its parent
                process.kill()
        wait_for(lambda: not any(map(is_alive, victims)) and dashboard.http.get("/health").is_success, 90, victim)
    assert dashboard.ended(run_id)["state"] == "succeeded"
    assert [trial["round"] for trial in trials(dashboard, run_id)] == [1, 2, 3]
    assert fio_runs(dashboard, run_id) == 6
    moments = dashboard.get(f"/runs/{run_id}/samples")["series"][0]["at_ms"]
    assert len(moments) == round((moments[-1] - moments[0]) / 1000) + 1 >= 6
    assert dashboard.ended(dashboard.launch(definition(FILE, [QUICK])), 120)["state"] == "succeeded"


def test_a_worker_that_could_not_acknowledge_a_run_takes_the_next(dashboard, worker):
    """A restarted Redis refuses the worker until the dispatcher, held up here, lets it in again."""
    for _ in range(2):  # Celery lowers its prefetch limit after the first time
        run_id = dashboard.launch(definition(FILE, [workload(runtime_s=6)]))
        dashboard.wait_for_activity(run_id, "Measure")
        with psycopg.connect(dashboard.instance.database_url) as database:
            database.execute("SELECT pg_advisory_lock(%s)", [DISPATCHING])
            (broker,) = named(dashboard.process, "redis-server")
            broker.kill()
            wait_for(lambda: not any(worker.scratch.iterdir()), 60, "the run to end")
            time.sleep(1)  # Celery acknowledges just after
        assert dashboard.ended(run_id)["state"] == "succeeded"
    assert dashboard.ended(dashboard.launch(definition(FILE, [QUICK])), 120)["state"] == "succeeded"


def test_a_message_that_comes_again_runs_nothing(dashboard, worker):
    """Celery's visibility timeout does just this to a run that outlasts it: it puts the message back."""
    credentials = json.loads((worker.scratch.parent / "home/credentials.json").read_text())
    number = dashboard.host(worker.name)["id"]
    broker = redis.Redis(
        port=dashboard.redis_port, username=f"iostrata-host-{number}", password=credentials["broker_password"]
    )
    queue = f"iostrata:host:{number}:runs"
    psutil.Process(worker.process.pid).suspend()
    try:
        run_id = dashboard.launch(definition(FILE, [workload(runtime_s=2)]))
        message = wait_for(lambda: broker.lindex(queue, 0), 15, "the message")
    finally:
        psutil.Process(worker.process.pid).resume()
    dashboard.wait_for_activity(run_id, "Measure")
    broker.lpush(queue, message, message)
    assert dashboard.ended(run_id)["state"] == "succeeded"
    broker.lpush(queue, message)
    wait_for(lambda: broker.llen(queue) == 0, 30, "the repeats to be taken")
    dashboard.ended(dashboard.launch(definition(FILE, [QUICK])))
    assert (fio_runs(dashboard, run_id), dashboard.get(f"/runs/{run_id}")["state"]) == (2, "succeeded")


@pytest.mark.parametrize(
    ("program", "call", "kept"),
    [("fallocate", 2, 2), ("fio", 6, 3), ("rm", 1, 2)],
    ids=["building", "measuring", "removing"],
)
def test_a_killed_worker_cleans_up_and_its_run_resumes(dashboard, worker, program, call, kept):
    trap = worker.programs / program
    trap.write_text(
        f'#!/bin/sh\ncase "$*" in *--version*|*--enghelp*) ;; *) echo >>{trap}.calls\n'
        f'  test $(wc -l <{trap}.calls) = {call} && kill -KILL $PPID;; esac\nexec {shutil.which(program)} "$@"\n'
    )
    trap.chmod(0o755)
    run_id = dashboard.launch(definition(FILE, [QUICK, QUICK | {"name": "second"}], rounds=3))
    worker.process.wait(60)
    trap.unlink()
    worker.__enter__()
    run = dashboard.ended(run_id)
    assert (run["state"], run["hosts"][0]["leftovers"], list(worker.scratch.iterdir())) == ("interrupted", [], [])
    before = trials(dashboard, run_id)
    assert (len(before), run["remainder"]["trials"]) == (kept, 6 - kept)

    assert dashboard.command("resume", str(run_id)).returncode == 0
    after = trials(dashboard, run_id)
    assert after[:kept] == before
    assert [(each["round"], each["workload"]) for each in after] == [
        (n, name) for n in (1, 2, 3) for name in ("read", "second")
    ]
    refusal = dashboard.http.post(f"/runs/{run_id}/resume", json={})
    assert (refusal.status_code, refusal.json()["message"]) == (409, f"Run {run_id} cannot be resumed: it succeeded.")


def test_fio_dies_with_its_worker(dashboard, worker):
    run_id = dashboard.launch(definition(FILE, [workload(runtime_s=300)]))
    dashboard.wait_for_activity(run_id, "Measure")
    (fio,) = wait_for(lambda: named(worker.process, "fio"), 30, "fio")
    worker.process.kill()
    wait_for(lambda: not is_alive(fio), 30, "fio to die")
    worker.process.wait()
    worker.__enter__()
    assert dashboard.ended(run_id)["state"] == "interrupted"


def test_ten_launches_at_once_take_turns_in_order(dashboard, worker):
    with ThreadPoolExecutor(10) as pool:
        ids = sorted(pool.map(dashboard.launch, [definition(FILE, [QUICK])] * 10))
    runs = [dashboard.ended(run_id) for run_id in ids]
    assert {run["state"] for run in runs} == {"succeeded"}
    assert all(earlier["ended_at"] <= later["started_at"] for earlier, later in pairwise(runs))
