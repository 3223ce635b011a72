"""The commands that a diagnosis suggests.

Each changes a value only while the host still has the one that was recorded. So the undo, which sets that value,
restores what the host had, and a command that is pasted late, twice or on another host does nothing.
"""

import shlex
from collections.abc import Sequence

from iostrata_spec.diagnosis.stack import FoundLayer
from iostrata_spec.findings import Remedy

REFUSAL = "echo 'Nothing was changed: this is no longer as it was diagnosed.' >&2; false"


def guarded(
    layer: FoundLayer, setting: str, unchanged: Sequence[str], command: str, undo: str, risk: str | None
) -> Remedy:
    """`unchanged` are shell conditions that hold while the host is as it was recorded."""
    command = f"if {' && '.join(unchanged)}; then {command}; else {REFUSAL}; fi"
    return Remedy(setting=setting, command=command, undo=undo, risk=risk, host=layer.host)


def holds(file: str, pattern: object) -> str:
    return f"grep -qx {shlex.quote(str(pattern))} {shlex.quote(file)}"


def writing(
    layer: FoundLayer, file: str, old: object, new: object, *, risk: str, unchanged: Sequence[str] = ()
) -> Remedy:
    """`unchanged` is for a file that does not read as it is written."""
    command, undo = (f"echo {shlex.quote(str(value))} > {shlex.quote(file)}" for value in (new, old))
    return guarded(layer, file.rpartition("/")[2], unchanged or [holds(file, old)], command, undo, risk)
