"""Container images made of Debian 12's packages, with no engine and no registry.

mmdebstrap's `minbase` stands in for each base image, and the Dockerfile's instructions become its hooks.
"""

import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from string import Template

from e2e.lab.image import ROOT, SUDO, debian_mirror

Instruction = tuple[str, str]

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# pip and npm trust whom this machine trusts, since it may reach its indexes through a cache.
_WHILE_BUILDING = {
    "PIP_CERT": "/etc/trusted.crt",
    "NODE_EXTRA_CA_CERTS": "/etc/trusted.crt",
    "DEBIAN_FRONTEND": "noninteractive",
    "HOME": "/root",
}


@dataclass(frozen=True)
class Image:
    # An ext4 filesystem that holds its files.
    disk: Path
    # The instructions that `docker import --change` takes.
    changes: list[str]


def _stages(dockerfile: Path) -> dict[str, list[Instruction]]:
    """By name, with the instructions of the stage that each starts from."""
    stages: dict[str, list[Instruction]] = {}
    current: list[Instruction] = []
    for keyword, rest in re.findall(r"^([A-Z]+) (.*)", dockerfile.read_text().replace("\\\n", ""), re.MULTILINE):
        if keyword == "FROM":
            base, _, name = rest.split()
            current = stages[name] = list(stages.get(base, []))
        else:
            current.append((keyword, rest))
    return stages


def _copy_hook(arguments: str, context: Path, work: Path) -> str:
    *options, source, target = arguments.split()
    if options:
        stage = work / options[0].removeprefix("--from=")
        return f'cp -a {shlex.quote(f"{stage}{source}")} "$1"{target}'
    # What git tracks stands in for what .dockerignore leaves.
    listing = f"cd {shlex.quote(str(context))} && git -c safe.directory='*' ls-files -z -co --exclude-standard {source}"
    return f'mkdir -p "$1"{target} && {listing} | tar -c --null -T - | tar -x -C "$1"{target}'


def _build(instructions: list[Instruction], context: Path, work: Path, stage: str) -> list[str]:
    """Into the stage's folder in `work`, beside those of earlier stages. Returns the image's changes."""
    environment, changes = {"PATH": _PATH}, []
    hooks = ["upload /etc/ssl/certs/ca-certificates.crt /etc/trusted.crt"]
    for keyword, rest in instructions:
        if keyword == "RUN":
            variables = [f"{name}={value}" for name, value in (_WHILE_BUILDING | environment).items()]
            hooks.append(f'chroot "$1" {shlex.join(["env", "-i", *variables, "sh", "-c", rest])}')
        elif keyword == "COPY":
            hooks.append(_copy_hook(rest, context, work))
        elif keyword == "ENV":
            environment |= dict(pair.split("=", 1) for pair in Template(rest).substitute(environment).split())
        else:
            changes.append(f"{keyword} {rest}")
    options = ["--variant=minbase", "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*"]
    options += [f"--customize-hook={hook}" for hook in hooks]
    source = f"deb {debian_mirror()} bookworm main"
    subprocess.run([*SUDO, "mmdebstrap", *options, "bookworm", str(work / stage), source], check=True)
    return [*(f"ENV {name}={value}" for name, value in environment.items()), *changes]


def _image(instructions: list[Instruction], context: Path, work: Path, disk: Path) -> Image:
    changes = _build(instructions, context, work, disk.stem)
    disk.touch()
    options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d", str(work / disk.stem)]
    subprocess.run([*SUDO, "mke2fs", *options, str(disk), "2G"], check=True, stdout=subprocess.DEVNULL)
    return Image(disk, changes)


def build_images(folder: Path) -> dict[str, Image]:
    """The Dockerfile's `dashboard` and `storage`, and `stores`, which stands in for both Postgres and Redis."""
    stand_ins = Path(__file__).with_name("stores")
    stages = _stages(ROOT / "Dockerfile")
    work = Path(tempfile.mkdtemp(dir="/var/tmp"))
    work.chmod(0o755)
    try:
        _build(stages["build"], ROOT, work, "build")
        images = {name: _image(stages[name], ROOT, work, folder / f"{name}.img") for name in ("dashboard", "storage")}
        stores = _image(_stages(stand_ins / "Dockerfile")["stores"], stand_ins, work, folder / "stores.img")
        return images | {"stores": stores}
    finally:
        subprocess.run([*SUDO, "rm", "-rf", "--one-file-system", str(work)], check=True)
