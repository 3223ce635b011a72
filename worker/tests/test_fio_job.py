"""The job files, against the real fio."""

import json
import os
import subprocess
import zlib

import pytest
from pydantic import ValidationError

from iostrata_spec.units import KIB, MIB
from iostrata_spec.workloads.fio_job import FioTarget, fill_job, first_touch_job, group_job, trial_job
from iostrata_spec.workloads.groups import JobGroup
from iostrata_spec.workloads.workload import Workload


def load(**options):
    return Workload.model_validate({"name": "test", "region_bytes": "6M", "stop": "bytes", "depth": 2} | options)


def fio(job):
    done = subprocess.run(["fio", "--output-format=json", "-"], input=job, capture_output=True, text=True, check=True)
    return json.loads(done.stdout[done.stdout.index("{") :])["jobs"][0]


@pytest.mark.parametrize("files", ["shared", "per_job"])
@pytest.mark.parametrize("pattern", ["random", "sequential"])
@pytest.mark.parametrize("members", [1, 2])
def test_a_trial_moves_the_region_once_inside_what_was_filled(tmp_path, files, pattern, members):
    folders = [tmp_path / f"a:folder {number}" for number in range(members)]
    for folder in folders:
        folder.mkdir()
    workload, target = (
        load(jobs=3, files=files, pattern=pattern, read_percent=50),
        FioTarget(tuple(map(str, folders)), True),
    )
    fio(fill_job(JobGroup((workload,)), target))
    filled = {file: (file.stat().st_ino, file.stat().st_size) for file in tmp_path.glob("*/*")}
    assert len(filled) == members * workload.file_count
    for file, (_, size) in filled.items():
        with file.open("rb") as opened:
            assert os.lseek(opened.fileno(), 0, os.SEEK_HOLE) == size

    report = fio(trial_job(workload, target, seed=1))
    assert report["read"]["io_bytes"] + report["write"]["io_bytes"] == 6 * MIB
    assert {file: (file.stat().st_ino, file.stat().st_size) for file in tmp_path.glob("*/*")} == filled


def test_the_seed_alone_decides_which_blocks_a_trial_visits(tmp_path):
    file = tmp_path / "volume"

    def written(seed):
        file.write_bytes(bytes(6 * MIB))
        fio(trial_job(load(read_percent=0, io_bytes="1M"), FioTarget((str(file),)), seed))
        data = file.read_bytes()
        return [at for at in range(0, len(data), 4 * KIB) if any(data[at : at + 4 * KIB])]

    assert written(1) == written(1) != written(2)


