"""fio's `json+` output, as the worker's job files make it: one group of jobs."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel


class Direction(BaseModel):
    ios: int
    bytes: int
    iops: float
    bw_bytes_per_s: float
    runtime_ms: int
    lat_mean_ns: float | None
    # Completions by latency in nanoseconds.
    histogram: dict[int, int]


class FioReport(BaseModel):
    version: str
    error: int
    read: Direction
    write: Direction
    # Summed over the jobs.
    job_runtime_ms: int
    cpu_percent: float
    # The share of submissions made at each depth, by the lowest depth of each of fio's bands.
    depth_percent: dict[int, float]
    # Of fsync and fdatasync calls.
    sync_mean_ns: float | None
    sync_histogram: dict[int, int] = {}

    @property
    def histogram(self) -> Mapping[int, int]:
        if not (self.read.histogram and self.write.histogram):
            return self.read.histogram or self.write.histogram
        return Counter(self.read.histogram) + Counter(self.write.histogram)


def read_report(output: str) -> FioReport | None:
    """None when fio printed no report. Its notices come before the JSON, on the same stream."""
    try:
        document, _ = json.JSONDecoder().raw_decode(output, output.index("{\n"))
        (job,) = document["jobs"]
        sync = job["sync"]["lat_ns"]
        return FioReport(
            version=document["fio version"],
            error=job["error"],
            read=_direction(job["read"]),
            write=_direction(job["write"]),
            job_runtime_ms=job["job_runtime"],
            cpu_percent=job["usr_cpu"] + job["sys_cpu"],
            depth_percent={int(band.removeprefix(">=")): share for band, share in job["iodepth_level"].items()},
            sync_mean_ns=sync["mean"] or None,
            sync_histogram=sync.get("bins", {}),
        )
    except (ValueError, KeyError, TypeError):
        return None


def _direction(figures: dict[str, Any]) -> Direction:
    return Direction(
        ios=figures["total_ios"],
        bytes=figures["io_bytes"],
        iops=figures["iops"],
        bw_bytes_per_s=figures["bw_bytes"],
        runtime_ms=figures["runtime"],
        lat_mean_ns=figures["lat_ns"]["mean"] or None,
        histogram=figures["clat_ns"].get("bins", {}),
    )
