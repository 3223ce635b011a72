"""The threads that keep a worker in touch with the dashboard, whatever its run is doing."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import httpx

from iostrata_spec.protocol.messages import Heartbeat, Orders, Welcome
from iostrata_worker.client import Client, Rejected
from iostrata_worker.clock import Clock
from iostrata_worker.config import load_config
from iostrata_worker.errors import StepError
from iostrata_worker.execution import Control
from iostrata_worker.home import Busy, Home
from iostrata_worker.inventory import take_inventory
from iostrata_worker.journal import Journal
from iostrata_worker.past.reporting import PastReporter
from iostrata_worker.past.service import RecorderService
from iostrata_worker.recovery import recover
from iostrata_worker.spool import Pending, Spool
from iostrata_worker.watching.exports import export_folders
from iostrata_worker.watching.serving import Watches
from iostrata_worker.watching.survey import Surveyor

logger = logging.getLogger(__name__)

_INVENTORY_EVERY_S = 600
# Someone may be putting a refused device right, and waiting to use it.
_INVENTORY_WHILE_REFUSING_S = 30
_MOST_EVENTS = 500
_UPLOAD_LATENESS_S = 1
# The gap lets a burst of events travel together. It is longer on a slow CPU, which the uploads share with fio.
_UPLOAD_GAPS_S = (0.1, 0.8)
_UPLOADS_CPU_SHARE = 0.05


class Link:
    def __init__(self, home: Home, client: Client, spool: Spool) -> None:
        self._home, self._client, self._spool = home, client, spool
        self.clock = Clock()
        self.active: tuple[int, Control] | None = None
        self.inventory_wanted = threading.Event()
        self._reported_setup: object = None
        self._report_due = 0.0
        self._unreachable = False
        self._report_every_s = 1.0
        self._upload_lock = threading.Lock()
        self.recorder = RecorderService(home)
        self._watches = Watches(home, client, self.clock, self.recorder)
        self._past = PastReporter(self.recorder, client, self.clock)
        self._surveyor, self._survey_wanted = Surveyor(), threading.Event()

    def start(self) -> None:
        of_the_past = self._past.report, self._past.send_timeline
        for work in (self._beat, self._upload, self._report, self._watches.claim, self._survey, *of_the_past):
            threading.Thread(target=self._forever, args=(work,), name=work.__name__, daemon=True).start()

    def _forever(self, work: Callable[[], None]) -> None:
        while True:
            try:
                work()
            except (httpx.HTTPError, Rejected) as error:
                if not self._unreachable:
                    logger.warning("No answer from the dashboard, and still trying: %s", error)
                self._unreachable = True
                time.sleep(1)
            except StepError as error:
                logger.error("%s", error)
                time.sleep(5)
            except Exception:
                logger.exception("%s failed, and starts again", work.__name__)
                time.sleep(5)

    def say_hello(self) -> Welcome:
        """The caller holds the `devices` lock."""
        self._reported_setup, self._report_due = self._setup(), time.monotonic() + _INVENTORY_WHILE_REFUSING_S
        inventory = take_inventory(load_config(self._home.config), self._home.config)
        welcome = self._client.hello(inventory)
        if not any(entry.problems for entry in inventory.allowed):
            self._report_due = time.monotonic() + _INVENTORY_EVERY_S
        return welcome

    def _setup(self) -> object:
        """What is cheap to read, and calls for a new inventory when it changes."""
        return self._home.config.read_bytes() if self._home.config.exists() else b"", export_folders()

    def _survey(self) -> None:
        self._survey_wanted.wait()
        self._client.send_survey(self._surveyor.survey())

    def _report(self) -> None:
        self.inventory_wanted.wait(1)
        self._clean_up_after_stuck_fio()
        stale = time.monotonic() > max(self._report_due, self._watches.quiet_until)
        if not self.active and (self.inventory_wanted.is_set() or stale or self._setup() != self._reported_setup):
            with suppress(Busy), self._home.lock("devices", wait=False):
                self.inventory_wanted.clear()
                self.say_hello()
        time.sleep(0.5)

    def _clean_up_after_stuck_fio(self) -> None:
        journal = None if self.active else Journal.load(self._home.journal)
        if journal and journal.record.stuck and not journal.still_stuck():
            with suppress(Busy), self._home.lock("devices", wait=False):
                recover(self._home, self._spool, lambda line, *_: logger.info("Cleaning up: %s", line))
                # Starting its tools also makes `subprocess` reap that fio.
                self.inventory_wanted.set()

    def beat_once(self) -> None:
        active = self.active
        journal = None if active else Journal.load(self._home.journal)
        heartbeat = Heartbeat(
            run_id=active[0] if active else None,
            waiting=bool(active and active[1].waiting),
            wants_pass=active[1].wants_pass if active else None,
            leftovers=journal.record.leftovers if journal else [],
        )
        sent = time.monotonic()
        self._obey(self._client.heartbeat(heartbeat), sent, active[1] if active else None)

    def _obey(self, orders: Orders, sent: float, control: Control | None) -> None:
        heard = time.monotonic()
        self.clock.observe(orders.server_time_ms, sent, heard)
        if self._unreachable:
            logger.info("The dashboard answers again.")
        self._unreachable = False
        self._report_every_s = orders.report_every_s
        if orders.refresh_inventory:
            self.inventory_wanted.set()
        if orders.claim_watches:
            self._watches.wanted.set()
        self._past.hear(orders.send_survey and not self.active)
        # During a run it would take CPU from fio, and the run's own page shows the I/O.
        if orders.send_survey and not self.active:
            self._survey_wanted.set()
        else:
            self._survey_wanted.clear()
        if control:
            control.orders, control.heard_at = orders, heard

    def _beat(self) -> None:
        self.beat_once()
        beaten = time.monotonic()
        time.sleep(0.3)
        while not self._beat_is_due(beaten):
            time.sleep(0.3)

    def _beat_is_due(self, beaten: float) -> bool:
        if (active := self.active) is None:
            return time.monotonic() - beaten >= max(2, self._report_every_s)
        # A run's uploads carry its heartbeats, as long as they keep coming.
        return active[1].waiting or time.monotonic() - active[1].heard_at > self._report_every_s + _UPLOAD_LATENESS_S

    def _send(self, batch: Pending) -> None:
        active, sent = self.active, time.monotonic()
        if active is None or active[0] != batch.run_id or active[1].waiting:
            self._client.upload(batch)
        elif orders := self._client.upload(batch, Heartbeat(run_id=batch.run_id, waiting=False)):
            self._obey(orders, sent, active[1])

    def _upload(self) -> None:
        self._spool.filled.wait(5)
        self._spool.urgent.wait(self._report_every_s - 1)
        self._spool.urgent.clear()
        self._spool.filled.clear()
        cpu_s = time.thread_time()
        self.drain()
        affordable_s = (time.thread_time() - cpu_s) / _UPLOADS_CPU_SHARE
        time.sleep(min(max(affordable_s, _UPLOAD_GAPS_S[0]), _UPLOAD_GAPS_S[1]))

    def drain(self) -> None:
        """Sends the events that are waiting now. Those that come meanwhile are left for the next call."""
        with self._upload_lock:
            most, newest = _MOST_EVENTS, self._spool.newest_number()
            while (batch := self._spool.oldest(most)) and batch.first_number <= newest:
                try:
                    self._send(batch)
                except Rejected as rejection:
                    if rejection.status == httpx.codes.UNAUTHORIZED:
                        raise
                    if rejection.status != httpx.codes.GONE and len(batch.bodies) > 1:
                        most = 1  # find the event at fault, and keep the others
                        continue
                    logger.error("The dashboard refused events of run %s: %s", batch.run_id, rejection)
                self._spool.discard(batch)
