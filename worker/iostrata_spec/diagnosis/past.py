"""What a host's recorder knows of a stretch of its past, beyond what a watch of it would have seen."""

from pydantic import Field

from iostrata_spec.inventory import Message
from iostrata_spec.tails import Amount, Direction


class Usual(Message):
    """One direction of one device, in the host's normal."""

    await_us: Amount
    size_bytes: Amount
    # Of both directions together: the usual load, and the most that the device has carried at about that await.
    iops: Amount
    most_iops: Amount
    most_bytes_per_s: Amount


class MarkedSpell(Message):
    """A stall or slow spell that the recorder noticed."""

    # The ids of the devices at which it was felt.
    tops: list[str]
    from_s: Amount
    seconds: Amount
    # False if it had begun before the stretch did.
    began_here: bool = True


class SyncStart(Message):
    layer: str
    # md's word, such as check.
    action: str
    # It can be a little before the stretch.
    at_s: float = Field(ge=-1e9, le=1e9)


class Past(Message):
    # Of the stretch that was asked for. The recording may lack its start or its end.
    seconds: Amount
    # By layer.
    usual: dict[str, dict[Direction, Usual]] = {}
    spells: list[MarkedSpell] = []
    sync_starts: list[SyncStart] = []
    # By layer, the name that its device has now, if that is another. None if the device has gone.
    renamed: dict[str, str | None] = {}
    # The stretch was cut down to the spell nearest to this moment, in seconds from its start.
    asked_at_s: float | None = Field(None, ge=-1e9, le=1e9)
    # For how long threads were sampled, and iostrata's own runs used these disks.
    sampled_s: Amount = 0
    own_runs_s: Amount = 0
    # The longest step to which the host had already joined these seconds, to save room.
    kept_step_s: Amount = 1
    is_of_an_incident: bool = False
