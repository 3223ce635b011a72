"""What a host's recorder tells the dashboard."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from iostrata_spec.diagnosis.messages import WallClockMs
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.inventory import Message
from iostrata_spec.tails import Amount

IncidentToken = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]


class IncidentReport(Message):
    """It is sent again while the incident lasts. Times are on the dashboard's clock."""

    token: IncidentToken
    began_ms: WallClockMs
    # The last moment at which it was seen.
    last_ms: WallClockMs
    # "cut short": the recorder stopped during it.
    state: Literal["lasting", "ended", "cut short"]
    # None once the dashboard has all of the evidence.
    recording: Recording | None = None


class Stretch(Message):
    """A time that the host has recorded."""

    start_ms: WallClockMs
    seconds: Amount
    # Of the slowest stack, in the slowest minute or so. 0 with too few requests.
    await_us: Amount


class RecorderReport(Message):
    is_on: bool
    # Why it records nothing, or keeps it only in memory.
    problem: str | None = Field(None, max_length=2000)
    # The incidents of which more will be heard.
    unfinished: list[IncidentToken] = Field([], max_length=1000)
    # Only while someone looks at the host's page.
    timeline: list[Stretch] | None = Field(None, max_length=20_000)
