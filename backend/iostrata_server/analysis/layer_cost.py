"""What a layer costs for each request, beyond its change in IOPS."""

from typing import Literal

from iostrata_server.schema import View
from iostrata_spec.findings import Finding

Part = Literal["initiator", "network", "target", "device"]


class PartCost(View):
    """Each figure is for one request, and None where nothing shows it."""

    part: Part
    title: str
    us: float | None
    # Over the reference, all of whose time is the device's.
    added_us: float | None
    cpu_us: float | None
    added_cpu_us: float | None


class Division(View):
    """Where the time and the CPU of a request over a network go."""

    # The sum of the parts' times.
    request_us: float
    # False where they are of the requests that the initiator sent, which were not fio's one for one.
    is_of_fios_requests: bool
    parts: list[PartCost]
    # The layer behind the target that takes most of the device's time.
    slowest_behind: str | None = None
    # What a part includes or leaves out, as sentences.
    notes: list[str] = []


class LayerCost(View):
    # The CPU time for a request. Intervals are Student's at 95%, from three trials on.
    cpu_us: float | None = None
    cpu_interval_us: tuple[float, float] | None = None
    # Over its reference, in the rounds that measured both.
    added_cpu_us: float | None = None
    added_cpu_interval_us: tuple[float, float] | None = None
    # The worker saw no threads, so these include all else that ran on the host.
    is_whole_host: bool = False
    division: Division | None = None
    # By the rules of a diagnosis. One that a row beneath has too is only there.
    causes: list[Finding] = []
