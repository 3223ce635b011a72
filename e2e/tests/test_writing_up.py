"""From results to a review, on a scripted host."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from backend.tests.made_up import fio_text
from backend.tests.scripted import ScriptedHost
from e2e.definitions import READ, chain, definition, disks, layer
from e2e.instance import Dashboard
from e2e.pages import assert_accessible, assert_link_and_exports_agree, region, shared_url, unfold


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


@pytest.fixture
def host(dashboard, request):
    return ScriptedHost(dashboard, re.sub("[^a-z]", "", request.node.name)[-20:])


@pytest.mark.parametrize("width", [1280, 390])
def test_the_stack_has_each_layers_cost_and_six_disks_fit(page, host, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/runs/{host.measure(3000, stripes=6)}")
    diagram = region(page, "Stack diagram")
    expect(diagram.locator(".layer-node", has_text="Striped LV")).to_contain_text("−50.0%, worse")
    expect(diagram.locator(".layer-node", has_text="Disk (d1)")).to_contain_text("1,002 IOPS")
    page.wait_for_function("box => box.scrollWidth <= box.clientWidth + 1", arg=diagram.element_handle())
    assert_accessible(page)


def test_samples_open_on_labelled_trials_and_a_chart_can_be_enlarged(page, host):
    page.goto(f"/runs/{host.measure(1000)}?tab=samples")
    iops, awaits = (page.get_by_role("figure", name=name, exact=True) for name in ("IOPS", "Await"))
    expect(iops.locator("[data-trial]")).to_have_count(16)  # with each round's control
    assert iops.bounding_box()["width"] > 2 * awaits.bounding_box()["width"]
    page.get_by_role("button", name="Enlarge: Await").click()
    page.reload()
    expect(page.get_by_role("button", name="Shrink: Await")).to_be_visible()
    page.get_by_label("Window").select_option("Round 2")
    expect(awaits.locator("[data-trial]")).to_have_count(4)
    expect(awaits.locator("[data-trial]").first).to_contain_text(re.compile("^Disk.*read$"))


def test_runs_and_their_comparison_go_under_one_link_with_a_conclusion(page, host):
    before, after = host.measure(1000), host.measure(1500)
    page.goto(f"/?picked={before}-{after}")
    page.get_by_role("link", name="Write up").click()
    page.get_by_label("Title").fill("Wider stripes")
    page.get_by_label("Conclusion").fill("Use <b>these</b>.")
    for number in (before, after):
        page.get_by_placeholder("Name, tag or number").fill(f"#{number}")
        page.get_by_role("option", name=re.compile(f"^{number}:")).click()
    page.get_by_role("button", name="Add their comparison").click()
    page.get_by_role("button", name="Move part 3 up").click()
    page.reload()
    expect(page.get_by_label("Title")).to_have_value("Wider stripes")
    expect(region(page, "Part 2")).to_contain_text(f"Run {after} is better than run {before}")
    assert_accessible(page)
    page.goto(f"/write-up?parts={after}")
    expect(page.get_by_label("Conclusion")).to_be_empty()
    page.go_back()
    expect(page.get_by_label("Conclusion")).to_have_value("Use <b>these</b>.")

    url = shared_url(page)
    page.context.clear_cookies()
    page.goto(url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Wider stripes")
    expect(region(page, "Conclusion")).to_have_text("Use <b>these</b>.")
    expect(region(unfold(region(page, "Part 1")), "What was measured")).to_contain_text("gives 1,002 IOPS")
    expect(region(unfold(region(page, "Part 3")), "Run file")).to_contain_text("striped_lv")
    assert_accessible(page)


def test_a_run_in_progress_is_shared_and_its_page_follows_it(page, dashboard, host):
    number = dashboard.launch(definition(disks(1), [READ], host=host.name, bindings={"d1": "/dev/d1"}, rounds=3))
    page.goto(f"/runs/{number}")
    page.goto(shared_url(page))
    expect(page.get_by_text("The page follows it until it ends.")).to_be_visible()
    host.perform(number, lambda layers: 800, top="d1")
    expect(region(page, "Findings")).to_contain_text("802 IOPS")
    expect(page.get_by_text("has not ended")).to_be_hidden()
    expect(unfold(page).get_by_role("columnheader", name="Trials")).to_be_visible()
    expect(page.get_by_role("columnheader", name="Verdict")).to_have_count(0)


def test_a_pinned_import_is_offered_as_a_base(page, dashboard, host):
    number = host.measure(1000)
    digest = dashboard.http.post("/uploads", content=fio_text(500)).json()["digest"]
    old = dashboard.call("POST", "/imports", {"name": "Last year", "files": [{"name": "old", "digest": digest}]})["id"]
    dashboard.call("PATCH", f"/runs/{old}", {"baseline": True})
    page.goto(f"/runs/{number}")
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("menuitem", name="Last year").click()
    expect(page).to_have_url(re.compile(f"base={old}"))


def test_a_sweeps_link_and_exports_agree_with_its_page(page, dashboard, host):
    number = host.measure(
        1000, sweep={"axes": [{"layers": ["lv"], "setting": "stripe_size_bytes", "values": ["16k", "64k"]}]}, rounds=2
    )
    assert_link_and_exports_agree(page, dashboard, number)
    expect(region(unfold(page), "What was measured")).to_contain_text("stripe size 16 KiB")


def test_eight_variants_names_do_not_print_over_each_other(page, host):
    def striped(name):
        return {"name": name, "layers": chain(disks(2), "volume_group", layer("striped_lv", "lv"))}

    names = [f"encrypted thin raid{number}" for number in range(8)]
    run_id = host.measure(
        1000, topology=striped(names[0]), sweep={"alternatives": list(map(striped, names[1:]))}, rounds=1
    )
    page.goto(f"/runs/{run_id}")
    labels = page.get_by_role("figure", name="Sweep chart of read").locator("text", has_text="encrypted")
    expect(labels).to_have_text(names)
    # Slanted lines of text clear each other if they begin a line's height apart.
    places = labels.evaluate_all("all => all.map((text) => [+text.getAttribute('x'), text.getAttribute('transform')])")
    assert all("rotate(-50" in turned for _, turned in places)
    assert min(after[0] - before[0] for before, after in pairwise(places)) > 20


def test_layouts_are_ticked_and_need_no_yaml(page, host):
    page.goto(f"/launch?template=choose-layout&host={host.name}")
    page.get_by_role("button", name="Take free devices in order").click()
    summary = region(page, "Before you launch")
    expect(summary).to_contain_text("3, on 3 stacks")
    page.get_by_label("Plain raid10").uncheck()
    page.get_by_label("Encrypted, thin raid6").check()
    page.get_by_label("Thin raid5", exact=True).check()
    expect(summary).to_contain_text(re.compile("4, on 4 stacks.*until it is settled"))
    expect(region(page, "Stack diagram")).to_contain_text("md raid5")
    assert_accessible(page)
    for name in ("Plain raid5", "Plain raid6", "Encrypted, thin raid6"):
        page.get_by_label(name).uncheck()
    expect(page.get_by_text("Choose at least two layouts.")).to_be_visible()
    expect(page.get_by_role("button", name="Launch", exact=True)).to_be_disabled()
    page.complaints.clear()  # the browser logs the refusal


def test_a_host_is_retired_on_its_page_and_its_runs_stay(page, dashboard, host):
    number = host.measure(1000)
    page.goto(f"/hosts/{dashboard.host(host.name)['id']}")
    page.get_by_role("button", name="Retire").click()
    page.get_by_role("dialog").get_by_role("button", name="Retire").click()
    page.wait_for_url("**/hosts")
    expect(page.get_by_role("link", name=host.name)).to_have_count(0)
    assert_link_and_exports_agree(page, dashboard, number)


@pytest.mark.parametrize("title", ["Share", "Add rounds"])
def test_a_dialog_that_a_double_click_opens_stays_open(page, host, title):
    page.goto(f"/runs/{host.measure(1000, rounds=1)}")
    page.get_by_role("button", name=title).click()
    dialog = page.get_by_role("dialog", name=title)
    dialog.wait_for()
    page.mouse.move(5, 5)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.wait_for_timeout(500)  # longer than it takes to fade
    expect(dialog).to_be_visible()
    page.mouse.click(5, 5)
    expect(dialog).to_be_hidden()


def test_two_people_annotate_one_run_and_neither_loses_words(page, dashboard, host):
    path = f"/runs/{host.measure(1000)}"

    def open_labels():
        page.goto(path)
        page.get_by_role("button", name="More").click()
        page.get_by_role("menuitem", name="Rename").click()

    open_labels()
    page.get_by_label("Note").fill("Mine")
    dashboard.call("PATCH", path, {"name": "Their name", "note": "Theirs"})
    page.get_by_role("button", name="Save", exact=True).click()
    warning = page.get_by_role("dialog").get_by_role("alert")
    expect(warning).to_contain_text("Theirs")
    page.complaints.clear()  # the browser logs the refusal
    assert_accessible(page)
    assert dashboard.get(path)["note"] == "Theirs"
    open_labels()
    expect(warning).to_contain_text("Theirs")
    page.get_by_role("button", name="Save, and replace their note").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert [dashboard.get(path)[key] for key in ("name", "note")] == ["Their name", "Mine"]

    open_labels()
    page.get_by_label("Note").fill("Second thoughts")
    page.get_by_role("button", name="Discard changes").click()
    open_labels()
    expect(page.get_by_label("Note")).to_have_value("Mine")


def test_a_change_of_parts_takes_the_words_along_and_overwrites_no_others(page, host):
    first, second = host.measure(1000, rounds=1), host.measure(1500, rounds=1)
    conclusion = page.get_by_label("Conclusion")

    def add_the_second():
        page.get_by_placeholder("Name, tag or number").fill(f"#{second}")
        page.get_by_role("option", name=re.compile(f"^{second}:")).click()
        page.get_by_role("button", name="Add the run").click()
        expect(region(page, "Part 2")).to_be_visible()

    page.goto(f"/write-up?parts={first}")
    conclusion.fill("Of one run")
    add_the_second()
    expect(conclusion).to_have_value("Of one run")
    conclusion.fill("Of both")
    both = page.url

    page.goto(f"/write-up?parts={first}")
    conclusion.fill("Of the first")
    add_the_second()
    expect(page).to_have_url(both)
    expect(conclusion).to_have_value("Of both")
    page.go_back()
    expect(conclusion).to_have_value("Of the first")
