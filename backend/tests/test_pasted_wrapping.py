"""Output inside a log, inside Ansible's report, or in another encoding."""

import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from backend.tests.made_up import fio_text
from iostrata_server.formats.pasted import clean, decode, read_bytes, read_text, split_lines

PASTED = Path(__file__).parent / "pasted"
TEXTS = {name: (PASTED / name).read_text() for name in ("log-writer.txt", "iostat.txt", "status-interval.json")}
LEVELS = ("INFO", "DEBUG", "WARNING")
LOGGERS = {
    "journal": lambda n, line: f"{('Feb 28', 'Mar  1')[n > 9]} 10:00:{n % 60:02} nas bench[{995 + n}]: {line}",
    "journal-iso": lambda n, line: f"2026-01-05T10:00:{n % 60:02}+0100 nas sh[7]: {line}",
    "cloud-init": lambda n, line: f"[{95.5 + n:12.6f}] cloud-init[901]: {line}",
    "python": lambda n, line: f"2026-01-05 10:00:00,{n % 1000:03} - bench.io - {LEVELS[n % 3]} - {line}",
    "python-default": lambda n, line: f"{LEVELS[n % 3]}:root:{line}",
    "level-only": lambda n, line: f"[{LEVELS[n % 3]}] {line}",
    "padded-level": lambda n, line: f"10:00:{n % 60:02} {LEVELS[n % 3]:<7}| [stdout] {line}".rstrip(),
    "glog": lambda n, line: f"{'IW'[n % 2]}0105 10:00:00.{n:06} {n:7} run.go:42] {line}",
    "kubectl": lambda n, line: f"[pod/bench-x7k2p/fio] 2026-01-05T10:00:00.{n}Z {line}",
    "container-runtime": lambda n, line: f"2026-01-05T10:00:00.{n}Z stdout F {line}",
    "ci": lambda n, line: f"bench\tRun the test\t2026-01-05T10:00:00.{n:07}Z {line}",
    "image-build": lambda n, line: f"#12 {n / 7:.3f} {line}",
    "terraform": lambda n, line: f"null_resource.bench (remote-exec): {line}",
    "json-lines": lambda n, line: json.dumps({"log": f"{line}\n", "stream": "stdout", "time": f"10:00:{n % 60:02}"}),
    "logfmt": lambda n, line: f"time=10:00:{n % 60:02} level={LEVELS[n % 3].lower()} msg={json.dumps(line)} pid=4",
}


def as_yaml(document, width=4096):
    yaml, stream = YAML(), io.StringIO()
    yaml.width = width
    yaml.dump(document, stream)
    return "".join(f"  {line}\n" for line in stream.getvalue().splitlines())


def block(text):
    return "  stdout: |-\n" + "".join(f"    {line}\n" for line in text.splitlines())


def both(text):
    return {"changed": True, "rc": 0, "stderr": "", "stdout": text, "stdout_lines": text.splitlines()}


CALLBACKS = {
    "lines": lambda text: json.dumps({"out.stdout_lines": text.splitlines()}, indent=4),
    "message": lambda text: json.dumps({"msg": text.splitlines()}, indent=4),
    "variable": lambda text: json.dumps({"measured": text.splitlines()}, indent=4),
    "variable-string": lambda text: json.dumps({"measured": text}),
    "string": lambda text: json.dumps({"out.stdout": text}, indent=4),
    "both": lambda text: json.dumps({"out": both(text)}, indent=4),
    "verbose": lambda text: json.dumps(both(text)),
    "yaml-block": lambda text: f"\n{block(text)}  stdout_lines: <omitted>",
    "yaml-lines": lambda text: "\n" + as_yaml({"out.stdout_lines": text.splitlines()}),
    "yaml-folded": lambda text: "\n" + as_yaml({"msg": text.splitlines()}, width=80),
    "yaml-string": lambda text: "\n" + as_yaml({"stdout": text}),
    "yaml-both": lambda text: f"\n{block(text)}" + as_yaml({"stdout_lines": text.splitlines()}),
}


def logged(logger, text):
    return "\n".join(LOGGERS[logger](number, line) for number, line in enumerate(text.splitlines()))


def played(callback, text, host="nas"):
    return f"TASK [measure] ****\nok: [{host}] => {CALLBACKS[callback](text)}\n\n"


