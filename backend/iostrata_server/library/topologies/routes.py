from datetime import datetime
from functools import cache
from typing import Any

from fastapi import APIRouter
from sqlalchemy import select

from iostrata_server.accounts.audit.recording import Audit
from iostrata_server.database import Database, Id, Json, get_or_404
from iostrata_server.library.editing import EditedVersion
from iostrata_server.library.naming import Names
from iostrata_server.library.topologies.models import SavedTopology
from iostrata_server.library.topologies.outline import LayerOutline, outline
from iostrata_server.schema import View
from iostrata_spec.layers import KINDS
from iostrata_spec.layers.base import Binds, Family
from iostrata_spec.model import Problem, Refusal, refuse_any
from iostrata_spec.planning.shell_script import unbound_script
from iostrata_spec.planning.sizing import check_fit
from iostrata_spec.planning.topology import Topology, can_sit_on, checked_stack, dead_ends
from iostrata_spec.stack.graph import Stack
from iostrata_spec.validation import validated

router = APIRouter(tags=["topologies"])


class LayerKind(View):
    kind: str
    title: str
    summary: str
    family: Family
    id_stem: str
    measurable: bool
    binds: Binds | None
    sits_on_kinds: list[str]
    fewest_beneath: int
    most_beneath: int
    most_above: int
    settings_schema: dict[str, Any]


class TopologyView(View):
    id: int
    topology: Topology
    version: int
    updated_at: datetime


class TopologyCheck(View):
    problems: list[Problem] = []
    # As it was understood, with sizes in bytes.
    topology: Topology | None = None
    layers: list[LayerOutline] = []


@router.get("/layer-kinds")
@cache
def list_layer_kinds() -> list[LayerKind]:
    return [
        LayerKind(
            **vars(model.traits),
            kind=kind,
            measurable=model.traits.measurable,
            sits_on_kinds=[lower for lower in KINDS if can_sit_on(model.traits, lower)],
            settings_schema=model.model_json_schema(),
        )
        for kind, model in KINDS.items()
    ]


def _sized_stack(topology: Topology) -> Stack:
    stack = checked_stack(topology.layers)
    check_fit(stack, {})
    return stack


@router.post("/topologies/check")
def check_topology(draft: Json) -> TopologyCheck:
    """Judges a draft. Its faults are part of the answer, and not an error."""
    check = TopologyCheck()
    try:
        check.topology = validated(Topology, draft)
        check.layers = outline(_sized_stack(check.topology))
    except Refusal as refusal:
        check.problems = refusal.problems
    return check


class ShellScript(View):
    text: str


@router.post("/topologies/script")
def write_script(topology: Topology) -> ShellScript:
    """The commands that build the topology by hand."""
    stack = checked_stack(topology.layers)
    refuse_any(dead_ends(stack))
    return ShellScript(text=unbound_script(stack))


@router.get("/topologies")
def list_topologies(session: Database) -> list[TopologyView]:
    saved = session.scalars(select(SavedTopology).order_by(SavedTopology.updated_at.desc()))
    return [TopologyView.model_validate(topology) for topology in saved]


def _save(session: Database, saved: SavedTopology, topology: Topology) -> TopologyView:
    _sized_stack(topology)
    saved.topology = topology.model_dump(mode="json")
    session.add(saved)
    session.flush()
    return TopologyView.model_validate(saved)


@router.post("/topologies", status_code=201)
def create_topology(topology: Topology, session: Database) -> TopologyView:
    """If its name is taken, it gets a number after it."""
    name = Names(session, SavedTopology.topology).free(topology.name)
    return _save(session, SavedTopology(), topology.model_copy(update={"name": name}))


@router.get("/topologies/{topology_id}")
def get_topology(topology_id: Id, session: Database) -> TopologyView:
    return TopologyView.model_validate(get_or_404(session, SavedTopology, topology_id))


@router.put("/topologies/{topology_id}")
def update_topology(
    topology_id: Id, topology: Topology, session: Database, version: EditedVersion = None
) -> TopologyView:
    saved = get_or_404(session, SavedTopology, topology_id, lock=True)
    saved.advance(version, saved.topology, topology.model_dump(mode="json"))
    Names(session, SavedTopology.topology).check_renaming(saved.topology["name"], topology.name)
    return _save(session, saved, topology)


@router.delete("/topologies/{topology_id}", status_code=204)
def delete_topology(topology_id: Id, session: Database, audit: Audit) -> None:
    saved = get_or_404(session, SavedTopology, topology_id)
    audit("deleted", f"topology {saved.topology['name']}")
    session.delete(saved)
