"""A large iostat log, from its upload to a stored run, beside jc, which only parses it."""

import subprocess
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from e2e.bench.figures import RIVALS, Figures, alternating, peak_rss_mib, ratio
from e2e.bench.seeding import RANDOM
from e2e.instance import Dashboard
from iostrata_server.formats.pasted.reading import read_text

_HEADINGS = [
    *(f"{x}/s {x}kB/s {x}rqm/s %{x}rqm {x}_await {x}areq-sz" for x in "rwd"),
    "f/s f_await aqu-sz %util",
]
_LARGEST = [9e4, 9e5, 5e3, 20, 9, 128] * 3 + [500, 9, 64, 100]
_REPEATED = ("1", " ", "{", '{"a":', '{"a":1,}\n', "[a]\n", "fio --a \\\n", "read: IOPS=", "\x1b]")
_JC = "import jc, sys, time; t = time.perf_counter(); jc.parse('iostat', open(sys.argv[1]).read()); print(time.perf_counter() - t)"


def _tables() -> Iterator[str]:
    """As `iostat -x 1` prints 24 busy disks. jc refuses the timestamps of -t."""
    yield "Linux 6.1.0-18-amd64 (store-1) \t01/05/26 \t_x86_64_\t(32 CPU)\n\n"
    header = "Device       " + "".join(f" {name:>8}" for name in " ".join(_HEADINGS).split())
    while True:
        cpu = "avg-cpu:  %user   %nice %system %iowait  %steal   %idle\n           3.10    0.00   12.40   20.50    0.00   64.00"
        rows = [
            f"{f'nvme{number}n1':<13}" + "".join(f" {value:8.2f}" for value in RANDOM.uniform(0, _LARGEST))
            for number in range(24)
        ]
        yield "\n".join([cpu, "", header, *rows, "", "", ""])


def log_of(size_bytes: int) -> bytes:
    text = bytearray()
    for table in _tables():
        text += table.encode()
        if len(text) >= size_bytes:
            break
    return bytes(text)


def _repetition_growth() -> float:
    """How many times as long the worst of these takes to read at ten times the length. Linear is 10."""

    def seconds(unit: str, length: int) -> float:
        text = "Device r/s w/s\nfio-3.1\n" + unit * (length // len(unit))
        return min(timeit.repeat(lambda: read_text(text), number=1, repeat=2))

    return max(seconds(unit, 200_000) / seconds(unit, 20_000) for unit in _REPEATED)


def measure(dashboard: Dashboard, folder: Path) -> Figures:
    def ours(log: bytes) -> float:
        # A text that the dashboard has would not be stored again.
        text, started = f"Log {time.time()}\n".encode() + log, time.perf_counter()
        upload = dashboard.http.post("/uploads", content=text).raise_for_status().json()
        dashboard.call("POST", "/imports", {"files": [{"name": "log", "digest": upload["digest"]}]})
        assert (len(upload["contents"]["items"]), upload["contents"]["problems"]) == (1, [])
        return len(log) / 1e6 / (time.perf_counter() - started)

    def jc() -> float:
        done = subprocess.run([RIVALS / "python", "-c", _JC, folder / "log"], check=True, capture_output=True)
        return len(whole) / 1e6 / float(done.stdout)

    tenth, whole, pid = log_of(2 * 10**6), log_of(20 * 10**6), dashboard.process.pid
    (folder / "log").write_bytes(whole)
    idle_mib = peak_rss_mib(pid)
    figures = {"import_tenth_mb_per_s": median(ours(tenth) for _ in range(5))}
    figures["import_tenth_added_rss_mib"] = peak_rss_mib(pid) - idle_mib
    rates = alternating(5, {"ours": lambda: ours(whole), "jc": jc})
    figures |= {"import_mb_per_s": median(rates["ours"]), "import_added_rss_mib": peak_rss_mib(pid) - idle_mib}
    figures["import_repetition_growth"] = _repetition_growth()
    return figures | ratio("import_speed_over_jc", rates["ours"], rates["jc"])
