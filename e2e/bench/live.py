"""One long trial on a real worker, with a browser and 49 more viewers on it."""

import asyncio
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from e2e.bench.figures import Figures, p95, rss_mib
from e2e.bench.overhead import on_file
from e2e.instance import Dashboard
from e2e.pages import chromium, signed_in
from e2e.worker import Worker

_SECONDS = 60
_OTHER_VIEWERS = 49
# Each client would otherwise load the certificates anew, and hold up the others.
_UNUSED_TLS = httpx.create_ssl_context()
_NOTE_DELAYS = """
window.delays = [];
window.EventSource = class extends EventSource {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => {
      const moments = JSON.parse(data).series[0]?.at_ms ?? [];
      requestAnimationFrame(() => setTimeout(() => delays.push(...moments.map((at) => Date.now() - at))));
    });
  }
};
"""


async def _view(dashboard: Dashboard, run_id: int) -> list[float]:
    """Asks for all that the live page asks for. Returns how late each sample came."""
    delays: list[float] = []

    async def listen() -> None:
        async with http.stream("GET", f"/runs/{run_id}/events") as stream:
            async for line in stream.aiter_lines():
                for series in json.loads(line[5:])["series"][:1] if line.startswith("data:") else ():
                    delays.extend(1000 * time.time() - at_ms for at_ms in series["at_ms"])

    async def poll(path: str, every_s: int) -> None:
        await asyncio.sleep(random.uniform(0, every_s))
        while True:
            (await http.get(f"/runs/{run_id}/{path}")).raise_for_status()
            await asyncio.sleep(every_s)

    own = dashboard.http
    http = httpx.AsyncClient(base_url=own.base_url, headers=own.headers, timeout=30, verify=_UNUSED_TLS)
    async with http, asyncio.TaskGroup() as group:
        tasks = [group.create_task(each) for each in (listen(), poll("log?last=6", 15))]
        await asyncio.sleep(_SECONDS)
        for task in tasks:
            task.cancel()
    return delays


async def _crowd(dashboard: Dashboard, run_id: int) -> list[float]:
    each = await asyncio.gather(*(_view(dashboard, run_id) for _ in range(_OTHER_VIEWERS)))
    assert min(map(len, each)) >= _SECONDS - 5
    return [delay for delays in each for delay in delays]


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    with Worker(dashboard, folder) as worker, chromium() as browser, ThreadPoolExecutor() as threads:
        page = signed_in(browser, dashboard)
        page.add_init_script(_NOTE_DELAYS)
        run_id = dashboard.launch(on_file(runtime_s=2 * _SECONDS, depth=1))
        page.goto(f"{dashboard.url}/runs/{run_id}")
        page.locator(".recharts-line-curve").first.wait_for(state="attached")
        page.wait_for_timeout(3000)
        page.evaluate("delays.length = 0")
        process = psutil.Process(worker.process.pid)
        assert [child.name() for child in process.children(recursive=True)] == ["fio"]
        process.cpu_percent()
        memory = rss_mib(process.pid)
        delays = threads.submit(asyncio.run, _crowd(dashboard, run_id)).result()
        figures = {"worker_cpu_percent": process.cpu_percent(), "worker_rss_mib": rss_mib(process.pid)}
        drawn = page.evaluate("delays")
    return figures | {
        "worker_rss_growth_in_trial_mib": figures["worker_rss_mib"] - memory,
        "sample_to_browser_ms": p95(drawn),
        "sample_to_stream_ms": p95(delays),
    }
