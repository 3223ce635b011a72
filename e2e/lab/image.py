"""Builds the guests' root image from Debian's packages, once for each set of inputs."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
WORKER_LOCK = HERE.parents[1] / "worker/requirements.lock"
BUILD_SCRIPT = HERE / "build-image.sh"


def _bookworm_sources() -> list[str]:
    """The machine's own Debian 12 sources, which may be a mirror. With none, mmdebstrap takes its default."""
    files = [Path("/etc/apt/sources.list.d/debian.sources"), Path("/etc/apt/sources.list")]
    return [str(file) for file in files if file.exists() and re.search(r"\bbookworm\b", file.read_text())][:1]


def ensure_image() -> Path:
    """The folder that holds root.img, vmlinuz and initrd.img."""
    inputs = hashlib.sha256(BUILD_SCRIPT.read_bytes() + WORKER_LOCK.read_bytes()).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "iostrata-lab"
    image = cache / inputs
    if image.exists():
        return image
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    print(f"Building the lab's image in {cache}, which takes about 3 minutes.", file=sys.stderr)
    if sudo:
        print(f"This runs {BUILD_SCRIPT} with sudo, since mmdebstrap needs root.", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as work:
        wheels, built = Path(work, "wheels"), Path(work, "built")
        built.mkdir()
        # For the guest's Python, which is not this one, so the lock's markers are left out.
        pins = [line.split(";")[0].strip() for line in WORKER_LOCK.read_text().splitlines()]
        platforms = [f"--platform=manylinux{tag}_x86_64" for tag in ("2014", "_2_28", "_2_34")]
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.11", *platforms]
        subprocess.run([sys.executable, "-m", "pip", *download, f"--dest={wheels}", *pins], check=True)
        subprocess.run([*sudo, "bash", str(BUILD_SCRIPT), str(wheels), str(built), *_bookworm_sources()], check=True)
        shutil.move(built, image)
    return image
