"""`iostrata diagnose --prometheus`, on what real tools recorded and on made-up series."""

import json
import socket

import pytest

from backend.tests.histories import History, causes, command, document, iso, serving, span_of, texts, unpacked

NIGHT = 1_700_000_000


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = unpacked(tmp_path_factory.mktemp("history"))
    return folder, json.loads((folder / "samples.json").read_text())


@pytest.fixture(scope="module")
def history(samples):
    with serving(samples[1]) as url:
        yield History(samples[0], url)


def test_it_names_the_layer_that_a_live_watch_did(history):
    history.check_that_prometheus_names_the_layer_that_the_watch_did()


@pytest.mark.parametrize("span", ["healthy", "renumbered"])
def test_a_healthy_time_has_no_cause_under_either_dm_number(history, span):
    diagnosis = history.diagnosed(span, "/dev/data/db", *history.lsblk)
    assert (diagnosis["causes"], diagnosis["layers"][0]["device"]) == ([], "/dev/mapper/data-db")
    assert diagnosis["layers"][0]["read"]["iops"] == pytest.approx(40, rel=0.3)


def test_labels_give_part_of_the_tree_and_the_rest_is_said_to_be_unknown(history):
    diagnosis = history.diagnosed("slow layer", "/srv/db")
    assert [layer["device"] for layer in diagnosis["layers"]][1:3] == ["/dev/mapper/data-db", "/dev/mapper/middle"]
    assert "/dev/mapper/middle or beneath it" in texts(diagnosis, "where-time-goes")
    assert "--lsblk" in texts(diagnosis, "source-lacks")
    assert not texts(diagnosis, "no-cause")
    lower = history.diagnosed("healthy", "/dev/mapper/secure")["layers"]
    assert {layer["id"]: layer["on"] for layer in lower if layer["on"]} == {"secure": ["md50"], "md50": ["vdb", "vdc"]}


def test_a_slow_disk_and_a_scrub_are_named(history):
    assert ["slow-layer", history.truth["slow disk"]] in causes(history.diagnosed("slow disk"))
    scrubbed = history.diagnosed("all", "/srv/db", *history.lsblk)
    assert texts(scrubbed, "syncing").startswith("/dev/md50 was being scrubbed from ")
    assert causes(scrubbed)[0] == ["slow-spell", "/dev/mapper/middle"]
    assert "some task waited for I/O" in texts(scrubbed, "pressure")


def test_a_saved_bundle_gives_the_same_run_with_its_times_and_its_gap(history, server, tmp_path):
    alone = history.diagnosed("all", "/srv/db", *history.lsblk, "--save", tmp_path / "night.zip")
    run = server.http.post("/bundles", content=(tmp_path / "night.zip").read_bytes()).json()["id"]
    (kept,) = server.get(f"/runs/{run}/result")["diagnoses"]
    assert (causes(kept), kept["period"], texts(kept, "gap")) == (causes(alone), alone["period"], texts(alone, "gap"))
    markdown = server.command("export", str(run), "-o", str(tmp_path / "night.md"))
    assert markdown.returncode == 0, markdown.stderr
    assert alone["period"] in (tmp_path / "night.md").read_text().replace("\\", "")


def test_a_prefix_and_a_password_are_used_and_the_password_is_never_shown(samples):
    with serving(samples[1], "/monitoring", "me:p@ss/word") as url:

        def asked(login, path):
            return command(*History(samples[0], url.replace("//", f"//{login}@") + path).asking("healthy"))

        assert asked("me:p%40ss%2Fword", "/monitoring/graph?g0.expr=up").exit_code == 0
        wrong, elsewhere = asked("me:secret", "/monitoring"), asked("me:p%40ss%2Fword", "")
    assert ("refused access (401)" in wrong.output, "secret" in wrong.output) == (True, False)
    assert ("path prefix" in elsewhere.output, "word" in elsewhere.output) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--instance", "db9"], "no instance “db9”. There is: lab:9100"),
        (["--from", iso(NIGHT), "--to", iso(NIGHT + 600)], "no disk series"),
        (["--from", iso(NIGHT)], "at most 30"),
        (["/mnt/data"], "do not show which device holds /mnt/data"),
        (["/dev/sdz"], "/dev/sdz has no disk series"),
        (["srv"], "whole path"),
        (["--lsblk", __file__], "has no tree of devices"),
        (["--prometheus", "ftp://127.0.0.1"], "needs an address"),
        (["--save", "/dev/null"], "not a plain file"),
    ],
)
def test_a_refusal_names_its_cause(history, arguments, cause):
    refused = command(*history.asking("healthy"), *arguments)
    assert (refused.exit_code, cause in refused.output) == (1, True), refused.output


def test_a_server_that_is_away_is_said_to_be(history):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = command(*history.asking("healthy"), "--prometheus", f"127.0.0.1:{closed.getsockname()[1]}")
    assert "No answer from http://127.0.0.1" in refused.output


def made_up(scrapes, instance="db1:9100", job="node"):
    """Each scrape is its second of the night, and by metric and labels, the values."""
    found = {}
    for at, values in scrapes:
        for (metric, *labels), value in (values | {("up",): 1}).items():
            key = json.dumps({"__name__": metric, "instance": instance, "job": job, **dict(labels)})
            found.setdefault(key, []).append([NIGHT + at, str(value)])
    return [{"metric": json.loads(key), "values": values} for key, values in found.items()]


