"""Ready run definitions."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from iostrata_server.workloads.presets import PRESETS
from iostrata_spec.binding import lacking
from iostrata_spec.inventory import Inventory
from iostrata_spec.run_definition import RunDefinition


@dataclass(frozen=True)
class Template:
    name: str
    title: str
    question: str
    needs: str
    define: Callable[[Inventory | None], RunDefinition]
    note: Callable[[Inventory], str | None] = lambda inventory: None


def _chain(*layers: dict[str, Any]) -> list[dict[str, Any]]:
    """Each layer on the one before."""
    return [layers[0], *(upper | {"on": [lower["id"]]} for lower, upper in pairwise(layers))]


def _preset(key: str, **changes: Any) -> dict[str, Any]:
    return PRESETS[key].workload.model_dump() | changes


def _quick_start_lacks(inventory: Inventory) -> list[str]:
    return list(dict.fromkeys(lacking("loop", inventory) + lacking("ext4", inventory)))


def _quick_start(inventory: Inventory | None) -> RunDefinition:
    layers = _chain(*({"id": kind, "kind": kind} for kind in ("file", "loop", "ext4")))
    whole = inventory is None or not _quick_start_lacks(inventory)
    short = {"region_bytes": "128M", "runtime_s": 1 if whole else 4, "ramp_s": 0}
    return RunDefinition.model_validate(
        {
            "topology": {"name": "Quick start", "layers": layers if whole else layers[:1]},
            "workloads": [_preset("random-read", **short), _preset("random-write", **short)],
        }
    )


def _quick_start_note(inventory: Inventory) -> str | None:
    if reasons := _quick_start_lacks(inventory):
        return (
            f"Only the file is measured. {' '.join(reasons)} As root, the quick start also puts a loop device "
            "and ext4 on the file, and shows what each of them costs."
        )
    return None


def _nested_lvm_iscsi(inventory: Inventory | None) -> RunDefinition:
    lends_space = inventory is not None and any(each.binds == "group" for each in inventory.allowed)
    source = (
        [{"id": "host-vg", "kind": "existing_group"}]
        if lends_space
        else [{"id": "disk", "kind": "disk"}, {"id": "vg", "kind": "volume_group"}]
    )
    layers = _chain(
        *source,
        {"id": "lv", "kind": "linear_lv", "label": "LV"},
        {"id": "nested-vg", "kind": "volume_group", "label": "Nested volume group"},
        {"id": "nested-lv", "kind": "linear_lv", "label": "Nested LV"},
        {"id": "target", "kind": "iscsi_target"},
        {"id": "initiator", "kind": "iscsi_initiator", "label": "iSCSI"},
    )
    # An emulated disk would need hours for the study's 16 GiB.
    short = {"region_bytes": "32M", "stop": "time", "runtime_s": 4, "ramp_s": 1}
    scale = short if inventory and inventory.emulated else {}
    return RunDefinition.model_validate(
        {
            "topology": {"name": "Nested LVM and iSCSI", "layers": layers},
            "workloads": [_preset("nested-write", **scale), _preset("nested-read", **scale)],
            "through": "ext4",
            "rounds": 3 if scale else 5,
        }
    )


TEMPLATES = {
    template.name: template
    for template in (
        Template(
            name="quick-start",
            title="Quick start",
            question="What do a loop device and a filesystem cost?",
            needs="No spare disk, and about a minute.",
            define=_quick_start,
            note=_quick_start_note,
        ),
        Template(
            name="nested-lvm-iscsi",
            title="Nested LVM and iSCSI",
            question="What do a second layer of LVM and an iSCSI export cost?",
            needs="Free space in a volume group, or a spare disk; LVM, LIO and open-iscsi.",
            define=_nested_lvm_iscsi,
        ),
    )
}
