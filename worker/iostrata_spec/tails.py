"""Each device's latency percentiles, as the kernel's block tracepoints gave them."""

from typing import Annotated, Literal

from pydantic import Field

from iostrata_spec.inventory import Message

Direction = Literal["read", "write"]
DIRECTIONS: tuple[Direction, ...] = ("read", "write")

Amount = Annotated[float, Field(ge=0, lt=1e18)]

# Fewer leave fewer than three requests beyond the p99.
FEWEST_FOR_P99 = 300


class Tail(Message):
    layer: str
    direction: Direction
    requests: int = Field(0, ge=0)
    p50_us: Amount | None = None
    p99_us: Amount | None = None
    # Why the percentiles are unknown. It follows "since".
    why_unknown: str | None = None


class Tracing(Message):
    seconds: Amount = 0
    tails: list[Tail] = []
    # Why there are no tails at all. It follows "since".
    why_unknown: str | None = None
