"""The recorder, through faults at known times, a hang of its own disk and a reset."""

import base64
import json
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from e2e.definitions import layer, workload
from e2e.instance import wait_for
from e2e.lab_tests.watching import DATABASE, STOP_ARRAY, Watcher
from e2e.replayed_tests.tape import RECORDINGS, Tape

pytestmark = pytest.mark.full

HOME = "/var/lib/iostrata/worker"
MINUTE_S = 60
LOAD = "--rw=randrw --iodepth=8 --rate_iops=40,20 --rate_process=poisson --runtime=3600"
LOG = "--rw=write --ioengine=psync --fdatasync=1 --rate_iops=10 --runtime=3600"
MD = "/sys/block/md50/md"

# Waiting for udev can take ten seconds, by which a fault's time would then be wrong.
_RESUME = "dmsetup resume --nolockfs --noudevsync"
_DELAY = f'dmsetup reload slow --table "$(delay_table /dev/md50 {{}})"; {_RESUME} slow'

# By the minute at which each begins: for how many seconds, how it begins and ends, and its path, cause and device.
FAULTS = {
    5: (40, _DELAY.format(200), _DELAY.format(8), "/srv/db", "slow-layer", "/dev/mapper/slow"),
    10: (70, "dmsetup suspend --nolockfs home", f"{_RESUME} home", HOME, "stalled", "/dev/mapper/home"),
    15: (45, f"echo check >{MD}/sync_action", f"echo idle >{MD}/sync_action", "/srv/db", "syncing", "/dev/md50"),
}
_DATA = f"""
    add_delay slow /dev/md50 8
    echo 200000 >{MD}/sync_speed_min; echo 64 | tee /sys/block/vd[bc]/queue/max_sectors_kb
"""
_HOME = "add_delay home /dev/vdd 8"


@contextmanager
def database_and_the_workers_own_disk(guest):
    setup = f"""
        systemctl disable --now iostrata-worker
        mdadm --create --quiet --run /dev/md50 --level=1 --raid-devices=2 --assume-clean --bitmap=none /dev/vd[bc]
        {_DATA}
        {_HOME}
        mkfs.xfs -qK /dev/mapper/slow; mkdir /srv/db; mount /dev/mapper/slow /srv/db
        dd if=/dev/zero of={DATABASE} bs=1M count=32 oflag=direct conv=fsync status=none
        mkfs.ext4 -qE nodiscard,lazy_itable_init=0,lazy_journal_init=0 /dev/mapper/home 128M
        mount /dev/mapper/home /mnt; cp -a {HOME}/. /mnt; rm -rf /mnt/record*; umount /mnt; mount /dev/mapper/home {HOME}
        dd if=/dev/zero of={HOME}/log bs=1M count=32 oflag=direct conv=fsync status=none
        sync
    """
    undo = f"""
        dmsetup resume home; systemctl stop iostrata-worker app log
        umount /srv/db {HOME}; rmdir /srv/db; dmsetup remove --retry slow home; {STOP_ARRAY}; wipefs -aq /dev/vd[b-d]
        cat /sys/block/vde/queue/max_sectors_kb | tee /sys/block/vd[bc]/queue/max_sectors_kb
        systemctl enable --now iostrata-worker
    """
    watcher = Watcher(guest)
    try:
        watcher.sh(f"{setup}\nudevadm settle; systemctl start iostrata-worker")
        yield watcher
    finally:
        watcher.sh(f"set +e\n{undo}\nudevadm settle")


def assemble_in_another_order(watcher):
    watcher.sh(f"""
        for array in /dev/md1??; do [ ! -b $array ] || mdadm --stop $array; done
        [ -b /dev/md50 ] || mdadm --assemble --quiet /dev/md50 /dev/vd[bc]
        echo frozen >{MD}/sync_action || true
        {_HOME}
        {_DATA}
        mount /dev/mapper/slow /srv/db; mount /dev/mapper/home {HOME}; udevadm settle
        systemctl start iostrata-worker
    """)


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def seconds_of(moment):
    return datetime.fromisoformat(moment).timestamp()


def leading(causes):
    return causes[0]["code"], causes[0]["device"]


