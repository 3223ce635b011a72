"""A stack that completes nothing while it has work, for how long, and where."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from iostrata_spec.diagnosis.kernel_waits import Wait
from iostrata_spec.diagnosis.recording import Condition, Halt
from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.diagnosis.traffic import Traffic
from iostrata_spec.diagnosis.users import User
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding, cause
from iostrata_spec.units import format_duration
from iostrata_spec.wording import counted

# Two readings in a row can each catch a request that has only just arrived.
_SHORTEST_S = 2.5
_NEVER_IDLE = 0.9
# These can be long while all is well, or are another finding's.
NO_STALLS: tuple[Wait, ...] = ("file-lock", "discards", "io.cost", "io.latency", "reclaim", "swapping")
_ADVICE: dict[Halt, str] = {
    "suspended": "See whether an LVM, cryptsetup or backup command that suspended it is still running. "
    "If none is, dmsetup resume lets the requests go on, and dmsetup suspend holds them again.",
    "offline": "Check its cable, link or target, and the kernel's log.",
    "out of space": "Extend the pool with lvextend, or remove snapshots. Neither can be undone: a pool cannot shrink. "
    "By default, writes that need room wait for 60 s and then fail.",
    "without a path": "Bring a path back: multipath -ll shows their states. Requests are queued or failed until then.",
}


@dataclass(frozen=True)
class _Silence:
    """A stretch in which the top completed no request."""

    parts: Sequence[Traffic]

    @property
    def from_s(self) -> float:
        return self.parts[0].interval.start_s

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts)

    def overlap_s(self, from_s: float, seconds: float) -> float:
        return min(self.from_s + self.seconds, from_s + seconds) - max(self.from_s, from_s)


def findings(window: Window) -> Iterator[Finding]:
    top = window.stack.top
    silences = [
        _Silence(list(parts))
        for stretch in window.unbroken
        for is_silent, parts in groupby(stretch, key=lambda part: not part.both(top).count)
        if is_silent
    ]
    found = _by_condition(window, silences) or _frozen(window) or _by_counters(window, silences)
    if found := found or _by_threads(window, silences):
        yield found


def _stalled(window: Window, device: str, text: str, from_s: float, seconds: float, advice: str) -> Finding:
    if waiting := _longest_stuck(window):
        text += f" {waiting[0].waiting()}."
    share = seconds / window.whole.seconds
    return cause(
        "stalled",
        device,
        text,
        {"start_s": from_s, "seconds": seconds},
        share=1 if share > 0.8 else share,
        process=waiting[0].name if waiting else None,
        advice=advice,
    )


def _when(window: Window, from_s: float, seconds: float) -> str:
    if seconds >= window.whole.seconds - _SHORTEST_S:
        return f"throughout the {window.span}"
    if window.clock:
        return f"for at least {format_duration(int(seconds) or 1)}, from {window.clock.at(from_s)}"
    if window.recording.pasted_tables:
        return f"in {counted(round(window.recording.pasted_tables * seconds / window.whole.seconds), 'table')} in a row"
    return f"for at least {format_duration(int(seconds) or 1)}, from {format_duration(round(from_s))} into the watch"


def _longest_stuck(window: Window) -> tuple[User, Wait, float, float] | None:
    """With its wait, when that began and how long it lasted."""
    stuck = (
        (user, wait, blocked.longest_from_s, blocked.longest_s)
        for user in window.users.of_the_path
        for wait, blocked in user.waits
        if wait not in NO_STALLS and blocked.longest_s >= _SHORTEST_S
    )
    return max(stuck, key=lambda own: own[3], default=None)


def _by_condition(window: Window, silences: Sequence[_Silence]) -> Finding | None:
    def holds_all_up(condition: Condition) -> bool:
        """Making a snapshot suspends a volume for a moment, and one path of several can be offline unnoticed."""
        is_lasting = condition.seconds >= 1 or not condition.has_ended
        is_felt = any(silence.overlap_s(condition.from_s, condition.seconds) >= 1 for silence in silences)
        has_peers = any(upper.traits.has_peers for upper in window.stack.above(window.stack[condition.layer]))
        return is_lasting and (condition.what != "offline" or not has_peers or (is_felt and _is_wanted(window)))

    conditions = filter(holds_all_up, window.recording.conditions)
    if not (worst := max(conditions, key=lambda own: own.seconds, default=None)):
        return None
    device = window.stack[worst.layer].device
    felt = [silence for silence in silences if silence.overlap_s(worst.from_s, worst.seconds) >= 0]
    from_s, seconds = worst.from_s, worst.seconds if worst.has_ended else window.end_s - worst.from_s
    if worst.has_ended:
        text = f"{device} was {worst.what} {_when(window, from_s, seconds)}."
        # The readings that showed it come after the second in which requests stopped.
        if felt and _is_wanted(window):
            from_s, seconds = felt[0].from_s, max(seconds, felt[0].seconds)
            text = f"{device} was {worst.what}, and no request completed {_when(window, from_s, felt[0].seconds)}."
    else:
        text = f"{device} is {worst.what}, and has been {_when(window, from_s, seconds)}."
    return _stalled(window, device, text, from_s, seconds, _ADVICE[worst.what])


def _is_wanted(window: Window) -> bool:
    """The stack is not simply idle."""
    whole = window.whole
    return bool(whole.both(window.stack.top).count or whole.interval.peak_in_flight or window.users.threads())


def _frozen(window: Window) -> Finding | None:
    waits = (blocked for user in window.users.of_the_path for wait, blocked in user.waits if wait == "frozen")
    longest = max(waits, key=lambda blocked: blocked.longest_s, default=None)
    if longest is None or longest.longest_s < 1:
        return None
    device, from_s, seconds = window.stack.top.device, longest.longest_from_s, longest.longest_s
    is_over = window.recording.past or from_s + seconds < window.end_s - _SHORTEST_S
    text = f"{device} {'was' if is_over else 'is'} frozen, and took no writes {_when(window, from_s, seconds)}."
    advice = "A snapshot or backup tool freezes a filesystem. If none is at work, fsfreeze --unfreeze thaws it, "
    advice += "and fsfreeze --freeze undoes that."
    return _stalled(window, device, text, from_s, seconds, advice)


def _holds_requests(window: Window, part: Traffic, layer: FoundLayer) -> bool:
    if part.both(layer).count or part.counter(layer.id, "discards"):
        return False
    if window.recording.pasted_tables:
        return part.busy_share(layer) >= _NEVER_IDLE and part.counter(layer.id, "weighted_ms") > 0
    return layer.id in part.interval.peak_in_flight


def _by_counters(window: Window, silences: Sequence[_Silence]) -> Finding | None:
    stuck: list[tuple[_Silence, FoundLayer]] = []
    for silence in silences:
        # Of equally long ones the lowest layer is named, since those above only wait for it.
        for layer in reversed(window.stack.layers):
            runs = groupby(silence.parts, key=lambda part, layer=layer: _holds_requests(window, part, layer))  # type: ignore[misc]
            stuck += [(_Silence(list(parts)), layer) for is_holding, parts in runs if is_holding]
    shortest_s = 0 if window.recording.pasted_tables else _SHORTEST_S
    if not (stuck := [own for own in stuck if own[0].seconds >= shortest_s]):
        return None
    longest_s = max(silence.seconds for silence, _ in stuck)
    silence, layer = next(own for own in stuck if own[0].seconds >= 0.7 * longest_s)
    text = f"{layer.device} held requests and completed none {_when(window, silence.from_s, silence.seconds)}."
    advice = "Look in the kernel's log for timeouts and resets, and at the device's health, link or host."
    if beneath := window.stack.members(layer):
        is_counted = all(map(window.whole.is_counted, beneath))
        text += " The devices beneath it had none in flight, so they hang in this layer." * is_counted
        advice = "Look in the kernel's log for blocked tasks, whose stacks show what this layer waits for."
    if window.recording.pasted_tables:
        advice += " If no application hangs, the kernel has miscounted the requests in flight."
    return _stalled(window, layer.device, text, silence.from_s, silence.seconds, advice)


def _by_threads(window: Window, silences: Sequence[_Silence]) -> Finding | None:
    if not (stuck := _longest_stuck(window)):
        return None
    _, wait, from_s, seconds = stuck
    if not any(silence.overlap_s(from_s, seconds) >= seconds / 2 for silence in silences):
        return None
    top, when = window.stack.top, _when(window, from_s, seconds)
    if wait == "nfs":
        server = f" at {address}" if (address := top.settings.get("addr")) else ""
        text = f"The NFS server{server} answered no read or write of {top.device} {when}."
        return _stalled(window, top.device, text, from_s, seconds, "Check the server, and the network to it.")
    text = f"No request of {top.device} completed {when}, while threads were stuck on it. "
    text += "No device shows a request in flight, so where they hang cannot be told."
    advice = "Look in the kernel's log for blocked tasks, and at dmsetup status."
    return _stalled(window, top.device, text, from_s, seconds, advice)
