"""What a worker and the dashboard say to each other about watches. They hold no host, so they go beside any run."""

from datetime import tzinfo
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints

from iostrata_spec.diagnosis.clock import Zone
from iostrata_spec.diagnosis.period import Period
from iostrata_spec.diagnosis.recording import WHOLE_HOST, FoundLayers, Interval, Recording
from iostrata_spec.inventory import Message
from iostrata_spec.units import format_duration

LONGEST_WATCH_S = 30 * 24 * 3600
PATH_HELP = "A mount point, folder, file or block device. With none, the whole host."
PROBES_NEED_A_PATH = "Probes go to one stack, so give a path."
PAST_IS_OVER = "Probes and tracing measure the present, so they cannot go with a time in the past."

# Until the year 3000, which any calendar can show.
WallClockMs = Annotated[int, Field(ge=0, lt=32_503_680_000_000)]


def watchable_seconds(seconds: float) -> float:
    if not 1 <= seconds <= LONGEST_WATCH_S:
        raise ValueError(f"Watch for between 1 s and {format_duration(LONGEST_WATCH_S)}.")
    return seconds


def _absolute(path: str) -> str:
    if not (path.startswith("/") or path == WHOLE_HOST) or not path.isprintable():
        raise ValueError("Give the whole path of a mount point, folder, file or block device, such as /srv/db.")
    return path


WatchedPath = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1024), AfterValidator(_absolute)]


class PastOrder(Message):
    """A stretch of a host's recording."""

    began_ms: WallClockMs
    ended_ms: WallClockMs
    # The moment that was asked about. The stall or slow spell nearest to it then stands for the stretch.
    at_ms: WallClockMs | None = None
    zone: Zone = Zone()

    @classmethod
    def of(cls, period: Period, zone: tzinfo | None = None) -> Self:
        """Its times are shown in `zone`, or else in the one that they were given in."""
        if not 1 <= (period.ended - period.began).total_seconds() <= LONGEST_WATCH_S:
            raise ValueError(f"Ask for between 1 s and {format_duration(LONGEST_WATCH_S)} of the past.")
        began_ms, ended_ms = (round(1000 * moment.timestamp()) for moment in (period.began, period.ended))
        shown = period.at or period.began
        at_ms = round(1000 * period.at.timestamp()) if period.at else None
        return cls(
            began_ms=began_ms, ended_ms=ended_ms, at_ms=at_ms, zone=Zone.of(shown.astimezone(zone) if zone else shown)
        )

    @property
    def seconds(self) -> float:
        return (self.ended_ms - self.began_ms) / 1000

    def later_by(self, ms: int) -> Self:
        moments = {
            "began_ms": self.began_ms + ms,
            "ended_ms": self.ended_ms + ms,
            "at_ms": self.at_ms and self.at_ms + ms,
        }
        return self.model_copy(update=moments)


class WatchOrder(Message):
    path: WatchedPath
    seconds: Annotated[float, AfterValidator(watchable_seconds)]
    probe: bool = False
    tail: bool = False
    # It is then read from the host's recording.
    past: PastOrder | None = None


class RunningWatches(Message):
    ids: list[int] = Field(max_length=1000)


class WatchOrders(Message):
    # By id, those that the host has not begun.
    orders: dict[int, WatchOrder]


class WatchReport(Message):
    # All that has been seen so far, less the intervals that the dashboard has.
    recording: Recording | None = None
    probing: bool = False
    ended: bool = False
    failure: str | None = None


class WatchAnswer(Message):
    # It can grow, so that a target's host, which starts later, is watched for the whole time too.
    seconds_left: float


class Survey(Message):
    """All of a host's stacks, with their last few seconds."""

    layers: FoundLayers
    interval: Interval
