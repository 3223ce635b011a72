"""Sends each incident's evidence to the dashboard while it lasts, so that it survives the host."""

import logging
import math
import threading
import time
from contextlib import suppress

import httpx

from iostrata_spec.diagnosis.incidents import IncidentReport, RecorderReport, Stretch
from iostrata_worker.client import Client, Rejected
from iostrata_worker.clock import Clock
from iostrata_worker.errors import StepError
from iostrata_worker.past.frames import SpellMark
from iostrata_worker.past.judging import LONGEST_EVIDENCE_MS, evidence_of
from iostrata_worker.past.recorder import Recorder
from iostrata_worker.past.service import RecorderService
from iostrata_worker.past.store import Store, points_of

logger = logging.getLogger(__name__)

_GAPS_S = (15, 120)
_TIMELINE_EVERY_S = 15
_MOST_POINTS = 20_000


class PastReporter:
    def __init__(self, service: RecorderService, client: Client, clock: Clock) -> None:
        self._service, self._client, self._clock = service, client, clock
        self._has_the_time, self._timeline_wanted = False, threading.Event()
        self._told: object = None
        # By token, when it was last sent and until when its evidence went.
        self._sent: dict[str, tuple[float, int]] = {}

    def hear(self, is_viewed: bool) -> None:
        """With each answer to a heartbeat, which also sets the clock."""
        self._has_the_time = True
        if self._told != self._state() or self._sent:
            self._service.has_news.set()
        if is_viewed:
            self._timeline_wanted.set()

    def _state(self) -> tuple[Recorder | None, bool, str | None]:
        recorder = self._service.running
        return recorder, self._service.is_on, self._service.problem or (recorder.backlog.problem if recorder else None)

    def report(self) -> None:
        self._service.has_news.wait()
        self._service.has_news.clear()
        if not self._has_the_time:
            return
        state = self._state()
        if recorder := state[0]:
            unreported = recorder.unreported()
            self._sent = {mark.token: self._sent.get(mark.token, (-math.inf, 0)) for mark, _ in unreported}
            for mark, is_followed in unreported:
                self._report_incident(recorder, mark, is_followed)
        if state != self._told:
            self._report_recorder(None)
            self._told = state

    def _report_recorder(self, timeline: list[Stretch] | None) -> None:
        recorder, is_on, problem = self._state()
        unfinished = [mark.token for mark, _ in recorder.unreported()] if recorder else []
        report = RecorderReport(
            is_on=is_on, problem=problem and problem[:2000], unfinished=unfinished, timeline=timeline
        )
        self._client.report_recorder(report)

    def _report_incident(self, recorder: Recorder, mark: SpellMark, is_followed: bool) -> None:
        sent_at, evidence_until_ms = self._sent[mark.token]
        is_lasting = is_followed and not mark.has_ended
        gap_s = min(max((mark.last_ms - mark.began_ms) / 4000, _GAPS_S[0]), _GAPS_S[1])
        if is_lasting and time.monotonic() - sent_at < gap_s:
            return
        ahead_ms = self._clock.ahead_ms()
        report = IncidentReport(
            token=mark.token,
            began_ms=mark.began_ms + ahead_ms,
            last_ms=mark.last_ms + ahead_ms,
            state="lasting" if is_lasting else "ended" if mark.has_ended else "cut short",
        )
        if evidence_until_ms < mark.began_ms + LONGEST_EVIDENCE_MS:
            with suppress(StepError):  # it has left the recording
                source = recorder.frames_since(mark.began_ms, mark.began_ms, catches_up=False)
                report.recording = evidence_of(mark, mark.tops[0], source)
                report.recording.started_ms = (report.recording.started_ms or 0) + ahead_ms
        try:
            self._client.report_incident(report)
        except Rejected as rejection:
            if rejection.status == httpx.codes.UNAUTHORIZED:
                raise
            logger.error("The dashboard refused an incident: %s", rejection)
        self._sent[mark.token] = time.monotonic(), mark.last_ms
        if not is_lasting:
            recorder.mark_reported(mark.token)
            del self._sent[mark.token]

    def send_timeline(self) -> None:
        """In a thread of its own, since it reads a disk that may hang."""
        self._timeline_wanted.wait()
        self._report_recorder(self._timeline(self._service.running))
        time.sleep(_TIMELINE_EVERY_S)
        self._timeline_wanted.clear()

    def _timeline(self, recorder: Recorder | None) -> list[Stretch]:
        unwritten = points_of(recorder.unwritten()) if recorder else []
        store = recorder.backlog.store if recorder else Store(self._service.home.recording)
        points = {point[0]: point for point in (*unwritten, *store.timeline(round(1000 * time.time())))}
        ahead_ms = self._clock.ahead_ms()
        return [
            Stretch(start_ms=start_ms + ahead_ms, seconds=(end_ms - start_ms) / 1000, await_us=await_us)
            for start_ms, end_ms, await_us in sorted(points.values())[-_MOST_POINTS:]
        ]
