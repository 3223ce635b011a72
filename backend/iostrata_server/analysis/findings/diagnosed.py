"""The causes that the rules of a diagnosis find in trials, where they say something of the stack."""

from collections.abc import Iterator, Mapping, Sequence

from iostrata_server.analysis.findings.cause import Lever
from iostrata_server.analysis.trials.division import Crossing
from iostrata_server.analysis.trials.evidence import Evidence
from iostrata_server.analysis.trials.threads import LEAST_THROTTLED, blocked_threads, is_the_targets, is_throttled
from iostrata_server.analysis.trials.window import recording_of
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.findings import Finding
from iostrata_spec.layers.base import Layer, Reported
from iostrata_spec.stack.initiators import initiators_under
from iostrata_spec.wording import duration, number

# A benchmark is meant to saturate a disk, and fio is meant to be busy and to send what it was told to. Slow members
# and syncs have checks of their own.
_OF_THE_STACK = {"file-lock", "journal", "dirty-throttling", "copy-on-write", "read-modify-write", "busy-thread"}


def diagnosed(trials: Sequence[Evidence], read_back: Mapping[str, Reported]) -> list[tuple[Finding, list[Lever]]]:
    """The weightiest first, each with the settings that would lift it. `trials` are of one row."""
    recording, first = recording_of(trials, read_back), trials[0]
    stack, diagnosis = first.variant.stack, diagnose(recording)
    layers = {found.device: stack[found.id] for found in recording.layers if found.id in stack.by_id}
    titles: dict[str | None, str] = {found.device: found.title for found in recording.layers}
    throttling = [finding for finding in diagnosis.findings if finding.code == "write-throttling"]
    found = list(_throttling(throttling, [layers[own.device or ""] for own in throttling], trials, read_back))
    for finding in diagnosis.causes:
        layer = layers.get(finding.device or "")
        if finding.code in _OF_THE_STACK:
            # A result's titles already say what kind of layer each is.
            finding.text = finding.text.replace(f" ({titles.get(finding.device)})", "")
            found.append((finding, []))
        elif finding.code == "slow-layer" and layer and _is_to_blame(layer, found):
            finding.text = _own_time(finding)
            found.append((finding, []))
        elif finding.code == "full-queue" and layer and not found and _is_overfilled(finding, first):
            found.append((finding, [Lever(layer.id, "nr_requests", first.workload.in_flight)]))
    for finding, _ in found:
        finding.workload, finding.step = first.workload.name, trials[len(trials) // 2].index
        starts_with_a_name = finding.device and finding.text.startswith(finding.device)
        text = finding.text if starts_with_a_name else finding.text[0].lower() + finding.text[1:]
        finding.text = " ".join(filter(None, (f"On {finding.workload}, {text}", finding.advice)))
        # A remedy's commands are for devices that still exist.
        finding.remedy = finding.advice = None
    return found


def _own_time(finding: Finding) -> str:
    """In a result, what a layer adds is against its reference, where requests may have queued for longer."""
    spent = [f"a {name.partition('_')[0]} spends {duration(us)}" for name, us in finding.figures.items()]
    return f"{' and '.join(spent).capitalize()} in {finding.device} itself, apart from any time in the devices beneath."


def _is_to_blame(layer: Layer, earlier: Sequence[tuple[Finding, list[Lever]]]) -> bool:
    """A disk's time is what was to be measured, and a network's has a division of its own."""
    is_throttled_beneath = any(levers for _, levers in earlier)
    return bool(layer.on) and layer.passing != "end" and not layer.traits.joins_sessions and not is_throttled_beneath


def _is_overfilled(finding: Finding, trial: Evidence) -> bool:
    """Trials do not record how many hardware queues a device has, so it must stop at the limit of one."""
    limit = finding.figures["limit"]
    return finding.figures["in_flight"] <= 1.1 * limit <= trial.workload.in_flight and not trial.workload.is_paced


def _throttling(
    findings: Sequence[Finding], disks: Sequence[Layer], trials: Sequence[Evidence], read_back: Mapping[str, Reported]
) -> Iterator[tuple[Finding, list[Lever]]]:
    """The counters only suggest it, and threads that are found waiting there show it."""
    if not findings:
        return
    first, finding = trials[0], findings[0]
    is_here = first.variant.build.hosts[disks[0].id] == first.step.host
    waiting = blocked_threads(trials, is_throttled) if is_here else None
    where = f"{finding.device}{f' and {len(findings) - 1} more' * (len(findings) > 1)}"
    finding.text = f"Writeback throttling (wbt_lat_usec) of {where} "
    if waiting is None and _waits_in_a_target(trials, read_back):
        finding.text += "may be holding writes back: requests take longer in the target than in its device. "
        finding.text += "The target's threads, which would tell, were not seen."
    elif waiting and waiting >= LEAST_THROTTLED:
        of_the_target = blocked_threads(trials, lambda own: is_throttled(own) and is_the_targets(own)) or 0
        whose = "the target's" if 2 * of_the_target > waiting else "fio's or the kernel's"
        finding.text += "holds writes back. "
        if waiting <= 1:
            finding.text += f"One of {whose} threads was blocked in it {100 * waiting:.0f}% of the time"
        else:
            finding.text += f"On average, {number(waiting)} of {whose} threads were blocked in it"
        finding.text += ", and reads wait behind those writes." if first.workload.reads and of_the_target else "."
        finding.figures = {"threads": waiting}
    else:
        return
    finding.advice, finding.share_percent = "Setting wbt_lat_usec to 0 there turns it off.", None
    yield finding, [Lever(disk.id, "wbt_lat_usec", 0) for disk in disks]


def _waits_in_a_target(trials: Sequence[Evidence], read_back: Mapping[str, Reported]) -> bool:
    """A full queue in the initiator also makes writes take longer at the top than at the disk."""
    initiators = initiators_under(trials[0].step.layers, trials[0].variant.stack)
    times = (Crossing(trials, initiator, read_back).times(None) for initiator in initiators)
    return any(own.us["target"] > own.us["device"] for own in times if own and "device" in own.us)
