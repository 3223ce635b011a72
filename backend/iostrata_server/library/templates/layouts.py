"""Templates that rank layouts of the same disks."""

import re
from dataclasses import replace

from iostrata_server.library.templates.template import Fields, Filling, Template, chain, layer
from iostrata_spec.model import refusal

LEVELS = ("raid10", "raid5", "raid6", "raid1", "raid0")
ADDITIONS = {"crypt": "encrypted", "thin": "thin"}


def layout_names(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, re.split(r"[,;\n]", text)))))


def _built_in(name: str, filling: Filling) -> Fields | None:
    """Such as raid10, or raid6+crypt+thin."""
    level, *additions = re.split(r"\s*\+\s*", re.sub(r"raid[ -]", "raid", name.lower()))
    if level not in LEVELS or not set(additions) <= set(ADDITIONS):
        return None
    # With no cap, an emulated disk would be rebuilt before a trial beside that had ended.
    cap = {"max_recovery_bytes_per_s": "6 MiB/s"} if filling.emulated and level != "raid0" else {}
    tiers = [layer("mdraid", "md", level=level, **cap)]
    tiers += [layer("crypt")] if "crypt" in additions else []
    tiers += [layer("volume_group", "vg"), layer("thin_pool", "pool"), layer("thin_lv", "thin")] * ("thin" in additions)
    title = " ".join([*(word for key, word in ADDITIONS.items() if key in additions), level])
    return chain(title, filling.disks(), *tiers)


def _layout(name: str, filling: Filling) -> Fields:
    if topology := _built_in(name, filling) or filling.saved.get(name.lower()):
        return topology
    message = f"“{name}” is neither a saved topology nor one of {', '.join(LEVELS)}, with +crypt or +thin if wanted."
    raise refusal(message, "layouts")


def _choose_layout(filling: Filling) -> Fields:
    topologies = [_layout(name, filling) for name in layout_names(filling.parameters.layouts or "")]
    if not (distinct := list({topology["name"]: topology for topology in topologies}.values()))[1:]:
        raise refusal("Choose at least two layouts.", "layouts")
    workloads = [filling.workload(preset, depth=64) for preset in ("random-read", "random-write")]
    return {
        "topology": distinct[0],
        "sweep": {"alternatives": distinct[1:]},
        "layouts": {"survive": filling.parameters.survive},
        # An emulated host's CPU cannot stream to six disks.
        "workloads": workloads if filling.emulated else [*workloads, filling.workload("sequential-write")],
    }


_CHOOSE_LAYOUT = Template(
    name="choose-layout",
    title="Choose a layout",
    question="Which layout of my disks should I run, for its capacity and its speed healthy, degraded and rebuilding?",
    needs="Six spare disks, or any even number from four; mdadm.",
    make=_choose_layout,
    defaults={"size_bytes": "4G", "runtime_s": 20, "disks": 6, "layouts": "raid10, raid5, raid6", "survive": 1},
    emulated={"size_bytes": "60M", "runtime_s": 4},
)
LAYOUTS = (
    _CHOOSE_LAYOUT,
    replace(
        _CHOOSE_LAYOUT,
        name="raid-levels",
        title="RAID levels",
        question="What do raid0, raid10, raid5 and raid6 give on the same disks?",
        defaults=_CHOOSE_LAYOUT.defaults | {"layouts": "raid0, raid10, raid5, raid6", "survive": 0},
    ),
)
