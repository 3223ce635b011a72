"""From a recording to its diagnosis."""

from iostrata_spec.diagnosis.evidence import Evidence
from iostrata_spec.diagnosis.findings import arrays, host, members, neighbours, queues, requests, settings, timing
from iostrata_spec.diagnosis.own_time import uncertainty_us
from iostrata_spec.diagnosis.recording import Direction, Recording
from iostrata_spec.diagnosis.report import Diagnosis, Figures, LayerRow, Step
from iostrata_spec.diagnosis.stack import FoundLayer


def diagnose(recording: Recording) -> Diagnosis:
    evidence = Evidence(recording)
    of_members = list(members.findings(evidence))
    of_queues = list(queues.findings(evidence))
    explained = {finding.device for finding in (*of_members, *of_queues)}
    findings = [
        *timing.answers(evidence),
        *of_members,
        *(finding for finding in timing.slow_layers(evidence) if finding.device not in explained),
        *of_queues,
        *arrays.findings(evidence),
        *neighbours.findings(evidence),
        *host.findings(evidence),
        *timing.spikes(evidence),
        *requests.findings(evidence),
        *settings.findings(evidence),
    ]
    return Diagnosis(
        path=recording.path,
        seconds=evidence.whole.seconds,
        layers=[_row(evidence, layer) for layer in recording.layers],
        waterfalls={
            direction: [Step(layer=step.layer.id, us=step.us, includes_beneath=bool(step.undivided)) for step in steps]
            for direction, steps in evidence.waterfalls.items()
        },
        findings=findings,
        host=recording.host,
    )


def _row(evidence: Evidence, layer: FoundLayer) -> LayerRow:
    has_counters = layer.id in evidence.whole.interval.counters
    return LayerRow(
        id=layer.id,
        kind=layer.kind,
        device=layer.device,
        on=layer.on,
        read=_figures(evidence, layer, "read"),
        write=_figures(evidence, layer, "write"),
        in_flight=evidence.whole.in_flight(layer) if has_counters else None,
        settings=layer.settings,
    )


def _figures(evidence: Evidence, layer: FoundLayer, direction: Direction) -> Figures:
    traffic = evidence.whole
    if layer.id not in traffic.interval.counters:
        return Figures(why_unknown=f"the kernel has no counts for {layer.device}")
    served, own = traffic.of(layer, direction), evidence.own[layer.id, direction]
    is_a_difference = own.us is not None and layer.passing not in ("same", "end")
    return Figures(
        iops=served.count / traffic.seconds,
        bytes_per_s=512 * served.sectors / traffic.seconds,
        await_us=served.await_us,
        own_us=own.us,
        own_within_us=uncertainty_us(served, traffic.seconds) if is_a_difference else None,
        own_at_least_us=own.at_least_us or None,
        why_unknown=own.reason,
    )
