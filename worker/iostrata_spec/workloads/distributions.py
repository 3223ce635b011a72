"""How unevenly random requests fall on the region, written as fio's random_distribution."""

import re

from iostrata_spec.workloads.block_sizes import with_the_rest

_MOST_ZONES = 64
_FORMS = "Write zipf:1.2, pareto:0.9, normal:20, or zoned:50/5:30/15:20/80."
# The bounds of each one's parameter, which it may not reach.
_BOUNDS = {"zipf": (0, 100), "pareto": (0, 1), "normal": (0, 100)}


def checked_distribution(text: str) -> str:
    """Made anew from its numbers, so that none of the text reaches a job file."""
    name, _, rest = re.sub(r"\s", "", text).lower().partition(":")
    if name == "zoned":
        zones = [zone.partition("/")[::2] for zone in rest.split(":") if zone]
        if not 1 <= len(zones) <= _MOST_ZONES:
            raise ValueError(_FORMS)
        requests, room = (with_the_rest(list(shares)) for shares in zip(*zones, strict=True))
        return "zoned:" + ":".join(f"{share}/{size}" for share, size in zip(requests, room, strict=True))
    if name not in _BOUNDS or not re.fullmatch(r"[0-9]{0,3}[.,]?[0-9]{1,5}", rest):
        raise ValueError(_FORMS)
    value, (low, high) = float(rest.replace(",", ".")), _BOUNDS[name]
    if not low < value < high or (name == "zipf" and value == 1):
        raise ValueError(f"fio takes {name} between {low} and {high}{', but not 1' * (name == 'zipf')}.")
    return f"{name}:{value:.5f}".rstrip("0").rstrip(".")
