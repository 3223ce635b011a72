"""Builds the guests' root image from Debian's packages, once for each set of inputs."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
WHEELS = ROOT / "backend/iostrata_server/bundled/wheels"
BUILD_SCRIPT = Path(__file__).with_name("build-image.sh")
KERNEL_SCRIPT = Path(__file__).with_name("build-kernel.sh")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "iostrata-lab"
SUDO = [] if os.geteuid() == 0 else ["sudo"]

RELEASES = ("bullseye", "bookworm", "trixie")
RELEASE = os.environ.get("IOSTRATA_LAB_RELEASE") or "bookworm"


def debian_mirror() -> str:
    """The one that this machine uses, if it runs Debian."""
    files = [Path("/etc/apt/sources.list.d/debian.sources"), Path("/etc/apt/sources.list")]
    sources = "\n".join(file.read_text() for file in files if file.exists())
    found = re.search(r"^(?:URIs:|deb) +(https?://\S+/debian)/?\s", sources, re.MULTILINE)
    return found[1] if found else "http://deb.debian.org/debian"


def _newer_python(work: Path) -> Path:
    """Debian 11 has Python 3.9, and no package of a newer one."""
    if not shutil.which("micromamba"):
        sys.exit("The bullseye image takes its Python 3.11 from conda-forge. Install micromamba, and try again.")
    places = ["--prefix", str(work / "python"), "--relocate-prefix", "/opt/python", "--always-copy"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "--quiet", "--yes", *places, *channel, "python=3.11"], check=True)
    return work / "python"


def ensure_image(release: str = RELEASE, with_zfs: bool = False) -> Path:
    """The folder that holds root.img, vmlinuz and initrd.img."""
    if release not in RELEASES:
        sys.exit(f"IOSTRATA_LAB_RELEASE is “{release}”. Choose from: {', '.join(RELEASES)}.")
    inputs = BUILD_SCRIPT.read_bytes() + (ROOT / "worker/requirements.lock").read_bytes()
    flavour, minutes = ("zfs", 15) if with_zfs else ("plain", 2)
    image = CACHE / f"{release}-{flavour}-{hashlib.sha256(inputs).hexdigest()[:12]}"
    if image.exists():
        return image
    print(f"Building the lab's {release} image in {CACHE}, which takes about {minutes} minutes.", file=sys.stderr)
    if SUDO:
        print(f"This runs {BUILD_SCRIPT} with sudo, since mmdebstrap needs root.", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        built = Path(work, "built")
        built.mkdir()
        python = [_newer_python(Path(work))] if release == "bullseye" else []
        arguments = [BUILD_SCRIPT, release, debian_mirror(), WHEELS, built, flavour, *python]
        subprocess.run([*SUDO, "bash", *map(str, arguments)], check=True)
        shutil.move(built, image)
    return image


def ensure_own_kernel() -> Path:
    """One with io.latency, which Debian's lack."""
    kernel = CACHE / f"vmlinuz-{hashlib.sha256(KERNEL_SCRIPT.read_bytes()).hexdigest()[:12]}"
    if not kernel.exists():
        print(f"Building a kernel for the lab in {CACHE}, which takes about 5 minutes.", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run(["bash", ROOT / ".ci/install-packages", "kernel"], check=True)
        subprocess.run(["bash", KERNEL_SCRIPT, kernel], check=True)
    return kernel


def ensure_program(package: str) -> Path:
    """Debian's, unpacked in the cache. Installed, it would start a service that listens on every address."""
    program = CACHE / package
    if not program.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            subprocess.run([*SUDO, "apt-get", "update", "-qq"], check=False)
            subprocess.run(["apt-get", "download", "-qq", package], cwd=work, check=True)
            subprocess.run(["dpkg-deb", "--extract", *Path(work).glob("*.deb"), work], check=True)
            Path(work, "usr/bin", package).rename(program)
    return program


if __name__ == "__main__":
    ensure_image()
