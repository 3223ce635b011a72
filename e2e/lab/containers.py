"""A Debian 13 guest that runs `docker-compose.yml`, with images that are built outside it."""

import json
import shlex

from e2e.instance import Dashboard
from e2e.lab.container_images import Image
from e2e.lab.guest import Guest
from e2e.lab.image import ROOT

# Compose builds nothing when it finds an image under each of these names.
_TAGS = {
    "stores": ("postgres:15", "redis:7"),
    "dashboard": ("iostrata-dashboard", "iostrata-migrations", "iostrata-worker"),
    "storage": ("iostrata-storage-worker",),
}

# Under emulation a check takes seconds, so at their usual pace they would keep a core busy.
_RARER_CHECKS = {"healthcheck": {"interval": "5m", "start_interval": "45s", "start_period": "20m"}}
_OVERRIDE = {"services": dict.fromkeys(("postgres", "redis", "dashboard", "worker", "storage-worker"), _RARER_CHECKS)}


class DockerGuest(Guest):
    """It has the project's compose file in /srv/compose, and no worker of its own."""

    emulated_cpu = "Nehalem"  # the dashboard's NumPy needs x86-64-v2

    def __init__(self, dashboard: Dashboard, images: dict[str, Image]) -> None:
        super().__init__(dashboard, release="trixie")
        self._images = images

    def _disks(self) -> list[str]:
        argv = super()._disks()
        for name, image in self._images.items():
            argv += ["-drive", f"id={name},file={image.disk},format=raw,if=none,readonly=on"]
            argv += ["-device", f"virtio-blk-pci,drive={name},serial={name}"]
        return argv

    def _start_worker(self) -> None:
        self.run("systemctl start docker")
        for name, image in self._images.items():
            changes = shlex.join(f"--change={change}" for change in image.changes)
            # Importing the files takes ten minutes under emulation, so their disk is mounted over an empty layer.
            self.run(f"""
                touch /tmp/{name}; tar -cC /tmp {name} | docker import {changes} - {name}
                layer=$(docker image inspect {name} --format '{{{{.GraphDriver.Data.UpperDir}}}}')
                mount -o ro /dev/disk/by-id/virtio-{name} $layer
                for tag in {shlex.join(_TAGS[name])}; do docker tag {name} $tag; done
            """)
        self.run(f"""
            mkdir /srv/compose; cd /srv/compose
            printf 'POSTGRES_PASSWORD=first1\\nREDIS_PASSWORD=second2\\n' >.env
            echo {shlex.quote(json.dumps(_OVERRIDE))} >docker-compose.override.yml
            cat >docker-compose.yml <<'END'
{(ROOT / "docker-compose.yml").read_text()}END
        """)

    def compose(self, arguments: str, check: bool = True) -> str:
        return self.run(f"cd /srv/compose; HOME=/root docker compose {arguments}", check)
