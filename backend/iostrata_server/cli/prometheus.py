"""`iostrata diagnose --prometheus`. Only the command line fetches, so a dashboard can be sent nowhere."""

import getpass
import sys
from pathlib import Path

from pydantic import ValidationError

from iostrata_server.cli.client import fail
from iostrata_server.cli.history_options import lsblk_in
from iostrata_server.cli.prometheus_api import Prometheus, PrometheusError
from iostrata_server.formats.node_exporter import scrapes as counters
from iostrata_server.formats.node_exporter.recording import METRICS, recording_of
from iostrata_spec.diagnosis.bundle import BundledWatch, why_unwritable, write_bundle
from iostrata_spec.diagnosis.clock import Clock, Zone
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.messages import LONGEST_WATCH_S, WatchOrder
from iostrata_spec.diagnosis.period import Period
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.units import format_duration
from iostrata_spec.wording import for_a_terminal

# The day before shows what is usual.
_BEFORE_S, _STEPS_BEFORE = 86400, 96
_LONGEST_NAME = 120


def diagnose_series(
    url: str, instance: str, period: Period, path: str | None, lsblk: Path | None, save: Path | None, as_json: bool
) -> None:
    if not (instance.isprintable() and instance.strip()):
        fail("--instance needs the value of the host's instance label, such as db1:9100.")
    if path and not (path.startswith("/") and path.isprintable()):
        fail("Give the whole path on that host, such as /srv/db.")
    if (period.ended - period.began).total_seconds() > LONGEST_WATCH_S:
        fail(f"A diagnosis covers at most {format_duration(LONGEST_WATCH_S)}.")
    if save and (reason := why_unwritable(save)):
        fail(reason)
    try:
        recording = _fetched(Prometheus(url), instance.strip(), period, path, lsblk)
    except ValidationError as error:
        fail(f"These series do not make a stack: {error.errors()[0]['msg']}")
    except (PrometheusError, ValueError) as error:
        fail(for_a_terminal(str(error)))
    diagnosis = diagnose(recording)
    if diagnosis.caption and not as_json:
        print(for_a_terminal(diagnosis.caption))
    print(diagnosis.model_dump_json() if as_json else as_text(diagnosis))
    if save:
        order = WatchOrder.model_construct(path=recording.path, seconds=max(1, recording.seconds))
        watch = BundledWatch(host=instance.strip()[:_LONGEST_NAME], order=order, recording=recording)
        try:
            with save.open("wb") as file:
                write_bundle(file, watch, getpass.getuser(), emulated=False)
        except OSError as error:
            fail(f"Cannot write {save}: {error.strerror}.")


def _fetched(prometheus: Prometheus, instance: str, period: Period, path: str | None, lsblk: Path | None) -> Recording:
    listed, zone = lsblk_in(lsblk)[1], Zone.of(period.began)
    began_s, ended_s = period.began.timestamp(), period.ended.timestamp()
    target, *others = prometheus.targets(instance, began_s, ended_s)
    if others:
        labels = ", ".join(f"{name}={value}" for name, value in target.items() if others[0].get(name) != value)
        _warn(f"{len(others) + 1} targets have this instance. The one with the most scrapes was read: {labels}.")
    scrapes = prometheus.scrapes(target, METRICS, began_s, ended_s)
    if not scrapes[1:]:
        raise ValueError("Prometheus scraped this host less than twice in that time. Give a longer one.")
    before = prometheus.scrapes(target, counters.METRICS, began_s - _BEFORE_S, began_s, _STEPS_BEFORE)
    recording = recording_of(scrapes, before, listed, path, zone)
    clock, intervals = Clock.of(recording.started_ms or 0, ended_s - scrapes[0].at_s, zone), recording.intervals
    # The diagnosis has the gaps between its intervals, but does not know what was asked for.
    ends = [
        (began_s - scrapes[0].at_s, intervals[0].start_s, intervals[0]),
        (intervals[-1].end_s, ended_s - scrapes[0].at_s, intervals[-1]),
    ]
    recording.caveats[:0] = [
        f"Prometheus has nothing from {clock.between(from_s, to_s)}, so this says nothing of that time."
        for from_s, to_s, nearest in ends
        if to_s - from_s > 2 * nearest.seconds + 1
    ]
    return recording


def _warn(text: str) -> None:
    print(for_a_terminal(text), file=sys.stderr)
