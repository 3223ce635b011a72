from iostrata_server.formats.fio_json import FioReport


def report(iops, in_flight, read=None, **changes):
    """Of ten seconds of 4 KiB reads."""
    ios, latency = int(iops * 10), in_flight * 1e9 / iops
    idle = {"ios": 0, "bytes": 0, "iops": 0, "bw_bytes_per_s": 0, "runtime_ms": 0, "lat_mean_ns": None, "histogram": {}}
    busy = {"ios": ios, "bytes": ios * 4096, "iops": iops, "bw_bytes_per_s": iops * 4096, "runtime_ms": 10_000}
    busy |= {"lat_mean_ns": latency, "histogram": {int(latency): ios}} | (read or {})
    fields = {"version": "fio", "error": 0, "read": busy, "write": idle, "job_runtime_ms": 160_000, "cpu_percent": 5}
    return FioReport.model_validate(fields | {"depth_percent": {1: 100}, "sync_mean_ns": None} | changes)
