"""sysstat's sa files, the forms of sadf, and the clock times of imports."""

import os
import subprocess
from datetime import datetime, timedelta

import pytest

from backend.tests.histories import History, causes, command, document, iso, texts, unpacked
from iostrata_server.formats.pasted import read_text
from iostrata_server.formats.pasted.chosen_time import ChosenTime, amended
from iostrata_server.store.uploads.contents import contents_of

HEADER = "# hostname;interval;timestamp;DEV;tps;rkB/s;wkB/s;dkB/s;areq-sz;aqu-sz;await;%util\n"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return History(unpacked(tmp_path_factory.mktemp("history")), "")


def printed(history, *words):
    environment = os.environ | {"LC_ALL": "C", "TZ": "UTC"}
    return subprocess.run(words, cwd=history.folder, env=environment, capture_output=True, text=True, check=True).stdout


def diagnoses(text, **choice):
    found = contents_of(read_text(amended(text, "", ChosenTime(**choice)))).diagnoses
    return [diagnosis.model_dump() for diagnosis in found]


def test_a_real_file_leads_to_the_slow_disk_and_its_time(history):
    history.check_that_the_sa_file_leads_to_the_slow_disk_and_its_time()


def test_its_devices_do_not_get_this_machines_names_and_what_is_unknown_is_said(history):
    seen = document("inspect", history.folder / "sa")
    names = {device["name"] for device in seen["reports"][0]["devices"]}
    assert {"sda", "md50", "dev253-0", "dev254-0"} <= names
    lacking = texts(seen["diagnoses"][0], "source-lacks")
    assert ("whether reads or writes were slow" in lacking, "cannot be named" in lacking) == (True, True)
    assert len(seen["diagnoses"][0]["gaps"]) == 1


def test_with_lsblk_and_a_time_it_names_the_layer_that_a_live_watch_did(history):
    began_s, ended_s = history.truth["spans"]["slow layer"]
    seen = document("inspect", history.folder / "sa", *history.lsblk, "--from", iso(began_s), "--to", iso(ended_s))
    assert causes(seen["diagnoses"][0])[:1] == history.truth["live"]
    assert "to each request. A request takes" in seen["diagnoses"][0]["causes"][0]["text"]


@pytest.mark.parametrize("form", ["-d -U", "-dh", "-p", "-p -U", "-j", "-x", "-d -T", "-j -T"])
@pytest.mark.parametrize("activities", ["-d", "-A"])
def test_each_form_of_sadf_gives_the_same(history, form, activities):
    plain = read_text(printed(history, "sadf", "-d", "sa", "--", "-d"))
    text = printed(history, "sadf", *form.split(), "sa", "--", activities)
    if (form, activities) == ("-dh", "-A"):  # all activities are on one line, with nothing to tell where each ends
        assert "sadf -d FILE -- -d" in read_text(text).problems[-1].message
        return
    (item,), (expected,) = (contents_of(reading).items for reading in (read_text(text), plain))
    awaits = [{device.name: device.values.get("await") for device in own.stretch.devices} for own in (item, expected)]
    assert (awaits[0], item.hosts, item.stretch.moments) == (awaits[1], ["lab"], expected.stretch.moments)
    assert item.stretch.clock.local_ms == expected.stretch.clock.local_ms
    assert read_text(text).problems == []


def test_sar_has_its_times_and_no_zone(history):
    found = diagnoses(printed(history, "sar", "-d", "-f", "sa"))
    (slow,) = (diagnosis for diagnosis in found if ["slow-spell", "/dev/sda"] in causes(diagnosis))
    assert (slow["clock"]["zone"], "UTC" in slow["causes"][-1]["text"]) == (None, False)
    assert slow["period"].endswith("in a zone that the text does not name")


def test_what_sadf_cannot_read_is_refused_with_the_cause_and_a_file_cut_off_is_read(history, tmp_path):
    data, file = (history.folder / "sa").read_bytes(), tmp_path / "sa"
    file.write_bytes(data[:-100])
    assert document("inspect", file)["diagnoses"]
    file.write_bytes(data[:2] + bytes(1000))
    assert "sadf cannot read this sa file" in command("inspect", file).output
    for words in (["-d", "sa"], ["-r", "sa", "--", "-d"], ["-j", "sa"]):
        assert "sadf -d FILE -- -d" in read_text(printed(history, "sadf", *words)).problems[-1].message


def day(slow_ms=30, zone=" UTC", missing=range(0)):
    """Eight like disks, every ten minutes. sdc is slow from 03:00 to 03:20."""
    rows = []
    for step in (step for step in range(1, 144) if step not in missing):
        stamp = datetime.fromisoformat("2027-01-03") + timedelta(minutes=10 * step)
        for letter in "abcdefgh":
            await_ms = slow_ms if letter == "c" and step in (19, 20) else 2
            rows.append(f"db1;600;{stamp}{zone};sd{letter};100;400;400;0;8;{await_ms / 10};{await_ms};20\n")
    return HEADER + "".join(rows)


