"""Text as it really arrives: retyped, quoted, cut off or not text at all."""

import gzip
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from iostrata_server.analysis.checks.pasted import checks_of, device_read_share
from iostrata_server.cli import app
from iostrata_server.formats.pasted import MOST_BYTES, average_devices, read_bytes, read_text, split_lines

TEXTS = {path.name: path.read_text() for path in sorted((Path(__file__).parent / "pasted").iterdir())} | {
    "job-file": "[global]\nbs=8k\nsize=1g\n[a]\nrw=randrw\nrwmixread=70\n[b]\nstonewall\nbssplit=4k/60:8k/\n",
    "command": "$ fio --name=a --rw=randread \\\n  --bs 16k --iodepth=4 --numjobs=2 --size=64m\n",
}
PROGRESS = "Jobs: 1 (f=1): [r(1)][50.0%][r=400KiB/s][r=100 IOPS][eta 00m:01s]\r"
CHANGES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order-mark": lambda text: "\ufeff" + text,
    "quoted": lambda text: re.sub(r"(?m)^", "> > ", text),
    "non-breaking-spaces": lambda text: text.replace(" ", "\xa0"),
    "colours": lambda text: re.sub(r"\d+\.\d+", "\x1b[1;32m\\g<0>\x1b[0m", text),
    "progress": lambda text: PROGRESS * 3 + text.replace("1 process\n", "1 process\n" + PROGRESS * 3),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "spaces-collapsed": lambda text: re.sub(r"[ \t]+", " ", text),
    "markdown": lambda text: f"# Notes\nWe saw this {{at 10:00}}:\n```text\n{text}\n```\nThanks!\n",
    "log-times": lambda text: re.sub(r"(?m)^", "2024-05-06T07:08:09.123Z ", text),
    "host-prefix": lambda text: re.sub(r"(?m)^", "node-1: ", text),
}


def figures(reading):
    return (
        [(each.job, each.state, each.directions, checks_of(each)) for each in reading.results],
        [[(row.name, row.values()) for row in each.devices] for each in reading.reports],
        [each.workload for each in reading.workloads],
    )


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (name, change)
        for name in TEXTS
        for change in CHANGES
        # Only a tool's output is logged with a prefix.
        if name not in ("job-file", "command") or change not in ("log-times", "host-prefix")
    ],
)
def test_a_changed_form_reads_the_same(name, change):
    assert figures(read_text(CHANGES[change](TEXTS[name]))) == figures(read_text(TEXTS[name]))


@pytest.mark.parametrize("name", ["interrupted.txt", "iostat.txt", "iostat-human.txt"])
def test_decimal_commas_read_the_same(name):
    assert figures(read_text(re.sub(r"(?<=\d)\.(?=\d)", ",", TEXTS[name]))) == figures(read_text(TEXTS[name]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (gzip.compress(b"fio", mtime=0), "gzip"),
        ("fio-3.33".encode("utf-16")[:-1], "UTF-16"),
        ("fio-3.33".encode("utf-16-le"), "UTF-16"),
        (bytes(range(256)), "binary"),
        (b"Dear all,\nlunch is at noon.", "No fio result"),
        (b"IOPS=250, BW=1000KiB/s (1024kB/s)", "read or wrote"),
        (b"500, 4096, 0, 0\n1000, 4100, 0, 0\n", "logs"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    reading = read_bytes(data)
    assert not reading.usable
    assert cause in reading.problems[-1].message


def test_too_much_is_refused():
    assert "50 MB" in read_bytes(b"a" * (MOST_BYTES + 1)).problems[0].message


def assert_sound(text):
    reading, line_count = read_text(text), len(split_lines(text))
    assert reading.usable or reading.problems
    for each in (*reading.results, *reading.reports, *reading.workloads, *reading.understood):
        assert 1 <= each.first_line <= each.last_line <= line_count
    for result in reading.results:
        assert 0 <= (device_read_share(result) or 0) <= 1
        assert all(check.evidence for check in checks_of(result))
    assert all(value >= 0 for each in average_devices(reading.reports) for value in each.values.values())


SCRAPS = st.sampled_from([*'\n\r{}[]";,.=:%-0 ', "nan", "1e999", "9" * 30, "null", "[]", "٣", "İ", "ſ"]) | st.text(
    max_size=8
)


@settings(max_examples=300)
@given(st.sampled_from(list(TEXTS)), st.lists(st.tuples(st.integers(0, 13000), st.integers(0, 40), SCRAPS), max_size=8))
def test_mangled_text_never_crashes(name, edits):
    text = TEXTS[name]
    for place, length, scrap in edits:
        place %= len(text) + 1
        text = text[:place] + scrap + text[place + length :]
    assert_sound(text)


@settings(max_examples=100)
@given(st.lists(st.sampled_from([line for text in TEXTS.values() for line in text.split("\n")[:60]]), max_size=40))
def test_shuffled_lines_never_crash(lines):
    assert_sound("\n".join(lines))


@settings(max_examples=200)
@given(st.sampled_from(list(TEXTS)), st.integers(0, 13000))
def test_cut_text_never_crashes_or_changes_an_iostat_figure(name, length):
    text = TEXTS[name][: length % len(TEXTS[name])]
    assert_sound(text)
    for cut, whole in zip(read_text(text).reports, read_text(TEXTS[name]).reports, strict=False):
        for row, whole_row in zip(cut.devices, whole.devices, strict=False):
            assert row.values().items() <= whole_row.values().items()


@pytest.mark.parametrize(
    "unit", ["1", " ", "{", '{"a":', '{"a":1,}\n', "[a]\n", "fio --a \\\n", "read: IOPS=", "\x1b]"]
)
def test_long_repeats_are_read_to_their_end(unit):
    assert_sound("Device r/s w/s\nfio-3.1\n" + unit * (200_000 // len(unit)))


def test_inspect_prints_its_document():
    done = CliRunner().invoke(app, ["inspect", "-", "--json"], input=TEXTS["interrupted.txt"] + TEXTS["iostat.txt"])
    document = json.loads(done.stdout)
    (result,) = document["results"]
    assert (done.exit_code, result["iops"], result["checks"]) == (0, 100, ["interrupted"])
    assert document["reports"][2]["devices"][0]["write_bytes_per_s"] == 4704 * 1024


def test_inspect_prints_tables():
    done = CliRunner().invoke(
        app, ["inspect", "-"], input=TEXTS["interrupted.txt"] + TEXTS["iostat.txt"] + TEXTS["command"]
    )
    assert all(words in done.stdout for words in ("400 KiB/s", "Interrupted", "mean of 2 tables", "16 KiB random"))


def test_inspect_fails_with_a_document_when_nothing_is_usable(tmp_path):
    done = CliRunner().invoke(app, ["inspect", str(tmp_path / "missing"), "--json"])
    assert done.exit_code == 1
    assert "No such file" in json.loads(done.stdout)["problems"][0]["message"]
