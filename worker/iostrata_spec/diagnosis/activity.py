"""What a host's processes did and waited for during a watch. It holds no command line and no file's content."""

from pydantic import Field

from iostrata_spec.inventory import Message
from iostrata_spec.tails import Amount

MOST_PROCESSES, MOST_WAITS = 100, 300


class Process(Message):
    """A process with its descendants of the same name, such as a database's backends. Rates are over the watch."""

    # Of the eldest.
    pid: int
    name: str
    is_kernel: bool = False
    cgroup: str | None = None
    has_ended: bool = False
    # What it made the kernel read from storage, and wrote or dirtied. /proc does not say on which device.
    read_bytes_per_s: Amount = 0
    written_bytes_per_s: Amount = 0
    # What its read calls returned, whether from the page cache or not.
    asked_bytes_per_s: Amount = 0
    # What its write calls took.
    given_bytes_per_s: Amount = 0
    # Of those of its processes that moved bytes on storage. Their calls on pipes and sockets count too.
    read_calls_per_s: Amount = 0
    write_calls_per_s: Amount = 0
    major_faults_per_s: Amount = 0
    cpu_percent: Amount = 0
    # The layers and neighbours on which it had a file open.
    uses: list[str] = []
    # The lowest memory.max or memory.high of its cgroup and those above.
    memory_limit_bytes: int | None = None


class BlockedThreads(Message):
    """The threads of one process that were found blocked at one place in the kernel."""

    pid: int
    # The innermost first. Only root may read them.
    frames: list[str] = Field([], max_length=32)
    call: str | None = None
    # Their folder, if there were several.
    file: str | None = None
    # The layer or neighbour that holds it.
    at: str | None = None
    # The mean over the watch.
    threads: Amount = 0
    # The longest that one of them was seen not to run, and when that began.
    longest_s: Amount = 0
    longest_from_s: Amount = 0


class Activity(Message):
    processes: list[Process] = Field([], max_length=MOST_PROCESSES)
    blocked: list[BlockedThreads] = Field([], max_length=MOST_WAITS)
    # How often the threads were looked at.
    samples: int = 0
    # Whether kernel stacks, and other users' files and I/O, could be read.
    is_complete: bool = True
