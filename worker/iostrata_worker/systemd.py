"""Installs the worker as a systemd service."""

import sys
from pathlib import Path

from iostrata_spec.actions import command
from iostrata_worker.commands import MOST_OPEN_FILES, Runner
from iostrata_worker.errors import StepError
from iostrata_worker.home import Home
from iostrata_worker.kernel_root import rooted
from iostrata_worker.own_command import own_command

_NAME = "iostrata-worker.service"
_UNIT = """\
[Unit]
Description=iostrata worker
Wants=network-online.target
After=network-online.target iscsid.service

[Service]
ExecStart="{python}" -m iostrata_worker --dir "{home}" run
Restart=on-failure
RestartSec=5
# On a stop, the worker ends fio and takes its stack down by itself.
KillMode=mixed
TimeoutStopSec=600
LimitNOFILE={files}

[Install]
WantedBy=multi-user.target
"""


def is_installed() -> bool:
    return rooted(f"/etc/systemd/system/{_NAME}").exists()


def install_unit(home: Home) -> str:
    if not Path("/run/systemd/system").exists():
        raise StepError(f"This host does not run systemd. Start the worker with: {own_command()} run")
    unit = _UNIT.format(python=sys.executable, home=home.path, files=MOST_OPEN_FILES)
    Path("/etc/systemd/system", _NAME).write_text(unit)
    verbs = (("daemon-reload",), ("enable", _NAME), ("restart", _NAME))
    Runner().apply(command("systemctl", *verb) for verb in verbs)
    return _NAME
