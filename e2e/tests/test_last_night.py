"""A real sa file is dropped on the Import page, and leads to its slow layer."""

from playwright.sync_api import expect

from backend.tests.histories import History, iso, unpacked
from e2e.pages import assert_accessible


def test_from_an_sa_file_to_the_layer_that_was_slow_at_a_time(page, tmp_path):
    history = History(unpacked(tmp_path), "")
    page.goto("/import")
    page.get_by_label("Files").set_input_files(tmp_path / "sa")
    expect(page.get_by_text("/dev/sda took").first).to_be_visible()
    expect(page.get_by_text("Time (UTC+0").first).to_be_visible()

    began_s, ended_s = history.truth["spans"]["slow layer"]
    page.get_by_label("Slow at, or from").fill(iso(began_s))
    page.get_by_label("To", exact=True).fill(iso(ended_s))
    page.get_by_label("That host's lsblk").fill((tmp_path / "lsblk.txt").read_text())
    page.get_by_role("button", name="Read it again").click()
    expect(page.get_by_text("/dev/mapper/middle adds").first).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="Read all of it").click()
    expect(page.get_by_text("Only the time")).to_be_hidden()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Nothing was recorded from").first).to_be_visible()
    expect(page.locator(".recharts-reference-area-rect[stroke-dasharray]").first).to_be_attached()
