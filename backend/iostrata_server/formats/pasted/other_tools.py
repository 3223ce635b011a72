"""Recognises the output of tools that are not read, so that a message can name them."""

import re
from collections.abc import Iterator, Sequence

from iostrata_server.formats.pasted.transcript import Passage, Transcript

_MOST_LINES = 2000
_MOST_CHARACTERS = 100_000
# By tool, something that only its output has. A space stands for any run of spaces.
_SIGNS = {
    "dd": r"\d\+\d{1,20} records (?:in|out)|\d bytes (?:\(.{1,40}\) )?(?:copied,|transferred in)|dd Sequential Disk",
    "hdparm": r"Timing (?:O_DIRECT )?(?:cached|buffered disk|buffer-cache|disk) reads:",
    "ioping": r"ioping statistics|\): request=\d{1,20} time=",
    "sysbench": r"^sysbench \d\.\d|^File operations:|^fsyncs/s:|^read, MiB/s:",
    "vdbench": r"[Vv]dbench distribution|interval i/o MB/sec|Starting RD=|\bavg_\d{1,9}-\d{1,9} \d",
    "DiskSpd": r"^Command Line: [^\n]{0,200}?(?i:diskspd)|thread \| bytes \| I/Os \|",
    "CrystalDiskMark": r"^CrystalDiskMark \d|\(Q= ?\d{1,4}, ?T= ?\d{1,4}\) ?:",
    "bonnie++": r"-Sequential Output-|^1\.9\d,1\.9\d\w?,|^1\.98,2\.\d\d\w?,",
    "IOzone": r"Iozone: Performance Test|\breclen write rewrite|Children see throughput for",
    "rados bench": r"sec Cur ops started finished|^Bandwidth \(MB/sec\):|Maintaining \d{1,9} concurrent writes",
    "rbd bench": r"^SEC OPS OPS/SEC|^bench type (?:read|write|readwrite) io_size",
    "dstat": r"-dsk/[\w/-]{1,40}-|-total-cpu-usage-|-total-usage-",
    "vmstat": r"^procs -{1,20}memory-|^r b swpd free|^disk- -{1,20}reads-",
    "iotop": r"Total DISK READ ?:",
    "pidstat": r"PID kB_rd/s kB_wr/s",
    "mpstat": r"CPU %usr %nice",
    "nfsiostat": r"ops/s kB/s kB/op retrans",
    "gstat": r"L\(q\) ops/s r/s",
    "AIX's iostat": r"^Disks: % ?tm_act",
    "Solaris's sar": r"device %busy avque",
    "sar (other than -d)": r"CPU %user %nice|tps rtps wtps",
    "pg_test_fsync": r"^Compare file sync methods",
    "IOR": r"^IOR-\d|^access bw\(MiB/s\)",
    "elbencho": r"^OPERATION RESULT TYPE",
    "Filebench": r"IO Summary: \d",
    "dbench": r"^Throughput [\d.]{1,20} MB/sec \d{1,9} clients",
    "SPDK's perf": r"Device Information : IOPS MiB/s",
    "WinSAT": r"Disk (?:Random|Sequential) \d{1,4}\.\d (?:Read|Write)",
}
_PATTERNS = {
    tool: re.compile(sign.replace(" ?", r"[^\S\n]*+").replace(" ", r"[^\S\n]++"), re.MULTILINE)
    for tool, sign in _SIGNS.items()
}


def other_tools_in(transcript: Transcript, unread: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Each tool once, with the first line that shows it."""
    passage = Passage(transcript, unread[:_MOST_LINES])
    for tool, pattern in _PATTERNS.items():
        if sign := pattern.search(passage.text, 0, _MOST_CHARACTERS):
            yield passage.line_at(sign.start()), tool
