"""The recorder beside Debian's atop and Netdata on the same busy devices; then an hour of 14 days, and healthy weeks."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import httpx
import psutil

from e2e.bench import recorded_hosts
from e2e.bench.figures import Figures, rss_mib, timed
from e2e.bench.recorded_hosts import HEALTHY, RecordedHost, simulated, volume_on_a_disk
from e2e.instance import Dashboard
from e2e.lab.image import SUDO
from iostrata_server.cli.local.children import free_port
from iostrata_spec.locations import worker_dir
from iostrata_worker.config import RecordingLimits
from iostrata_worker.past.frames import Frame, Kind
from iostrata_worker.past.store import Store, stored_frames

_DEVICES = 16
# The recorder samples the threads of a steady load once in this time, and Netdata packs its pages.
_SECONDS, _WARM_UP_S = 600, 30
_DAY_S = 86400
_LOAD = "--direct=1 --rw=randrw --rwmixread=70 --bssplit=4k/70:16k/20:64k/10 --rate_iops=140,60 --rate_process=poisson"
_OTHER_COLLECTORS = """/proc/stat /proc/uptime /proc/loadavg /proc/sys/kernel/random/entropy_avail /proc/pressure
/proc/interrupts /proc/softirqs /proc/vmstat /proc/meminfo /sys/kernel/mm/ksm /sys/block/zram /sys/devices/system/edac/mc
/sys/devices/system/node /proc/net/dev /proc/net/wireless /proc/net/sockstat /proc/net/sockstat6 /proc/net/netstat
/proc/net/sctp/snmp /proc/net/softnet_stat /proc/net/ip_vs/stats /sys/class/infiniband /proc/net/stat/conntrack
/proc/net/stat/synproxy /proc/net/rpc/nfsd /proc/net/rpc/nfs /proc/spl/kstat/zfs/arcstats /proc/spl/kstat/zfs/pool/state
/sys/fs/btrfs ipc /sys/class/power_supply"""
_NETDATA = """
[global]
run as user = root
update every = 1
[directories]
config = {folder}
cache = {folder}
lib = {folder}
log = {folder}
[web]
bind to = 127.0.0.1:{port}
[ml]
enabled = no
[health]
enabled = no
[statsd]
enabled = no
[plugins]
enable running new plugins = no
proc = yes
diskspace = no
cgroups = no
tc = no
idlejitter = no
timex = no
statsd = no
netdata monitoring = no
[plugin:proc:/proc/diskstats]
exclude disks =
performance metrics for virtual disks = yes
[plugin:proc]
"""


def _as_root(*argv: str | Path) -> str:
    return subprocess.run([*SUDO, *map(str, argv)], check=True, capture_output=True, text=True).stdout.strip()


@contextmanager
def _loop(image: Path) -> Iterator[str]:
    image.write_bytes(bytes(2**22))
    device = _as_root("losetup", "--find", "--show", image)
    try:
        yield device
    finally:
        _as_root("losetup", "--detach", device)


@contextmanager
def _running(*argv: str | Path) -> Iterator[int]:
    """Gives the id of the program itself, and not of sudo."""
    script = ["sh", "-c", 'echo $$; exec "$@" >/dev/null 2>&1', "-", *map(str, argv)]
    with subprocess.Popen([*SUDO, *script], stdout=subprocess.PIPE) as process:
        assert process.stdout
        pid = int(process.stdout.readline())
        try:
            yield pid
        finally:
            _as_root("kill", str(pid))


def _cpu_s(pid: int) -> float:
    """With its children, and with its threads that have ended. Its own CPU clock is finer than /proc's ticks."""
    process = psutil.Process(pid)
    family = (process, *process.children(recursive=True))
    return sum(time.clock_gettime(~own.pid << 3 | 2) + sum(own.cpu_times()[2:4]) for own in family)


