"""On md raid10, dm-crypt, LVM and XFS, planted faults are named at the right device, and no other is blamed."""

import json
from contextlib import contextmanager, nullcontext
from statistics import median

import pytest
from playwright.sync_api import expect

from e2e.lab_tests.test_diagnosis import DEVICES, tracing_a_load
from e2e.lab_tests.watching import DATABASE, KEY, LIGHT, READS, Seen, deep_stack
from e2e.pages import assert_accessible, region


@pytest.fixture(scope="module")
def standing(request, guest):
    with deep_stack(guest) if request.config.getoption("record") else nullcontext():
        yield


@pytest.fixture
def deep(standing, watcher):
    return watcher


@contextmanager
def stalling(watcher, device):
    """One request in fifty falls on a stretch of the device that holds it for 400 ms."""
    watcher.sh(f"""
        dmsetup table {device} >/run/table; read -r _ sectors _ lower offset _ </run/table
        for ((at = 0; at < sectors; at += 3200)); do
            ((at + 3200 <= sectors && at >= 16000 && at < 128000)) || {{ echo $at $((sectors - at < 3200 ? sectors - at : 3200)) linear $lower $((offset + at)); continue; }}
            echo $at 64 delay $lower $((offset + at)) 400; echo $((at + 64)) 3136 linear $lower $((offset + at + 64))
        done | dmsetup reload {device}; dmsetup resume --nolockfs {device}; udevadm settle
    """)
    try:
        yield
    finally:
        watcher.sh(f"dmsetup reload {device} /run/table; dmsetup resume --nolockfs {device}; udevadm settle")


def test_it_is_found_whole_and_nothing_is_blamed(deep):
    seen = deep.watch("/srv/db", LIGHT, DATABASE)
    assert [(layer["kind"], layer["device"]) for layer in seen.layers.values()] == [
        ("filesystem", "/srv/db"),
        ("delay", "/dev/mapper/top"),
        ("linear_lv", "/dev/mapper/data-db"),
        ("delay", "/dev/mapper/middle"),
        ("crypt", "/dev/mapper/secure"),
        ("delay", "/dev/mapper/bottom"),
        ("mdraid", "/dev/md50"),
        *(("disk", f"/dev/vd{letter}") for letter in "bcde"),
    ]
    assert seen.layers["/dev/mapper/secure"]["settings"]["cipher"] == "aes-xts-plain64"
    assert KEY[:12] not in str(seen.document)
    assert seen.layers["/dev/mapper/top"]["read"]["iops"] == pytest.approx(40, rel=0.3)
    assert seen.blamed == set()
    assert "app.service" in seen.one("issuers")["text"]


@pytest.mark.parametrize("place", ["bottom", "middle", "top"])
def test_a_delay_is_named(deep, place):
    with deep.delayed(place, 80, 80):
        seen = deep.watch("/srv/db", LIGHT, DATABASE)
    assert seen.blamed == {("slow-layer", f"/dev/mapper/{place}")}
    assert seen.named("where-time-goes") == {("where-time-goes", f"/dev/mapper/{place}")}
    assert 75_000 < seen.layers[f"/dev/mapper/{place}"]["read"]["own_us"] < 120_000


def test_no_moment_of_a_light_load_blames_a_layer_that_adds_nothing(deep):
    """With 30 requests a moment, those in flight at its ends are a tenth of it."""
    with deep.delayed("middle", 50, 50):
        seen = deep.watch("/srv/db", LIGHT, DATABASE, seconds=60)
    middle, *innocent = (seen.layers[f"/dev/mapper/{name}"]["id"] for name in ("middle", "top", "data-db"))
    for moments in seen.document["over_time"].values():
        timed = [moment for moment in moments if moment["await_us"]]
        assert len(timed) >= 0.8 * len(moments) >= 16
        for moment in timed:
            steps = {step["layer"]: step["us"] for step in moment["steps"]}
            assert sum(steps.values()) == pytest.approx(moment["await_us"])
            assert steps.keys().isdisjoint(innocent), moment
            assert moment["text"].endswith("is spent in /dev/mapper/middle."), moment
            assert steps[middle] > 0.8 * moment["await_us"], moment
        assert 50_000 < median(moment["await_us"] for moment in timed) < 65_000


def test_a_delay_of_writes_alone_leaves_reads_clear(deep):
    with deep.delayed("middle", 0, 80):
        seen = deep.watch("/srv/db", LIGHT, DATABASE)
    assert seen.blamed == {("slow-layer", "/dev/mapper/middle")}
    assert list(seen.one("slow-layer")["figures"]) == ["write_own_us"]