def test_a_vanished_device_does_not_become_a_file(tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        fio(trial_job(load(read_percent=0), FioTarget((str(tmp_path / "gone"),)), seed=1))
    assert list(tmp_path.iterdir()) == []


def test_first_touch_writes_to_each_chunk_once(tmp_path):
    file = tmp_path / "volume"
    file.write_bytes(bytes(6 * MIB))
    fio(first_touch_job(load(read_percent=0, jobs=2, stop="time"), FioTarget((str(file),)), 1, 64 * KIB))
    data = file.read_bytes()
    blocks = [any(data[at : at + 4 * KIB]) for at in range(0, len(data), 4 * KIB)]
    assert [sum(blocks[at : at + 16]) for at in range(0, len(blocks), 16)] == [1] * 96


@pytest.mark.parametrize("sync", ["fsync", "fdatasync", "o_sync", "o_dsync"])
def test_fio_takes_every_sync_option_and_pinning(tmp_path, sync):
    workload = load(
        read_percent=0, sync=sync, sync_every=64, engine="psync", io_bytes="1M", block_size_bytes="256k", cpus="0"
    )
    target = FioTarget((str(tmp_path),), True)
    fio(fill_job(JobGroup((workload,)), target))
    assert fio(trial_job(workload, target, seed=1))["write"]["io_bytes"] == MIB


def filled_and_run(folder, workload):
    target = FioTarget((str(folder),), True)
    fio(fill_job(JobGroup((workload,)), target))
    filled = {file: (file.stat().st_ino, file.stat().st_size) for file in folder.iterdir()}
    report = fio(trial_job(workload, target, seed=1))
    assert {file: (file.stat().st_ino, file.stat().st_size) for file in folder.iterdir()} == filled
    return report


@pytest.mark.parametrize(
    ("options", "read_bytes", "write_bytes"),
    [
        ({"block_sizes": "4k/75:20k/25", "jobs": 3, "pattern": "sequential"}, 8 * KIB, 8 * KIB),
        ({"block_sizes": "4k-12k", "align_bytes": "4k", "distribution": "zipf:1.2"}, 8 * KIB, 8 * KIB),
        ({"write_block_sizes": "16k", "files": "per_job", "jobs": 2, "files_each": 3}, 4 * KIB, 16 * KIB),
        ({"block_size_bytes": 2300, "direct": False, "engine": "pvsync2", "files_each": 2}, 2300, 2300),
        (
            {"engine": "posixaio", "distribution": "zoned:90/10:10/", "rate_iops": 10**6, "arrivals": "poisson"},
            4 * KIB,
            4 * KIB,
        ),
        (
            {"submit_batch": 2, "reap_least": 2, "depth": 8, "depth_low": 4, "think_us": 1, "think_every": 64},
            4 * KIB,
            4 * KIB,
        ),
        ({"offload": True, "rate_bytes_per_s": "1G", "write_rate_bytes_per_s": "2G"}, 4 * KIB, 4 * KIB),
    ],
)
def test_requests_have_the_sizes_asked_for_and_stay_inside_what_was_filled(tmp_path, options, read_bytes, write_bytes):
    report = filled_and_run(tmp_path, load(read_percent=50, **options))
    sizes = [report[direction]["io_bytes"] / report[direction]["total_ios"] for direction in ("read", "write")]
    assert sizes == pytest.approx([read_bytes, write_bytes], rel=0.25)
    assert report["read"]["io_bytes"] + report["write"]["io_bytes"] == pytest.approx(6 * MIB, rel=0.1)


def test_compressible_data_is_also_what_the_fill_leaves_to_be_read(tmp_path):
    filled_and_run(tmp_path, load(compressible_percent=75))
    assert len(zlib.compress((tmp_path / "data.0").read_bytes())) == pytest.approx(1.5 * MIB, rel=0.2)


def test_verifying_reads_back_all_that_was_written_and_leaves_no_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = filled_and_run(tmp_path, load(read_percent=0, verify="crc32c", jobs=2, files="per_job"))
    assert report["read"]["io_bytes"] == report["write"]["io_bytes"] == 6 * MIB


def test_a_name_never_reaches_the_job_file():
    hostile = load(name="x]\nexec_prerun=touch /tmp/x\n[y $(id)")
    assert trial_job(hostile, FioTarget(("/dev/x",)), 1) == trial_job(load(), FioTarget(("/dev/x",)), 1)


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "external:/tmp/evil.so"},
        {"block_size_bytes": "4k\nfilename=/dev/sda"},
        {"depth": "1\nfilename=/dev/sda"},
        {"cpus": "0\nexec_prerun=id"},
        {"block_sizes": "4k/100\nfilename=/dev/sda"},
        {"distribution": "zipf:1.2\nfilename=/dev/sda"},
        {"verify": "pattern"},
        {"filename": "/dev/sda"},
        {"region_bytes": "$ncpus"},
    ],
)
def test_no_option_can_carry_another(options):
    with pytest.raises(ValidationError):
        load(**options)


def test_workloads_that_run_together_keep_to_their_own_regions(tmp_path):
    file = tmp_path / "volume"
    file.write_bytes(bytes(6 * MIB))
    reader = load(name="reader", region_bytes="2M", data_set="tables")
    log = load(name="log", region_bytes="1M", read_percent=0, pattern="sequential", jobs=2)
    writer = load(name="writer", region_bytes="1M", read_percent=0, data_set="tables", start_delay_s=1)
    job = group_job(JobGroup((reader, log, writer)), FioTarget((str(file),), offset_bytes=MIB), seed=1)
    done = subprocess.run(["fio", "--output-format=json", "-"], input=job, text=True, capture_output=True, check=True)
    reports = json.loads(done.stdout[done.stdout.index("{\n") :])["jobs"]
    assert [(own["read"]["io_bytes"], own["write"]["io_bytes"]) for own in reports] == [
        (2 * MIB, 0),
        (0, MIB),
        (0, MIB),
    ]
    data = file.read_bytes()
    assert [any(data[at : at + MIB]) for at in range(0, 6 * MIB, MIB)] == [False, True, False, True, False, False]


def test_workloads_that_run_together_find_their_files_filled(tmp_path):
    target = FioTarget((str(tmp_path),), True)
    own_files = load(name="own", jobs=3, files="per_job")
    group = JobGroup((own_files, load(name="small", region_bytes="1M", data_set="a"), load(name="large", data_set="a")))
    fio(fill_job(group, target))
    filled = {file.name: file.stat().st_size // MIB for file in tmp_path.iterdir()}
    assert filled == {"data.0": 2, "data.1": 2, "data.2": 2, "data.3": 6}
    fio(group_job(group, target, seed=1))
    assert {file.name: file.stat().st_size // MIB for file in tmp_path.iterdir()} == filled


def test_a_region_under_a_mebibyte_is_kept_to(tmp_path):
    file = tmp_path / "volume"
    file.write_bytes(bytes(MIB))
    fio(trial_job(load(read_percent=0, region_bytes="256k", passes=2), FioTarget((str(file),)), seed=1))
    data = file.read_bytes()
    assert (any(data[252 * KIB : 256 * KIB]), any(data[256 * KIB :])) == (True, False)
