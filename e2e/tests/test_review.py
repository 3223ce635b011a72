"""Importing, finding, comparing and sharing, in a browser."""

import re
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest
from playwright.sync_api import expect

from e2e.definitions import READ, definition, layer
from e2e.pages import assert_accessible, expect_state, paste, run_id

STUDIES = Path(__file__).parents[3] / "shared/studies"
# fio's own output, from the lab's 100 ms disk.
TRANSCRIPT = (Path(__file__).parent / "four-layers.txt").read_text()
AWKWARD = "<script>alert(1)</script> =1+1 a|b"

needs_studies = pytest.mark.skipif(not STUDIES.exists(), reason="the public studies are not beside this checkout")


@pytest.fixture(scope="module")
def runs(dashboard):
    """Three real runs of one definition."""
    ids = [
        dashboard.launch(definition([layer("file")], [READ], name=name, rounds=3)) for name in ("Old", AWKWARD, "Other")
    ]
    for each in ids:
        assert dashboard.ended(each)["state"] == "succeeded"
    for each in ids[:2]:
        dashboard.call("PATCH", f"/runs/{each}", {"tags": ["nightly"]})
    return ids


def import_it(page):
    page.get_by_role("button", name="Import", exact=True).click()
    return run_id(page)


def test_a_pasted_transcript_gives_the_loss_chart(page):
    paste(page, "Dear Sam, the numbers are below.")
    expect(page.get_by_role("alert")).to_contain_text("No fio result")
    expect(page.get_by_label("fio or iostat output")).to_have_value(re.compile("Dear Sam"))
    page.complaints.clear()

    paste(page, TRANSCRIPT)
    expect(page.get_by_role("region", name="Pasted text")).to_contain_text("12 fio results")
    page.get_by_role("button", name="Show the text").click()
    expect(page.locator('[data-line="1"]')).not_to_have_attribute("data-mark", "read")
    expect(page.locator('[data-line="7"]')).to_have_attribute("data-mark", "read")
    page.get_by_label("Layer 4", exact=True).fill(AWKWARD)
    expect(page.get_by_role("region", name="Findings")).to_contain_text(AWKWARD)
    assert_accessible(page)
    page.reload()
    number = import_it(page)
    bars = page.get_by_role("figure", name="Loss chart of 4 KiB random read, depth 128").locator("[data-layer]")
    expect(bars).to_have_count(4)
    expect(bars.last).to_contain_text(re.compile(r"<script>.*−7\d\.\d%, worse"))
    expect(page.get_by_text("imported", exact=True)).to_be_visible()
    assert_accessible(page)

    paste(page, TRANSCRIPT)
    expect(page.get_by_role("alert")).to_contain_text(f"imported before, as run {number}")


def test_an_import_is_rearranged_on_its_page(page, dashboard):
    paste(page, f"Rearranged later\n{TRANSCRIPT}")
    import_it(page)
    page.get_by_role("tab", name="Arrangement").click()
    save = page.get_by_role("button", name="Save the arrangement")
    expect(save).to_be_disabled()
    page.get_by_label("Layer 4", exact=True).fill("Top")
    expect(page.get_by_role("region", name="Findings")).to_contain_text("Top")
    assert_accessible(page)
    save.click()
    expect(page.get_by_role("tab", name="Result")).to_have_attribute("aria-selected", "true")
    chart = page.get_by_role("figure", name="Loss chart of 4 KiB random read, depth 128")
    expect(chart.locator("[data-layer]").last).to_contain_text("Top")
    page.get_by_role("tab", name="Arrangement").click()
    expect(page.get_by_label("Layer 4", exact=True)).to_have_value("Top")

    page.get_by_label("Layer 4", exact=True).fill("Mine")
    path = f"/runs/{run_id(page)}/import"
    theirs = dashboard.get(path)["arrangement"]
    theirs["groups"][-1] = "Theirs"
    dashboard.call("PATCH", path, {"arrangement": theirs})
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("Someone else has rearranged")
    page.complaints.clear()  # the browser logs the refusal
    assert_accessible(page)
    assert dashboard.get(path)["arrangement"] == theirs
    page.get_by_role("button", name="Save, and replace theirs").click()
    expect(chart.locator("[data-layer]").last).to_contain_text("Mine")
    page.get_by_role("tab", name="Arrangement").click()
    expect(save).to_be_disabled()


def test_the_name_of_a_fio_log_reaches_the_reader(page):
    page.goto("/import")
    log = {"name": "a_iops.1.log", "mimeType": "text/plain", "buffer": b"1000, 310, 0, 0, 0\n2000, 330, 0, 0, 0\n"}
    page.get_by_label("Files", exact=True).set_input_files(log)
    expect(page.get_by_role("region", name="Results")).to_contain_text("320 IOPS")


@needs_studies
def test_the_first_study_blames_iscsi_and_not_nesting(page):
    paste(page, (STUDIES / "nested-lvm-iscsi.txt").read_text())
    import_it(page)
    for direction, loss in (("read", "−60.0%"), ("write", "−14.1%")):
        chart = page.get_by_role("figure", name=f"Loss chart of 4 KiB random {direction}")
        expect(chart.locator("[data-layer]").last).to_contain_text(loss)
    findings = page.get_by_role("region", name="Findings")
    expect(findings).to_contain_text("48.9% of reads reached the device")
    expect(page.get_by_role("main")).not_to_contain_text(re.compile(r"\b54(\.\d)?%"))
    findings.get_by_role("button", name="Evidence").first.click()
    expect(page.get_by_role("dialog").locator('[data-line="80"]')).to_be_in_viewport()


