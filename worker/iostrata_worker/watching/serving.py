"""The watches that the dashboard asks for. Each has a thread, and goes on beside any run."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx

from iostrata_spec.diagnosis.messages import PastOrder, WatchOrder, WatchReport
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Recording
from iostrata_worker.client import Client, Rejected
from iostrata_worker.clock import Clock
from iostrata_worker.config import Config, load_config
from iostrata_worker.errors import StepError
from iostrata_worker.home import Home
from iostrata_worker.kernel_text import unescaped
from iostrata_worker.past.service import RecorderService
from iostrata_worker.watching.exports import served_exports
from iostrata_worker.watching.lost_servers import unanswering_mount
from iostrata_worker.watching.probing import probe
from iostrata_worker.watching.public_paths import public_stand_in
from iostrata_worker.watching.recorder import Recorder, recording

logger = logging.getLogger(__name__)

# Each report holds the stack and the host's signals again, so a large stack's come less often.
_REPORTS_CPU_SHARE = 0.0015
_REPORT_GAPS_S = (2, 120)
# However dear they are, a new watch's page should not stand still.
_FIRST_GAPS_SHARE = 1
_LONGEST_QUIET_S = 600
_NEAR_ENOUGH_S = 0.05


class Watches:
    def __init__(self, home: Home, client: Client, clock: Clock, recorder: RecorderService) -> None:
        self._home, self._client, self._clock, self._recorder = home, client, clock, recorder
        self._threads: dict[int, threading.Thread] = {}
        # At the start too, so that the dashboard ends those that an earlier process had.
        self.wanted = threading.Event()
        self.wanted.set()
        # Until when an inventory's reads of LVM's labels would weigh in a watch.
        self.quiet_until = 0.0

    def claim(self) -> None:
        self.wanted.wait()
        self.wanted.clear()
        self._threads = {watch_id: thread for watch_id, thread in self._threads.items() if thread.is_alive()}
        try:
            orders = self._client.claim_watches(list(self._threads))
        except httpx.HTTPError:
            self.wanted.set()
            raise
        for watch_id in orders.keys() - self._threads.keys():
            quiet_s = (
                0 if orders[watch_id].past else min(orders[watch_id].seconds, _LONGEST_QUIET_S) + _REPORT_GAPS_S[0]
            )
            self.quiet_until = max(self.quiet_until, time.monotonic() + quiet_s)
            watch = _Watch(watch_id, orders[watch_id], self._home, self._client, self._clock, self._recorder)
            self._threads[watch_id] = threading.Thread(target=watch.run, name=f"watch {watch_id}", daemon=True)
            self._threads[watch_id].start()


def _permitted(path: Path, config: Config) -> Path:
    """The inventory already tells the dashboard of the paths that this host lists or exports."""
    listed = (*config.allow.directories, *config.allow.devices, *config.allow.read_only_devices)
    if str(path) == WHOLE_HOST or path in map(Path, (*listed, *(served.path for served in served_exports()))):
        return path
    lost = unanswering_mount(path)
    return lost.path if lost else public_stand_in(path) or path


class _Watch:
    def __init__(
        self, watch_id: int, order: WatchOrder, home: Home, client: Client, clock: Clock, past: RecorderService
    ) -> None:
        self._past = past
        self._id, self._order, self._home, self._client, self._clock = watch_id, order, home, client, clock
        self._until = 0.0
        self._in_place_of: str | None = None

    def run(self) -> None:
        with suppress(Rejected):  # it was cancelled
            try:
                last = WatchReport(recording=self._recorded(), ended=True)
            except Rejected as rejection:
                last = WatchReport(ended=True, failure=f"The dashboard refused the recording: {rejection}")
            except StepError as error:
                last = WatchReport(ended=True, failure=str(error))
            except Exception as error:
                logger.exception("Watch %s failed", self._id)
                last = WatchReport(ended=True, failure=f"The worker failed: {error!r}")
            while not self._send(last):
                time.sleep(5)

    def _recorded(self) -> Recording:
        config = load_config(self._home.config)
        asked = Path(unescaped(self._order.path))
        watched = _permitted(asked, config)
        order = self._order.model_copy(update={"path": str(watched)})
        self._in_place_of = None if watched == asked else self._order.path
        if order.past:
            return self._remembered(order.past, order.path)
        with recording(order, config, names_private_files=False) as recorder:
            self._follow(recorder)
            seen = self._dated(recorder.finish(), recorder)
        if self._order.probe:
            self._send(WatchReport(recording=seen, probing=True))
            seen.probing = probe(recorder.with_all_intervals(seen), load_config(self._home.config), self._is_cancelled)
        return seen

    def _remembered(self, asked: PastOrder, path: str) -> Recording:
        ahead_ms = self._clock.ahead_ms()
        seen = self._past.past_of(asked.later_by(-ahead_ms), path)
        seen.started_ms, seen.in_place_of = (seen.started_ms or 0) + ahead_ms, self._in_place_of
        if any(layer.export for layer in seen.layers):
            # The dashboard then asks the hosts of its targets, and the run lasts until they have answered.
            self._send(WatchReport(recording=seen))
            while self._until > time.monotonic():
                time.sleep(1)
                self._send(WatchReport())
        return seen

    def _dated(self, seen: Recording, recorder: Recorder) -> Recording:
        seen.started_ms, seen.in_place_of = self._clock.at(recorder.began), self._in_place_of
        return seen

    def _follow(self, recorder: Recorder) -> None:
        self._until, gap_s, delivered = recorder.began + self._order.seconds, 1.0, False
        while (left_s := self._until - time.monotonic()) > _NEAR_ENOUGH_S and recorder.has_devices:
            recorder.follow(min(gap_s, left_s) if left_s - gap_s > 0.5 else left_s)
            if delivered and time.monotonic() >= self._until - _NEAR_ENOUGH_S:
                # Only to hear whether the watch was made longer. If not, the last report follows at once.
                self._send(WatchReport())
                continue
            cpu_s = time.thread_time()
            if delivered := self._send(WatchReport(recording=self._dated(recorder.so_far(), recorder))):
                recorder.mark_delivered()
            affordable_s = (time.thread_time() - cpu_s) / _REPORTS_CPU_SHARE
            gap_s = min(affordable_s, _FIRST_GAPS_SHARE * (time.monotonic() - recorder.began), _REPORT_GAPS_S[1])
            gap_s = max(gap_s, _REPORT_GAPS_S[0])

    def _is_cancelled(self) -> bool:
        try:
            self._send(WatchReport(probing=True))
        except Rejected:
            return True
        return False

    def _send(self, report: WatchReport) -> bool:
        """False while the dashboard is away. The watch goes on without it."""
        try:
            self._until = time.monotonic() + self._client.report_watch(self._id, report).seconds_left
        except httpx.HTTPError:
            return False
        return True
