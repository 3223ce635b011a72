"""A layer that adds much of the time, as its counters show, or failing that its probes."""

from collections.abc import Container, Iterator, Mapping

from iostrata_spec.diagnosis.findings.probes import adding_most
from iostrata_spec.diagnosis.findings.timing import SLOW_DISK_US, SLOW_LAYER_SHARE, SLOW_LAYER_US, is_far_more, name_of
from iostrata_spec.diagnosis.own_time import uncertainty_us
from iostrata_spec.diagnosis.report import Probe
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, cause
from iostrata_spec.tails import Direction
from iostrata_spec.wording import duration

# A layer with a smaller share of the top's requests, such as one for metadata, holds up few of them.
_LEAST_REQUEST_SHARE = 0.1


def findings(window: Window, probes: Mapping[str, Probe], explained: Container[str | None]) -> Iterator[Finding]:
    """`explained` are the devices whose time another finding accounts for."""
    found = {finding.device: finding for finding in (*_by_probes(window, probes), *_by_counters(window))}
    return (finding for device, finding in found.items() if device not in explained)


def _by_probes(window: Window, probes: Mapping[str, Probe]) -> Iterator[Finding]:
    most = adding_most(window, probes)
    if not most or most.is_lowest or most.surely_us < SLOW_LAYER_SHARE * most.top_us:
        return
    if most.surely_us >= SLOW_LAYER_US or is_far_more(most.surely_us, most.top_us - most.adds_us):
        text = f"{most.layer.device} adds {duration(most.adds_us)} to each probe."
        yield cause(
            "slow-layer", most.layer.device, text, {"read_own_us": most.adds_us}, share=most.adds_us / most.top_us
        )


def _by_counters(window: Window) -> Iterator[Finding]:
    for layer in window.stack.layers:
        slow = [direction for direction in window.directions if _is_slow(window, layer, direction)]
        if not slow:
            continue
        parts, figures, share = [], {}, 0.0
        for direction in slow:
            own = window.own[layer.id, direction]
            amount = duration(own.us) if own.us else f"at least {duration(own.at_least_us)}"
            parts.append(f"{amount} {'for' if layer.passing == 'end' else 'to'} each {window.noun_for(direction)}")
            figures[f"{direction}_own_us"] = own.us or own.at_least_us
            each_us = None if layer.passing == "end" else own.us or own.at_least_us
            share += window.share_at(layer, direction, each_us)
        verb = "takes" if layer.passing == "end" else "adds"
        text = f"{name_of(layer)} {verb} {' and '.join(parts[:1] if window.recording.has_one_await else parts)}."
        if layer.passing != "end" and layer.on:
            at_top_us = window.whole.of(window.stack.top, slow[0]).await_us or 0
            text += f" A {window.noun_for(slow[0])} takes {duration(at_top_us)} in all."
        yield cause("slow-layer", layer.device, text, figures, share=share)


def _is_slow(window: Window, layer: FoundLayer, direction: Direction) -> bool:
    traffic, own = window.whole, window.own[layer.id, direction]
    requests, at_top = traffic.of(layer, direction), traffic.of(window.stack.top, direction)
    if not own.at_least_us or requests.count < _LEAST_REQUEST_SHARE * at_top.count or not at_top.judged_await_us:
        return False
    surely_us = own.at_least_us - uncertainty_us(traffic, layer, direction)
    if layer.passing == "end" or not layer.on:
        is_long = surely_us >= SLOW_DISK_US
    else:
        is_long = surely_us >= SLOW_LAYER_US or is_far_more(surely_us, (requests.await_us or 0) - own.at_least_us)
    return is_long and surely_us >= SLOW_LAYER_SHARE * at_top.judged_await_us
