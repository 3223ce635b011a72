"""Shares out the await at the top of a stack among its layers, as far down as requests pass one to one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from iostrata_spec.diagnosis.own_time import own_time, timing_error_us
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import Traffic, alike
from iostrata_spec.diagnosis.waits import Waits
from iostrata_spec.tails import Direction


@dataclass(frozen=True)
class Share:
    layer: FoundLayer
    # Of each request at the top, in the mean.
    us: float
    # Why it includes all that is beneath the layer. It follows "since".
    undivided: str | None = None
    # It is no more than timing in the kernel's ticks could give a layer that adds nothing.
    is_noise: bool = False
    # The table's figure for the same time, where nearly all the top's requests pass through the layer. The two
    # differ a little where requests were merged on the way, or pasted awaits do not quite subtract.
    table_us: float | None = None
    # Others of the top's requests go elsewhere, so the table's figure for those that it gets is higher.
    is_of_some: bool = False

    @property
    def stated_us(self) -> float:
        """For a sentence, which must agree with the table."""
        return self.table_us or self.us


def waterfall(traffic: Traffic, direction: Direction, waits: Waits) -> list[Share]:
    """From the top down. Empty when the top's own requests were too few, or not timed."""
    stack = traffic.stack

    def shares(layer: FoundLayer, await_us: float) -> Iterator[Share]:
        """`await_us` is the part of the top's await that is spent in this layer and beneath it."""
        counted_us = traffic.of(layer, direction).await_us or math.inf
        table_us = counted_us if counted_us < math.inf and alike(await_us, counted_us) else None
        is_of_some = not table_us and await_us < counted_us < math.inf
        if layer.passing == "end" or not layer.on:
            yield Share(layer, await_us, table_us=table_us, is_of_some=is_of_some)
        elif (own := own_time(traffic, layer, direction, waits)).us is None or not own.one_to_one:
            yield Share(layer, await_us, own.reason or f"each {direction} goes to every copy", table_us=table_us)
        else:
            own_us = min(await_us, own.us) if table_us else await_us * own.us / counted_us
            is_noise = own.us <= timing_error_us(traffic, layer, direction)
            yield Share(layer, own_us, is_noise=is_noise, table_us=own.us if table_us else None, is_of_some=is_of_some)
            members = stack.members(layer)
            waited_ms = [traffic.of(member, direction).waited_ms for member in members]
            all_ms = sum(waited_ms)
            for member, member_ms in zip(members, waited_ms, strict=True):
                if member_ms:
                    yield from shares(member, (await_us - own_us) * member_ms / all_ms)

    top_await_us = traffic.of(stack.top, direction).judged_await_us
    if not top_await_us or not traffic.is_counted(stack.top):
        return []
    # Two branches can meet again at one disk.
    by_layer: dict[str, Share] = {}
    for share in shares(stack.top, top_await_us):
        earlier = by_layer.get(share.layer.id)
        by_layer[share.layer.id] = replace(share, us=share.us + earlier.us) if earlier else share
    return list(by_layer.values())
