"""Limits that somebody has set: a cgroup's, and a flat one from outside this host."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

from iostrata_spec.diagnosis.findings.remedies import holds, writing
from iostrata_spec.diagnosis.kernel_waits import Wait
from iostrata_spec.diagnosis.recording import V1_CAP_FILES, GroupIo
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import Traffic, alike
from iostrata_spec.diagnosis.waits import caps_reached
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, cause
from iostrata_spec.wording import duration, number, rate

_CONTROLLERS: dict[Wait, str] = {
    "io.cost": "Raise its io.weight, or check /sys/fs/cgroup/io.cost.model against what the device can do.",
    "io.latency": "Another cgroup is missing its io.latency target, so this one is held back. Check that target.",
}
_FEWEST_PARTS = 5
_FLAT_WITHIN, _FLAT_SHARE = 0.04, 0.8
_LEAST_QUEUE, _QUEUE_VARIES_TIMES = 2, 1.4


def findings(window: Window) -> Iterator[Finding]:
    of_cgroups = [_cgroup_cap(window, group, key) for group, key in caps_reached(window.recording)]
    yield from of_cgroups
    for wait, advice in _CONTROLLERS.items():
        if window.holds_up(window.users.threads(wait)):
            user, share = window.users.most_in(wait), window.users.share(wait)
            text = f"{user.waiting(wait)}, held back by {wait} in the cgroup {user.process.cgroup or '/'}. "
            text += "That wait is not in the disks' await."
            if wait == "io.latency" and (protected := _protected(window)):
                text += f" {protected[0]}"
                advice = protected[1]
            figures = {"threads": user.threads(wait)}
            yield cause("cgroup-cap", None, text, figures, share=share, process=user.name, advice=advice)
    if not of_cgroups:
        yield from filter(None, (_rate_cap(window, disk) for disk in window.disks))


def _protected(window: Window) -> tuple[str, str] | None:
    """A sentence and advice. No command is given, since a looser target gives up another service's protection."""
    groups = (group for group in window.recording.host.cgroups or () if group.latency_target_us)
    if not (group := min(groups, key=lambda own: own.latency_target_us or 0, default=None)):
        return None
    layer, target_us = window.stack[group.layer], group.latency_target_us or 0
    text = f"The cgroup {group.cgroup} has a target of {duration(target_us)} on {layer.device}"
    text += f", where a request takes {duration(await_us)}." if (await_us := window.whole.both(layer).await_us) else "."
    advice = "If that cgroup can wait longer, raise its target, which is IODeviceLatencyTargetSec in systemd."
    return text, advice


def _amount(key: str, per_s: float) -> str:
    direction = "reads" if key.startswith("r") else "writes"
    return f"{number(per_s)} {direction} a second" if key.endswith("iops") else f"{rate(per_s)} of {direction}"


def _cgroup_cap(window: Window, group: GroupIo, key: str) -> Finding:
    layer, cap = window.stack[group.layer], group.caps[key]
    name = V1_CAP_FILES[key] if group.is_v1 else "io.max"
    text = f"The cgroup {group.cgroup} is at its cap: {name} allows it {_amount(key, cap)} on {layer.device}, and it "
    text += f"sends {_amount(key, group.rates[key])}. The wait for that cap is not in the await of {layer.device}."
    figures, share = {"limit": cap, "rate": group.rates[key]}, _share_of_the_capped(window, group)
    if not share:  # a command to raise it could undo the very fix that is being watched
        advice = "Other programs use this device too. Leave the cap if it is there to protect them. "
        advice += "Raise it only if that cgroup's speed matters more."
        return cause("cgroup-cap", layer.device, text, figures, share=0, advice=advice)
    old, new = (f"{layer.number} {'' if group.is_v1 else f'{key}='}{value}" for value in (cap, 2 * cap))
    file = f"/sys/fs/cgroup{'/blkio' * group.is_v1}{group.cgroup}/{name}"
    # io.max has a line for each device, with all four keys.
    unchanged = holds(file, old if group.is_v1 else f"{layer.number} .*{key}={cap}\\b.*")
    risk = "The cap may be there to protect the other users of this device, who would get less."
    remedy = writing(layer, file, old, new, risk=risk, unchanged=[unchanged])
    return cause("cgroup-cap", layer.device, text, figures, remedy, share=share)


def _share_of_the_capped(window: Window, group: GroupIo) -> float:
    """A cap that keeps a backup in check is no cause of the application's waiting."""
    users, sent = window.users.of_the_path, group.rates["rbps"] + group.rates["wbps"]
    inside = [own for own in users if f"{own.process.cgroup}/".startswith(f"{group.cgroup}/")]
    # Under v1 each controller has a tree of its own, and a process's place in blkio's is not recorded.
    inside += [own for own in users if group.is_v1 and alike(own.bytes_per_s, sent, 0.3)]
    others = [own for own in window.users.of_the_path if own not in inside]
    if any(window.holds_up(2 * own.threads()) for own in others):
        return 0
    return 0 if others and not inside else 1


def _flat_rate(parts: Sequence[Traffic], rate_in: Callable[[Traffic], float], disk: FoundLayer) -> float | None:
    level = median(map(rate_in, parts))
    flat = [part for part in parts if abs(rate_in(part) - level) <= _FLAT_WITHIN * level]
    queues = [part.in_flight(disk) for part in flat]
    is_flat = len(flat) >= max(_FEWEST_PARTS, _FLAT_SHARE * len(parts))
    return level if is_flat and max(queues) >= _QUEUE_VARIES_TIMES * min(queues) else None


def stays_at_one_rate(window: Window, disk: FoundLayer) -> bool:
    return bool(_flat_rate(window.over_time, lambda part: part.both(disk).count / part.seconds, disk))


def _rate_cap(window: Window, disk: FoundLayer) -> Finding | None:
    parts = [part for part in window.over_time if part.in_flight(disk) >= _LEAST_QUEUE]
    if len(parts) < max(_FEWEST_PARTS, len(window.over_time) / 4):
        return None
    iops = _flat_rate(parts, lambda part: part.both(disk).count / part.seconds, disk)
    bytes_per_s = _flat_rate(parts, lambda part: 512 * part.both(disk).sectors / part.seconds, disk)
    # A full queue sets a flat rate too, at a device whose latency is fixed.
    is_full = disk.queue and disk.queue.device_depth and window.whole.in_flight(disk) >= disk.queue.device_depth
    if not (iops or bytes_per_s) or is_full:
        return None
    levels = [f"{number(_rounded(iops))} IOPS" if iops else "", rate(bytes_per_s) if bytes_per_s else ""]
    level = f"{levels[0]} ({levels[1]})" if all(levels) else "".join(levels)
    queues = sorted(part.in_flight(disk) for part in parts)
    text = f"{disk.device} stays at about {level}, whether it holds {number(queues[0])} requests or "
    text += (
        f"{number(queues[-1])}. That is how a limit looks that is set outside this host, as on a cloud or virtual disk."
    )
    advice = "Compare the figure with the limits of the volume and of the instance, and with any burst credit. "
    advice += "A deeper queue only adds waiting. An application that paces itself at that rate would look the same."
    figures = {name: value for name, value in (("iops", iops), ("bytes_per_s", bytes_per_s)) if value}
    return cause("rate-cap", disk.device, text, figures, advice=advice)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
