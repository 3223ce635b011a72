"""What LVM's names for the hidden devices beneath a volume tell, where device-mapper's tables cannot be read."""

import re
from collections.abc import Sequence

from iostrata_spec.diagnosis.kinds import Passing

_KINDS_BY_LOWER_NAME = {
    r"_[rm]image_\d+$": "raid_lv",
    r"_tdata$": "thin_pool",
    r"-tpool$": "thin_lv",
    r"-cow$": "snapshot",
    r"-real$": "snapshot_origin",
    r"_w?corig$": "cache",
}
_METADATA_NAME = re.compile(r"(_rmeta_\d+|_tmeta|[_-]cmeta|_imeta|_mlog)$")


def is_metadata(name: str) -> bool:
    return bool(_METADATA_NAME.search(name))


def guess_volume(lower_names: Sequence[str]) -> tuple[str, Passing | None]:
    """Its kind, and how it passes requests down if that differs from the kind's way."""
    for pattern, kind in _KINDS_BY_LOWER_NAME.items():
        if any(re.search(pattern, lower) for lower in lower_names):
            # Only raid0 does without metadata. Any other level may have parity.
            is_raid0 = all("_rimage_" in lower for lower in lower_names)
            return kind, "rework" if kind == "raid_lv" and not is_raid0 else None
    return "lv", None