def figures(reading):
    return (
        [(result.job, result.directions, result.sync_percentiles_us) for result in reading.results],
        [[(row.name, row.values()) for row in report.devices] for report in reading.reports],
        [problem.message for problem in reading.problems],
    )


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("logger", LOGGERS)
def test_a_log_reads_the_same_on_the_same_lines(logger, name):
    reading, plain = read_text(logged(logger, TEXTS[name])), read_text(TEXTS[name])
    assert (figures(reading), reading.understood) == (figures(plain), plain.understood)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("callback", CALLBACKS)
def test_ansibles_report_reads_the_same_and_once(callback, name):
    assert figures(read_text(played(callback, TEXTS[name]))) == figures(read_text(TEXTS[name]))


@pytest.mark.parametrize("callback", CALLBACKS)
def test_ansibles_hosts_are_told_apart_and_lines_are_those_shown(callback):
    text = played(callback, fio_text(700), "a1") + played(callback, fio_text(300), "b2")
    results = read_text(text).results
    assert [(result.host, result.directions["read"].iops) for result in results] == [("a1", 700), ("b2", 300)]
    assert all("(groupid=0" in split_lines(text)[result.first_line - 1] for result in results)


def test_a_list_of_lines_keeps_the_files_own_numbers():
    text = played("both", fio_text(700))
    assert text.split("\n")[read_text(text).results[0].first_line - 1].lstrip().startswith('"job: (groupid=0')


def test_lines_copied_out_of_a_list_read_the_same_on_the_same_lines():
    text = TEXTS["log-writer.txt"]
    reading, plain = read_text("".join(f"    {json.dumps(line)},\n" for line in text.splitlines())), read_text(text)
    assert (figures(reading), reading.understood) == (figures(plain), plain.understood)


def test_ansible_inside_a_log_reads_the_same():
    text = TEXTS["log-writer.txt"]
    assert figures(read_text(logged("ci", played("both", text)))) == figures(read_text(text))


def test_hosts_that_share_a_system_log_are_told_apart():
    pairs = zip(fio_text(700).splitlines(), fio_text(300).splitlines(), strict=True)
    text = "".join(f"Jan  5 10:00:00 n1 fio[5]: {one}\nJan  5 10:00:00 n2 fio[6]: {other}\n" for one, other in pairs)
    results = read_text(text).results
    assert [(result.host, result.directions["read"].iops) for result in results] == [("n1", 700), ("n2", 300)]


def test_hosts_in_a_log_or_a_play_can_be_hidden():
    assert read_text("Jan  5 10:00:00 n1 systemd[1]: Started.\nok: [n2] => {}\n").host_names == ["n2", "n1"]


def test_percentiles_that_another_line_splits_off_are_not_lost_silently():
    text = fio_text(700) + "clat percentiles (usec):\n| 1.00th=[ 10],\nkernel: hello\n| 99.00th=[ 90]\n"
    assert "separated from their heading" in read_text(text).problems[0].message


def test_words_before_headlines_are_no_prefix():
    text = "Run 1 read: IOPS=10, BW=40KiB/s\nRun 2 read: IOPS=20, BW=80KiB/s\n"
    assert clean(text) == text


@pytest.mark.parametrize(
    "unit",
    ['msg: "', "msg: '", "msg: [", "msg: |\n", "msg:\n- ", "\n \n", "1 INFO lat (usec): min\n", "10:00 a Device tps "],
)
def test_long_repeats_are_read_to_their_end(unit):
    assert read_text("stdout: |\n" + unit * (200_000 // len(unit))).problems


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-8"])
def test_a_byte_order_mark_gives_the_encoding(encoding):
    text = fio_text(700, job="größe")
    assert figures(read_bytes(f"\ufeff{text}".replace("\n", "\r\n").encode(encoding))) == figures(read_text(text))


@given(st.text() | st.text("\0\x1b\ufeff+/v8-é├ #coding:latin1"))
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text.encode().decode("utf-8-sig")


@given(st.binary())
def test_other_bytes_keep_their_lines(data):
    assert decode(b"a" + data).count("\n") == data.count(b"\n")


def test_a_utf_16_file_is_the_same_upload_as_its_text(server):
    text = fio_text(4321)
    wide = server.http.post("/uploads", content=text.replace("\n", "\r\n").encode("utf-16")).json()["digest"]
    assert server.get(f"/uploads/{wide}/lines?first=2&count=1")["lines"] == ["fio-3.33"]
    assert server.http.post("/uploads", content=text).json()["digest"] == wide


def test_an_upload_from_an_earlier_release_keeps_its_digest(server):
    data = f"Größe\n{fio_text(4322)}".encode("cp1252")
    earlier = server.http.post("/uploads", content=data.decode(errors="replace")).json()["digest"]
    assert server.http.post("/uploads", content=data).json()["digest"] == earlier
