"""Fetches one host's scrapes from Prometheus's HTTP API."""

import json
import math
import ssl
from collections.abc import Iterable
from itertools import pairwise
from statistics import median_low

import httpx
from pydantic import BaseModel, ValidationError

from iostrata_server.formats.node_exporter.scrapes import READS, Labels, Scrape
from iostrata_spec.wording import some

# Prometheus refuses more than 11,000 points a series. Far fewer are enough, and quicker.
MOST_STEPS = 1440
# So much of the scrape interval misses no scrape, and fetches few of them twice.
_STEP_SHARE = 0.8
_PAGES = ("/graph", "/query", "/api/v1", "/api")


class PrometheusError(Exception):
    pass


class _Series(BaseModel):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []


class _Data(BaseModel):
    result: list[_Series]


class _Answer(BaseModel):
    status: str
    data: _Data | None = None
    error: str = ""


class Prometheus:
    def __init__(self, url: str) -> None:
        """It may have a path prefix and credentials. The address of its own graph page will do too."""
        try:
            given = httpx.URL(url.strip() if "://" in url else f"http://{url.strip()}")
        except httpx.InvalidURL:
            given = httpx.URL()
        if given.scheme not in ("http", "https") or not given.host:
            raise PrometheusError("--prometheus needs an address such as http://prometheus:9090.")
        prefix = given.path.rstrip("/")
        prefix = next((prefix.removesuffix(page) for page in _PAGES if prefix.endswith(page)), prefix)
        # Without the credentials, since it is shown in errors.
        self.url = str(given.copy_with(userinfo=b"", path=prefix, query=None, fragment=None)).rstrip("/")
        self._http = httpx.Client(
            auth=(given.username, given.password) if given.userinfo else None,
            timeout=httpx.Timeout(150, connect=10),
            verify=ssl.create_default_context(),
        )

    def targets(self, instance: str, began_s: float, ended_s: float) -> list[Labels]:
        """The labels of those with this instance, which may lack its port. The one scraped most comes first."""
        step_s = _step_s(began_s, ended_s, MOST_STEPS)
        if found := self._stamps({"instance": instance}, began_s, ended_s, step_s):
            return [series.metric for series in sorted(found, key=lambda series: -len(series.values))]
        query = f"count by (instance) ({READS})"
        known = sorted(
            series.metric.get("instance", "") for series in self._range(query, began_s, ended_s, 20 * step_s)
        )
        with_port = [name for name in known if name.rpartition(":")[0] == instance]
        if len(with_port) == 1:
            return self.targets(with_port[0], began_s, ended_s)
        if not known:
            raise PrometheusError(f"{self.url} has no disk series of node_exporter for that time. Is it still kept?")
        alike = with_port or [name for name in known if instance.lower() in name.lower()] or known
        raise PrometheusError(f"At that time there is no instance “{instance}”. There is: {some(alike, most=8)}.")

    def scrapes(
        self, target: Labels, metrics: Iterable[str], began_s: float, ended_s: float, most: int = MOST_STEPS
    ) -> list[Scrape]:
        """From the last one before `began_s`. Of more than `most`, only so many are fetched, evenly apart."""
        step_s = _step_s(began_s, ended_s, most)
        stamps = self._stamps_of(target, began_s, ended_s, step_s)
        moments = sorted(set(stamps.values()))
        usual_s = median_low([later - earlier for earlier, later in pairwise(moments)] or [0])
        if (wider_s := int(_STEP_SHARE * usual_s)) > step_s:
            step_s, stamps = wider_s, self._stamps_of(target, began_s, ended_s, wider_s)
        # A step has the values of the latest scrape, so the scrape's own time tells repeats and gaps.
        first_s = max((at_s for at_s in stamps.values() if at_s <= began_s), default=0)
        steps = {at_s: step for step, at_s in sorted(stamps.items(), reverse=True) if at_s >= first_s}
        by_step = {step: Scrape(at_s) for at_s, step in steps.items()}
        query = f'{{__name__=~"{"|".join(metrics)}",{_matchers(target)}}}'
        for series in self._range(query, began_s, ended_s, step_s) if by_step else ():
            metric = series.metric.get("__name__", "")
            for step, value in series.values:
                if step in by_step and 0 <= value < math.inf:
                    by_step[step].samples[metric].append((series.metric, value))
        return sorted(by_step.values(), key=lambda scrape: scrape.at_s)

    def _stamps(self, target: Labels, began_s: float, ended_s: float, step_s: int) -> list[_Series]:
        query = f"max without (device) (timestamp({READS}{{{_matchers(target)}}}))"
        return self._range(query, began_s, ended_s, step_s)

    def _stamps_of(self, target: Labels, began_s: float, ended_s: float, step_s: int) -> dict[float, float]:
        """By step, the time of the latest scrape."""
        found = self._stamps(target, began_s, ended_s, step_s)
        return {step: at_s for series in found if series.metric == target for step, at_s in series.values}

    def _range(self, query: str, began_s: float, ended_s: float, step_s: int) -> list[_Series]:
        end = math.ceil(ended_s)
        start = end - step_s * math.ceil((end - began_s) / step_s)
        try:
            response = self._http.get(
                f"{self.url}/api/v1/query_range", params={"query": query, "start": start, "end": end, "step": step_s}
            )
        except httpx.HTTPError as error:
            raise PrometheusError(f"No answer from {self.url}: {error or 'it timed out'}") from None
        try:
            answer = _Answer.model_validate_json(response.content)
        except ValidationError:
            answer = None
        if answer and answer.data and answer.status == "success":
            return answer.data.result
        raise PrometheusError(self._why(response, answer))

    def _why(self, response: httpx.Response, answer: _Answer | None) -> str:
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            how = "Give a name and password in the address, as in https://NAME:PASSWORD@HOST."
            return f"{self.url} refused access ({response.status_code}). {how}"
        if answer and answer.error:
            return f"{self.url} refused the query: {answer.error[:500]}"
        if response.is_redirect:
            return f"{self.url} redirects to {response.headers.get('location', '').partition('?')[0][:200]}."
        how = "Give the address under which /api/v1 lies, with its path prefix."
        return f"{self.url} does not answer as Prometheus does (status {response.status_code}). {how}"


def _step_s(began_s: float, ended_s: float, most: int) -> int:
    return max(1, math.ceil((ended_s - began_s) / most))


def _matchers(labels: Labels) -> str:
    """PromQL's strings have JSON's escapes. Only from version 3 may a label's name be one too."""
    return ",".join(
        f"{name if name.isidentifier() else json.dumps(name)}={json.dumps(value, ensure_ascii=False)}"
        for name, value in labels.items()
    )
