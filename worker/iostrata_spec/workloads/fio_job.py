"""Renders fio job files. Every option name is written here, and no text of the user's is."""

from dataclasses import dataclass

from iostrata_spec.units import KIB, MIB, round_down, round_up
from iostrata_spec.workloads.workload import DATA_FILE_PREFIX, Workload

Options = dict[str, str | int]


@dataclass(frozen=True)
class FioTarget:
    """What a job drives: devices or files used as they are, or directories to hold its files."""

    paths: tuple[str, ...]
    directories: bool = False
    offset_bytes: int = 0


def member_bytes(workload: Workload, members: int) -> int:
    """How much of each member the workload touches. Whole MiB, so that a fill covers it."""
    share = workload.region_bytes // members
    return round_up(max(share, workload.block_size_bytes * workload.jobs), MIB)


def _range_bytes(workload: Workload, members: int) -> int:
    return round_down(member_bytes(workload, members) // workload.jobs, workload.block_size_bytes)


def _files(target: FioTarget, number: int) -> str:
    paths = [f"{path}/{DATA_FILE_PREFIX}{number}" if target.directories else path for path in target.paths]
    return ":".join(path.replace(":", "\\:") for path in paths)


def _render(shared: Options, jobs: list[Options]) -> str:
    # With threads, no job outlives fio. With no file creation, a vanished device cannot turn into a file.
    common: Options = {"thread": 1, "group_reporting": 1, "exitall_on_error": 1, "allow_file_create": 0}
    sections = {"global": common | shared} | {f"job{number}": job for number, job in enumerate(jobs)}
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in options.items())
        for name, options in sections.items()
    )


def fill_job(workload: Workload, target: FioTarget) -> str:
    """Writes all that the workload will touch. Reads of unwritten space never reach a device."""
    members = len(target.paths)
    own_files = target.directories and workload.file_count > 1
    size = _range_bytes(workload, members) if own_files else member_bytes(workload, members)
    shared: Options = {
        "rw": "write",
        "bs": MIB if size % MIB == 0 else 64 * KIB,
        "ioengine": "libaio",
        "iodepth": max(1, 16 // (workload.file_count if own_files else 1)),
        "direct": 1,
        "refill_buffers": 1,
        "end_fsync": 1,
        "offset": target.offset_bytes,
        "size": round_up(size, 64 * KIB) * members,
        "allow_file_create": int(target.directories),
    }
    return _render(shared, [{"filename": _files(target, n)} for n in range(workload.jobs if own_files else 1)])


def trial_job(workload: Workload, target: FioTarget, seed: int) -> str:
    return _render(
        _access(workload) | _durability(workload) | _stopping(workload),
        [_job(workload, target, number) | {"randseed": seed + number} for number in range(workload.jobs)],
    )


def first_touch_job(workload: Workload, target: FioTarget, seed: int, chunk_bytes: int) -> str:
    """One pass, in which no request finds its chunk already touched. A timed job would soon be rewriting."""
    once = workload.model_copy(update={"files": "per_job", "stop": "bytes", "io_bytes": None})
    options = _access(once) | _durability(once) | {"runtime": workload.longest_s - workload.counted_ramp_s}
    if workload.pattern == "random" and workload.block_size_bytes < chunk_bytes:
        chunks = max(1, _range_bytes(once, 1) // chunk_bytes)
        options |= {"zonemode": "strided", "zonerange": chunk_bytes, "zonesize": workload.block_size_bytes}
        options["io_size"] = chunks * workload.block_size_bytes
    return _render(options, [_job(once, target, number) | {"randseed": seed + number} for number in range(once.jobs)])


def precondition_job(target: FioTarget, size_bytes: int) -> str:
    """SNIA's preconditioning: the whole capacity, twice, in 128 KiB sequential writes."""
    size = round_down(size_bytes - target.offset_bytes, MIB) * len(target.paths)
    options: Options = {"rw": "write", "bs": 128 * KIB, "ioengine": "libaio", "iodepth": 32, "direct": 1}
    options |= {"refill_buffers": 1, "end_fsync": 1, "offset": target.offset_bytes, "size": size, "loops": 2}
    return _render(options, [{"filename": _files(target, 0)}])


def _access(workload: Workload) -> Options:
    direction = {100: "read", 0: "write"}.get(workload.read_percent, "rw")
    options: Options = {"rw": f"rand{direction}" if workload.pattern == "random" else direction}
    if direction == "rw":
        options["rwmixread"] = workload.read_percent
    return options | {
        "bs": workload.block_size_bytes,
        "iodepth": workload.depth,
        "ioengine": workload.engine,
        "direct": int(workload.direct),
        # Otherwise fio 3.33 ignores randseed for offsets, and every trial visits the same blocks.
        "randrepeat": 0,
        **({"cpus_allowed": workload.cpus, "cpus_allowed_policy": "split"} if workload.cpus else {}),
    }


def _durability(workload: Workload) -> Options:
    if not workload.writes:
        return {}
    options: Options = {"refill_buffers": 1}
    if workload.calls_fsync:
        options[workload.sync] = workload.sync_every
    elif workload.sync != "none":
        options["sync"] = "dsync" if workload.sync == "o_dsync" else 1  # old versions take only 0 and 1
    if not workload.direct:
        options["end_fsync"] = 1
    return options


def _stopping(workload: Workload) -> Options:
    if workload.stop == "bytes":
        share = round_down(workload.total_io_bytes // workload.jobs, workload.block_size_bytes)
        return {"io_size": share, "runtime": workload.time_limit_s}
    timed: Options = {"time_based": 1, "runtime": workload.runtime_s, "ramp_time": workload.ramp_s}
    return timed | ({"norandommap": 1} if workload.pattern == "random" else {})


def _job(workload: Workload, target: FioTarget, number: int) -> Options:
    members = len(target.paths)
    own_file = target.directories and workload.file_count > 1
    # Sequential jobs on one range would read each other's blocks.
    own_range = workload.files == "per_job" or workload.pattern == "sequential"
    size = _range_bytes(workload, members) if own_range else member_bytes(workload, members)
    return {
        "filename": _files(target, number if own_file else 0),
        "offset": target.offset_bytes + (number * size if own_range and not own_file else 0),
        "size": round_down(size, workload.block_size_bytes) * members,
    }