@pytest.mark.parametrize("choice", [{}, {"at": "03:10"}, {"since": "2:00", "until": "2027-01-03T05:00+01:00"}])
def test_a_day_leads_to_the_one_slow_disk_of_eight_with_or_without_a_time(choice):
    (diagnosis,) = diagnoses(day(), **choice)
    assert {device for _, device in causes(diagnosis)} == {"/dev/sdc"}
    said = "From 03:00:00 to 03:20:00 UTC, /dev/sdc took 30 ms for each request, against its usual 2 ms."
    assert texts(diagnosis, "slow-spell") == said


@pytest.mark.parametrize(("text", "choice"), [(day(2), {}), (day(), {"at": "14:00"})], ids=["day", "afternoon"])
def test_a_healthy_time_has_no_cause(text, choice):
    (diagnosis,) = diagnoses(text, **choice)
    assert (diagnosis["causes"], bool(texts(diagnosis, "no-cause"))) == ([], True)


@pytest.mark.parametrize(
    ("text", "at", "cause"),
    [
        (
            day(missing=range(60, 70)),
            "10:30",
            "Nothing was recorded around 10:30. The tables run from 2027-01-03 00:00",
        ),
        (day(), "2027-01-09 03:10", "Nothing was recorded"),
        (day(zone=""), "03:10Z", "does not give its offset"),
        (day(), "teatime", "is not a time"),
        ("Device r/s w/s rkB/s wkB/s\nsda 1.00 1.00 4.00 4.00\n", "03:10", "no tables with timestamps"),
    ],
    ids=["gap", "later", "no-zone", "no-time", "untimed"],
)
def test_a_time_that_cannot_be_read_is_refused(text, at, cause):
    reading = read_text(amended(text, "", ChosenTime(at)))
    assert (reading.usable, cause in reading.problems[-1].message) == (False, True), reading.problems


def test_a_gap_has_no_means_and_no_line_across_it():
    contents = contents_of(read_text(day(missing=range(60, 70))))
    stretch, (diagnosis,) = contents.items[0].stretch, contents.diagnoses
    awaits = stretch.devices[0].over_time["await"]
    assert [at / 3600 for at, mean in zip(stretch.moments, awaits, strict=True) if mean is None] == [
        pytest.approx(32 / 3)
    ]
    assert "Nothing was recorded from 09:50:00 to 11:30:00 UTC" in texts(diagnosis.model_dump(), "gap")


@pytest.mark.parametrize(
    ("stamp", "period"),
    [
        ("2027-01-03T03:10:0{}+0530", "2027-01-03 03:10:00 to 03:10:03 UTC+05:30"),
        ("179894580{}", "2027-01-03 03:10:00 to 03:10:03 UTC"),
        ("Sun Jan  3 03:10:0{} IST 2027", "03:10:00 to 03:10:03 IST"),
        ("01/03/27 03:10:0{} PM", "15:10:00 to 15:10:03, in a zone that the text does not name"),
    ],
)
def test_iostats_timestamps_give_only_the_date_and_zone_that_they_have(stamp, period):
    table = "\nDevice r/s w/s rkB/s wkB/s r_await w_await\nsda 100.00 0.00 400.00 0.00 1.00 0.00\n\n"
    (diagnosis,) = diagnoses("".join(stamp.format(second) + table for second in (1, 2, 3)))
    assert diagnosis["period"] == period


def test_an_import_keeps_its_chosen_time_through_a_bundle_and_the_choice_can_be_undone(history, server, tmp_path):
    began_s, ended_s = history.truth["spans"]["slow disk"]
    chosen = ["--from", iso(began_s), "--to", iso(ended_s), *map(str, history.lsblk)]
    imported = server.command("import", str(history.folder / "sa"), *chosen, "--json")
    assert imported.returncode == 0, imported.stderr
    run = server.get("/runs")["runs"][0]["id"]
    (before, *_) = server.get(f"/runs/{run}/result")["diagnoses"]
    assert causes(before)[0] == ["slow-layer", history.truth["slow disk"]]

    assert server.command("export", str(run), "-o", str(tmp_path / "run.zip")).returncode == 0
    server.call("DELETE", f"/runs/{run}")
    run = server.http.post("/bundles", content=(tmp_path / "run.zip").read_bytes()).json()["id"]
    assert server.get(f"/runs/{run}/result")["diagnoses"][0] == before

    (file,) = server.get(f"/runs/{run}/import")["files"]
    whole = server.call("POST", f"/uploads/{file['digest']}/amended", {"at": ""})["contents"]
    assert (whole["chosen_time"], whole["items"][0]["stretch"]["tables"] > 40) == (None, True)
    refused = server.http.post(f"/uploads/{file['digest']}/amended", json={"until": "03:00"})
    assert refused.status_code == 422
