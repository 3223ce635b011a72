"""Things that a user does on the pages, for the tests and the screenshots."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from iostrata_server.cli import app
from iostrata_server.reports.sharing.markdown import plain

AXE = Path(__file__).parents[1] / "frontend/node_modules/axe-core/axe.min.js"


@contextmanager
def chromium():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    assert executable, "Chromium is not installed. `make test` installs it; CHROMIUM names another."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


def signed_in(browser, dashboard, **options):
    page = browser.new_page(**{"viewport": {"width": 1400, "height": 900}, "locale": "en-US"} | options)
    return sign_in(page, dashboard)


def sign_in(page, dashboard):
    """By `iostrata link`, run in this process, which spares each test the command's start."""
    page.goto(CliRunner().invoke(app, ["link", "--data-dir", str(dashboard.data_dir)]).stdout.strip())
    page.get_by_role("navigation").wait_for()
    return page


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def unfold(scope):
    """Opens all that a result keeps beneath its answer and chart."""
    scope.get_by_text("All figures, and what was measured").click()
    return scope


def shared_url(page):
    """Of a new link to the page."""
    page.get_by_role("button", name="Share", exact=True).click()
    return region(page, "Link").text_content()


def assert_link_and_exports_agree(page, dashboard, number):
    """With the run's own page, on its first finding."""
    finding = next(
        own["text"] for own in dashboard.get(f"/runs/{number}/result")["findings"] if own["tone"] != "warning"
    )
    page.goto(f"/runs/{number}")
    page.goto(shared_url(page))
    expect(region(page, "Findings")).to_contain_text(finding)
    expect(region(unfold(page), "Stack diagram")).to_be_visible()
    assert_accessible(page)
    files = {}
    for form in ("Markdown", "CSV", "JSON", "HTML"):
        with page.expect_download() as download:
            page.locator("footer").get_by_role("link", name=form).click()
        files[form] = Path(download.value.path()).read_text()
    assert plain(finding) in files["Markdown"]
    assert files["CSV"].startswith('\ufeff"run"')
    assert finding in [own["text"] for own in json.loads(files["JSON"])["run"]["result"]["findings"]]
    page.goto("about:blank")
    page.set_content(files["HTML"])
    expect(region(page, "Findings")).to_contain_text(finding)


def first_layer(page, title):
    return page.get_by_role("button").filter(has=page.get_by_text(title, exact=True))


def draw(page, name, source, *kinds):
    page.goto("/topologies/new")
    page.get_by_label("Name", exact=True).fill(name)
    first_layer(page, source).click()
    for kind in kinds:
        add_on_top(page, kind)


def add_on_top(page, kind):
    page.get_by_role("button", name="Add on top").click()
    page.get_by_role("menuitem", name=kind, exact=True).click()


def edit_workload(page, name, **fields):
    """On the launch page. Fields go by the start of their label."""
    group = page.get_by_role("group", name=name, exact=True)
    group.get_by_role("button", name="Edit").click()
    for label, value in fields.items():
        group.get_by_role("textbox", name=re.compile(f"^{label}")).fill(value)
    group.get_by_role("button", name="Done").click()


def paste(page, text):
    page.goto("/import")
    paste_more(page, text)


def paste_more(page, text):
    page.get_by_label("fio or iostat output").evaluate(
        """(box, text) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", text);
            box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
        }""",
        text,
    )


def run_id(page):
    page.wait_for_url(re.compile(r"/runs/\d+"))
    return int(re.search(r"/runs/(\d+)", page.url)[1])


def expect_state(page, state, seconds=30):
    expect(page.get_by_text(state, exact=True).first).to_be_visible(timeout=seconds * 1000)


def shown_number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def raw_job(page):
    """From the open trial."""
    page.get_by_role("tab", name="fio's output").click()
    text = page.get_by_role("region", name="fio's raw output").text_content()
    return json.loads(text[text.index("{") :])["jobs"][0]


def assert_accessible(page):
    page.evaluate(AXE.read_text())
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", scheme)
        page.evaluate(
            "Promise.allSettled(document.getAnimations().filter(a => a instanceof CSSTransition).map(a => a.finished))"
        )
        violations = page.evaluate("axe.run()")["violations"]
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        faults = [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]]
        assert not faults, (scheme, faults[:3])
