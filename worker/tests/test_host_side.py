"""The spool, the clock, the counters, the configuration and the runner."""

import json
import time

import pytest

from iostrata_spec.actions import Command, command
from iostrata_spec.protocol.events import Unwinding
from iostrata_worker import config
from iostrata_worker.clock import Clock
from iostrata_worker.commands import Runner
from iostrata_worker.counters import Source, change
from iostrata_worker.errors import CommandError, StepError
from iostrata_worker.sampler import Sampler, Series
from iostrata_worker.spool import Spool


def test_the_spool_outlives_its_process_and_keeps_runs_apart(tmp_path):
    first = Spool(tmp_path / "spool")
    for run_id, name in ((1, "a"), (1, "b"), (2, "c")):
        first.append(run_id, 1, Unwinding(standing=[name]))
    spool = Spool(tmp_path / "spool")
    batch = spool.oldest(10)
    assert (batch.run_id, batch.first_number, [json.loads(body)["standing"] for body in batch.bodies]) == (
        1,
        1,
        [["a"], ["b"]],
    )
    assert spool.oldest(10) == batch
    spool.discard(batch)
    spool.discard(spool.oldest(10))
    Spool(tmp_path / "spool").append(2, 1, Unwinding(standing=[]))
    assert spool.oldest(10).first_number == 4


def test_the_clock_follows_the_quickest_reply():
    clock = Clock()
    clock.observe(1_000_000, sent=10.0, received=10.002)
    clock.observe(1_005_000, sent=11.0, received=13.0)
    assert clock.at(20.001) == 1_010_000


def test_millisecond_counters_wrap_and_a_reset_is_no_sample():
    before = [10, 0, 80, 2**32 - 5, 0, 0, 0, 0, 0, 0]
    assert change("device", before, [12, 0, 96, 5, 0, 0, 0, 0, 0, 0])[:4] == [2, 0, 16, 10]
    assert change("device", before, [1, 0, 8, 1, 0, 0, 0, 0, 0, 0]) is None


def test_a_device_that_never_counts_is_unknown_and_not_idle():
    assert change("device", [0] * 10, [0] * 10) is None


def test_allowing_keeps_the_admins_comments(tmp_path):
    path = tmp_path / "worker.toml"
    path.write_bytes(b'\xef\xbb\xbf# ours\r\n[allow]\r\ndevices = ["/dev/a"]\r\n')
    config.allow(path, "devices", "/dev/b")
    config.allow(path, "groups", "data", "1,5 GiB")
    allow = config.load_config(path).allow
    assert (allow.devices, allow.groups) == (["/dev/a", "/dev/b"], {"data": 1536 * 1024**2})
    assert path.read_text().startswith("# ours")


@pytest.mark.parametrize(
    ("key", "value"), [("addresses", "0.0.0.0"), ("directories", "/a;b"), ("directories", "relative")]
)
def test_a_bad_allowance_is_refused_and_not_written(tmp_path, key, value):
    with pytest.raises(StepError, match=key):
        config.allow(tmp_path / "worker.toml", key, value)
    assert not (tmp_path / "worker.toml").exists()


def test_a_command_has_a_time_limit():
    with pytest.raises(CommandError, match="did not finish within 0 s"):
        Runner().apply([Command(("sleep", "60"), timeout_s=0)])


def test_a_command_sees_no_shell_and_none_of_our_environment(monkeypatch):
    monkeypatch.setenv("IOSTRATA_TOKEN", "secret")
    assert "secret" not in Runner().ask(command("env"))
    assert Runner().ask(command("echo", "$(id); *")) == "$(id); *\n"


def test_a_stopped_command_says_so():
    started = time.monotonic()
    assert Runner().attempt(command("sleep", "60"), lambda: time.monotonic() > started).stopped


def test_a_long_job_file_reaches_a_program_that_is_slow_to_read_it():
    slow = Command(("sh", "-c", "sleep 0.6; wc --bytes"), stdin="x" * 300_000, timeout_s=30)
    assert Runner().ask(slow) == "300000\n"


def test_the_paths_of_a_namespace_add_up_except_in_busy_time():
    first, second = [10, 0, 80, 5, 0, 0, 0, 0, 900, 5], [30, 0, 240, 15, 0, 0, 0, 0, 950, 15]
    assert change("device", [0] * 20, first + second) == [40, 0, 320, 20, 0, 0, 0, 0, 950, 20]


def test_counters_that_may_be_frozen_count_only_once_they_have_moved():
    sampler, series = Sampler(print, Clock()), Series(Source("device", "dm-0", may_be_frozen=True), "lv")
    still, moved = {series: [5] * 10}, {series: [6] * 10}
    assert sampler.changes(still, still) == {}
    assert sampler.changes(still, moved) == {"lv": [1] * 10}
    assert sampler.changes(moved, moved) == {"lv": [0] * 10}
