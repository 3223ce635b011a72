import httpx
import pytest

from e2e.definitions import inventory
from e2e.instance import Dashboard, wait_for


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


class ScriptedHost:
    """Speaks the worker's protocol by hand."""

    def __init__(self, server):
        self.server = server
        enrolment = {"token": server.call("POST", "/enrolments")["token"], "hostname": "scripted"}
        self.credentials = httpx.post(f"{server.url}/api/worker/enrol", json=enrolment).json()
        self.name = self.credentials["host"]
        self.http = httpx.Client(
            base_url=f"{server.url}/api", headers={"Authorization": f"Bearer {self.credentials['token']}"}
        )
        self.broker = self.post("/hello", {"protocol": 1, "inventory": inventory().model_dump()}).json()["broker"]
        self.post("/heartbeat", {})

    def post(self, path, body=None):
        return self.http.post(f"/worker{path}", json=body)

    def claim(self, run_id):
        return wait_for(
            lambda: (answer := self.post(f"/runs/{run_id}/claim")).is_success and answer.json(), 20, "the claim"
        )

    def send(self, run_id, first_number, *events, attempt=1):
        return self.post(f"/runs/{run_id}/events", {"attempt": attempt, "first_number": first_number, "events": events})


@pytest.fixture
def host(server):
    return ScriptedHost(server)


@pytest.fixture
def other_host(server):
    return ScriptedHost(server)