@needs_studies
def test_iostat_tables_show_request_sizes_and_merges(page):
    page.goto("/import")
    page.get_by_label("Files", exact=True).set_input_files(STUDIES / "stripe-size.md")
    import_it(page)
    page.get_by_role("tab", name="Device tables").click()
    table = page.get_by_role("region", name="Sequential 1M, line 129")
    expect(table.get_by_role("row", name="dm-5")).to_contain_text("8 KiB")
    expect(table.get_by_role("row", name="sdc")).to_contain_text(re.compile(r"2\d\d KiB.*9\d\.\d%"))
    assert_accessible(page)


@pytest.mark.quiet_disk
def test_runs_are_filtered_compared_and_shared(page, browser, dashboard, runs):
    page.goto("/")
    page.get_by_label("Tag", exact=True).select_option("nightly")
    page.reload()
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for each in runs[:2]:
        page.get_by_label(f"Select run {each}", exact=True).click()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("figure", name="Latency percentiles").locator(".recharts-line-curve")).to_have_count(2)
    page.get_by_role("radiogroup", name="Metric").get_by_text("Mean latency").click()
    table = page.get_by_role("region", name="read", exact=True).get_by_role("table")
    expect(table).to_contain_text("Mean latency")
    figures = table.text_content()
    assert_accessible(page)
    page.get_by_role("button", name="Share").click()
    url = page.get_by_role("region", name="Link", exact=True).text_content()
    page.get_by_label("Hide host names").click()
    page.get_by_label("Also hide these words").first.fill("nightly")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("status")).to_contain_text(re.compile("→ host 1.*|nightly → word 1"))
    assert_accessible(page)

    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        reviewer = context.new_page()
        reviewer.goto(url)
        expect(reviewer.get_by_role("region", name="read", exact=True).get_by_role("table")).to_have_text(figures)
        expect(reviewer.get_by_role("heading", level=1)).to_have_text(f"{AWKWARD} against Old")
        assert reviewer.evaluate("document.documentElement.scrollWidth") <= 390
        assert_accessible(reviewer)

        dashboard.call("PATCH", f"/runs/{runs[0]}", {"name": "Renamed"})
        reviewer.reload()
        expect(reviewer.get_by_role("group", name=f"Run {runs[0]}")).to_contain_text("Old")
        expect(reviewer.get_by_role("region", name="read", exact=True).get_by_role("table")).to_have_text(figures)
        for each in runs:
            assert context.request.get(f"{dashboard.url}/api/runs/{each}").status == 401
        as_token = {"Authorization": f"Bearer {url.rpartition('/')[2]}"}
        assert httpx.get(f"{dashboard.url}/api/runs/{runs[2]}", headers=as_token, timeout=60).status_code == 401

        page.get_by_role("button", name="Revoke").click()
        expect(page.get_by_role("button", name="Make a link")).to_be_visible()
        assert reviewer.reload().status == 410
        expect(reviewer.get_by_role("main")).to_contain_text("revoked")


@pytest.mark.quiet_disk
def test_exports_work_with_the_network_off(page, browser, runs, tmp_path):
    def saved(button, item):
        page.get_by_role("button", name=button).click()
        with page.expect_download() as download:
            page.get_by_role("menuitem", name=item).click()
        download.value.save_as(file := tmp_path / download.value.suggested_filename)
        return file

    page.goto(f"/runs/{runs[1]}")
    assert saved("Save: Loss chart", "PNG").read_bytes().startswith(b"\x89PNG")
    assert "IOPS" in "".join(ElementTree.parse(saved("Save: Loss chart", "SVG")).getroot().itertext())
    file = saved("Export", "HTML file")
    assert file.name == "script-alert-1-script-1-1-a-b.html"
    chart = page.get_by_role("figure", name="Loss chart of read").locator("[data-layer]").text_content()
    with browser.new_context(offline=True, viewport=page.viewport_size) as context:
        offline = context.new_page()
        offline.goto(file.as_uri())
        expect(offline.get_by_role("figure", name="Loss chart of read").locator("[data-layer]")).to_have_text(chart)
        expect(offline.get_by_role("heading", level=1)).to_have_text(AWKWARD)


@pytest.mark.quiet_disk
def test_a_run_is_annotated_followed_over_time_and_deleted_after_a_warning(page, dashboard, runs):
    def more(item):
        page.get_by_role("button", name="More").click()
        page.get_by_role("menuitem", name=item).click()

    page.goto(f"/runs/{runs[0]}/trend")
    expect(page.get_by_role("figure", name="Trend of File").locator(".recharts-line-dot")).to_have_count(3)
    assert_accessible(page)
    number = dashboard.launch(definition([layer("file")], [READ | {"depth": 2}]))
    dashboard.ended(number)
    dashboard.call("POST", "/shares", {"runs": [number]})
    page.goto(f"/runs/{number}")
    more("Rename")
    page.get_by_label("Note", exact=True).fill("Before the firmware update")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("main")).to_contain_text("Before the firmware update")
    more("Pin as baseline")
    expect_state(page, "baseline")
    more("Delete")
    expect(page.get_by_role("dialog")).to_contain_text("1 link will stop opening")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()
    assert dashboard.http.get(f"/runs/{number}").status_code == 404
