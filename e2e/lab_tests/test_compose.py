"""docker-compose.yml on Debian's Docker, in a guest of its own."""

import json

import pytest

from e2e.definitions import chain, definition, disks
from e2e.instance import wait_for
from e2e.lab.container_images import build_images
from e2e.lab.containers import DockerGuest
from e2e.lab.guest import DISKS
from e2e.lab_tests.bench import Bench

pytestmark = pytest.mark.full

# The command line in a container has no local instance to find, so it gets a token as a user would.
TOKEN = """
import subprocess, httpx
link = subprocess.check_output(["iostrata", "link"], text=True).strip()
http = httpx.Client(base_url="http://127.0.0.1:8640/api", headers={"X-Requested-With": "iostrata"}, timeout=300)
http.post("/session/link", json={"token": link.partition("#")[2]}).raise_for_status()
print(http.post("/account/tokens", json={"name": "test"}).raise_for_status().json()["token"])
"""


class Composed:
    def __init__(self, guest):
        self.guest = guest
        guest.compose("--profile storage up --detach")
        wait_for(
            lambda: self.healthy() == {"postgres", "redis", "dashboard", "worker", "storage-worker"}, 1500, "compose"
        )
        self.token = guest.compose(f"exec -T dashboard python3 - <<'END'{TOKEN}END").strip()

    def healthy(self):
        services = map(json.loads, self.guest.compose("ps --format json; sleep 45").splitlines())
        return {service["Service"] for service in services if service["Health"] == "healthy"}

    def hosts(self):
        request = f"r.Request('http://127.0.0.1:8640/api/hosts', headers={{'Authorization': 'Bearer {self.token}'}})"
        listed = self.guest.run(
            f'sleep 15; python3 -c "import urllib.request as r; print(r.urlopen({request}).read().decode())"'
        )
        return {host["name"]: host["inventory"] for host in json.loads(listed) if host["inventory"]}

    def run(self, arguments):
        client = f"-e IOSTRATA_URL=http://127.0.0.1:8640 -e IOSTRATA_TOKEN={self.token}"
        return json.loads(self.guest.compose(f"exec -T {client} dashboard iostrata run --json {arguments}"))


@pytest.fixture(scope="module")
def composed(dashboard, tmp_path_factory):
    with DockerGuest(dashboard, build_images(tmp_path_factory.mktemp("images"))) as guest:
        try:
            stack = Composed(guest)
            wait_for(lambda: stack.hosts().keys() == {"files", "storage"}, 600, "both workers")
            yield stack
        finally:
            print(guest.compose("--profile storage logs --tail 30", check=False))


def test_the_quick_start_runs(composed):
    run = composed.run("quick-start --host files --rounds 1")
    assert (run["state"], {row["trials"] for row in run["rows"]}) == ("succeeded", {1})


def test_the_storage_worker_uses_the_hosts_tools_and_leaves_nothing(composed):
    guest, worker = composed.guest, "exec -T storage-worker iostrata-worker"
    guest.run(f"echo '{DISKS[1]} /data xfs noauto' >>/etc/fstab")
    guest.compose(f"{worker} allow device {DISKS[0]} {DISKS[1]}")
    guest.compose(f"{worker} allow address 127.0.0.1")
    inventory = wait_for(lambda: len((own := composed.hosts()["storage"])["allowed"]) == 4 and own, 300, "the list")
    assert "is named in /etc/fstab" in inventory["allowed"][1]["problems"][0]
    assert inventory["tools"]["iscsiadm"] in guest.run("iscsiadm --version")
    assert inventory["tools"]["lvm"] in guest.run("lvm version")

    before = Bench(guest).storage_state()
    stack = chain(disks(1), "volume_group", "linear_lv", "iscsi_target", "iscsi_initiator", "crypt", "ext4")
    file = json.dumps(definition(stack, host="storage", bindings={"d1": DISKS[0]}, measure=["d1", "ext4"]))
    guest.compose(f"exec -T dashboard tee /tmp/run.json <<'END'\n{file}\nEND")
    run = composed.run("/tmp/run.json --yes")
    assert (run["state"], [row["valid_trials"] for row in run["rows"]]) == ("succeeded", [1, 1])
    assert Bench(guest).storage_state() == before
