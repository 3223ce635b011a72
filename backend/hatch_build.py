"""Puts the built UI, the worker's wheel and the migrations into the dashboard's wheel."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilder


class BundleHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # `make setup` builds the bundle in place
        root = Path(self.root)
        bundled = root / "backend/iostrata_server/bundled"
        if not (root / "frontend/node_modules").exists():
            subprocess.run(["npm", "ci"], cwd=root / "frontend", check=True)
        subprocess.run(["npm", "run", "build"], cwd=root / "frontend", check=True)
        worker = WheelBuilder(str(root / "worker"))
        (wheel,) = worker.build(directory=str(bundled / "wheels"), versions=["standard"])
        build_data["force_include"] |= {
            str(bundled / "ui"): "iostrata_server/bundled/ui",
            wheel: f"iostrata_server/bundled/wheels/{Path(wheel).name}",
            str(root / "migrations"): "iostrata_server/bundled/migrations",
        }
