"""The recording that some scrapes of one host give."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median

from iostrata_server.formats.node_exporter import scrapes as counters
from iostrata_server.formats.node_exporter import tree
from iostrata_server.formats.node_exporter.scrapes import MAPPER_INFO, Names, Scrape, intervals_of
from iostrata_server.formats.pasted.found_layers import layers_of, unlisted_layers
from iostrata_server.formats.pasted.model import ListedDevice
from iostrata_spec.diagnosis.clock import Zone
from iostrata_spec.diagnosis.findings.spells import usual_awaits_us
from iostrata_spec.diagnosis.recording import WHOLE_HOST, ArrayState, HostSignals, Interval, Recording
from iostrata_spec.diagnosis.separating import stack_under
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import Requests
from iostrata_spec.units import format_duration
from iostrata_spec.wording import some

_PRESSURES = {
    "pressure_some_percent": "node_pressure_io_waiting_seconds_total",
    "pressure_full_percent": "node_pressure_io_stalled_seconds_total",
    "memory_pressure_percent": "node_pressure_memory_waiting_seconds_total",
}
_DIRTY, _STATE, _REQUIRED = "node_memory_Dirty_bytes", "node_md_state", "node_md_disks_required"
METRICS = (*counters.METRICS, *tree.METRICS, *_PRESSURES.values(), _DIRTY, _STATE, _REQUIRED)
# Debian's node_exporter does not show what is mounted under these, which would then pass for part of /.
_LEFT_OUT_MOUNTS = ("/mnt/", "/media/", "/run/", "/var/lib/docker/", "/var/lib/containers/storage/")
_ACTIONS = {"check": "check", "resync": "resync", "recovering": "recover"}


def recording_of(
    scrapes: Sequence[Scrape], before: Sequence[Scrape], listed: dict[str, ListedDevice], path: str | None, zone: Zone
) -> Recording:
    """`before` show what is usual, and `listed` is lsblk's tree. It raises ValueError with the cause."""
    names = Names(scrapes[-1], {device.kernel_name: name for name, device in listed.items() if device.kernel_name})
    if not (intervals := intervals_of(scrapes, names)):
        raise ValueError("No two scrapes of that time follow one another with a disk that has been used.")
    loads = {
        name: Requests.counted_in([counts], "read") + Requests.counted_in([counts], "write")
        for name, counts in Interval.joining(intervals).counters.items()
    }
    # The one with the most devices, since volumes come and go.
    fullest = max(reversed(scrapes), key=lambda scrape: len(scrape.counters))
    devices = listed or tree.devices_in(fullest, names, loads)
    mounts = {device.mount_point: name for name, device in listed.items() if device.mount_point}
    mounts |= tree.mounts_in([scrapes[0], fullest, scrapes[-1]], names)
    top = _top_for(path, mounts, bool(listed)) if path else None
    if top and top[1] in devices:
        devices[top[1]].mount_point = top[0] or devices[top[1]].mount_point
    tree.add_mounts(devices, {top[0]: top[1]} if top and top[0] else {}, loads)
    tree.add_mounts(devices, mounts, loads)
    layers = [*layers_of(devices, loads), *unlisted_layers({n: own for n, own in loads.items() if n not in devices})]
    unplaced = [layer for layer in layers if layer.passing != "end" and not layer.on]
    for layer in [layer for layer in unplaced if layer.id in devices]:
        # Without it, the time of all that lies beneath would pass for this layer's own.
        layer.on = [f"beneath {layer.id}"]
        layers.append(FoundLayer(id=layer.on[0], kind="other", device="what lies beneath"))
    recording = Recording(
        path=WHOLE_HOST,
        started_ms=round(1000 * scrapes[0].at_s),
        zone=zone,
        layers=layers,
        intervals=intervals,
        arrays=[array for array in _arrays(scrapes) if any(layer.id == array.layer for layer in layers)],
        host=_signals(scrapes),
        read_from="Prometheus",
        usual_await_us=usual_awaits_us(intervals_of(before, names)),
    )
    if path and top:
        recording = _stack_at(recording, path, *top)
    unplaced_ids = {layer.id for layer in unplaced}
    shown = [layer for layer in recording.layers if layer.id in unplaced_ids and loads.get(layer.id, Requests()).count]
    recording.caveats = list(_caveats(recording, scrapes, shown, bool(listed)))
    return recording


