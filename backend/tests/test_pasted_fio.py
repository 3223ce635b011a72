import json
import re
import textwrap
from pathlib import Path

import pytest

from iostrata_server.analysis.checks.pasted import checks_of, device_read_share
from iostrata_server.formats.pasted import read_text


def fixture(name):
    return (Path(__file__).parent / "pasted" / name).read_text()


def report(rw="randread", disks="sda: ios=959000/0, merge=0/0", cpu="usr=3.00%, sys=9.00%", group=0, name="db"):
    """959,100 reads of 4 KiB in 30 s: 31,970 a second, which early versions print as 31.0k."""
    stats = "".join(f"  {disk}, ticks=9/0, in_queue=9, util=99.00%\n" for disk in disks.split("\n"))
    return f"""{name}: (g={group}): rw={rw}, bs=(R) 4096B-4096B, (W) 4096B-4096B, ioengine=libaio, iodepth=8
fio-3.7
Starting 1 process
{name}: (groupid={group}, jobs=1): err= 0: pid=77: Tue Mar  3 10:00:00 2020
   read: IOPS=31.0k, BW=125MiB/s (131MB/s)(3746MiB/30000msec)
    slat (nsec): min=900, max=80000, avg=4000.00, stdev=100.00
    clat (nsec): min=900, max=9000k, avg=246000.50, stdev=100.00
     lat (usec): min=20, max=9100, avg=250.25, stdev=10.00
    clat percentiles (usec):
     | 50.00th=[  240], 99.00th=[  510],
     | 99.99th=[ 8000]
  cpu          : {cpu}, ctx=1, majf=0, minf=1
  IO depths    : 1=0.1%, 2=0.1%, 4=0.1%, 8=100.0%, 16=0.0%, 32=0.0%, >=64=0.0%
     issued rwts: total=959100,0,0,0 short=0,0,0,0 dropped=0,0,0,0

Run status group {group} (all jobs):
   READ: bw=125MiB/s (131MB/s), 125MiB/s-125MiB/s (131MB/s-131MB/s), io=3746MiB (3928MB), run=30000-30000msec

Disk stats (read/write):
{stats}"""


def only(text):
    (result,) = read_text(text).results
    return result


def codes(text):
    return [check.code for check in checks_of(only(text))]


def test_totals_beat_a_rounded_headline():
    figures = only(report()).directions["read"]
    assert (figures.iops, figures.bw_bytes_per_s) == (31970, 31970 * 4096)
    assert (figures.lat_mean_us, figures.clat_p99_us, figures.total_ios) == (250.25, 510, 959100)


def test_a_lost_carry_is_restored_in_a_lone_headline():
    result = only("read: IOPS=31.0k, BW=125MiB/s (131MB/s)(3746MiB/30000msec)")
    assert result.directions["read"].iops == pytest.approx(31970, rel=0.001)
    assert (result.job, result.directions["read"].lat_mean_us, checks_of(result)) == (None, None, [])


def test_issued_is_not_used_when_it_includes_the_ramp():
    figures = only(report().replace("total=959100", "total=1300000")).directions["read"]
    assert figures.iops == pytest.approx(31970, rel=0.001)
    assert figures.total_ios is None


def test_version_2_units_are_binary():
    result = only("""  write: io=600.0MB, bw=20480KB/s, iops=5120 , runt= 30000msec
     lat (msec): min=1 , max=90 , avg= 6.25, stdev= 1.00""")
    assert result.directions["write"].bw_bytes_per_s == 20480 * 1024
    assert result.directions["write"].lat_mean_us == 6250


def test_a_latency_longer_than_the_run_is_left_out():
    reading = read_text(report().replace("avg=250.25", "avg=900000000.00"))
    assert reading.results[0].directions["read"].lat_mean_us is None
    assert "longer than the run" in reading.problems[0].message


def test_sync_percentiles_do_not_stand_in_for_completions():
    assert only(report().replace("clat percentiles", "sync percentiles")).directions["read"].clat_p99_us is None


