"""Options of a workload that cannot go together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from iostrata_spec.units import exact_size, format_size
from iostrata_spec.workloads.block_sizes import BlockSizes

if TYPE_CHECKING:
    from iostrata_spec.workloads.workload import Workload

_BINARY_UNITS = "Binary units are written k, M, G or KiB, MiB, GiB."


def unaligned(workload: "Workload", sector_bytes: int) -> Iterator[tuple[str, int]]:
    """The fields, with their sizes, that direct I/O and trims cannot take on such sectors."""
    if not workload.direct and workload.trim == "none":
        return
    sizes = {
        "block_sizes" if workload.block_sizes else "block_size_bytes": workload.read_sizes,
        "write_block_sizes": workload.write_sizes,
    }
    if workload.align_bytes and workload.pattern == "random":
        sizes["align_bytes"] = BlockSizes((workload.align_bytes,))
    yield from ((field, size) for field, own in sizes.items() if (size := own.not_multiple_of(sector_bytes)))


def conflicts(workload: "Workload") -> Iterator[tuple[str, str]]:
    """By field."""
    for field, size in unaligned(workload, 512):
        yield (
            field,
            f"{size:,} bytes is not a multiple of 512 B, which direct I/O and trims need. {_BINARY_UNITS}",
        )
    for field in ("region_bytes", "io_bytes"):
        if (total := getattr(workload, field)) and total < workload.largest_block_bytes * workload.jobs:
            yield field, f"{format_size(total)} is less than one block for each of {workload.jobs} jobs."
    if workload.region_bytes < workload.largest_block_bytes * workload.jobs * workload.files_each:
        yield (
            "files_each",
            f"That leaves less than one block of {exact_size(workload.largest_block_bytes)} in each file.",
        )
    is_mix = workload.reads and workload.writes
    for field in ("write_block_sizes", "write_rate_iops", "write_rate_bytes_per_s"):
        if getattr(workload, field) and not is_mix:
            yield field, "This is for a mix of reads and writes."
    sizes = (workload.read_sizes, workload.write_sizes)
    if any(own.is_range for own in sizes) and any(own.shares for own in sizes):
        yield "write_block_sizes", "fio cannot have a range for one direction and shares for the other."
    if (workload.rate_iops or workload.write_rate_iops) and (
        workload.rate_bytes_per_s or workload.write_rate_bytes_per_s
    ):
        yield (
            "rate_bytes_per_s" if workload.rate_bytes_per_s else "write_rate_bytes_per_s",
            "Give rates in IOPS or in bytes, and not both.",
        )
    if workload.arrivals == "poisson" and not workload.has_rate:
        yield "arrivals", "Poisson arrivals need a rate."
    if workload.offload and workload.engine in ("io_uring", "posixaio"):
        yield "offload", f"fio's {workload.engine} engine cannot submit from other threads."
    if workload.trim != "none" and workload.reads:
        yield "trim", "Trims cannot be mixed with reads. Set the read share to 0."
    if workload.verify != "none" and (reason := _why_not_verify(workload)):
        yield "verify", reason


def _why_not_verify(workload: "Workload") -> str | None:
    if workload.reads or workload.trim != "none":
        return "Verifying is for a workload that only writes, whose figures its reads then stay out of."
    if workload.stop == "time":
        return "fio verifies after its last write, so the workload must stop on bytes."
    if workload.jobs > 1 and not workload.has_own_ranges:
        return "Jobs that share a file would overwrite each other's checksums. Give each job its own."
    if not workload.fixed_block_bytes or workload.fixed_block_bytes < 512 or workload.align_bytes or workload.offload:
        return "Verifying needs whole blocks of one size, of 512 B or more, that the job submits itself."
    return None