def disk(name, reads, waited_s, in_flight=0, serial=None):
    device = ("device", name)
    return {
        ("node_disk_reads_completed_total", device): reads,
        ("node_disk_read_bytes_total", device): 4096 * reads,
        ("node_disk_read_time_seconds_total", device): waited_s,
        ("node_disk_io_now", device): in_flight,
        ("node_disk_info", device, ("serial", serial or name)): 1,
    }


def steady(seconds, slow=range(0), slow_ms=40):
    """100 reads a second, of 1 ms."""
    for at in seconds:
        slow_s = len(range(slow.start, min(at, slow.stop)))
        yield at, disk("sda", 100 * at + 1, (at + (slow_ms - 1) * slow_s) / 10)


def diagnosed(samples, from_s, to_s, *arguments, instance="db1:9100"):
    with serving(samples) as url:
        times = "--from", iso(NIGHT + from_s), "--to", iso(NIGHT + to_s)
        return document("diagnose", "--prometheus", url, "--instance", instance, *times, *arguments)


def reading(diagnosis):
    return round(diagnosis["layers"][0]["read"]["iops"]), round(diagnosis["layers"][0]["read"]["await_us"])


def test_two_weeks_stay_within_the_limit_on_points_and_lead_to_the_slow_hour():
    weeks, hour = 14 * 86400, range(500_000, 503_600)
    diagnosis = diagnosed(made_up(steady(range(0, weeks, 120), hour)), 0, weeks)
    assert causes(diagnosis) == [["slow-spell", "/dev/sda"]]
    assert span_of(diagnosis, diagnosis["causes"][0]["figures"]) == pytest.approx(
        [NIGHT + hour.start, NIGHT + hour.stop], abs=840
    )
    assert (diagnosis["gaps"], diagnosis["causes"][0]["text"][:12]) == ([], "From 2023-11")


def test_a_time_that_is_slow_throughout_is_set_against_the_day_before():
    samples = made_up(steady(range(0, 40_000, 60), range(36_000, 40_000), 20))
    (cause,) = diagnosed(samples, 37_020, 37_620)["causes"]
    assert "took 20 ms for each read, against its usual 1 ms" in cause["text"]


def test_a_spell_that_hovers_at_five_times_the_usual_is_one_spell():
    awaits_ms = [12] * 12 + [62, 55, 63, 54, 58, 61] + [12] * 12
    scrapes = [(15 * at, disk("sda", 1500 * at + 1, 1.5 * sum(awaits_ms[:at]))) for at in range(len(awaits_ms) + 1)]
    (cause,) = diagnosed(made_up(scrapes), 0, 450)["causes"]
    assert (cause["figures"]["start_s"], cause["figures"]["seconds"]) == (180, 90)


def test_a_reboot_that_swaps_two_disks_letters_is_a_gap_and_mixes_nothing_up():
    def scrape(at, booted, quick, slow):
        up_s = at - booted
        disks = disk(quick, 100 * up_s, up_s / 10, serial="A") | disk(slow, 10 * up_s, up_s / 20, serial="B")
        return at, disks | {("node_boot_time_seconds",): NIGHT + booted}

    scrapes = [scrape(at, -20, "sdb", "sda") for at in range(0, 61, 15)]
    # So soon after, and with more requests than before, only the boot time tells.
    scrapes += [scrape(at, 61, "sda", "sdb") for at in range(90, 200, 15)]
    diagnosis = diagnosed(made_up(scrapes), 0, 195, "/dev/sda")
    assert (reading(diagnosis), diagnosis["gaps"]) == ((100, 1000), [{"start_s": 60, "seconds": 30}])


def test_counters_that_are_reset_or_wrap_give_no_false_figures():
    wrapping = [
        (at, disk("sda", 100 * at + 1, (2**32 / 1000 - 5 + at / 10) % (2**32 / 1000))) for at in range(0, 121, 15)
    ]
    diagnosis = diagnosed(made_up(wrapping), 0, 120)
    assert (reading(diagnosis), diagnosis["gaps"]) == ((100, 1000), [])
    reset = [(at, disk("sda", 100 * (at % 70) + 1, at % 70 / 10)) for at in range(0, 121, 15)]
    assert reading(diagnosed(made_up(reset), 0, 120)) == (100, 1000)


def test_one_failed_scrape_is_no_gap_and_an_end_without_scrapes_is_said():
    diagnosis = diagnosed(made_up(steady([0, 15, 30, 60, 75, 90])), 0, 900)
    assert (diagnosis["gaps"], diagnosis["seconds"]) == ([], 90)
    assert "has nothing from 22:14:50 to 22:28:20 UTC" in texts(diagnosis, "source-lacks")


def test_a_request_that_one_scrape_catches_is_no_stall_and_one_that_stays_is():
    def stalls(in_flight):
        scrapes = [(15 * at, disk("sda", 1000 * min(at, 3) + 1, min(at, 3), own)) for at, own in enumerate(in_flight)]
        return texts(diagnosed(made_up(scrapes), 0, 15 * len(in_flight)), "stalled")

    assert not stalls([0, 0, 0, 0, 0, 1, 0, 0])
    assert "completed none for at least 45 s, from 22:14:20 UTC" in stalls([0, 0, 0, 0, 8, 8, 8, 8])


def test_an_instance_stays_text_and_two_jobs_that_scrape_it_are_not_added_up():
    name = 'a"} or up{b=\\"é.*'
    samples = [*made_up(steady(range(0, 121, 15)), name), *made_up(steady(range(5, 121, 60)), name, "other")]
    assert reading(diagnosed([*samples, *made_up(steady([0, 15]))], 0, 120, instance=name)) == (100, 1000)
