"""A cause is named on a live server, and its remedy, pasted as it is printed, helps."""

import json
from dataclasses import replace

import pytest

from e2e.lab.guest import DASHBOARD_ADDRESS
from e2e.lab_tests.watching import Watcher
from e2e.replayed_tests.slow_stacks import POSTGRES_BESIDE_A_BACKUP, STACKS, Stack
from iostrata_spec.diagnosis.findings.unasked import without_online_discard
from iostrata_spec.diagnosis.stack import FoundLayer

pytestmark = pytest.mark.full

PGBENCH = """
cd /tmp; rm -f bench.*; sudo -u postgres pgbench -n -N -c 2 -T 15 --log --log-prefix=bench >/dev/null
cut -d' ' -f3 bench.* | sort -n
"""


def diagnosed_under_pgbench(lab):
    """The run, and pgbench's p99 in microseconds."""
    pgbench = lab.guest.agent.start(PGBENCH)
    run = lab.dashboard.call("POST", "/diagnoses", {"host": "lab", "path": "/srv/db", "seconds": 12})
    latencies = [int(line) for line in lab.guest.agent.finish(pgbench).split()]
    return lab.dashboard.ended(run["id"])["id"], latencies[len(latencies) * 99 // 100]


def test_a_backup_that_slows_postgres_is_named_and_its_cap_halves_the_p99(lab):
    with POSTGRES_BESIDE_A_BACKUP.built(Watcher(lab.guest)):
        lab.sh("systemctl stop trouble")
        before, slow_us = diagnosed_under_pgbench(lab)
        first = lab.dashboard.get(f"/runs/{before}/result")["diagnoses"][0]["causes"][0]
        assert (first["code"], first["process"], "backup.service" in first["text"]) == ("busy-process", "tar", True)
        # The data folder is private, so the dashboard is not told what lies in it.
        assert ("postgres" in first["text"], "pg_wal" in first["text"]) == (True, False)

        lab.sh(f"{first['remedy']['command']}; sleep 3")
        after, quick_us = diagnosed_under_pgbench(lab)
        print(first["text"], slow_us, quick_us)
        assert quick_us <= slow_us / 2
        comparison = lab.dashboard.call("POST", "/comparisons", {"runs": [before, after]})
        assert comparison["findings"][0]["code"] == "helped", comparison["findings"]

        assert "Nothing was changed" in lab.guest.run(first["remedy"]["command"], check=False)
        lab.sh(first["remedy"]["undo"])
        assert not any(
            letter.isdigit() for letter in lab.sh("cut -s -d' ' -f2- /sys/fs/cgroup/system.slice/backup.service/io.max")
        )


def test_the_remedy_for_online_discard_changes_only_that_option(guest):
    """It is made from the watched filesystem, whether or not its discards are slow."""
    watcher, options = Watcher(guest), "findmnt -no OPTIONS /srv/db"
    with Stack("online-discard", "ext4 /dev/vdb; mount -o remount,discard,noatime /srv/db").built(watcher):
        top = watcher.diagnose("/srv/db", 1).layers["/srv/db"]
        remedy, before = (
            without_online_discard(FoundLayer(**{key: top[key] for key in ("id", "kind", "device", "settings")})),
            watcher.sh(options),
        )
        watcher.sh(remedy.command)
        assert watcher.sh(options) == before.replace(",discard", "") != before
        assert "Nothing was changed" in guest.run(remedy.command, check=False)
        watcher.sh(remedy.undo)
        assert watcher.sh(options) == before


BY_NAME = {stack.name: stack for stack in STACKS}


def lasting_longer(name, size, smaller):
    """In smaller steps, its first writes or its sync outlast a slow start of the watch."""
    return replace(BY_NAME[name], setup=BY_NAME[name].setup.replace(size, smaller))


THROTTLED_WRITEBACK = Stack(
    "throttled-writeback",
    "volume $SLOW; xfs /dev/data/db; written 200; echo 2000 >/sys/class/block/${SLOW##*/}/queue/wbt_lat_usec\n"
    "service backup $DIRECT --rw=randread; app $FIO --rw=randwrite --size=200M --numjobs=12 --fdatasync=8; sleep 5",
    "write-throttling",
    release="systemctl stop backup app",
)
ONE_PARITY_THREAD = Stack(
    "one-parity-thread",
    "modprobe null_blk nr_devices=0; for n in 0 1 2 3; do cd /sys/kernel/config/nullb; mkdir nullb$n; cd nullb$n; "
    "echo 1 >memory_backed; echo 400 >size; echo 0 >irqmode; echo 1 >power; done; cd /; udevadm settle\n"
    "array -l6 -n4 --bitmap=none --chunk=64 /dev/nullb[0-3]; xfs /dev/md50; written\n"
    "app $AIO --rw=write --bs=1M --iodepth=16",
    "busy-thread",
    restore="rmdir /sys/kernel/config/nullb/nullb?; modprobe -r null_blk",
)


@pytest.mark.parametrize(
    ("stack", "setting"),
    [
        (BY_NAME["writes-over-the-dirty-limit"], "sysctl vm.dirty_bytes vm.dirty_ratio"),
        (lasting_longer("new-thin-volume", "-c 256k", "-c 64k"), "dmsetup table data-pool-tpool"),
        (BY_NAME["fine-bitmap"], "cd /sys/block/md50/md; cat bitmap/chunksize consistency_policy"),
        (lasting_longer("mirror-in-resync", "echo 64 ", "echo 32 "), "cat /sys/block/md50/md/sync_speed_m??"),
        (BY_NAME["faults-with-8-mib-of-read-ahead"], "blockdev --getra /dev/vdb"),
        (BY_NAME["service-under-io-max"], "cat /sys/fs/cgroup/system.slice/app.service/io.max"),
        (BY_NAME["disk-at-its-limit"], "cat /sys/block/sd*/device/queue_depth"),
        (THROTTLED_WRITEBACK, "cat /sys/block/sd*/queue/wbt_lat_usec"),
        (ONE_PARITY_THREAD, "cat /sys/block/md50/md/group_thread_cnt"),
    ],
    ids=lambda own: getattr(own, "name", ""),
)
def test_a_remedy_changes_its_setting_once_under_load_and_its_undo_restores_it(guest, stack, setting):
    watcher = Watcher(guest)
    with stack.built(watcher):
        remedy = watcher.diagnose("/srv/db", stack.seconds).one(stack.cause)["remedy"]
        before = watcher.sh(setting)
        watcher.sh(remedy["command"])
        changed = watcher.sh(setting)
        print("Remedy:", remedy, before, changed, sep="\n")
        assert changed != before
        assert "Nothing was changed" in guest.run(remedy["command"], check=False)
        assert watcher.sh(setting) == changed
        watcher.sh(remedy["undo"])
        assert watcher.sh(setting) == before
        watcher.sh("systemctl is-active app")


def test_the_single_file_needs_only_the_hosts_python(lab):
    address = f"http://{DASHBOARD_ADDRESS}:{lab.dashboard.port}/api/downloads/iostrata-diagnose"
    printed = lab.sh(f"""
        python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' {address} /run/diagnose
        unshare --net python3 -I -S /run/diagnose / --seconds 2 --json; rm /run/diagnose
    """)
    assert json.loads(printed)["layers"][0]["device"] == "/"
