"""The messages between worker and server."""

from pydantic import Field

from iostrata_spec.inventory import Inventory, Message
from iostrata_spec.layers.raid import RecoveryRates
from iostrata_spec.planning.plan import Pass, Plan
from iostrata_spec.protocol.events import Event, Moment, Proposed

# A worker of any other protocol takes no run. `Hello`, `Welcome` and `Heartbeat` must stay readable to it.
PROTOCOL_VERSION = 6
RUN_TASK = "iostrata.run"
RUN_QUEUE = "runs"


class Enrolment(Message):
    token: str = Field(max_length=200)
    hostname: str = Field(min_length=1, max_length=100, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")


class Credentials(Message):
    host: str
    token: str
    broker_password: str


class Hello(Message):
    protocol: int = Field(ge=1, lt=2**31)
    inventory: Inventory


class Broker(Message):
    """Where the host's queue is. With no `hostname`, it is at the dashboard's address."""

    tls: bool
    hostname: str | None
    port: int
    database: int
    user: str
    key_prefix: str


class Welcome(Message):
    host: str
    broker: Broker


class Heartbeat(Message):
    run_id: int | None = Field(None, ge=0, lt=2**31)
    # Only a run that waits for other steps needs `steps_done`.
    waiting: bool = True
    # Once it has done the passes that it has, the number of the next.
    wants_pass: int | None = Field(None, ge=0, lt=2**31)
    # What an unfinished clean-up left on the host.
    leftovers: list[str] = []


class Peer(Message):
    """Another host of the same run."""

    host: str
    # The layers that it still has, once it is taking the stack down early.
    unwinding: list[str] | None
    finished: bool
    proposed: Proposed | None = None
    # Since the dashboard last heard from it.
    silent_s: float = 0


class RateChange(Message):
    # The sync step that it is for.
    step: int
    rates: RecoveryRates


class Orders(Message):
    server_time_ms: Moment
    refresh_inventory: bool = False
    # The host has watches to claim.
    claim_watches: bool = False
    # Someone is looking at the host's page, which shows its stacks with their I/O, and its timeline.
    send_survey: bool = False
    # How often to send samples and heartbeats. Other events go at once.
    report_every_s: float = Field(1, ge=1, le=10)
    # The rest concerns the heartbeat's run.
    stop: bool = False
    release: bool = False
    # From the one that the heartbeat wants.
    passes: list[Pass] = []
    # Whether yet more may follow those.
    more_to_come: bool = True
    # The user's latest change to the sync that is being followed.
    rate_change: RateChange | None = None
    # No step with a lower index is still to be done.
    steps_done: int = 0
    peers: list[Peer] = []


class Claim(Message):
    attempt: int
    host: str
    plan: Plan
    secret: str
    # What is still to be done. A resumed run gets its unfinished pass again, less the trials that it has.
    passes: list[Pass]
    # The number of the first pass that is not planned yet. None when no more can follow.
    next_pass: int | None


class Batch(Message):
    """A host numbers its events in rising order, so the server can skip those that it has."""

    attempt: int
    first_number: int = Field(ge=1, lt=2**53)
    events: list[Event] = Field(max_length=1000)
    # Saves a request of its own. The answer then holds orders.
    heartbeat: Heartbeat | None = None
