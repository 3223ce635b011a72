"""Keeps udev, and all that it starts, away from the devices of one login.

Left alone, udev would assemble arrays, activate volume groups and mount what fstab names, all of which write.
"""

import re
from pathlib import Path

import psutil

from iostrata_spec.actions import Command, command, remove_file
from iostrata_worker import blockdev
from iostrata_worker.commands import Runner
from iostrata_worker.errors import StepError

_RULES = "/run/udev/rules.d"
# With no blkid run, no later rule learns what a device holds. Under a name of our own, multipathd adds it to no map.
_UNSEEN = (
    'ENV{{UDEV_DISABLE_PERSISTENT_STORAGE_RULES_FLAG}}="1", ENV{{DM_UDEV_DISABLE_OTHER_RULES_FLAG}}="1", '
    'ENV{{SYSTEMD_READY}}="0", ENV{{UDISKS_IGNORE}}="1", ENV{{nompath}}="1", ENV{{ID_SERIAL}}="{name}-%k", '
    'ENV{{ID_WWN}}="{name}-%k", SYMLINK:="", RUN:="/bin/true", OPTIONS:="nowatch"'
)


class Shield:
    def __init__(self, name: str, runner: Runner) -> None:
        self._name, self._runner = name, runner
        self._file = str(blockdev.host_file(f"{_RULES}/00-{name}.rules"))

    @property
    def is_up(self) -> bool:
        """A reboot takes it down, along with the login."""
        return Path(self._file).exists()

    def check(self) -> None:
        if any(process.info["name"] == "multipathd" for process in psutil.process_iter(["name"])):
            settings = self._runner.ask(command("multipath", "-t"))
            if mode := re.search(r'^\s*find_multipaths "?(no|off|greedy)\b', settings, re.MULTILINE):
                raise StepError(
                    f"multipathd has find_multipaths {mode[1]}, so it would claim the LUN, and LVM would then "
                    "activate what it holds. Nothing was logged in to."
                )

    def put_up(self, match: str) -> None:
        """`match` is udev's condition for the login's devices, none of which may exist yet."""
        rule = f'SUBSYSTEM=="block", {match}, {_UNSEEN.format(name=self._name)}\n'
        folder = str(Path(self._file).parent)
        self._runner.apply([command("mkdir", "--parents", folder), Command(("tee", self._file), stdin=rule)])
        self._reload()

    def take_down(self) -> None:
        if self.is_up:
            self._runner.apply([remove_file(self._file)])
            self._reload()

    def _reload(self) -> None:
        if Path("/run/udev/control").exists():
            self._runner.apply([command("udevadm", "control", "--reload")])
