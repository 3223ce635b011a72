import pytest

from iostrata_server.formats.pasted import read_text
from iostrata_spec.units import GIB, KIB, MIB
from iostrata_spec.workloads.workload import Workload


def only(text):
    (pasted,) = read_text(text).workloads
    return pasted


def fates(pasted):
    return {note.option: note.fate for note in pasted.notes}


def test_a_job_file_with_globals_aliases_and_units():
    first, second, third = read_text("""; nightly
[global]
ioengine = libaio
Direct=1
blocksize=16k ; a page
size=256m
runtime=2m
time_based
filename=/srv/data

[mixed]
readwrite=randrw
rwmixwrite=30
iodepth=8
numjobs=4
[beside]
rw=write
fdatasync=4
[after]
stonewall
""").workloads
    assert first.workload == Workload(
        name="mixed",
        read_percent=70,
        block_size_bytes=16 * KIB,
        depth=8,
        jobs=4,
        region_bytes=256 * MIB,
        runtime_s=120,
        ramp_s=0,
    )
    assert (first.first_line, first.last_line, fates(first)) == (11, 15, {"filename": "dropped"})
    assert (second.workload.sync, second.workload.sync_every, second.runs_with) == ("fdatasync", 4, "mixed")
    assert (third.workload.pattern, third.runs_with, third.shares_file_with) == ("sequential", None, "mixed")


def test_jobs_with_their_own_files_add_up():
    workload = only("fio --name=a --numjobs=4 --size=1G --runtime=60").workload
    assert (workload.files, workload.region_bytes, workload.stop, workload.time_limit_s) == (
        "per_job",
        4 * GIB,
        "bytes",
        60,
    )
    assert (workload.engine, workload.direct, workload.depth) == ("psync", False, 1)


@pytest.mark.parametrize(
    "command",
    [
        "user@box:~$ sudo /usr/bin/fio --name='big one' --bs 64k --numjob=2 --rw=randwrite | tee -a out",
        "# fio –name=“big one” —bs=64K \\\n> -numjobs=2 \\\n> –rw=randwrite > out",
        'Run `fio --bs=65536 --name "big one" --numjobs=2 --rw=randwrite` as root.',
        "fio --name='big one'\n  --bs=64k\n  --numjobs=2 --rw=randwrite",
    ],
)
def test_command_lines(command):
    workload = only(command).workload
    assert (workload.name, workload.block_size_bytes, workload.jobs, workload.read_percent) == ("big one", 65536, 2, 0)


def test_what_is_not_run_is_listed():
    reading = read_text("[a]\ninclude more.fio\nbs=${BS}\nexec_prerun=echo hi\nrw=read\n")
    expected = {"include more.fio": "include", "bs": "unresolved", "exec_prerun": "not-run"}
    assert expected.items() <= fates(reading.workloads[0]).items()
    assert [problem.line for problem in reading.problems] == [2, 3]


@pytest.mark.parametrize(
    ("option", "field", "value", "words"),
    [
        ("bssplit=4k/20:64k/:1m/10", "block_size_bytes", 64 * KIB, "64 KiB blocks"),
        ("bsrange=8k-64k", "block_size_bytes", 8 * KIB, "8 KiB blocks"),
        ("bs=4KiB", "block_size_bytes", 4 * KIB, "4,000 bytes to fio"),
        ("bs=100", "block_size_bytes", 4 * KIB, "has 4 KiB"),
        ("ioengine=windowsaio", "engine", "libaio", "has libaio"),
        ("iodepth=99999", "depth", 1, "has 1"),
        ("size=50%", "region_bytes", GIB, "region of 1 GiB"),
    ],
)
def test_a_substitution_says_what_it_put_in(option, field, value, words):
    pasted = only(f"[a]\n{option}")
    assert getattr(pasted.workload, field) == value
    assert any(words in note.message and note.line == 2 for note in pasted.notes)


def test_a_stray_line_does_not_lose_the_options_after_it():
    reading = read_text("[a]\nrw=write\nthis is odd\nbs=1m")
    assert (reading.workloads[0].workload.block_size_bytes, reading.problems[0].line) == (MIB, 3)


def test_globals_survive_unknown_flags_but_not_prose():
    reading = read_text("[global]\nbs=8k\natomic\nnonvectored\n[a]\nrw=read\nAnd another file:\n[b]\nrw=write")
    assert [each.workload.block_size_bytes for each in reading.workloads] == [8 * KIB, 4 * KIB]
    assert fates(reading.workloads[0])["atomic"] == "not-run"


def test_other_configuration_files_and_bare_commands_are_not_jobs():
    assert read_text("[mysqld]\nport=3306\n\n$ fio --version\n$ fio --output=x.json jobs.fio").workloads == []
