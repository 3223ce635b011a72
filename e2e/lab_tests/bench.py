"""What the lab's tests do with a guest."""

import re
from contextlib import contextmanager
from dataclasses import dataclass

from e2e.definitions import definition
from e2e.instance import ENDED, Dashboard
from e2e.lab.guest import (
    CONFIG,
    DISKS,
    FIXED_LATENCY_DISK,
    LARGE_OPTIMAL_LUN,
    NVME_4KN,
    NVME_TWO_PATHS,
    RAM_DISK,
    SCRATCH,
)

# Everything that a run could leave behind or change.
_STORAGE_STATE = f"""
shopt -s nullglob; udevadm settle
lsblk --noheadings --output NAME,TYPE,SIZE,MOUNTPOINT
wipefs --noheadings /dev/vd[b-g] /dev/ram0 /dev/nvme?n1 /dev/disk/by-id/lab-lu[n]
dmsetup ls; losetup --list; grep ^md /proc/mdstat 2>/dev/null || true
find /sys/kernel/config -mindepth 3 -maxdepth 4 -type d \\( -path '*/iscsi/iqn*' -o -path '*/core/*_[0-9]*' -o -path '*/nvmet/*' \\)
ls /sys/class/iscsi_session /sys/class/nvme 2>/dev/null | grep -v -e : -e '^$' || true
find /etc/iscsi /var/lib/iscsi /etc/lvm /etc/nvme /etc/mdadm /etc/rtslib-fb-target -type f -exec md5sum {{}} + 2>/dev/null | sort || true
find /run/iostrata {SCRATCH} -mindepth 1 2>/dev/null || true
grep -o '\\[.*]' /sys/block/{{vd?,nvme?c?n1}}/queue/scheduler; grep . /sys/block/{{vd?,nvme?c?n1}}/queue/{{nr_requests,read_ahead_kb}}
pgrep -lx 'fio|nfsd|rpc.mountd' | cut -d' ' -f2 || true; cat /var/lib/nfs/etab /etc/exports; ls /run/udev/rules.d/*iostrata* /etc/zfs/*.cache /dev/null
[ ! -d /sys/module/zfs ] || zpool list -Ho name
ls -d /sys/fs/cgroup/iostrata-* | grep iostrata || true; grep -ow io /sys/fs/cgroup/cgroup.subtree_control || true
ls /var/lib/iostrata/worker/journal.json 2>/dev/null || true
"""

# For a test in which the host's own LVM commands write backups, or its settings differ.
BORROW_LVM_CONFIG = "cp -a /etc/lvm /tmp/lvm; mount --bind /tmp/lvm /etc/lvm"
RETURN_LVM_CONFIG = "umount --lazy /etc/lvm; rm -r /tmp/lvm"

BINDINGS = {f"d{number}": path for number, path in enumerate(DISKS, 1)} | {"ram": RAM_DISK, "slow": FIXED_LATENCY_DISK}
BINDINGS |= {"fourk": NVME_4KN, "dual": NVME_TWO_PATHS, "lun": LARGE_OPTIMAL_LUN}


@dataclass
class Outcome:
    run: dict
    result: dict
    samples: dict
    dashboard: Dashboard

    def settings(self, layer):
        """As last read back from the kernel."""
        return [each["settings"] for each in self.run["steps"] if each["layers"] == [layer] and each["settings"]][-1]

    def row(self, layer, workload):
        return next(each for each in self.result["rows"] if (each["layer"], each["workload"]) == (layer, workload))

    def iops(self, layer, workload):
        return self.row(layer, workload)["figures"]["iops"]

    def change(self, layer, workload):
        own = (each for each in self.result["changes"] if (each["layer"], each["workload"]) == (layer, workload))
        return next(each for each in own if each["primary"])

    def checks(self, layer, workload):
        own = (each for each in self.result["trials"] if (each["layer"], each["workload"]) == (layer, workload))
        return {check["code"]: check for trial in own for check in trial["checks"]}

    def flow(self, layer):
        """Of the layer's last trial, by layer and part."""
        step = [trial["step"] for trial in self.result["trials"] if trial["layer"] == layer][-1]
        return {
            (each["layer"], each["part"]): each
            for each in self.dashboard.get(f"/runs/{self.run['id']}/trials/{step}")["flow"]
        }

    def findings(self, code):
        return [each["text"] for each in self.result["findings"] if each["code"] == code]

    @property
    def invalid(self):
        return [(each["layer"], each["checks"]) for each in self.result["trials"] if not each["valid"]]

    def moved(self, layer, part=None):
        series = next(each for each in self.samples["series"] if (each["layer"], each["part"]) == (layer, part))
        return max(series["metrics"]["tps"]) > 0

    @property
    def failure(self):
        return next((host["failure"] for host in self.run["hosts"] if host["failure"]), None)


