"""Every template, and whether a host can run it."""

from dataclasses import dataclass
from functools import lru_cache

from iostrata_server.analysis.strategies.choosing import expected_seconds_in_all
from iostrata_server.library.templates.comparisons import COMPARISONS
from iostrata_server.library.templates.contention import CONTENTION
from iostrata_server.library.templates.layouts import LAYOUTS
from iostrata_server.library.templates.studies import STUDIES
from iostrata_server.library.templates.template import Template
from iostrata_server.library.templates.volumes import CHECK_MY_VOLUME
from iostrata_spec.inventory import Allowed, Inventory
from iostrata_spec.layers.base import PORTAL_BINDS, Layer
from iostrata_spec.model import Refusal
from iostrata_spec.planning.allowances import ALLOWANCES
from iostrata_spec.planning.binding import lacking
from iostrata_spec.planning.loads import without_unbound_apart
from iostrata_spec.planning.planner import plan_run
from iostrata_spec.planning.run_definition import RunDefinition

_BY_TOPIC = {
    "What does a layer cost?": (
        "quick-start",
        "nested-lvm-iscsi",
        "encryption",
        "snapshot-cost",
        "striping",
        "raid1-sync",
    ),
    "Which should I choose?": (
        "choose-layout",
        "iscsi-vs-nvme-tcp",
        "iscsi-vs-nfs",
        "lvm-vs-zfs",
        "filesystems",
        "commits-beside-a-backup",
        "raid-levels",
        "stripe-size",
    ),
    "How much will it carry?": (
        "check-my-volume",
        "check-my-san",
        "job-scaling",
        "iscsi-tuning",
        "many-clients",
        "noisy-neighbour",
    ),
}
TOPICS = {name: topic for topic, names in _BY_TOPIC.items() for name in names}
TEMPLATES = {template.name: template for template in (*STUDIES, *LAYOUTS, *COMPARISONS, *CONTENTION, CHECK_MY_VOLUME)}


@dataclass(frozen=True)
class Fitness:
    # Why the host cannot run the template with its defaults.
    reasons: list[str]
    seconds: float | None = None


def _layers(definition: RunDefinition) -> list[Layer]:
    """Those that it cannot do without."""
    alternatives = definition.sweep.alternatives if definition.sweep else []
    topologies = [without_unbound_apart(definition).topology, *alternatives]
    return [layer for topology in topologies for layer in topology.layers]


def obstacles(template: Template, inventory: Inventory) -> list[str]:
    """What the host lacks, whatever the sizes."""
    layers = _layers(template.define(inventory))
    reasons = list(dict.fromkeys(reason for layer in layers for reason in lacking(layer.kind, inventory)))
    for binds, (noun, _) in ALLOWANCES.items():
        wanted, free = len({layer.id for layer in layers if layer.binds == binds}), len(_free(inventory, binds))
        if wanted and not free:
            reasons.append(f"It allows no {'unused ' if binds == 'disk' else ''}{noun}.")
        elif binds == "disk" and wanted > free:
            reasons.append(f"This takes {wanted} spare disks by default, and the host has {free}. Ask for fewer.")
    return reasons


def _free(inventory: Inventory, binds: str) -> list[Allowed]:
    usable = (entry for entry in inventory.allowed if entry.binds == binds and not entry.problems)
    return sorted(usable, key=lambda device: -(device.size_bytes or 0))


def fitness(template: Template, inventory: Inventory) -> Fitness:
    return _fitness(template.name, inventory.model_dump_json())


@lru_cache(maxsize=512)
def _fitness(name: str, inventory_json: str) -> Fitness:
    """Plans it on the host's largest devices."""
    template, inventory = TEMPLATES[name], Inventory.model_validate_json(inventory_json)
    if reasons := obstacles(template, inventory):
        return Fitness(reasons)
    definition = template.define(inventory)
    bindings: dict[str, str] = {}
    for binds in ("disk", "group", "directory", *PORTAL_BINDS):
        ids = dict.fromkeys(layer.id for layer in _layers(definition) if layer.binds == binds)
        bindings |= {layer_id: device.value for layer_id, device in zip(ids, _free(inventory, binds), strict=False)}
    try:
        planned = plan_run(definition.model_copy(update={"bindings": bindings}), {"It": inventory}, "00000000")
    except Refusal as refusal:
        return Fitness([f"{refusal.problems[0].message} A smaller size may do."])
    return Fitness([], expected_seconds_in_all(definition, planned, inventory.emulated))