def _top_for(path: str, mounts: Mapping[str, str], has_lsblk: bool) -> tuple[str | None, str]:
    """Its mount point, unless it is a device, and the device's name."""
    path = posixpath.normpath(path)
    if path.startswith("/dev/"):
        parts = path.removeprefix("/dev/").removeprefix("mapper/").split("/")
        # /dev/VG/LV
        return None, "-".join(part.replace("-", "--") for part in parts) if parts[1:] else parts[0]
    holding = [folder for folder in mounts if f"{path}/".startswith(f"{folder.rstrip('/')}/")]
    if not holding or (holding == ["/"] and not has_lsblk and f"{path}/".startswith(_LEFT_OUT_MOUNTS)):
        raise ValueError(f"The series do not show which device holds {path}. Give a device, or --lsblk, or no path.")
    return max(holding, key=len), mounts[max(holding, key=len)]


def _stack_at(recording: Recording, path: str, mount_point: str | None, name: str) -> Recording:
    ids = {layer.id for layer in recording.layers}
    if name not in ids:
        lacking = f"{path} is on {name}, which" if mount_point else path
        known = some(sorted(layer.device for layer in recording.layers if layer.counted), most=8)
        raise ValueError(f"{lacking} has no disk series at that time. These have: {known}.")
    stack = stack_under(recording, f"fs:{mount_point}" if f"fs:{mount_point}" in ids else name)
    return stack.model_copy(update={"path": path})


def _syncing(scrape: Scrape) -> dict[str, str]:
    states = (labels for labels, value in scrape.samples[_STATE] if value and labels.get("state") in _ACTIONS)
    return {labels.get("device", ""): _ACTIONS[labels["state"]] for labels in states}


def _arrays(scrapes: Sequence[Scrape]) -> Iterator[ArrayState]:
    syncs = [_syncing(scrape) for scrape in scrapes]
    last = scrapes[-1]
    active = {own.get("device"): count for own, count in last.samples[tree.MEMBERS] if own.get("state") == "active"}
    for array, required in last.by_device(_REQUIRED).items():
        seen = {own.at_s - scrapes[0].at_s: at[array] for own, at in zip(scrapes, syncs, strict=True) if array in at}
        yield ArrayState(
            layer=array,
            missing_members=max(0, int(required - active.get(array, required))),
            action=seen[max(seen)] if seen else None,
            active_s=(min(seen), max(seen)) if seen else None,
        )


def _signals(scrapes: Sequence[Scrape]) -> HostSignals:
    dirty = scrapes[-1].value(_DIRTY)
    signals = HostSignals(dirty_bytes=None if dirty is None else int(dirty))
    for name, metric in _PRESSURES.items():
        read = [(scrape.at_s, value) for scrape in scrapes if (value := scrape.value(metric)) is not None]
        steps = [(end - start, new - old) for (start, old), (end, new) in pairwise(read) if new >= old]
        if steps:
            setattr(signals, name, 100 * sum(waited for _, waited in steps) / sum(seconds for seconds, _ in steps))
    return signals


def _caveats(
    recording: Recording, scrapes: Sequence[Scrape], unplaced: Sequence[FoundLayer], has_lsblk: bool
) -> Iterator[str]:
    if unplaced:
        source = "The lsblk file does" if has_lsblk else "node_exporter's series do"
        advice = "" if has_lsblk else " Give that host's lsblk output with --lsblk, to see which layer takes the time."
        yield f"{source} not say what lies beneath {some([layer.device for layer in unplaced])}.{advice}"
    is_mapped = any(name.startswith("dm-") for name in scrapes[-1].counters)
    if has_lsblk and is_mapped and not any(scrape.samples[MAPPER_INFO] for scrape in scrapes):
        yield (
            "These series have no device-mapper names, so dm numbers were matched with lsblk's. "
            "If the host has restarted or its volumes have changed since, the layers may be mixed up."
        )
    step_s = median(interval.seconds for interval in recording.intervals)
    yield f"The series were read {format_duration(step_s)} apart, so anything briefer shows only in a mean."
