"""The worker's calls to the dashboard."""

import ssl

import httpx

from iostrata_spec.diagnosis.incidents import IncidentReport, RecorderReport
from iostrata_spec.diagnosis.messages import RunningWatches, Survey, WatchAnswer, WatchOrder, WatchOrders, WatchReport
from iostrata_spec.inventory import Inventory, Message
from iostrata_spec.protocol.messages import PROTOCOL_VERSION, Credentials, Enrolment, Heartbeat, Hello, Orders, Welcome
from iostrata_worker.spool import Pending


class Rejected(Exception):
    """The server answered no. Asking again will not help."""

    def __init__(self, response: httpx.Response) -> None:
        is_ours = response.headers.get("content-type") == "application/json"
        super().__init__(response.json().get("message") if is_ours else f"HTTP {response.status_code}")
        self.status = response.status_code


class Client:
    def __init__(self, url: str, token: str | None = None) -> None:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        # The system's trust store, where a team's own CA is, and not the one that httpx ships.
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/worker", headers=headers, timeout=20, verify=ssl.create_default_context()
        )

    def _post(self, path: str, body: Message | str) -> bytes:
        response = self._http.post(path, content=body if isinstance(body, str) else body.model_dump_json())
        if response.is_client_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS:
            raise Rejected(response)
        return response.raise_for_status().content

    def enrol(self, enrolment: Enrolment) -> Credentials:
        return Credentials.model_validate_json(self._post("/enrol", enrolment))

    def hello(self, inventory: Inventory) -> Welcome:
        hello = Hello(protocol=PROTOCOL_VERSION, inventory=inventory)
        return Welcome.model_validate_json(self._post("/hello", hello))

    def heartbeat(self, heartbeat: Heartbeat) -> Orders:
        return Orders.model_validate_json(self._post("/heartbeat", heartbeat))

    def claim(self, run_id: int) -> bytes:
        """Left unparsed: a plan that is not valid must still be answered."""
        return self._post(f"/runs/{run_id}/claim", "{}")

    def claim_watches(self, running: list[int]) -> dict[int, WatchOrder]:
        return WatchOrders.model_validate_json(self._post("/watches/claim", RunningWatches(ids=running))).orders

    def report_watch(self, watch_id: int, report: WatchReport) -> WatchAnswer:
        return WatchAnswer.model_validate_json(self._post(f"/watches/{watch_id}", report))

    def report_incident(self, report: IncidentReport) -> None:
        self._post("/incidents", report)

    def report_recorder(self, report: RecorderReport) -> None:
        self._post("/recorder", report)

    def send_survey(self, survey: Survey) -> None:
        self._post("/survey", survey)

    def upload(self, batch: Pending, heartbeat: Heartbeat | None = None) -> Orders | None:
        head = f'"attempt":{batch.attempt},"first_number":{batch.first_number}'
        if heartbeat:
            head += f',"heartbeat":{heartbeat.model_dump_json()}'
        answer = self._post(f"/runs/{batch.run_id}/events", f'{{{head},"events":[{",".join(batch.bodies)}]}}')
        return Orders.model_validate_json(answer) if answer else None
