"""A Debian 13 guest that runs `docker-compose.yml`, with images that are built outside it and need no registry."""

import subprocess
from pathlib import Path

from e2e.instance import Dashboard
from e2e.lab.guest import Guest
from e2e.lab.image import CACHE, ROOT, SUDO, debian_mirror

IMAGES = ("postgres", "redis", "dashboard", "storage")


def build_images() -> Path:
    """The folder that holds an archive of each."""
    folder = CACHE / "containers"
    folder.mkdir(parents=True, exist_ok=True)
    script = Path(__file__).with_name("build-containers.sh")
    subprocess.run([*SUDO, "bash", str(script), debian_mirror(), str(ROOT), str(folder)], check=True)
    return folder


class DockerGuest(Guest):
    """It has the project's compose file in /srv/compose, and no worker of its own."""

    emulated_cpu = "Nehalem"  # the dashboard's NumPy needs x86-64-v2

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__(dashboard, release="trixie")
        self._archives = build_images()

    def _disks(self) -> list[str]:
        argv = super()._disks()
        for image in IMAGES:
            argv += ["-drive", f"id={image},file={self._archives}/{image}.tar,format=raw,if=none,readonly=on"]
            argv += ["-device", f"virtio-blk-pci,drive={image},serial={image}"]
        return argv

    def _start_worker(self) -> None:
        self.run("systemctl start docker")
        for image in IMAGES:
            self.run(f"docker load --quiet </dev/disk/by-id/virtio-{image}")
        self.run(f"""
            for service in migrations worker; do docker tag iostrata-dashboard iostrata-$service; done
            mkdir /srv/compose; cd /srv/compose
            printf 'POSTGRES_PASSWORD=first1\\nREDIS_PASSWORD=second2\\n' >.env
            cat >docker-compose.yml <<'END'
{(ROOT / "docker-compose.yml").read_text()}END
        """)

    def compose(self, arguments: str, check: bool = True) -> str:
        return self.run(f"cd /srv/compose; HOME=/root docker compose {arguments}", check)
