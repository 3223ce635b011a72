"""Each layer's share of the await from moment to moment, and the worst of those moments."""

from collections.abc import Iterator, Mapping, Sequence

from iostrata_spec.diagnosis.evidence import Evidence
from iostrata_spec.diagnosis.findings.timing import SLOW_LAYER_US, largest_share
from iostrata_spec.diagnosis.report import DISKS, StackFinding, TimeShare, WatchedMoment
from iostrata_spec.diagnosis.traffic import FEWEST_REQUESTS, Traffic
from iostrata_spec.diagnosis.waterfall import Share
from iostrata_spec.tails import Direction
from iostrata_spec.units import format_duration
from iostrata_spec.wording import duration

_SPIKE_TIMES = 5


def steps_of(shares: Sequence[Share]) -> list[TimeShare]:
    return [TimeShare(layer=share.layer.id, us=share.us, includes_beneath=bool(share.undivided)) for share in shares]


def moments_of(evidence: Evidence, direction: Direction) -> list[WatchedMoment]:
    return [_moment(evidence, traffic, direction) for traffic in evidence.moments[direction]]


def _moment(evidence: Evidence, traffic: Traffic, direction: Direction) -> WatchedMoment:
    shares, requests = evidence.waterfall_in(traffic, direction), traffic.of(evidence.stack.top, direction)
    steps = steps_of([share for share in shares if share.us and share.layer.passing != "end"])
    if disks_us := sum(share.us for share in shares if share.layer.passing == "end"):
        steps.append(TimeShare(layer=DISKS, us=disks_us, includes_beneath=False))
    if shares:
        text = f"{direction.capitalize()}s took {duration(requests.await_us or 0)}. {largest_share(shares)[2]}"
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


def spikes(evidence: Evidence, over_time: Mapping[Direction, Sequence[WatchedMoment]]) -> Iterator[StackFinding]:
    for direction, moments in over_time.items():
        timed = sorted((moment.await_us, index) for index, moment in enumerate(moments) if moment.await_us)
        if not timed:
            continue
        (usual_us, _), (worst_us, index) = timed[len(timed) // 2], timed[-1]
        if worst_us >= max(_SPIKE_TIMES * usual_us, SLOW_LAYER_US):
            worst = moments[index]
            device, _, where = largest_share(evidence.waterfall_in(evidence.moments[direction][index], direction))
            text = f"After {format_duration(worst.start_s)}, {direction}s took {duration(worst_us)} "
            text += f"for {format_duration(worst.seconds)}, against the usual {duration(usual_us)}. {where}"
            figures = {"start_s": worst.start_s, "await_us": worst_us, "usual_us": usual_us}
            yield StackFinding(code="spike", device=device, text=text, figures=figures)
