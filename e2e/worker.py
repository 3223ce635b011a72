"""A real worker in a process of its own, allowed one scratch directory."""

import os
import subprocess
import sys
from pathlib import Path

from e2e.instance import Dashboard, wait_for


class Worker:
    def __init__(self, dashboard: Dashboard, folder: Path, name: str = "worker") -> None:
        self.dashboard, self.name, self.scratch = dashboard, name, folder / "scratch"
        self.scratch.mkdir(parents=True)
        # A test can put its own programs here, ahead of the system's.
        self.programs = folder / "bin"
        self.programs.mkdir()
        self.environment = dashboard.environment | {"PATH": f"{self.programs}:{os.environ['PATH']}"}
        self.argv = [sys.executable, "-m", "iostrata_worker", "--dir", str(folder / "home")]
        token = dashboard.call("POST", "/enrolments")["token"]
        for arguments in (("enrol", dashboard.url, token, "--name", name), ("allow", "directory", str(self.scratch))):
            subprocess.run([*self.argv, *arguments], env=self.environment, check=True, capture_output=True)

    def __enter__(self) -> "Worker":
        seen_at = self.dashboard.host(self.name)["seen_at"]
        argv = ["setpriv", "--pdeathsig=TERM", *self.argv, "run", "--quiet"]
        self.process = subprocess.Popen(argv, env=self.environment)
        wait_for(lambda: self.dashboard.host(self.name)["seen_at"] != seen_at, 90, "the worker")
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait(120)
