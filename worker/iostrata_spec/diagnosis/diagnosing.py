"""From a recording to its diagnosis."""

from itertools import islice

from iostrata_spec.diagnosis.findings import (
    arrays,
    blocked,
    caps,
    changes,
    extra_work,
    gaps,
    health,
    host,
    members,
    neighbours,
    normal,
    pieces,
    probes,
    processes,
    queues,
    requests,
    settings,
    slow_layers,
    spells,
    stalls,
    tails,
    timing,
    unasked,
)
from iostrata_spec.diagnosis.over_time import moments_of, spikes, steps_of
from iostrata_spec.diagnosis.own_time import uncertainty_us
from iostrata_spec.diagnosis.ranking import ranked
from iostrata_spec.diagnosis.reasons import Reasons
from iostrata_spec.diagnosis.recording import WHOLE_HOST, Recording
from iostrata_spec.diagnosis.report import Diagnosis, LayerFigures, LayerRow, Probe
from iostrata_spec.diagnosis.separating import any_stack, stacks_in
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.table import table_of
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.tails import DIRECTIONS, Direction, Tail

_GROUPS = ("answer", "cause", "context", "setting")
_RULES = (processes, blocked, extra_work, unasked, caps, arrays, neighbours, host, tails, pieces, requests, settings)
_MOST_STACKS = 20


def diagnose(recording: Recording) -> Diagnosis:
    if recording.path != WHOLE_HOST:
        return _of_one_stack(recording)
    worst, *others = slowest_first(recording) or [_of_one_stack(any_stack(recording))]
    worst.caption = (
        f"{worst.path} is the slowest of the host's {len(others) + 1} stacks that had I/O." if others else None
    )
    for other in others:
        text = f"Another stack, {other.path}: {other.findings[0].text}"
        worst.findings.append(Finding(code="other-stack", group="context", device=other.path, text=text))
    return worst


def slowest_first(recording: Recording, most: int = _MOST_STACKS) -> list[Diagnosis]:
    """Of the stacks in a recording of many."""

    def badness(diagnosis: Diagnosis) -> tuple[bool, bool, float]:
        await_us = sum(step.us for step in diagnosis.waterfalls[diagnosis.directions[0]])
        return any(own.code == "stalled" for own in diagnosis.causes), bool(diagnosis.causes), await_us

    return sorted(map(_of_one_stack, islice(stacks_in(recording), most)), key=badness, reverse=True)


def _of_one_stack(recording: Recording) -> Diagnosis:
    window = Window(recording)
    reasons = Reasons()
    answers = list(timing.answers(window, reasons))
    probed, traced = probes.probes_of(window), tails.tails_of(window)
    of_members = list(members.findings(window))
    of_queues = list(queues.findings(window))
    explained = {finding.device for finding in (*of_members, *of_queues)}
    explained.update(queues.queueing_beside(window, of_queues))
    stalled = list(stalls.findings(window))
    in_time = spells.findings if recording.is_another_tools and window.clock else spikes
    of_moments = () if recording.past else in_time(window, reasons)
    # A stall lengthens the means of the layers above it, which are not to blame.
    of_means = [] if stalled else [*slow_layers.findings(window, probed, explained), *of_moments]
    findings = [
        *stalled,
        *normal.findings(window),
        *(finding for finding in answers if not (stalled and finding.code == "cannot-tell")),
        *gaps.findings(window),
        *changes.findings(window),
        *timing.stand_ins(window),
        *of_members,
        *(finding for rule in _RULES for finding in rule.findings(window)),
        *of_means,
        *probes.findings(window, probed),
        *of_queues,
    ]
    capped = {finding.device for finding in findings if finding.code == "rate-cap"}
    findings = [finding for finding in findings if not (finding.code == "saturated" and finding.device in capped)]
    causes = ranked(window, [finding for finding in findings if finding.group == "cause"])
    if recording.past and not stalled:
        causes = causes or _far_from_normal(window, reasons, findings)
    for finding in findings if normal.renamed_in(window) else ():
        finding.remedy = None  # it could reach another device
    others = [finding for finding in findings if all(finding is not own for own in causes)]
    # An answer from the probes goes before one that the counters cannot give.
    others.sort(key=lambda finding: (_GROUPS.index(finding.group), finding.code == "cannot-tell"))
    layers = [_row(window, layer, probed.get(layer.id), traced) for layer in recording.layers]
    table = table_of(layers, window, reasons)
    return Diagnosis(
        path=recording.path,
        seconds=None if recording.pasted_tables else window.whole.seconds,
        span=window.span,
        clock=window.clock,
        period=window.period,
        gaps=window.gaps,
        layers=layers,
        table=table,
        waterfalls={direction: steps_of(shares) for direction, shares in window.waterfalls.items()},
        over_time={direction: moments_of(window, direction, reasons.given) for direction in DIRECTIONS},
        causes=causes,
        waits=window.users.rows(),
        directions=window.directions,
        findings=[*(causes or health.findings(window)), *others],
        host=recording.host,
    )


def _far_from_normal(window: Window, reasons: Reasons, findings: list[Finding]) -> list[Finding]:
    """A device can be ten times slower than usual, and too quick for any other rule. It adds to `findings`."""
    findings += (slow := list(spells.findings(window, reasons)))
    return ranked(window, slow)


def _row(window: Window, layer: FoundLayer, probe: Probe | None, traced: dict[tuple[str, Direction], Tail]) -> LayerRow:
    has_counters = layer.id in window.whole.interval.counters
    read, write = (_figures(window, layer, direction, traced.get((layer.id, direction))) for direction in DIRECTIONS)
    return LayerRow(
        id=layer.id,
        kind=layer.kind,
        title=layer.title,
        family=layer.traits.family,
        device=layer.device,
        on=layer.on,
        read=read,
        write=write,
        in_flight=window.whole.in_flight(layer) if has_counters else None,
        settings=layer.settings,
        probe=probe,
    )


def _figures(window: Window, layer: FoundLayer, direction: Direction, tail: Tail | None) -> LayerFigures:
    traffic = window.whole
    if layer.id not in traffic.interval.counters:
        return LayerFigures(why_unknown=f"{window.stack.counted_by} has no counts for {layer.device}")
    served, own = traffic.of(layer, direction), window.own[layer.id, direction]
    is_a_difference = own.us is not None and layer.passing not in ("same", "end")
    return LayerFigures(
        iops=served.count / traffic.seconds,
        bytes_per_s=512 * served.sectors / traffic.seconds,
        await_us=served.await_us,
        own_us=own.us,
        own_within_us=uncertainty_us(traffic, layer, direction) if is_a_difference else None,
        own_at_least_us=own.at_least_us or None,
        why_unknown=own.reason,
        p99_us=tail.p99_us if tail else None,
        why_no_p99=tail.why_unknown if tail else None,
    )