@pytest.mark.parametrize("width", [60, 72, 76])
def test_a_mailers_line_breaks_change_nothing(width):
    text = fixture("three-formats.txt")
    text = text[text.index("mix: (groupid") :]
    wrapped = only("\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.split("\n")))
    assert (wrapped.directions, wrapped.disks) == (only(text).directions, only(text).disks)


def test_a_summary_alone_gives_throughput_and_no_iops():
    figures = only(report()[report().index("Run status") :]).directions["read"]
    assert (figures.iops, figures.bw_bytes_per_s) == (None, pytest.approx(31970 * 4096, rel=0.001))


def test_runs_get_their_own_invocation_label_and_target():
    command = "$ fio --name=db --rw=randread --iodepth=8 --direct=1 --filename=/dev/{}\n"
    text = f"## Disk\n{command.format('sda')}{report()}\n## Volume\nOn top of it:\n{command.format('vg/lv')}{report()}"
    reading = read_text(text)
    assert [(each.invocation, each.heading, each.label, each.target) for each in reading.results] == [
        (1, "Disk", "Disk", "/dev/sda"),
        (2, "Volume", "On top of it", "/dev/vg/lv"),
    ]
    assert [(each.first_line, each.last_line, each.kind) for each in reading.understood[:2]] == [
        (2, 2, "fio-command"),
        (3, 22, "fio-text"),
    ]


def test_a_command_that_contradicts_the_output_is_not_adopted():
    assert only("fio --name=db --rw=write --filename=/dev/sdz\n" + report()).target is None


def test_asking_for_the_version_is_not_a_run():
    reading = read_text("$ fio --version\nfio-3.7\n$ fio db.fio\n" + report())
    assert (reading.results[0].settings.rw, reading.problems) == ("randread", [])


def test_three_formats_of_one_run_agree_and_count_once():
    text = fixture("three-formats.txt")
    document = text[text.index("{") : text.rindex("}") + 1]
    terse = re.search(r"^3;.*", text, re.MULTILINE)[0]
    exact = json.loads(document)["jobs"][0]["write"]
    for part in (text, document, terse, text.replace(document, "").replace(terse, "")):
        figures = only(part).directions["write"]
        assert figures.iops == pytest.approx(exact["iops"], abs=1)
        assert figures.bw_bytes_per_s == pytest.approx(exact["bw_bytes"], rel=0.001)
        assert figures.lat_mean_us == pytest.approx(exact["lat_ns"]["mean"] / 1000, rel=0.001)
        assert figures.clat_p99_us == pytest.approx(exact["clat_ns"]["percentile"]["99.000000"] / 1000, abs=1)
    assert only(text).kind == "fio-json"


@pytest.mark.parametrize("name", ["status-interval.txt", "status-interval.json", "status-interval.terse"])
def test_only_the_last_status_report_of_each_run_counts(name):
    assert [result.runtime_ms for result in read_text(fixture(name) * 2).results] == [2001, 2001]


def test_clients_are_not_added_to_their_total():
    text = fixture("client-server.txt").replace("hostname=vm", "hostname=a", 1).replace("<vm> \n", "<a> \n", 1)
    results = read_text(text).results
    assert [(each.job, each.host, each.invocation) for each in results] == [("remote", "a", 1), ("remote", "vm", 1)]
    assert only(text[text.index("All clients") :]).job == "All clients"


def test_an_interrupted_run_does_not_taint_the_next():
    results = read_text(fixture("interrupted.txt") + report()).results
    assert [[check.code for check in checks_of(each)] for each in results] == [["interrupted"], []]


def test_a_timed_run_that_ends_early_is_interrupted():
    command = "fio --name=db --rw=randread --iodepth=8 --runtime=5m --time_based"
    assert codes(f"{command}\n{report()}") == ["interrupted"]
    assert codes(f"{command} --ss=iops:1%\n{report()}") == []


def test_failures_are_reported():
    assert codes(report().replace("err= 0", "err= 5 (file:io_u.c:1, func=io_u error, error=I/O error)")) == [
        "io-errors"
    ]
    reading = read_text(fixture("failed.txt"))
    assert not reading.usable
    assert any("err=22" in problem.message for problem in reading.problems)


def test_whole_jobs_are_read_from_a_cut_document():
    text = fixture("three-formats.txt")
    reading = read_text(text[text.index("{") : text.index('"disk_util"')])
    assert [(each.job, each.version) for each in reading.results] == [("mix", "3.33")]
    assert "cut off" in reading.problems[0].message


def test_early_json_counts_kibibytes_and_microseconds():
    read = {"io_bytes": 4000, "bw": 400, "iops": 100, "runtime": 10000, "lat": {"mean": 9000.5}}
    figures = only(json.dumps({"jobs": [{"jobname": "old", "read": read}]})).directions["read"]
    assert (figures.bw_bytes_per_s, figures.lat_mean_us) == (409600, 9000.5)


def test_reads_that_miss_the_device_are_flagged_once_through_a_stack():
    disks = "dm-1: ios=383640/0, merge=0/0\ndm-0: ios=383640/0, merge=0/0\nsda: ios=383640/0, merge=0/0"
    result = only(report(disks=disks))
    (check,) = checks_of(result)
    assert check.evidence == "40.0% of reads reached the device (383,640 of 959,100)."
    assert (check.invalidates, device_read_share(result)) == (True, pytest.approx(0.4))


@pytest.mark.parametrize(
    ("rw", "disks"),
    [
        ("randread", "sda: ios=100000/0, merge=859000/0"),
        ("randread", "md0: ios=0/0, merge=0/0\nsda: ios=480000/0, merge=0/0\nsdb: ios=479000/0, merge=0/0"),
        ("randread", "nvme0n1: ios=0/0, merge=0/0"),
        ("read", "sda: ios=30000/0, merge=0/0"),
    ],
    ids=["merged", "striped", "no-counters", "read-ahead"],
)
def test_reads_that_may_have_arrived_raise_no_alarm(rw, disks):
    assert codes(report(rw, disks)) == []


def test_sectors_settle_sequential_reads():
    result = only(report("read", "sda: ios=15000/0, sectors=3836400/0, merge=0/0"))
    assert checks_of(result)[0].evidence.startswith("50.0% of reads reached the device")


def test_a_short_run_may_be_undercounted():
    assert codes(fixture("status-interval.txt").replace("ios=223/", "ios=170/")) == []


def test_groups_that_share_counters_give_only_a_bound():
    first, second = report(), report(group=1, name="log", disks="sda: ios=95910/0, merge=0/0")
    jobs = first[: first.index("Run status")] + second[second.index("log: (groupid") :]
    text = second.partition("\n")[0] + "\n" + jobs
    result = read_text(text).results[1]
    assert checks_of(result)[0].evidence.startswith("At most 10.0% of reads")
    assert device_read_share(result) is None


def test_warnings():
    assert codes(report(cpu="usr=30.00%, sys=69.00%")) == ["cpu-bound"]
    assert codes(re.sub(r".*lat \(.*\n", "", report())) == ["latency-not-measured"]
    assert codes(report().replace("iodepth=8", "iodepth=32")) == ["depth-not-reached"]


@pytest.mark.parametrize(
    ("line", "iops", "bytes_per_s"),
    [
        ("write: IOPS=5100, BW=19.9MiB/s (20.9MB/s)", 5100, 20.9e6),
        ("read: IOPS=12.5k, BW=1563MiB/s", 12500, 1563 * 2**20),
        ("read: IOPS=250, BW=1000KiB/s (1024kB/s)(9.7", 250, 1024000),
        ("read : io=60000KB, bw=1000KB/s, iops=250\n", 250, 1024000),
        ("READ: bw=1000KiB/s (1024kB/s)", None, 1024000),
    ],
)
def test_a_headline_without_its_tail_has_rates_and_no_totals(line, iops, bytes_per_s):
    reading = read_text(line)
    (figures,) = reading.results[0].directions.values()
    assert (figures.iops, figures.bw_bytes_per_s) == (iops, bytes_per_s)
    assert (figures.runtime_ms, figures.total_bytes, reading.problems) == (None, None, [])


@pytest.mark.parametrize("line", ["read: IOPS=25", "read: IOPS=250, BW=10", "read : io=60000KB, bw=1000KB/s, iops=2"])
def test_a_headline_that_may_end_in_mid_figure_is_refused(line):
    assert "cut off" in read_text(line).problems[-1].message


def slow_text(top_ms):
    return (
        "read: IOPS=2, BW=8KiB/s (8192B/s)(2400KiB/300000msec)\n"
        f"clat percentiles (msec):\n| 50.00th=[ 9000], 99.00th=[{top_ms}], 99.90th=[{top_ms}]\n"
    )


SLOW_JSON = (
    '{"fio version": "fio-3.36", "jobs": [{"jobname": "a", "read": {"iops": 2, "bw_bytes": 8192,'
    '"clat_ns": {"percentile": {"50.000000": 9000000000, "99.000000": 17112760320}}}}]}'
)
SLOW_BLOCK = ["2400", "8", "2", "300000", *"0" * 8, "50.0%=9000000", "99.0%=17112760", *["0%=0"] * 18, *"0" * 9]
SLOW_TERSE = ";".join(["3;fio-3.36;a;0;0", *SLOW_BLOCK, "0", *SLOW_BLOCK[1:], *["0%"] * 34])


@pytest.mark.parametrize("text", [slow_text(17113), slow_text(16712), SLOW_JSON, SLOW_TERSE])
def test_percentiles_at_the_top_of_the_histogram_are_left_out(text):
    reading = read_text(text)
    assert reading.results[0].directions["read"].clat_percentiles_us == {50: 9e6}
    assert "From p99 up" in reading.problems[0].message


def test_the_bucket_below_the_top_is_a_figure():
    assert read_text(slow_text(16979)).results[0].directions["read"].clat_p99_us == 16_979_000
