import re
import textwrap
from pathlib import Path

import pytest

from iostrata_server.formats.pasted import average_devices, read_text

HEADER = "Device r/s w/s rkB/s wkB/s r_await w_await aqu-sz %util\n"
BANNER = "Linux 5.4.0 (db1) \t03/04/21 \t_x86_64_\t(4 CPU)\n\n"


def fixture(name):
    return (Path(__file__).parent / "pasted" / name).read_text()


def row(name, reads, wait=1.0):
    return f"{name} {reads:.2f} 0.00 {4 * reads:.2f} 0.00 {wait:.2f} 0.00 0.50 25.00\n"


def tables(text):
    return [{each.name: each.values() for each in report.devices} for report in read_text(text).reports]


def test_a_log_gives_host_time_cpu_and_columns():
    reports = read_text(fixture("iostat.txt")).reports
    assert [(each.since_boot, each.elapsed_s, each.host) for each in reports] == [
        (True, 0, "host1"),
        (False, 1, "host1"),
        (False, 2, "host1"),
    ]
    values = reports[2].devices[0].values()
    assert (values["w/s"], values["wkB/s"], values["%wrqm"], reports[2].cpu_percent["%system"]) == (
        268,
        4704,
        73.49,
        11.88,
    )
    assert "r_await" not in values


def test_old_columns_are_converted():
    (table,) = tables("""Device: rrqm/s wrqm/s r/s w/s rsec/s wsec/s avgrq-sz avgqu-sz await svctm %util
vg-a-very-long-name
        300.00 0.00 100.00 0.00 3200.00 0.00 32.00 1.50 15.00 2.00 20.00""")
    values = table["vg-a-very-long-name"]
    assert [values[name] for name in ("rkB/s", "areq-sz", "rareq-sz", "%rrqm", "aqu-sz")] == [1600, 16, 16, 75, 1.5]


def test_a_request_size_is_not_derived_from_coarse_megabytes():
    assert "rareq-sz" not in tables("Device r/s rMB/s\nsda 3.00 0.01")[0]["sda"]


def test_split_tables_with_units_are_one_report():
    (table,) = tables(fixture("iostat-human.txt"))
    assert [table["vda"][name] for name in ("rkB/s", "wareq-sz", "%util")] == [1.6 * 1024, 51.7, 1.5]


@pytest.mark.parametrize("width", [61, 80, 100, 132])
def test_wrapped_rows_read_the_same(width):
    text = fixture("iostat.txt")
    by_terminal = re.sub(rf"(.{{{width}}})", "\\1\n", text)
    by_mailer = "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.split("\n"))
    assert tables(by_terminal) == tables(by_mailer) == tables(text)


def test_a_markdown_table_and_grouped_digits():
    (table,) = tables("| Device | r/s | rkB/s |\n|---|---|---|\n| sda | 1,200.50 | 4.802,00 |")
    assert (table["sda"]["r/s"], table["sda"]["rkB/s"]) == (1200.5, 4802)


@pytest.mark.parametrize(
    "stamps",
    [
        ("03/04/2021 11:59:55 PM", "03/05/2021 12:00:05 AM"),
        ("04.03.2021 23:59:55", "05.03.2021 00:00:05"),
        ("2021-03-04T12:59:55+0100", "2021-03-04T13:00:05+0100"),
        ("Thu Mar  4 12:59:55 PM CET 2021", "Thu Mar  4 01:00:05 PM CET 2021"),
        ("2021年03月04日 10时00分00秒", "2021年03月04日 10时00分10秒"),
        ("04.03.2021 10.00.00", "04.03.2021 10.00.10"),
        ("1614850000", "1614850010"),
    ],
)
def test_timestamps(stamps):
    reports = read_text("".join(f"{stamp}\n{HEADER}{row('sda', 1)}\n" for stamp in stamps)).reports
    assert [(each.timestamp, each.elapsed_s) for each in reports] == [(stamps[0], 0), (stamps[1], 10)]


def test_no_table_is_since_boot_with_y_or_without_a_banner():
    for text in (fixture("iostat-y.txt"), f"$ iostat -xy 1\n{BANNER}{HEADER}{row('sda', 1)}", HEADER + row("sda", 1)):
        assert [report.since_boot for report in read_text(text).reports] == [False]


def test_interleaved_hosts_are_kept_apart():
    text = f"a: {HEADER}b: {HEADER}b: {row('sda', 2)}a: {row('sda', 1)}"
    averages = average_devices(read_text(text).reports)
    assert {each.host: each.values["r/s"] for each in averages} == {"a": 1, "b": 2}


def test_prose_divides_stretches_and_grep_does_not():
    reports = read_text(f"Before:\n{HEADER}{row('sda', 1)}{row('sda', 2)}After:\n{HEADER}{row('sda', 3)}").reports
    assert [(each.stretch, each.label) for each in reports] == [(1, "Before"), (1, "Before"), (2, "After")]


def test_averages_skip_boot_weigh_waits_and_count_hidden_devices_as_idle():
    rows = (row("sda", 9999), row("sda", 100, wait=1) + row("sdb", 50), row("sda", 300, wait=5))
    sda, sdb = average_devices(read_text(BANNER + "".join(HEADER + each for each in rows)).reports)
    assert (sda.report_count, sda.values["r/s"], sda.values["r_await"]) == (2, 200, 4)
    assert (sdb.values["r/s"], sdb.values["r_await"]) == (25, 1)


def test_a_row_cut_in_its_last_figure_is_refused():
    reading = read_text(HEADER + row("sda", 1) + row("sdb", 1)[:-5])
    assert [each.name for each in reading.reports[0].devices] == ["sda"]
    assert [problem.line for problem in reading.problems] == [3]


def test_rows_without_their_header_are_named():
    assert "“Device” line" in read_text(row("sda", 1)).problems[0].message


def test_json_that_is_cut_off_keeps_its_whole_intervals():
    text = fixture("iostat.json")
    reading = read_text(text[: text.rindex('"util"')])
    assert [(each.since_boot, each.host) for each in reading.reports] == [(True, "host1"), (False, "host1")]
    assert "cut off" in reading.problems[0].message
    assert {"%util", "%rrqm", "rrqm/s"} <= reading.reports[0].devices[0].values().keys()
