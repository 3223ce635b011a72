"""Repeats in files of their own, latency logs, a prompt's host, and a run beside an import."""

import pytest

from backend.tests.made_up import coded, fio_text
from e2e.definitions import READ
from iostrata_server.formats.pasted import read_text
from iostrata_server.results.deriving import imported_result
from iostrata_server.store.uploads.arrangement import suggest
from iostrata_server.store.uploads.contents import contents_of

TARGETS = ["/dev/sdb", "/dev/vg/lv", "/dev/sdc"]


def on(target, iops, prompt="$", options=""):
    return f"{prompt} fio --name=job --rw=randread --iodepth=8 --filename={target} {options}\n{fio_text(iops)}"


def imported(files):
    contents = [contents_of(read_text(text, file_name=name)) for name, text in files]
    arrangement = suggest([(name, item) for (name, _), own in zip(files, contents, strict=True) for item in own.items])
    return arrangement, imported_result(contents, arrangement)


@pytest.mark.parametrize("name", ["Pasted text {}", "run{}.txt", "fio.txt ({})", "{}.txt"])
def test_nine_numbered_files_of_three_targets_are_three_layers(name):
    files = [(name.format(n + 1).removesuffix(" 1"), on(TARGETS[n % 3], 1000 + n)) for n in range(9)]
    arrangement, result = imported(files)
    assert (arrangement.groups, [row.trials for row in result.rows]) == (TARGETS, [3, 3, 3])


def test_numbered_headings_are_repeats_too():
    text = "".join(f"## Run {n + 1}\n{on(TARGETS[n // 3], 1000 + n)}" for n in range(9))
    assert imported([("notes", text)])[0].groups == TARGETS


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("old-1.txt old-2.txt new-1.txt new-2.txt", "old new"),
        ("raid0.txt raid1.txt lvm.txt", "raid0.txt raid1.txt lvm.txt"),
        ("raid-5.txt raid-6.txt lvm.txt", "raid-5.txt raid-6.txt lvm.txt"),
        ("try-1 try-2", "try-1 try-2"),
    ],
)
def test_only_a_running_number_makes_files_of_one_target_repeats(names, groups):
    files = [(name, on("/dev/md0", 1000 + n)) for n, name in enumerate(names.split())]
    assert imported(files)[0].groups == groups.split()


@pytest.mark.parametrize(
    ("name", "directions", "figures"),
    [
        ("a_lat.1.log", [0], {"lat_mean_us": 200}),
        ("a_clat.1.log", [1], {"lat_mean_us": 400}),
        ("a_lat.1.log", [0, 1], {"read_lat_mean_us": 200, "write_lat_mean_us": 400}),
    ],
)
def test_an_averaged_latency_log_has_its_mean(name, directions, figures):
    text = "".join(f"{500 * n}, {100_000 * n * (way + 1)}, {way}, 0, 0\n" for n in (1, 2, 3) for way in directions)
    _, result = imported([(name, text)])
    assert result.rows[0].figures == pytest.approx(figures)
    assert coded(result, "figure")[0].text.count(f"{max(figures.values())} µs") == 1
    assert ("leaves out submission" in coded(result, "imported")[0].text) == ("clat" in name)


@pytest.mark.parametrize(
    ("prompt", "hosts"),
    [
        ("root@db1:~#", ["db1"]),
        ("[me@db1.example.org tmp]$", ["db1.example.org"]),
        ("(venv) me@db1 ~ %", ["db1"]),
        ("db1:/srv #", ["db1"]),
        ("me@laptop:~$ ssh db1", []),
        ("Mail me@example.org $", []),
    ],
)
def test_a_prompt_names_the_host_unless_the_command_ran_elsewhere(prompt, hosts):
    table = f"{prompt} iostat -x\nDevice r/s w/s rkB/s wkB/s\nsda 1.00 1.00 4.00 4.00\n"
    for text in (on("/dev/sdb", 1000, prompt), table):
        assert [item.hosts for item in contents_of(read_text(text)).items] == [hosts]


def differing(server, *runs):
    found = server.call("POST", "/comparisons", {"runs": runs})["differences"]
    return {(own["section"].split()[0], own["name"]): own["values"] for own in found}


def test_a_prompts_host_is_searched_and_compared(server, paste):
    old, new = (paste(on("/dev/sdb", 1000, f"root@{name}:~#"))["id"] for name in ("tapir", "okapi"))
    assert [run["id"] for run in server.get("/runs?text=okapi")["runs"]] == [new]
    assert differing(server, old, new)["Host", "name"] == ["tapir", "okapi"]


def test_a_run_beside_an_import_differs_only_in_what_both_tell(server, host, paste):
    run = host.measure(1900, workloads=[READ | {"depth": 8, "region_bytes": "8M"}])

    def of_the_workload(options):
        text = on("/dev/sdb", 1000, options=f"--ioengine=libaio --direct=1 --norandommap {options}")
        found = differing(server, run, paste(text)["id"])
        return {name: values for (section, name), values in found.items() if section == "Workload"}

    assert of_the_workload("--size=8m") == {}
    assert of_the_workload("--size=1g") == {"region": ["8 MiB", "1 GiB"]}
    assert of_the_workload("--size=8m --cpus_allowed=1") == {"fio's other options": [None, "cpus_allowed=1"]}
