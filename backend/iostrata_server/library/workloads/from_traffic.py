"""A workload with the rates and sizes that a diagnosis saw."""

from math import ceil
from typing import Any

from iostrata_server.schema import View
from iostrata_spec.diagnosis.findings.pieces import IN_PIECES, unknown_in
from iostrata_spec.diagnosis.report import Diagnosis, LayerFigures, LayerRow
from iostrata_spec.findings import Finding
from iostrata_spec.tails import DIRECTIONS
from iostrata_spec.units import KIB, format_size
from iostrata_spec.wording import number
from iostrata_spec.workloads.block_sizes import LARGEST_BLOCK_BYTES
from iostrata_spec.workloads.workload import Workload, mix_percent

_LEAST_DEPTH, _MOST_DEPTH = 32, 1024
_BURST_FACTOR = 4
_HELD_BACK = ("full-queue", "saturated", "rate-cap")


class TrafficWorkload(View):
    workload: Workload
    # What the counters cannot tell, and what the workload has in its place.
    caveats: list[str]


def _request_bytes(figures: LayerFigures) -> int:
    """In whole 4 KiB, which direct I/O can move on any disk."""
    mean = (figures.bytes_per_s or 0) / (figures.iops or 1)
    return min(LARGEST_BLOCK_BYTES, 4 * KIB * max(1, round(mean / (4 * KIB))))


def _in_pieces(diagnosis: Diagnosis) -> Finding | None:
    return next((finding for finding in diagnosis.findings if finding.code == IN_PIECES), None)


def _highest_counted(diagnosis: Diagnosis) -> LayerRow | None:
    """With the requests as they were before it cut them, where the application's calls show that."""
    top = next((layer for layer in diagnosis.layers if layer.read.iops is not None), None)
    if top is None or not (pieces := _in_pieces(diagnosis)):
        return top
    uncut = top.model_copy(deep=True)
    for direction in DIRECTIONS:
        if request_bytes := pieces.figures.get(f"{direction}_request_bytes"):
            uncut.figures(direction).iops = (top.figures(direction).bytes_per_s or 0) / request_bytes
    # A request's pieces are in flight together, and each takes no longer than all.
    waited_us = sum((own.iops or 0) * (own.await_us or 0) for own in (uncut.read, uncut.write))
    uncut.in_flight = waited_us / 1e6
    return uncut


def _of_pieces(pieces: Finding) -> str:
    cuts = f"{pieces.device} may count a request after cutting it into pieces of up to "
    cuts += format_size(pieces.figures["piece_bytes"])
    known = " and ".join(f"{own}s" for own in DIRECTIONS if f"{own}_request_bytes" in pieces.figures)
    unknown = " and ".join(f"{own}s" for own in unknown_in(pieces))
    sentences = [f"{cuts}."]
    if known:
        sentences.append(
            f"The size and rate of {known} are the means of the application's own calls, with any on pipes or sockets."
        )
    if unknown:
        sentences.append(f"The application's {unknown} may be larger and fewer than here: check the block size.")
    return " ".join(sentences)


def load_to_tune_for(diagnosis: Diagnosis) -> tuple[Workload, str] | None:
    """With a sentence about it. At the rate to which a stack held its application, no setting could give more."""
    traffic, top = workload_like(diagnosis), _highest_counted(diagnosis)
    if traffic is None or top is None:
        return None
    if not any(finding.code in _HELD_BACK for finding in diagnosis.findings):
        return traffic.workload, "Its workload has the mean rates and sizes of the traffic."
    # Requests that wait above a full queue may not be counted, so the application's own depth may be more.
    depth = min(_MOST_DEPTH, max(2, round(2 * (top.in_flight or 0))))
    unpaced = traffic.workload.model_dump(exclude={"rate_iops", "write_rate_iops", "arrivals"}) | {"depth": depth}
    return Workload.model_validate(unpaced), (
        "The stack held its application back, so the workload has the traffic's sizes and mix, and runs flat out "
        f"at depth {depth}, twice the requests that were seen in flight."
    )


def workload_like(diagnosis: Diagnosis) -> TrafficWorkload | None:
    """None if the highest layer that counts had less than a request a second."""
    if (top := _highest_counted(diagnosis)) is None:
        return None
    reads, writes = round(top.read.iops or 0), round(top.write.iops or 0)
    if not reads + writes:
        return None
    fields: dict[str, Any] = {
        "name": f"Like the traffic on {diagnosis.path}"[:120],
        "read_percent": 100 if reads else 0,
        "block_size_bytes": _request_bytes(top.read if reads else top.write),
        "rate_iops": reads or writes,
        "arrivals": "poisson",
        "depth": min(_MOST_DEPTH, max(_LEAST_DEPTH, ceil(_BURST_FACTOR * (top.in_flight or 0)))),
    }
    if reads and writes:
        fields["read_percent"] = mix_percent(reads, writes)
        fields["write_rate_iops"] = writes
        if (size := _request_bytes(top.write)) != fields["block_size_bytes"]:
            fields["write_block_sizes"] = f"{size // KIB}k"
    caveats = [
        f"The rates are the means at {top.device} over {diagnosis.span}: {number(reads)} reads and {number(writes)} "
        "writes a second. Peaks may have been far higher, and if the stack held the application back, it wanted more.",
        "Counters cannot tell random from sequential, or which blocks are hot. It is random over 1 GiB: "
        "set the region to your working set.",
        "Counters give only the mean request size, here rounded to a multiple of 4 KiB. A mix of small and large "
        "requests can behave quite differently.",
        "Counters cannot tell which writes the application waits for. It has no fsync.",
        "These are the requests that reached the device, after the page cache and with the filesystem's own. "
        "So it uses direct I/O.",
    ]
    if pieces := _in_pieces(diagnosis):
        caveats.insert(1, _of_pieces(pieces))
    return TrafficWorkload(workload=Workload.model_validate(fields), caveats=caveats)