def test_three_faults_in_twenty_minutes_are_three_incidents_after_a_reset(lab, guest, dashboard, request):
    def incidents():
        listed = json.loads(dashboard.command("incidents", "--host", guest.name, "--json").stdout)
        return sorted(listed, key=lambda incident: incident["began"])

    def now_there(script=""):
        """Just after the script, on the guest's clock and on the dashboard's."""
        there_s = float(watcher.sh(f"{script}\ndate +%s.%N").split()[-1])
        return there_s, there_s + skew_s

    def lasting():
        return next((own for own in dashboard.get("/incidents") if own["state"] == "lasting"), None)

    happened, mended = [], []
    with database_and_the_workers_own_disk(guest) as watcher:
        skew_s = min(-float(watcher.sh("date +%s.%N")) + time.time() for _ in range(5))
        with watcher.application(DATABASE, LOAD), watcher.application(f"{HOME}/log", LOG, unit="log"):
            watcher.sh(f"timeout 300 sh -c 'until [ -S {HOME}/recorder.sock ]; do sleep 1; done'")
            started = time.monotonic()
            for minute, (seconds, begin, end, *_, code, _) in FAULTS.items():
                time.sleep(max(0, started + minute * MINUTE_S - time.monotonic()))
                happened.append(now_there(begin))
                try:
                    time.sleep(seconds)
                    if code == "stalled":
                        during_the_hang = wait_for(lasting, 90, "the incident to be reported while its disk hangs")
                finally:
                    mended.append(now_there(end)[1])
            time.sleep(max(30, started + 20 * MINUTE_S - time.monotonic()))
            reset_s, _ = now_there()
            guest.reset()
            assemble_in_another_order(watcher)
            # In place of the applications, which are stopped on leaving this block.
            watcher.sh("systemd-run --quiet --unit=app sleep 600; systemd-run --quiet --unit=log sleep 600")
        watcher.sh("timeout 300 sh -c 'until ss -xl | grep -q recorder.sock; do sleep 1; done'")
        guest.refreshed_inventory()
        tape = Tape(RECORDINGS / "recorder" / "three_faults.tar.xz", is_recording=True)
        tape.text(lambda: json.dumps([there_s for there_s, _ in happened]))
        tape.file(lambda: base64.b64decode(watcher.sh(f"tar -cC {HOME}/recording . | base64")))
        if request.config.getoption("record"):
            tape.save()

        print(json.dumps(found := incidents(), indent=1), happened, mended)
        expected = [fault[3:] for fault in FAULTS.values()]
        assert [(incident["path"], *leading(incident["causes"])) for incident in found] == expected
        for incident, (_, began_s), mended_s in zip(found, happened, mended, strict=True):
            assert abs(seconds_of(incident["began"]) - began_s) <= 5
            assert abs(seconds_of(incident["ended"]) - mended_s) <= 5
        assert leading(during_the_hang["causes"]) == expected[1][1:]

        for (there_s, began_s), (path, *cause) in zip(happened, expected, strict=True):
            print(watcher.sh(f"iostrata-worker diagnose {path} --at {iso(there_s + 60)}"))
            alone = json.loads(watcher.sh(f"iostrata-worker diagnose --at {iso(there_s + 10)} --json"))
            asked = dashboard.command("diagnose", path, "--host", guest.name, "--at", iso(began_s + 10), "--json")
            assert list(leading(alone["causes"])) == list(leading(json.loads(asked.stdout)["causes"])) == cause
        assert "when a check of /dev/md50 began, the await rose" in json.dumps(alone)
        assert "/dev/mapper/slow has a new number" in json.dumps(alone)

        across = json.loads(watcher.sh(f"iostrata-worker diagnose /srv/db --from {iso(reset_s - 100)} --json"))
        print(across["findings"], across["gaps"])
        assert 40 <= across["gaps"][0]["start_s"] <= 105
        assert [layer["device"] for layer in across["layers"]].count("/dev/mapper/slow") == 1


def test_nothing_is_written_during_a_trial_on_the_recordings_disk_and_it_is_no_incident(lab, guest, dashboard):
    size = f"cat {HOME}/recording/* | wc -c"
    before = dashboard.get("/incidents")
    wait_for(lambda: lab.sh(f"ls {HOME}/recording 2>/dev/null || true"), 90, "the first write")
    heavy = workload("heavy", read_percent=0, depth=64, runtime_s=100)
    run_id = lab.launch([layer("directory")], heavy)
    dashboard.wait_for_activity(run_id, "Measure")
    lab.sh("until pgrep -x fio; do sleep 0.2; done")
    at_first = lab.sh(size)
    time.sleep(80)
    assert lab.sh(f"pgrep -x fio >/dev/null; {size}") == at_first
    assert dashboard.ended(run_id)["state"] == "succeeded"
    wait_for(lambda: lab.sh(size) != at_first, 60, "the seconds that were held back")
    seen = json.loads(lab.sh(f"iostrata-worker diagnose /srv/scratch --from {iso(time.time() - 100)} --json"))
    assert not seen["gaps"]
    assert "iostrata's own runs used these disks" in json.dumps(seen["findings"])
    time.sleep(30)
    assert dashboard.get("/incidents") == before
