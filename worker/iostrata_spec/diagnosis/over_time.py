"""Each layer's share of the await from moment to moment, and the worst of those moments."""

from collections.abc import Collection, Iterator, Sequence

from iostrata_spec.diagnosis.findings.timing import is_spike, largest_share
from iostrata_spec.diagnosis.own_time import uncertainty_us
from iostrata_spec.diagnosis.reasons import Reasons
from iostrata_spec.diagnosis.report import DISKS, TOO_LITTLE, TimeShare, WatchedMoment
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Traffic
from iostrata_spec.diagnosis.waterfall import Share
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, cause
from iostrata_spec.tails import DIRECTIONS, Direction
from iostrata_spec.units import format_duration
from iostrata_spec.wording import duration


def steps_of(shares: Sequence[Share]) -> list[TimeShare]:
    return [TimeShare(layer=share.layer.id, us=share.us, includes_beneath=bool(share.undivided)) for share in shares]


def moments_of(window: Window, direction: Direction, given: Collection[str]) -> list[WatchedMoment]:
    """`given` are the reasons that stand elsewhere in the diagnosis. One moment is shown at a time."""
    divided = (share for share in window.waterfalls[direction] if not share.undivided)
    adding = {share.layer.id for share in divided if _is_told(window.whole, share, direction)}
    return [_moment(window, traffic, direction, adding, Reasons(given)) for traffic in window.moments[direction]]


def _is_told(traffic: Traffic, share: Share, direction: Direction) -> bool:
    """Whether it is more than the kernel's ticks and a request across the interval's ends can give any layer."""
    return bool(share.undivided or not share.layer.on) or share.us > uncertainty_us(traffic, share.layer, direction)


def _moment(
    window: Window, traffic: Traffic, direction: Direction, adding: Collection[str], reasons: Reasons
) -> WatchedMoment:
    """`adding` are the layers whose time shows over the whole watch, where it may be too little for one moment."""
    shares, requests = window.waterfall_in(traffic, direction), traffic.of(window.stack.top, direction)
    told, too_little_us = [], 0.0
    for share in (share for share in shares if share.us and share.layer.passing != "end"):
        if share.layer.id in adding or _is_told(traffic, share, direction):
            told.append(share)
        else:
            too_little_us += share.us
    steps = steps_of(told)
    if too_little_us:
        steps.append(TimeShare(layer=TOO_LITTLE, us=too_little_us, includes_beneath=False))
    if disks_us := sum(share.us for share in shares if share.layer.passing == "end"):
        steps.append(TimeShare(layer=DISKS, us=disks_us, includes_beneath=False))
    if shares:
        noun = window.noun_for(direction).capitalize()
        text = f"{noun}s took {duration(requests.await_us or 0)}. {largest_share(shares, reasons)[2]}"
    elif requests.count < FEWEST_REQUESTS:
        text = f"There were fewer than {FEWEST_REQUESTS} {direction}s, which is too few for a mean."
    else:
        text = f"The kernel gave these {direction}s no time."
    return WatchedMoment(
        start_s=traffic.interval.start_s,
        seconds=traffic.seconds,
        iops=requests.count / traffic.seconds,
        await_us=requests.await_us if shares else None,
        steps=steps,
        text=text,
    )


def spikes(window: Window, reasons: Reasons) -> Iterator[Finding]:
    for direction in DIRECTIONS:
        moments = window.moments[direction]
        awaits = (moment.of(window.stack.top, direction).judged_await_us for moment in moments)
        timed = sorted((await_us, index) for index, await_us in enumerate(awaits) if await_us)
        if not timed:
            continue
        (usual_us, _), (worst_us, index) = timed[len(timed) // 2], timed[-1]
        worst = moments[index]
        requests, start_s = worst.of(window.stack.top, direction), worst.interval.start_s
        if is_spike(requests, usual_us) and (shares := window.waterfall_in(worst, direction)):
            device, _, where = largest_share(shares, reasons)
            text = f"{window.at(start_s)}, {direction}s took {duration(worst_us)} "
            text += f"for {format_duration(worst.seconds)}, against the usual {duration(usual_us)}. {where}"
            figures = {"start_s": start_s, "await_us": worst_us, "usual_us": usual_us}
            extra_ms = (worst_us - usual_us) * requests.count / 1000
            share = extra_ms / window.whole.waited_ms(window.stack.top)
            yield cause("spike", device, text, figures, share=share)
