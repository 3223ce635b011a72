"""The latency that an application waits for: a log writer's syncs, and a mix's reads and writes apart."""

import csv
import io
from pathlib import Path

import pytest

from backend.tests.made_up import analysed, coded, report, trials_of
from e2e.definitions import chain, disks, plan, workload

LOG = workload("log", read_percent=0, engine="sync", depth=1, direct=False, sync="fdatasync", runtime_s=10)
PASTED_LOG = Path(__file__).parent / "pasted/log-writer.txt"


def log_report(*_):
    """Writes take 109 µs. Syncs take 1 ms, and two in a hundred take 3.39 ms."""
    writes = report(900, 1, {"lat_mean_ns": 109_000, "histogram": {109_000: 9000}})
    syncs = {"sync_mean_ns": 1_048_000, "sync_histogram": {1_000_000: 8820, 3_390_000: 180}}
    return writes.model_copy(update={"read": writes.write, "write": writes.read} | syncs)


def test_a_log_writers_headline_is_its_sync_time():
    planned = plan(disks(1), [LOG], rounds=3)
    result = analysed(planned, trials_of(planned, log_report))
    (headline,) = coded(result, "figure")
    assert headline.figures == pytest.approx({"iops": 900, "sync_mean_us": 1048, "sync_p99_us": 3390})
    assert (99, 3390) in result.rows[0].sync_curve


@pytest.mark.parametrize(("limit", "code"), [("1 ms", "over-p99-limit"), ("4 ms", "under-p99-limit")])
def test_a_p99_limit_is_held_against_the_sync_time(limit, code):
    sweep = {"axes": [{"setting": "jobs", "values": [1, 2]}], "p99_limit_us": limit}
    planned = plan(disks(1), [LOG], rounds=3, sweep=sweep)
    result = analysed(planned, trials_of(planned, log_report))
    (finding,) = coded(result, "over-p99-limit", "under-p99-limit")
    assert (finding.code, finding.figures["sync_p99_us"]) == (code, 3390)


def test_a_mix_has_its_reads_and_writes_apart():
    def mixed(*_):
        return report(900, 0.18, write=report(100, 0.5).read)

    planned = plan(disks(1), [workload("mix", read_percent=90, runtime_s=10)])
    (row,) = analysed(planned, trials_of(planned, mixed)).rows
    expected = {"iops": 1000, "read_iops": 900, "write_iops": 100, "lat_mean_us": 680}
    expected |= {"read_lat_mean_us": 200, "write_lat_mean_us": 5000, "write_clat_p99_us": 5000}
    assert {metric: row.figures[metric] for metric in expected} == pytest.approx(expected)


def test_an_imports_sync_time_reaches_the_exports_and_the_command_line(server, paste):
    run_id = paste(PASTED_LOG.read_text())["id"]
    (row,) = server.get(f"/runs/{run_id}/result")["rows"]
    assert (row["figures"]["sync_mean_us"], row["figures"]["sync_p99_us"]) == (955.91, 5211)
    markdown, table = (server.http.post(f"/exports/{form}", json={"runs": [run_id]}) for form in ("md", "csv"))
    values = {line["metric"]: line["value"] for line in csv.DictReader(io.StringIO(table.content.decode("utf-8-sig")))}
    assert float(values["sync_p99_us"]) == 5211
    assert "Sync p99" in markdown.text
    assert "5.21 ms" in server.command("inspect", str(PASTED_LOG)).stdout


def tail_changes(lv_p99s_us):
    """The disk's p99 is 208 µs in every round."""
    planned = plan(
        chain(disks(1), "volume_group", "linear_lv"), [workload("read", runtime_s=10)], rounds=len(lv_p99s_us)
    )

    def with_tail(_, step):
        tail_us = lv_p99s_us[step.round - 1] if step.layers != ["d1"] else 208
        return report(1000, 1, {"histogram": {100_000: 9500, tail_us * 1000: 500}})

    result = analysed(planned, trials_of(planned, with_tail))
    (change,) = (change for change in result.changes if change.metric == "lat_p99_us")
    return change, [result.row(layer, "read").figures["lat_p99_us"] for layer in (change.against, change.layer)]


def test_a_change_in_p99_is_that_between_the_two_figures_beside_it():
    change, figures = tail_changes([2600, 2800, 3097])
    assert figures == [208, 3097]
    assert (round(change.change_percent), change.verdict) == (1389, "worse")
    assert change.interval_percent[0] < change.change_percent <= change.interval_percent[1]


def test_no_verdict_contradicts_the_p99_of_all_the_requests():
    change, figures = tail_changes([104] * 19 + [230] * 6)
    assert figures == [208, 230]
    assert change.verdict == "too-little-evidence"
