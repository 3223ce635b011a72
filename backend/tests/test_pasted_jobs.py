import pytest

from iostrata_server.formats.pasted import read_text
from iostrata_spec.units import GIB, KIB, MIB
from iostrata_spec.workloads.workload import Workload

ADDED = ("randrepeat", "norandommap", "refill_buffers")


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
        together="mixed and beside",
        data_set="mixed",
    )
    assert (first.first_line, first.last_line, fates(first)) == (
        11,
        15,
        {"filename": "dropped"} | dict.fromkeys(ADDED, "added"),
    )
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
        ("bssplit=4k/80:64k/30", "block_size_bytes", 4 * KIB, "add up to 110%"),
        ("bs=4KiB\ndirect=1", "block_size_bytes", 4 * KIB, "4,000 bytes to fio"),
        ("bs=100\ndirect=1", "block_size_bytes", 4 * KIB, "has 4 KiB"),
        ("verify=md5\nrw=randrw", "verify", "none", "only writes"),
        ("randrepeat=1\nrw=randread", "pattern", "random", "its own seed"),
        ("ioengine=windowsaio", "engine", "libaio", "has libaio"),
        ("iodepth=99999", "depth", 1, "has 1"),
        ("size=big", "region_bytes", GIB, "region of 1 GiB"),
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


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ("rw=write bs=2300 fdatasync=1", {"block_size_bytes": 2300, "sync": "fdatasync"}),
        ("bssplit=4k/20:64k/:1m/10", {"block_sizes": "4k/20:64k/70:1m/10", "block_size_bytes": 64 * KIB}),
        ("bsrange=64k-8k", {"block_sizes": "8k-64k"}),
        ("rw=rw bs=8k,64k", {"block_size_bytes": 8 * KIB, "block_sizes": None, "write_block_sizes": "64k"}),
        ("rw=write bs=8k,64k", {"block_size_bytes": 64 * KIB, "write_block_sizes": None}),
        (
            "rw=randread random_distribution=zoned:50/5:30/15:20/ ba=8k",
            {"distribution": "zoned:50/5:30/15:20/80", "align_bytes": 8 * KIB},
        ),
        (
            "rw=randrw rate_iops=1k,100 rate_process=poisson",
            {"rate_iops": 1024, "write_rate_iops": 100, "arrivals": "poisson"},
        ),
        ("rw=write rate=,2m ratemin=1m", {"rate_bytes_per_s": 2 * MIB, "least_bytes_per_s": MIB}),
        ("thinktime=2ms thinktime_blocks=8", {"think_us": 2000, "think_every": 8}),
        ("thinktime=250 io_submit_mode=offload", {"think_us": 250, "offload": True}),
        (
            "ioengine=io_uring hipri fixedbufs sqthread_poll=1",
            {"polled": True, "fixed_buffers": True, "kernel_submits": True},
        ),
        ("ioengine=posixaio iodepth=16 iodepth_batch=8", {"engine": "posixaio", "submit_batch": 8}),
        ("rw=randtrim", {"trim": "only", "read_percent": 0}),
        ("rw=write verify=crc32c-intel do_verify=1", {"verify": "crc32c"}),
        (
            "rw=write buffer_compress_percentage=50 dedupe_percentage=20",
            {"compressible_percent": 50, "dedupe_percent": 20},
        ),
        ("nrfiles=4 loops=3", {"files_each": 4, "io_bytes": 3 * GIB}),
        ("size=25% loops=2", {"region_percent": 25, "passes": 2, "io_bytes": None}),
        ("bs=4M iodepth=128 numjobs=16", {"depth": 128, "jobs": 16}),
    ],
)
def test_options_carry_over_with_nothing_changed(options, fields):
    pasted = only("\n".join(["[a]", "size=1g", *options.split()]))
    assert pasted.workload.model_dump(include=fields.keys()) == fields
    assert set(fates(pasted).values()) <= {"added"}


def test_a_device_with_no_size_is_all_of_it():
    assert only("[a]\nfilename=/dev/nvme0n1\nrw=randread").workload.region_percent == 100


def test_what_iostrata_sets_anyway_gets_no_note_and_what_it_adds_gets_one():
    own = "rw=randwrite direct=1 size=1g time_based runtime=9 randrepeat=0 norandommap refill_buffers verify=0 thread"
    assert only("\n".join(["[a]", *own.split(), "group_reporting", "invalidate=1", "offset=0"])).notes == []
    assert fates(only("[a]\nrw=write\nnumjobs=2\nfilename=f\nsize=1g\nrefill_buffers")) == {
        "filename": "dropped",
        **dict.fromkeys(["offset_increment", "end_fsync", "runtime"], "added"),
    }


@pytest.mark.parametrize(
    "text",
    [
        "fio --name=a \\--rw=randwrite --bs=8k \\--runtime=12",
        "OUT=$(fio --name=a --rw=randwrite --bs=8k --runtime=12s)",
        'echo "$(sudo fio --name=a --rw=randwrite --bs=8k --runtime 12)" >log',
        "(fio --name=a --rw=randwrite --bs=8k --runtime=12 ) &",
        "$ cat a.fio\n[a]\nrw=randwrite\nbs=8k\n$ fio --bs=1m --runtime 12 a.fio",
        "Run fio --runtime=12 job.fio on this:\n\n[a]\nrw=randwrite\nbs=8k",
        "My settings:\n\nname=a\nrw=randwrite\nbs=8k\ngroup_reporting\nruntime=12\n\nAny ideas?",
    ],
)
def test_jobs_as_scripts_and_pages_hold_them(text):
    workload = only(text).workload
    assert (workload.name, workload.read_percent, workload.block_size_bytes, workload.runtime_s) == (
        "a",
        0,
        8 * KIB,
        12,
    )