def test_a_plain_user_finds_the_delay_without_the_tables(deep):
    with deep.delayed("middle", 80, 80), deep.application(DATABASE, LIGHT):
        seen = deep.diagnose("/srv/db", user="setpriv --reuid=nobody --regid=nogroup --clear-groups")
    assert seen.blamed == {("slow-layer", "/dev/mapper/middle")}
    assert "need root" in seen.one("not-seen")["text"]


def test_a_busy_sibling_is_named(deep):
    with deep.application("/dev/data/logs", "--rw=randwrite --iodepth=32", unit="logger"):
        seen = deep.watch("/srv/db", READS, DATABASE)
    assert seen.blamed == {("contention", "/dev/mapper/data-logs")}


def test_a_cap_of_the_applications_cgroup_is_named(deep):
    # systemd puts the cap on the device beneath the one that it is given, if there is just one.
    cap = "-p 'IOReadIOPSMax=/dev/mapper/top 50'"
    with deep.application(DATABASE, "--rw=randread --iodepth=8", properties=cap):
        seen = deep.diagnose("/srv/db")
    finding = seen.one("cgroup-cap")
    assert (finding["device"], finding["figures"]["limit"], seen.blamed) == ("/dev/mapper/data-db", 50, set())
    assert "/system.slice/app.service" in finding["text"]


def test_saturated_disks_are_no_layers_fault(deep):
    seen = deep.watch("/srv/db", "--rw=randwrite --iodepth=64", DATABASE)
    assert seen.blamed == set()
    assert seen.all("saturated")
    assert all(device.startswith("/dev/vd") for _, device in seen.named("saturated"))


def test_an_idle_stack_cannot_be_judged(deep):
    seen = deep.diagnose("/srv/db", seconds=3)
    assert (len(seen.all("cannot-tell")), seen.all("where-time-goes"), seen.blamed) == (1, [], set())


def test_probes_go_only_where_allowed_and_expect_the_applications_traffic(lab, deep):
    allowing = lab.changed("iostrata-worker allow read-only /dev/md50 /dev/vd[b-e]", "")
    with allowing, deep.application(DATABASE, READS):
        seen = deep.diagnose("/srv/db", flags="--probe")
    probed = [device for device, layer in seen.layers.items() if layer["probe"] and layer["probe"]["reads"]]
    assert (probed, seen.blamed) == (DEVICES[5:], set())
    assert "allow read-only" in seen.one("not-probed")["text"]


def test_a_stall_of_one_in_fifty_is_in_that_layers_p99_and_those_above(lab, deep):
    load = "--rw=randread --iodepth=16 --rate_iops=150 --rate_process=poisson --offset=16M"
    with tracing_a_load(lab), stalling(deep, "middle"), deep.application(DEVICES[0], load):
        seen = deep.diagnose("/srv/db", seconds=25, flags="--tail")
    stalled = {device: seen.layers[device]["read"]["p99_us"] > 390_000 for device in DEVICES}
    assert stalled == {device: device in DEVICES[:3] for device in DEVICES}
    assert seen.named("long-tail") == {("long-tail", "/dev/mapper/middle")}


def words_and_figures(document):
    figures = []
    return json.loads(json.dumps(document), parse_float=lambda text: figures.append(float(text))), figures


def test_a_saved_bundle_opens_on_a_page_and_pasted_text_gives_the_same_answer(lab, deep, page):
    with deep.delayed("middle", 80, 80), deep.application(DATABASE, LIGHT):
        seen = deep.diagnose("/srv/db")
        text = lab.printed("lsblk; iostat -x 2 4")
    imported = lab.dashboard.http.post("/bundles", content=deep.last_bundle).raise_for_status().json()
    (stored,) = lab.dashboard.get(f"/runs/{imported['id']}/result")["diagnoses"]
    # The dashboard keeps each second's length in whole microseconds.
    (words, figures), (own_words, own_figures) = map(words_and_figures, (stored, seen.document))
    assert (words, figures) == (own_words, pytest.approx(own_figures, rel=1e-5))
    pasted, *_ = lab.dashboard.http.post("/uploads", content=text).json()["contents"]["diagnoses"]
    assert Seen(pasted).blamed == seen.blamed == {("slow-layer", "/dev/mapper/middle")}
    assert Seen(pasted).layers.keys() == seen.layers.keys()

    page.goto(f"/runs/{imported['id']}")
    expect(region(page, "Findings")).to_contain_text("is spent in /dev/mapper/middle")
    expect(page.get_by_role("figure", name="Reads over time")).to_contain_text("/dev/mapper/middle")
    assert_accessible(page)
