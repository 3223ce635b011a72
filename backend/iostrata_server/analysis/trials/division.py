"""Divides the time of a request over a network among the initiator, the network, the target and its device."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from iostrata_server.analysis.layer_cost import Part
from iostrata_server.analysis.trials.evidence import Evidence, carrying_keys
from iostrata_server.analysis.trials.threads import LEAST_THROTTLED, blocked_threads, is_the_targets, is_throttled
from iostrata_server.analysis.trials.window import recording_of, where_in
from iostrata_spec.diagnosis.traffic import Requests, alike
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.layers.base import Layer, Reported
from iostrata_spec.layers.network import link_bytes_per_s
from iostrata_spec.protocol.events import COUNTERS
from iostrata_spec.stack.graph import Stack
from iostrata_spec.tails import DIRECTIONS
from iostrata_spec.wording import duration

_BUSY_MS = COUNTERS["device"].index("busy_ms")
_FULL_LINK = 0.85
# Another host's counters are read a second or so either side of a trial.
_SAME_BYTES = 0.25


def _requests(counts: Iterable[Sequence[float]]) -> Requests:
    rows = list(counts)
    return sum((Requests.counted_in(rows, direction) for direction in DIRECTIONS), Requests())


def _arriving_bytes(requests: Requests) -> float:
    return 512 * requests.sectors / (requests.count + requests.merged or 1)


@dataclass
class Times:
    """Of the mean request. A part that is missing is included in the target's."""

    us: dict[Part, float]
    is_of_fios_requests: bool
    slowest_behind: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Crossing:
    """The valid trials of one row, at an initiator that their I/O goes through."""

    trials: Sequence[Evidence]
    initiator: Layer
    read_back: Mapping[str, Reported]

    @property
    def stack(self) -> Stack:
        return self.trials[0].variant.stack

    @property
    def is_on_one_host(self) -> bool:
        first = self.trials[0]
        return first.variant.build.hosts[self.initiator.on[0]] == first.step.host

    @property
    def seconds(self) -> float:
        return sum(trial.counters_span_ms for trial in self.trials) / 1000

    def counts(self) -> list[list[int]]:
        """Of each of the initiator's devices in each trial."""
        return [trial.counters[key] for trial in self.trials for key in carrying_keys(self.initiator, trial.counters)]

    @property
    def sent(self) -> Requests:
        return _requests(self.counts())

    @property
    def held_while_busy(self) -> float:
        """The requests in each of the initiator's devices, while it had any. 0 for a mount."""
        busy_ms = sum(counts[_BUSY_MS] for counts in self.counts())
        return self.sent.waited_ms / busy_ms if busy_ms else 0

    @property
    def nvme_queues(self) -> tuple[int, int] | None:
        """Their size and their number."""
        reported = self.read_back.get(self.initiator.id, {})
        return (int(reported["queue size"]), int(reported["I/O queues"])) if "queue size" in reported else None

    def times(self, fios_us: float | None) -> Times | None:
        """`fios_us` is fio's mean latency, where no other layer adds to it."""
        sent = self.sent
        if not (await_us := sent.judged_await_us):
            return None
        size_bytes = median(trial.figures["bw_bytes_per_s"] / trial.figures["iops"] for trial in self.trials)
        is_fios = bool(fios_us) and self.trials[0].group.direct and alike(size_bytes, _arriving_bytes(sent))
        whole_us = fios_us if fios_us and is_fios else await_us
        away_us = min(whole_us, self._away_us(await_us))
        times = Times({"initiator": whole_us - away_us, "target": away_us}, is_fios)
        self._take_round_trip(times, sent)
        self._take_device(times, sent)
        self._take_queueing_in_the_network(times)
        self._take_throttling(times)
        return times

    def _away_us(self, await_us: float) -> float:
        """From when the initiator sends a request until it has the answer."""
        if calls := [own for trial in self.trials if (own := trial.transport_of(self.initiator).calls)]:
            return 1000 * sum(waited_ms for _, waited_ms in calls) / sum(count for count, _ in calls)
        # A disk's await includes the wait for room under its queue depth. By Little's law, that is the share of
        # the requests that it holds beyond the limit.
        limits = [queue.requests for queue in self.initiator.queue_limits(self.read_back)]
        if queues := self.nvme_queues:
            limits.append((queues[0] - 1) * queues[1])  # one entry of each is always empty
        held = self.held_while_busy
        return await_us * min(1, min(limits) / held) if limits and held else await_us

    def behind(self) -> tuple[list[Layer], Requests]:
        """The highest devices behind the target that the kernel counts."""
        beneath = {lower.id for lower in self.stack.all_beneath(self.initiator)}
        layers = next((level.layers for level in self.trials[-1].levels if level.layer_ids <= beneath), [])
        counted = (own[0].tolist() for trial in self.trials for layer in layers if (own := trial.counters_of(layer)))
        return layers, _requests(counted)

    def _take_device(self, times: Times, sent: Requests) -> None:
        layers, behind = self.behind()
        target = self.stack[self.initiator.on[0]]
        # A target that goes through a filesystem waits for it in its threads, and for its journal and flushes too.
        is_passed_on = target.passes_io_unchanged(writes=True) or not self.trials[0].group.writes
        blocked = blocked_threads(self.trials, is_the_targets) if self.is_on_one_host else None
        if is_passed_on and behind.count and alike(sent.sectors, behind.sectors, _SAME_BYTES):
            device_us = behind.await_us or 0
        elif blocked is not None and not target.passes_io_unchanged(writes=True):
            device_us = 1e6 * blocked * self.seconds / sent.count
            times.notes.append("The device's time is estimated from how often the target's threads were found blocked.")
        else:
            why = "its requests are not the initiator's one for one" if layers else "the kernel does not count them"
            times.notes.append(f"The target's time includes that of the device's requests, since {why}.")
            return
        _move(times, "device", device_us)
        if len(layers) == 1:
            shares = where_in(Window(recording_of(self.trials, self.read_back, layers[0])))
            most = max(shares, key=lambda share: share.own_us, default=None)
            if most and not most.includes_beneath and 2 * most.own_us > times.us["device"]:
                times.slowest_behind = most.title

    @property
    def _round_trips_us(self) -> list[float]:
        """The least and the smoothed, or neither."""
        trips = (own for trial in self.trials if (own := trial.transport_of(self.initiator).round_trips_us))
        return [median(column) for column in zip(*trips, strict=True)]

    @property
    def _link_bytes_per_s(self) -> float | None:
        return None if self.is_on_one_host else link_bytes_per_s(self.read_back.get(self.initiator.id, {}))

    def _take_round_trip(self, times: Times, sent: Requests) -> None:
        if trips_us := self._round_trips_us:
            link = self._link_bytes_per_s
            _move(times, "network", trips_us[0] + (1e6 * sent.size_bytes / link if link else 0))
        else:
            times.notes.append("The target's time includes the network's, since TCP's round trips were not recorded.")

    def _take_queueing_in_the_network(self, times: Times) -> None:
        if self.is_on_one_host or "network" not in times.us:
            return
        one_way = max(Requests.counted_in(self.counts(), direction).sectors for direction in DIRECTIONS)
        unsure_us = min(self._round_trips_us[1] - times.us["network"], times.us["target"])
        if (link := self._link_bytes_per_s) and (used := 512 * one_way / self.seconds / link) >= _FULL_LINK:
            _move(times, "network", times.us["target"])
            times.notes.append(f"The link was {100 * used:.0f}% full, so the network's time includes the target's.")
        elif unsure_us > 0.1 * sum(times.us.values()):
            times.notes.append(f"Up to {duration(unsure_us)} of the target's time may be queueing in the network.")

    def _take_throttling(self, times: Times) -> None:
        """While a connection's thread is blocked, so is every request that it has yet to pass on."""
        throttled = blocked_threads(self.trials, lambda own: is_the_targets(own) and is_throttled(own)) or 0
        sessions = len(self.counts()) / len(self.trials)
        is_block_target = self.stack[self.initiator.on[0]].passes_io_unchanged(writes=True)
        if is_block_target and "device" in times.us and throttled >= LEAST_THROTTLED * sessions:
            held_us = _move(times, "device", times.us["target"] * min(1, throttled / sessions))
            times.slowest_behind = None
            times.notes.append(
                f"The device's time includes {duration(held_us)} behind writes that its writeback throttling held "
                "back. That also keeps requests waiting in the initiator's queue, if it is full."
            )


def _move(times: Times, part: Part, us: float) -> float:
    """From the target's time, which is what no other part accounts for."""
    moved_us = min(us, times.us["target"])
    times.us["target"] -= moved_us
    times.us[part] = times.us.get(part, 0) + moved_us
    return moved_us
