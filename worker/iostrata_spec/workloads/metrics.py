"""The figures that a trial can have."""

from typing import Literal

BasicMetric = Literal["iops", "bw_bytes_per_s", "lat_mean_us", "clat_p99_us"]
# Of a workload that calls fsync or fdatasync. fio leaves this time out of the latency of its writes.
FsyncMetric = Literal["sync_mean_us", "sync_p99_us"]
# Of a mix.
ReadMetric = Literal["read_iops", "read_bw_bytes_per_s", "read_lat_mean_us", "read_clat_p99_us"]
WriteMetric = Literal["write_iops", "write_bw_bytes_per_s", "write_lat_mean_us", "write_clat_p99_us"]
Metric = Literal[BasicMetric, FsyncMetric, ReadMetric, WriteMetric]