class Bench:
    def __init__(self, guest):
        self.guest, self.dashboard, self.sh = guest, guest.dashboard, guest.run

    def storage_state(self):
        """Sorted lines. NVMe and SCSI disks are numbered anew at each boot."""
        return sorted(re.sub(r"nvme\d+(c\d+)?|\bsd[a-z]", "disk", self.sh(_STORAGE_STATE)).splitlines())

    def definition(self, layers, *workloads, bindings=None, **options):
        """A layer whose id is in `BINDINGS` is bound to that disk of the guest."""
        bound = {each["id"]: BINDINGS[each["id"]] for each in layers if each["id"] in BINDINGS} | (bindings or {})
        return definition(layers, *filter(None, [workloads]), host=self.guest.name, bindings=bound, **options)

    def launch(self, layers, *workloads, **options):
        return self.dashboard.launch(self.definition(layers, *workloads, **options))

    def refusal(self, layers, *workloads, **options):
        problems = self.dashboard.call("POST", "/runs/preview", self.definition(layers, *workloads, **options))[
            "problems"
        ]
        return " ".join(problem["message"] for problem in problems)

    def finish(self, run):
        outcome = self.outcome(self.dashboard.launch(run))
        assert outcome.run["state"] == "succeeded", outcome.failure
        return outcome

    def outcome(self, run_id):
        run = self.dashboard.ended(run_id)
        result = self.dashboard.get(f"/runs/{run_id}/result")
        # The first release has no diagnoses.
        samples = {} if result.get("diagnoses") else self.dashboard.get(f"/runs/{run_id}/samples")
        return Outcome(run, result, samples, self.dashboard)

    def measure(self, layers, *workloads, **options):
        return self.finish(self.definition(layers, *workloads, **options))

    def interrupted(self, run_id, how):
        """The run's outcome, once its worker has been killed or its host reset in the middle of a trial."""
        self.dashboard.wait_for_activity(run_id, "Measure")
        self.sh("until pgrep -x fio; do sleep 0.2; done; sleep 2")
        if how == "reset":
            self.guest.reset()
        else:
            self.sh("systemctl kill --signal=KILL --kill-who=main iostrata-worker")
        self.guest.await_online()
        outcome = self.outcome(run_id)
        assert (outcome.run["state"], outcome.run["hosts"][0]["leftovers"]) == ("interrupted", [])
        return outcome

    def cancel_runs(self):
        for run in self.dashboard.get("/runs")["runs"]:
            if run["state"] not in ENDED:
                self.dashboard.call("POST", f"/runs/{run['id']}/cancel")
                self.dashboard.ended(run["id"])

    @contextmanager
    def changed(self, setup, undo, refresh=False):
        """Changes the guest, or the worker's configuration, for the length of a block."""
        try:
            self.sh(f"cp {CONFIG} /srv/worker.toml\n{setup}")
            if refresh:
                self.guest.refreshed_inventory()
            yield
        finally:
            self.cancel_runs()
            self.sh(f"set +e\n{undo}\ncp /srv/worker.toml {CONFIG}; udevadm settle")
            if refresh:
                self.guest.refreshed_inventory()

    def disk_at_300_ms(self, refresh=False):
        """At its usual 100 ms, the emulator's CPU runs out before a deeper iSCSI queue has doubled the IOPS."""
        # The driver refuses while a request is in flight, as udev's or an inventory's may be.
        write = "until echo {} >/sys/bus/pseudo/drivers/scsi_debug/ndelay; do sleep 0.2; done"
        return self.changed(write.format(300_000_000), write.format(100_000_000), refresh)
