from pathlib import Path

import pytest
from playwright.sync_api import expect

from e2e.pages import chromium, sign_in

ARTIFACTS = Path(__file__).parent / "artifacts"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def stranger(browser, dashboard, request):
    """A page that is not signed in. The test fails if a script on it does."""
    context = browser.new_context(base_url=dashboard.url, viewport={"width": 1400, "height": 900}, locale="en-US")
    page = context.new_page()
    page.complaints = []
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.complaints.append(line.text))
    yield page
    page.screenshot(timeout=10_000, path=ARTIFACTS / f"{request.node.name}.png", full_page=True)
    context.close()
    assert page.complaints == []


@pytest.fixture
def page(stranger, dashboard):
    """Of a user who has once opened a result's figures, which then stay open."""
    stranger.context.add_init_script("try { localStorage['figures open'] ??= 'true' } catch {}")
    return sign_in(stranger, dashboard)
