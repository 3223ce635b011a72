"""The long-running worker. Celery only says which run to ask the dashboard about."""

import json
import logging
import ssl
import time
import warnings
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
from celery import Celery, signals
from pydantic import ValidationError

from iostrata_spec.protocol.events import Event, Failure, Finished
from iostrata_spec.protocol.messages import RUN_QUEUE, RUN_TASK, Broker, Claim, Welcome
from iostrata_worker.client import Client, Rejected
from iostrata_worker.commands import raise_file_limit
from iostrata_worker.execution import Control, Execution
from iostrata_worker.home import Home
from iostrata_worker.link import Link
from iostrata_worker.recovery import recover
from iostrata_worker.spool import Spool

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, home: Home, url: str | None = None) -> None:
        self._home = home
        self._enrolled = home.enrolled()
        self._enrolled.url = url or self._enrolled.url
        self._client = Client(self._enrolled.url, self._enrolled.token)
        self._spool = Spool(home.spool)
        self._link = Link(home, self._client, self._spool)
        self._shutting_down = False

    def serve(self) -> None:
        raise_file_limit()
        # Before the dashboard answers, which it may not for a long time.
        with self._link.recorder:
            self._serve()

    def _serve(self) -> None:
        with self._home.lock("devices"):
            for leftover in recover(self._home, self._spool, lambda line, *_: logger.info("Cleaning up: %s", line)):
                logger.error("%s", leftover)
            welcome = self._greet()
        self._link.start()
        signals.worker_shutting_down.connect(self._shut_down)
        signals.worker_ready.connect(self._ready)
        signals.setup_logging.connect(_keep_our_logging)
        warnings.filterwarnings("ignore", "You're running the worker with superuser")  # building a stack needs root
        try:
            app = self._celery(welcome.broker)
            app.Worker(
                pool="solo",
                queues=[RUN_QUEUE],
                quiet=True,
                redirect_stdouts=False,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            ).start()
        finally:
            with suppress(httpx.HTTPError, Rejected):
                self._link.drain()

    def _greet(self) -> Welcome:
        while True:
            try:
                return self._link.say_hello()
            except httpx.HTTPError as error:
                logger.warning("No answer from %s, and still trying: %s", self._enrolled.url, error)
                time.sleep(5)

    def _ready(self, **_: Any) -> None:
        logger.info("%s is ready for runs from %s", self._enrolled.host, self._enrolled.url)

    def _shut_down(self, **_: Any) -> None:
        self._shutting_down = True
        if active := self._link.active:
            active[1].shutting_down = True

    def _celery(self, broker: Broker) -> Celery:
        hostname = broker.hostname or urlsplit(self._enrolled.url).hostname or ""
        address = f"[{hostname}]" if ":" in hostname else hostname
        login = f"{broker.user}:{quote(self._enrolled.broker_password, safe='')}"
        app = Celery("iostrata")
        app.conf.update(
            broker_url=f"redis://{login}@{address}:{broker.port}/{broker.database}",
            # Without this, kombu does not verify certificates.
            broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True} if broker.tls else None,
            broker_transport_options={"global_keyprefix": broker.key_prefix, "socket_timeout": 30},
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            accept_content=["json"],
            task_default_queue=RUN_QUEUE,
            task_ignore_result=True,
            worker_enable_remote_control=False,
            # No limit: a message that Redis was not there to acknowledge would count against one for ever.
            worker_prefetch_multiplier=0,
        )

        def run(run_id: int) -> None:
            self._take(int(run_id))

        app.task(name=RUN_TASK)(run)
        return app

    def _take(self, run_id: int) -> None:
        with self._home.lock("devices"):
            # Events still in the spool mean that this run has been here, whether or not the server knows.
            if self._shutting_down or self._home.journal.exists() or self._spool.holds(run_id):
                return
            try:
                self._link.beat_once()  # sets the clock
                answer = self._client.claim(run_id)
            except (httpx.HTTPError, Rejected) as error:
                logger.debug("Run %s is not ours to take now: %s", run_id, error)
                return
            logger.info("Run %s starts", run_id, extra={"fields": {"run_id": run_id}})
            self._execute(run_id, answer)
            logger.info("Run %s has ended", run_id, extra={"fields": {"run_id": run_id}})
        self._link.inventory_wanted.set()

    def _execute(self, run_id: int, answer: bytes) -> None:
        attempt = json.loads(answer)["attempt"]
        control = Control(shutting_down=self._shutting_down, before_step=self._link.recorder.before_step)

        def emit(event: Event) -> None:
            control.spool_error = self._spool.append(run_id, attempt, event) or control.spool_error

        try:
            claim = Claim.model_validate_json(answer)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            message = f"The worker refused the plan at {where}: {fault['msg']}."
            emit(Finished(outcome="failed", failure=Failure(message=message)))
            return
        self._link.active = (run_id, control)
        try:
            Execution(run_id, claim, self._home, emit, self._link.clock, control).run()
        finally:
            self._link.active = None
            self._link.recorder.after_run()


def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone once this signal has a receiver."""
