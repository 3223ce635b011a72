"""Faults at known times in a guest, which Debian's node_exporter, Prometheus and sadc record."""

import base64
import json
import subprocess
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from e2e.instance import Dashboard, wait_for
from e2e.lab.guest import FIXED_LATENCY_DISK, Guest
from e2e.lab.image import ensure_program
from e2e.lab_tests.watching import LIGHT, Watcher
from iostrata_server.cli.local.children import free_port
from iostrata_server.formats.node_exporter.recording import METRICS

INSTANCE = "lab:9100"
SCRAPE_S = 2
_EXPORTER = "prometheus-node-exporter"
# The others would take much of an emulated CPU.
_COLLECTORS = ("diskstats", "filesystem", "mdadm", "meminfo", "pressure", "stat", "vmstat")
_SADC = "/usr/lib/sysstat/sadc -S DISK"
_RECORDERS = f"""
systemd-run --quiet --collect --unit=exporter /opt/{_EXPORTER} --collector.disable-defaults \\
  {" ".join(f"--collector.{name}" for name in _COLLECTORS)}
systemd-run --quiet --collect --unit=sadc -E TZ=Europe/Berlin {_SADC} {SCRAPE_S} 1000 /run/sa
"""
_SET_DISK_MS = "until echo {}000000 >/sys/bus/pseudo/drivers/scsi_debug/ndelay; do sleep 0.03; done"
_STACK = f"""
tar -xf /dev/disk/by-id/virtio-exporter -C /opt
mdadm --create --quiet --run /dev/md50 --level=1 --raid-devices=2 --assume-clean --bitmap=none --size=400M /dev/vd[bc]
echo lab >/run/key; cryptsetup luksFormat -q --pbkdf=pbkdf2 --pbkdf-force-iterations=1000 /dev/md50 /run/key
cryptsetup open --key-file=/run/key /dev/md50 secure; add_delay middle /dev/mapper/secure
vgcreate -q data /dev/mapper/middle; lvcreate -qy -n db -L 340M data
mkfs.xfs -qK /dev/data/db; mkdir /srv/db; mount /dev/data/db /srv/db
dd if=/dev/zero of=/srv/db/table bs=1M count=32 oflag=direct conv=fsync status=none
{_SET_DISK_MS.format(2)}
"""
# The volume comes back under another dm number, and another device takes its old one.
_RENUMBER = f"""
systemctl stop exporter sadc; umount /srv/db; lvchange -qan data/db
dmsetup create other --table '0 8192 zero'; lvchange -qay data/db; mount /dev/data/db /srv/db; udevadm settle
TZ=Europe/Berlin {_SADC} /run/sa; sleep {3 * SCRAPE_S}
"""


class ScrapedGuest(Guest):
    """It has node_exporter on a disk of its own, and a port of this machine's loopback leads to it."""

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__(dashboard)
        self.exporter_port = free_port()

    def _qemu(self) -> list[str]:
        with tarfile.open(self._folder / "exporter", "w") as archive:
            archive.add(ensure_program(_EXPORTER), _EXPORTER)
        forward = f"restrict=on,hostfwd=tcp:127.0.0.1:{self.exporter_port}-10.0.2.15:9100"
        return [
            *(word.replace("restrict=on", forward) for word in super()._qemu()),
            *("-drive", f"id=exporter,file={self._folder}/exporter,format=raw,if=none,readonly=on"),
            *("-device", "virtio-blk-pci,drive=exporter,serial=exporter"),
        ]


@contextmanager
def prometheus(folder: Path, exporter_port: int) -> Iterator[str]:
    """Its address, while it scrapes that port."""
    target = {"targets": [f"127.0.0.1:{exporter_port}"], "labels": {"instance": INSTANCE}}
    job = {"job_name": "node", "scrape_interval": f"{SCRAPE_S}s", "static_configs": [target]}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={address}"]
    with subprocess.Popen([ensure_program("prometheus"), *options, "--log.level=error"], cwd=folder) as process:
        try:
            wait_for(lambda: _is_ready(f"http://{address}"), 60, "Prometheus")
            yield f"http://{address}"
        finally:
            process.terminate()


def _is_ready(url: str) -> bool:
    try:
        return httpx.get(f"{url}/-/ready").is_success
    except httpx.TransportError:
        return False


def play_faults(guest: Guest, folder: Path) -> None:
    """Leaves the guest's `sa` file, its lsblk, and in truth.json when each thing happened and what a watch said."""
    watcher, spans = Watcher(guest), {}

    @contextmanager
    def noted(name: str) -> Iterator[None]:
        began = time.time()
        yield
        spans[name] = [began, time.time()]

    def rest(name: str, seconds: int) -> None:
        with noted(name):
            time.sleep(seconds)

    watcher.sh(_STACK)
    (folder / "lsblk.txt").write_text(watcher.sh("udevadm settle; lsblk"))
    on_the_disk = "--rw=randread --ioengine=psync --thinktime=40ms"
    with noted("all"), watcher.application(FIXED_LATENCY_DISK, on_the_disk, "logs"):
        with watcher.application("/srv/db/table", LIGHT):
            watcher.sh(f"{_RECORDERS}sleep 8; systemctl status exporter sadc")
            rest("healthy", 24)
            with watcher.delayed("middle", 40, 40), noted("slow layer"):
                live = watcher.diagnose("/srv/db", 12)
            time.sleep(10)
        with noted("gap"):
            watcher.sh(_RENUMBER + _RECORDERS)
        with watcher.application("/srv/db/table", LIGHT):
            rest("renumbered", 16)
            watcher.sh(_SET_DISK_MS.format(100))
            rest("slow disk", 16)
            watcher.sh(_SET_DISK_MS.format(2))
            time.sleep(8)
            watcher.sh("cd /sys/block/md50/md; echo 4000 >sync_speed_max; echo check >sync_action")
            rest("scrub", 14)
            watcher.sh("systemctl stop exporter sadc")
    (folder / "sa").write_bytes(base64.b64decode(watcher.sh("base64 /run/sa")))
    truth = {"spans": spans, "live": live.causes, "slow disk": watcher.sh(f"realpath {FIXED_LATENCY_DISK}").strip()}
    (folder / "truth.json").write_text(json.dumps(truth))


def keep_samples(url: str, folder: Path) -> None:
    """Every sample that Prometheus holds of the metrics that are read, and of `up`, which has each scrape's time."""
    query = f'{{__name__=~"{"|".join([*METRICS, "up"])}"}}[1d]'
    series = httpx.get(f"{url}/api/v1/query", params={"query": query}).json()["data"]["result"]
    (folder / "samples.json").write_text(json.dumps(series))
