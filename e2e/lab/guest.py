"""One guest, with the real worker enrolled at a dashboard on this machine's loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

from e2e.instance import Dashboard, wait_for
from e2e.lab.agent import Agent, GuestError
from e2e.lab.image import RELEASE, ensure_image, ensure_own_kernel
from iostrata_server.hosts.installing import WORKER_WHEEL

DISK_IOPS = 200
DISKS = [f"/dev/disk/by-id/virtio-lab-{number}" for number in range(1, 7)]
RAM_DISK = "/dev/ram0"
FIXED_LATENCY_DISK = "/dev/disk/by-id/lab-100ms"
# Unthrottled, and on the worker's list only where a test or `make lab` puts them.
NVME_4KN = "/dev/disk/by-id/lab-4kn"
NVME_TWO_PATHS = "/dev/disk/by-id/lab-dual"
LARGE_OPTIMAL_LUN = "/dev/disk/by-id/lab-lun"
OPTIMAL_IO_BYTES = 16 * 1024**2
SCRATCH = "/srv/scratch"
CONFIG = "/var/lib/iostrata/worker/worker.toml"

# Inside QEMU's own network. It leads to the dashboard's two ports, and nowhere else.
DASHBOARD_ADDRESS = "10.0.2.100"


class Guest:
    """The first guest has all the disks. A second one only has a wire to the first."""

    emulated_cpu = "qemu64"
    has_zfs = False
    has_own_kernel = False

    def __init__(self, dashboard: Dashboard, wire_to: "Guest | None" = None, release: str = RELEASE) -> None:
        self.dashboard, self._first, self.release = dashboard, wire_to, release
        self.name, self.address = ("lab-2", "192.0.2.2") if wire_to else ("lab", "192.0.2.1")
        self._folder = Path(tempfile.mkdtemp(prefix="iostrata-lab-"))
        self.agent = Agent(self._folder / "agent")
        self.run = self.agent.run
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Guest":
        try:
            self._power_on()
            self._start_worker()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()  # a clean shutdown waits 80 s for dmeventd, and nothing is kept anyway
            self._process.wait()
        shutil.rmtree(self._folder)

    def _power_on(self, retry: bool = True) -> None:
        self._process = subprocess.Popen(self._qemu(), stdin=subprocess.DEVNULL, start_new_session=True)
        try:
            self._await_boot()
        except GuestError:
            # QEMU 7.2's emulator can crash in early boot, before the worker is installed.
            if not retry or self._process.poll() != -signal.SIGSEGV:
                raise
            warnings.warn(f"QEMU crashed while {self.name} booted, and is started once more.", stacklevel=1)
            self._power_on(retry=False)

    def _qemu(self) -> list[str]:
        image, folder = ensure_image(self.release, self.has_zfs), self._folder
        kernel = ensure_own_kernel() if self.has_own_kernel else image / "vmlinuz"
        kvm = os.environ.get("IOSTRATA_LAB_KVM") == "1"
        forwards = (
            f"guestfwd=tcp:{DASHBOARD_ADDRESS}:{port}-cmd:socat - TCP:127.0.0.1:{port}"
            for port in (self.dashboard.port, self.dashboard.redis_port)
        )
        wire = f"server={'off' if self._first else 'on'},addr.type=unix,addr.path={(self._first or self)._folder}/wire"
        # With every program at the same addresses each time, the emulator need not translate it again.
        boot = "root=LABEL=lab-root rw console=ttyS0 quiet mitigations=off norandmaps net.ifnames=0"
        # Otherwise the kernel reads the time from an emulated HPET, which doubles the CPU cost of each request.
        boot += f" tsc=reliable systemd.hostname={self.name}"
        # Nobody logs in, and systemd would tell it of every device that comes or goes.
        boot += " systemd.mask=systemd-logind.service"
        argv = [
            *("setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-nodefaults", "-display", "none"),
            *(("-accel", "kvm", "-cpu", "host") if kvm else ("-accel", "tcg,thread=multi", "-cpu", self.emulated_cpu)),
            *("-smp", "2", "-m", "2560M", "-serial", f"file:{folder}/console"),
            *("-kernel", str(kernel), "-initrd", f"{image}/initrd.img", "-append", boot),
            *("-drive", f"id=root,file={image}/root.img,format=raw,if=none,snapshot=on"),
            *("-device", "virtio-blk-pci,drive=root"),
            *("-nic", f"user,model=virtio-net-pci,restrict=on,{','.join(forwards)}"),
            *("-netdev", f"stream,id=wire,{wire}"),
            *("-device", f"virtio-net-pci,netdev=wire,mac=52:54:00:00:00:0{self.address[-1]}"),
            *("-chardev", f"socket,id=agent,path={folder}/agent,server=on,wait=off", "-device", "virtio-serial"),
            *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0", "-device", "virtio-rng-pci"),
        ]
        return [*argv, *(() if self._first else self._disks())]

    def _drive(self, name: str, *options: str) -> list[str]:
        file = self._folder / name
        file.touch()
        os.truncate(file, 1024**3)
        return ["-drive", ",".join([f"id={name},file={file},format=raw,if=none,cache=unsafe", *options])]

    def _disks(self) -> list[str]:
        argv, devices = [], []
        for number in range(1, len(DISKS) + 1):
            argv += self._drive(f"d{number}", f"throttling.iops-total={DISK_IOPS}")
            # Merged requests would count once against the throttle.
            devices.append(f"virtio-blk-pci,drive=d{number},serial=lab-{number},request-merging=off")
        argv += [*self._drive("fourk"), *self._drive("dual"), *self._drive("lun")]
        devices += [
            "nvme,serial=lab-4kn,drive=fourk,logical_block_size=4096,physical_block_size=4096",
            "nvme-subsys,id=subsystem,nqn=lab-dual",
            *["nvme,serial=lab-dual,subsys=subsystem"] * 2,
            "nvme-ns,drive=dual,nsid=1,shared=on,uuid=6c616221-0000-4000-8000-000000000001",
            "virtio-scsi-pci",
            f"scsi-hd,drive=lun,serial=lab-lun,opt_io_size={OPTIMAL_IO_BYTES}",
        ]
        return [*argv, *(word for device in devices for word in ("-device", device))]

    def _await_boot(self) -> None:
        def booted() -> bool:
            if self._process and (status := self._process.poll()) is not None:
                raise GuestError(f"QEMU stopped with status {status} before the guest had booted.")
            return self.agent.answers()

        wait_for(booted, 400, f"{self.name} to boot")
        self.run(f"""
            systemctl is-system-running --wait || true
            udevadm settle
            grep -q {self.name} /etc/hosts || echo 127.0.0.1 localhost {self.name} >>/etc/hosts
            ip address add 10.0.2.15/24 dev eth0 && ip link set eth0 up
            ip address add {self.address}/24 dev eth1 && ip link set eth1 up
        """)

    def _start_worker(self) -> None:
        if earlier := self.dashboard.host(self.name):
            self.dashboard.call("DELETE", f"/hosts/{earlier['id']}")
        url = f"http://{DASHBOARD_ADDRESS}:{self.dashboard.port}"
        devices = [] if self._first else [*DISKS, RAM_DISK, FIXED_LATENCY_DISK]
        self.run(f"""
            /opt/iostrata/bin/pip install --quiet --no-index --no-deps {url}/api/downloads/{WORKER_WHEEL}
            ln -sf /opt/iostrata/bin/iostrata-worker /usr/local/bin/
            mkdir -p {SCRATCH} /var/lib/iostrata/worker
            cat >{CONFIG} <<'END'
emulated = true
[allow]
devices = {devices}
directories = ["{SCRATCH}"]
addresses = ["127.0.0.1", "{self.address}"]
END
            iostrata-worker enrol {url} {self.dashboard.call("POST", "/enrolments")["token"]} --name {self.name}
            iostrata-worker install-service
        """)
        self.await_online()

    def await_online(self) -> None:
        wait_for(lambda: self.dashboard.host(self.name)["state"] == "online", 300, f"the worker of {self.name}")

    def refreshed_inventory(self) -> Any:
        """One that was begun after this call. The worker holds its lock while it takes and sends one."""
        self.run("flock /var/lib/iostrata/worker/devices.lock true")
        return self.dashboard.refreshed_host(self.name)["inventory"]

    def reset(self) -> None:
        """As if the power had been cut."""
        boot = self.run("cat /proc/sys/kernel/random/boot_id")
        self.agent.start("sleep 1; echo b >/proc/sysrq-trigger")
        wait_for(lambda: not self.agent.answers(), 60, f"{self.name} to go down")
        self._await_boot()
        assert self.run("cat /proc/sys/kernel/random/boot_id") != boot
