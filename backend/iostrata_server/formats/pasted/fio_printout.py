"""What the readers of fio's three formats hand on."""

import re
from dataclasses import dataclass, field, fields

from iostrata_server.formats.pasted.model import FioResult, Settings

ALL_CLIENTS = "All clients"
_SETTING_NAMES = [setting.name for setting in fields(Settings)]


@dataclass(slots=True, eq=False)
class Printout:
    """One report in one format. An invocation prints several with --status-interval, or in several formats."""

    first_line: int
    last_line: int
    results: list[FioResult] = field(default_factory=list)
    # fio's opening lines were seen, so this is not a later report of the invocation before.
    has_opening: bool = False
    printed_at_ms: float | None = None
    elapsed_s: float | None = None
    supersedes: bool = False


def is_stacked(device: str) -> bool:
    return bool(re.match(r"dm-|md\d|bcache|drbd", device))


def fill_gaps(settings: Settings, other: Settings) -> None:
    for name in _SETTING_NAMES:
        if getattr(settings, name) is None:
            setattr(settings, name, getattr(other, name))


def common_settings(each: list[Settings]) -> Settings:
    """What the jobs of a group agree on."""
    common = Settings()
    for name in _SETTING_NAMES:
        if len(values := {getattr(settings, name) for settings in each}) == 1:
            setattr(common, name, values.pop())
    return common
