"""Puts the built UI, the worker's wheels and the migrations into the dashboard's wheel."""

import runpy
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # `make setup` builds the bundle in place
        root = Path(self.root)
        bundled = root / "backend/iostrata_server/bundled"
        if not (root / "frontend/node_modules").exists():
            subprocess.run(["npm", "ci"], cwd=root / "frontend", check=True)
        subprocess.run(["npm", "run", "build"], cwd=root / "frontend", check=True)
        runpy.run_path(str(root / "backend/worker_wheels.py"))["gather"](bundled / "wheels")
        build_data["force_include"] |= {
            str(bundled / "ui"): "iostrata_server/bundled/ui",
            str(bundled / "wheels"): "iostrata_server/bundled/wheels",
            str(root / "migrations"): "iostrata_server/bundled/migrations",
        }
