"""What Debian's Prometheus and sadc recorded of faults in the lab, and a server that answers from those samples."""

import json
import re
import tarfile
import threading
from base64 import b64encode
from bisect import bisect_right
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from typer.testing import CliRunner

from iostrata_server.cli import app

# `e2e/lab_tests/test_history.py --record` makes it anew.
RECORDED = Path(__file__).with_name("history.tar.xz")
FILES = ("samples.json", "sa", "lsblk.txt", "truth.json")
MOST_POINTS, LOOKBACK_S = 11_000, 300
# Two scrapes, and the second to which a guest's clock is set.
WITHIN_S = 5
_MATCHER = re.compile(r'(\w+)(=~?)("(?:[^"\\]|\\.)*")')


def unpacked(folder):
    with tarfile.open(RECORDED) as archive:
        for name in FILES:
            (folder / name).write_bytes(archive.extractfile(name).read())
    return folder


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def document(*arguments):
    result = command(*arguments, "--json")
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def causes(diagnosis):
    return [[cause["code"], cause["device"]] for cause in diagnosis["causes"]]


def texts(diagnosis, code):
    return " ".join(finding["text"] for finding in diagnosis["findings"] if finding["code"] == code)


def span_of(diagnosis, figures, offset_s=0):
    """In seconds since 1970."""
    began_s = diagnosis["clock"]["local_ms"] / 1000 - offset_s + figures["start_s"]
    return [began_s, began_s + figures["seconds"]]


@dataclass
class History:
    folder: Path
    url: str

    @property
    def truth(self):
        return json.loads((self.folder / "truth.json").read_text())

    @property
    def lsblk(self):
        return "--lsblk", self.folder / "lsblk.txt"

    def asking(self, span):
        began_s, ended_s = self.truth["spans"][span]
        return "diagnose", "--prometheus", self.url, "--instance", "lab", "--from", iso(began_s), "--to", iso(ended_s)

    def diagnosed(self, span, *arguments):
        return document(*self.asking(span), *arguments)

    def check_that_prometheus_names_the_layer_that_the_watch_did(self):
        assert self.truth["live"] == [["slow-layer", "/dev/mapper/middle"]]
        for path in (["/srv/db"], []):
            assert causes(self.diagnosed("slow layer", *path, *self.lsblk))[:1] == self.truth["live"]
        # Among healthy minutes, with a gap, another dm number and a scrub after it.
        whole = self.diagnosed("all", "/srv/db/table", *self.lsblk)
        (spell,) = (cause for cause in whole["causes"] if cause["code"] == "slow-spell")
        assert spell["device"] == "/dev/mapper/middle"
        assert span_of(whole, spell["figures"]) == pytest.approx(self.truth["spans"]["slow layer"], abs=WITHIN_S)
        (gap,) = whole["gaps"]
        assert span_of(whole, gap) == pytest.approx(self.truth["spans"]["gap"], abs=WITHIN_S)

    def check_that_the_sa_file_leads_to_the_slow_disk_and_its_time(self):
        first = document("inspect", self.folder / "sa")["diagnoses"][0]
        assert causes(first)[-1] == ["slow-spell", self.truth["slow disk"]]
        # sadc ran in Berlin's zone.
        offset_s = {"UTC+01:00": 3600, "UTC+02:00": 7200}[first["clock"]["zone"]]
        seen = span_of(first, first["causes"][-1]["figures"], offset_s)
        assert seen == pytest.approx(self.truth["spans"]["slow disk"], abs=WITHIN_S)


class Evaluator:
    """Of the three queries that iostrata makes. A series is stale once a scrape has lacked it."""

    def __init__(self, samples):
        self._series = [(series["metric"], dict(map(tuple, series["values"]))) for series in samples]

    def answer(self, query, start, end, step):
        matchers = [(name, how, json.loads(value)) for name, how, value in _MATCHER.findall(query)]
        if "__name__" not in query:
            matchers.append(("__name__", "=", "node_disk_reads_completed_total"))
        steps, found = range(start, end + 1, step), {}
        for labels, values in self._series:
            if all(self._matches(labels.get(name, ""), how, value) for name, how, value in matchers):
                kept = {name: value for name, value in labels.items() if self._keeps(query, name)}
                points = found.setdefault(json.dumps(kept), {})
                for at, scraped in self._latest(labels, steps):
                    if scraped in values:
                        points[at] = str(scraped) if "timestamp(" in query else values[scraped]
        return [
            {"metric": json.loads(key), "values": sorted(points.items())} for key, points in found.items() if points
        ]

    def _latest(self, labels, steps):
        target = {"__name__": "up", "instance": labels["instance"], "job": labels["job"]}
        scrapes = sorted(next(values for own, values in self._series if own == target))
        latest = ((at, scrapes[index - 1]) for at in steps if (index := bisect_right(scrapes, at)))
        return [(at, scraped) for at, scraped in latest if at - scraped <= LOOKBACK_S]

    @staticmethod
    def _matches(text, how, value):
        return re.fullmatch(value, text) if how == "=~" else text == value

    @staticmethod
    def _keeps(query, label):
        if query.startswith("count by"):
            return label == "instance"
        return query.startswith("{") or label not in ("__name__", "device")


@contextmanager
def serving(samples, prefix="", login=None):
    evaluator = Evaluator(samples)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = self._answer(urlsplit(self.path))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def _answer(self, url):
            if login and self.headers["Authorization"] != f"Basic {b64encode(login.encode()).decode()}":
                return 401, "Unauthorized"
            if url.path != f"{prefix}/api/v1/query_range":
                return 404, "404 page not found"
            asked = dict(parse_qsl(url.query))
            start, end, step = (int(asked[name]) for name in ("start", "end", "step"))
            if (end - start) / step > MOST_POINTS:
                return 400, json.dumps({"status": "error", "error": "exceeded maximum resolution"})
            result = evaluator.answer(asked["query"], start, end, step)
            return 200, json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
