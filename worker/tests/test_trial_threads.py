"""What a trial records of threads and connections."""

import socket
import subprocess
import sys

import pytest

from iostrata_worker import kernel_root
from iostrata_worker.round_trips import round_trips_us
from iostrata_worker.trial_threads import CENSUSES, SAMPLES, ThreadWatch


def test_round_trips_are_of_the_connections_to_one_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert round_trips_us("127.0.0.1", port) == []
        with socket.create_connection(("127.0.0.1", port)):
            ((least_us, smoothed_us),) = round_trips_us("127.0.0.1", port)
            assert 0 < least_us <= smoothed_us < 1_000_000
            assert round_trips_us("127.0.0.2", port) == []


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Sets a thread of an imaginary kernel."""
    monkeypatch.setattr(kernel_root, "ROOT", str(tmp_path))

    def thread(pid, name, cpu_us, state="S", **files):
        folder = tmp_path / f"proc/{pid}/task/{pid}"
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in {"stat": f"{pid} ({name}) {state} 2", "schedstat": f"{1000 * cpu_us} 0 1", **files}.items():
            (folder / file).write_text(text)

    return thread


def test_a_workers_time_goes_to_its_workqueue_and_a_blocked_thread_is_seen(kernel):
    kernel(2, "kthreadd", 1, children="10 11 12")
    kernel(10, "iscsi_trx", 500)
    kernel(11, "kworker/u4:2-events_unbound", 100)
    kernel(12, "nfsd", 70)
    watch = ThreadWatch(ramp_s=0.01, runtime_s=10)
    with watch, subprocess.Popen([sys.executable, "-c", "import time; time.sleep(1.2)"]) as program:
        watch.fio_started(program.pid)
        with pytest.raises(subprocess.TimeoutExpired):
            program.wait(0.3)
        kernel(10, "iscsi_trx", 800, "D", stack="[<0>] rq_qos_wait+0xc1/0x140\n[<0>] wbt_wait+0xa2/0x100\n")
        kernel(11, "kworker/u4:2+kcryptd/253:0", 1100, "R")
    seen = watch.seen()
    assert [(work.name, work.cpu_us) for work in seen.kernel] == [("kcryptd/253:0", 1000), ("iscsi_trx", 300)]
    assert [(own.name, own.frames) for own in seen.blocked] == [("iscsi_trx", ["rq_qos_wait", "wbt_wait"])]


def test_a_usual_trial_leaves_most_of_the_workers_percent_of_a_core_for_the_rest():
    shares = (cost_s / pace.gap_s(cost_s, runtime_s=30) for pace, cost_s in ((SAMPLES, 0.0003), (CENSUSES, 0.001)))
    assert sum(shares) == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("cost_s", "runtime_s", "samples"),
    [(0.0003, 30, 200), (0.0003, 4, 40), (0.0003, 1, 20), (0.003, 30, 40), (0.003, 4, 20), (0.02, 4, 8), (0.05, 4, 4)],
)
def test_a_short_trial_or_a_slow_host_still_gets_samples_within_five_percent_of_a_core(cost_s, runtime_s, samples):
    assert runtime_s / SAMPLES.gap_s(cost_s, runtime_s) == pytest.approx(samples)


def test_a_container_has_no_threads_to_report(kernel):
    kernel(2, "bash", 1, children="10")
    kernel(10, "sleep", 500)
    with (watch := ThreadWatch(0, 1)):
        watch.fio_started(10)
    assert watch.seen() is None