def _side_by_side(folder: Path, worker: list[str]) -> Figures:
    port, netdata = free_port(), folder / "netdata"
    netdata.mkdir()
    (netdata / ".opt-out-from-anonymous-statistics").touch()
    settings = _NETDATA.format(folder=netdata, port=port) + "".join(
        f"{own} = no\n" for own in _OTHER_COLLECTORS.split()
    )
    (netdata / "netdata.conf").write_text(settings)
    with ExitStack() as stack:
        devices = [stack.enter_context(_loop(folder / f"{number}.img")) for number in range(_DEVICES)]
        jobs = [word for device in devices for word in (f"--name={Path(device).name}", f"--filename={device}")]
        stack.enter_context(
            _running("fio", "--thread", "--time_based", "--runtime=1h", "--randrepeat=0", *_LOAD.split(), *jobs)
        )
        pids = {
            "recorder": stack.enter_context(_running(*worker, "record")),
            "atop": stack.enter_context(_running("atop", "-w", folder / "atop.raw", "1")),
            "netdata": stack.enter_context(_running("netdata", "-D", "-c", netdata / "netdata.conf")),
        }
        time.sleep(_WARM_UP_S)
        charts = httpx.get(f"http://127.0.0.1:{port}/api/v1/charts").json()["charts"]
        assert all(f"disk_await.{Path(device).name}" in charts for device in devices)
        assert all(name.startswith(("disk", "system.io", "md")) for name in charts)
        before = {name: _cpu_s(pid) for name, pid in pids.items()}
        time.sleep(_SECONDS)
        figures = {f"{name}_cpu_percent": 100 * (_cpu_s(pid) - before[name]) / _SECONDS for name, pid in pids.items()}
        figures |= {f"{name}_rss_mib": rss_mib(pid) for name, pid in pids.items()}
    cheaper = min(figures["atop_cpu_percent"], figures["netdata_cpu_percent"])
    return figures | {"recorder_cpu_ratio": figures["recorder_cpu_percent"] / cheaper}


def _fourteen_days(frames: list[Frame], folder: Path) -> float:
    """The measured minutes again and again, within the default limits. Returns when they end."""
    first_ms, last_ms = (
        min(own.start_ms for own in frames),
        max(own.end_ms for own in frames if own.kind == Kind.COUNTERS),
    )
    store, now_ms = Store(folder), round(1000 * time.time())
    for start_ms in range(now_ms - 14_000 * _DAY_S, now_ms, last_ms - first_ms):
        shift_ms = start_ms - first_ms
        left = [replace(own, start_ms=own.start_ms + shift_ms, end_ms=own.end_ms + shift_ms) for own in frames]
        while left:
            left = left[store.append(left, RecordingLimits()) :]
    return now_ms / 1000


def _an_hour_s(data_dir: Path, ends_s: float) -> float:
    """Of the whole host, from the command's start to its end."""
    since, until = (datetime.fromtimestamp(moment, UTC).isoformat() for moment in (ends_s - 3600, ends_s))
    argv = [sys.executable, "-m", "iostrata_server", "diagnose", "--from", since, "--to", until, "--json"]
    milliseconds: list[float] = []
    for _ in range(5):
        with timed(milliseconds):
            printed = subprocess.check_output(argv, env=os.environ | {"IOSTRATA_DATA_DIR": str(data_dir)})
        assert json.loads(printed)["seconds"] > 3000
    return median(milliseconds) / 1000


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    figures = _side_by_side(folder, [sys.executable, "-m", "iostrata_worker", "--dir", str(folder / "measured")])
    _as_root("chown", "--recursive", f"--reference={folder}", folder)
    recording = folder / "measured/recording"
    frames = list(stored_frames(recording, 0, 2**62))
    device_seconds = _DEVICES * sum(own.end_ms - own.start_ms for own in frames if own.kind == Kind.COUNTERS) / 1000
    figures["recorder_bytes_per_device_second"] = (
        sum(file.stat().st_size for file in recording.iterdir()) / device_seconds
    )
    figures["recorder_looks"] = sum(frame.kind == Kind.LOOK for frame in frames)
    figures["atop_bytes_per_device_second"] = (folder / "atop.raw").stat().st_size / device_seconds

    (home := worker_dir(data_dir := folder / "fortnight")).mkdir(parents=True)
    ends_s = _fourteen_days(frames, home / "recording")
    figures["fortnight_mb"] = sum(512 * file.stat().st_blocks for file in (home / "recording").iterdir()) / 1e6
    figures["recent_hour_s"] = _an_hour_s(data_dir, ends_s - 3600)
    return figures | {"oldest_hour_s": _an_hour_s(data_dir, ends_s - 13.9 * _DAY_S)}


def healthy_weeks(dashboard: Dashboard, folder: Path) -> Figures:
    weeks = [(volume_on_a_disk(), simulated(load, 7 * _DAY_S)) for load in HEALTHY.values()]
    weeks.append(recorded_hosts.replayed_healthy(7 * _DAY_S))
    counts = [len(RecordedHost(stack).live_through(seconds)) for stack, seconds in weeks]
    return {"healthy_weeks": len(counts), "most_incidents_in_a_healthy_week": max(counts)}
