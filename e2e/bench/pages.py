"""In Chromium: a large comparison, a shared link, and a tab left on a live run."""

import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from e2e.bench.figures import Figures
from e2e.bench.seeding import SeededHost, file_parts, fio_outputs, sample, series_events
from e2e.definitions import chain, definition, layer, workload
from e2e.instance import Dashboard
from e2e.pages import chromium, signed_in
from iostrata_spec.protocol.events import Logged

# Milliseconds from the start of the navigation to the frame after the last chart has its marks.
_NOTE_DRAWN = """
window.drawn = new Promise((resolve) => {
  const observer = new MutationObserver(() => {
    const charts = [...document.querySelectorAll("figure")];
    if (charts.length < 6 || !charts.every((each) => each.querySelector(".recharts-line-curve, [data-cost]"))) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  observer.observe(document, { childList: true, subtree: true });
});
"""
_SCRIPT_BYTES = """
performance.getEntriesByType("resource").filter((each) => each.name.endsWith(".js"))
  .reduce((sum, each) => sum + each.encodedBodySize, 0)
"""


def seed_runs(dashboard: Dashboard, folder: Path) -> list[int]:
    """Eight rounds of five workloads, at four layers and the control."""
    layers = chain(layer("file", size_bytes="256M"), "loop", "volume_group", "linear_lv", "ext4")
    run = definition(layers, [workload(f"Workload {letter}") for letter in "ABCDE"], rounds=8)
    host, outputs = SeededHost(dashboard), fio_outputs(folder, 6)
    runs = [host.replay(run, outputs) for _ in range(8)]
    assert len(dashboard.get(f"/runs/{runs[0]}/result")["trials"]) == 200
    return runs


def _comparison(browser: Browser, dashboard: Dashboard, runs: list[int]) -> Figures:
    page = signed_in(browser, dashboard)
    page.add_init_script(_NOTE_DRAWN)
    taken = []
    for _ in range(10):
        page.goto(f"{dashboard.url}/compare?runs={'-'.join(map(str, runs))}")
        taken.append(page.evaluate("Promise.race([drawn, new Promise((_, fail) => setTimeout(fail, 30000))])"))
        page.goto("about:blank")
    page.close()
    return {"compare_page_ms": median(taken), "compare_page_first_visit_ms": taken[0]}


def _shared_link(browser: Browser, dashboard: Dashboard, run_id: int) -> Figures:
    page = browser.new_page()
    page.goto(dashboard.call("POST", "/shares", {"runs": [run_id]})["url"])
    page.locator(".recharts-surface").first.wait_for()
    size = page.evaluate(_SCRIPT_BYTES)
    page.close()
    return {"initial_js_kib": size / 1024}


def _heap_mib(page: Page) -> float:
    page.wait_for_timeout(2500)  # in the middle of drawing, it holds a second set of charts
    tools = page.context.new_cdp_session(page)
    tools.send("HeapProfiler.collectGarbage")
    return float(tools.send("Runtime.getHeapUsage")["usedSize"]) / 2**20


def _live_tab(browser: Browser, dashboard: Dashboard) -> Figures:
    """An hour of samples and commands, in 120 updates."""
    host, keys, first_ms = SeededHost(dashboard), file_parts(4), round(1000 * time.time())
    host.start(definition([layer("file")]))
    host.send(*series_events(keys))
    page = signed_in(browser, dashboard)
    page.goto(f"{dashboard.url}/runs/{host.run_id}")
    heaps = []
    for update in range(120):
        moments = [first_ms + 1000 * (30 * update + second) for second in range(30)]
        line = Logged(step=None, at_ms=moments[0], command="true", status=0, output="x" * 2000, duration_ms=1)
        host.send(line, *(sample(keys, at_ms) for at_ms in moments))
        page.wait_for_timeout(200)
        if update % 40 == 39:
            assert page.locator(".recharts-line-curve").count() > len(keys)
            heaps.append(_heap_mib(page))
    return {f"live_tab_heap_{20 * number}_min_mib": heap for number, heap in enumerate(heaps, 1)}


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    runs = seed_runs(dashboard, folder)
    with chromium() as browser:
        figures = _comparison(browser, dashboard, runs) | _shared_link(browser, dashboard, runs[0])
        return figures | _live_tab(browser, dashboard)
