from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from iostrata_server.database import Database, Json
from iostrata_server.library.templates.catalogue import TEMPLATES, TOPICS, fitness, obstacles
from iostrata_server.library.templates.layouts import layout_names
from iostrata_server.library.templates.template import Template
from iostrata_server.library.topologies.models import SavedTopology
from iostrata_server.library.topologies.outline import outline
from iostrata_server.library.topologies.tiers import Tiers, tiers_of
from iostrata_server.schema import View
from iostrata_server.store.enrolment import inventories
from iostrata_spec.inventory import Inventory
from iostrata_spec.model import Problem, refuse_any
from iostrata_spec.planning.loads import without_unbound_apart
from iostrata_spec.planning.run_definition import RunDefinition
from iostrata_spec.planning.topology import checked_stack

router = APIRouter(tags=["templates"])

Typed = Annotated[str | None, Query(max_length=64)]


class TemplateView(View):
    name: str
    title: str
    # The broader question, by which New run groups them.
    topic: str
    question: str
    needs: str
    parameters: list[str]
    # Those that it compares, each from the bottom up.
    stacks: list[Tiers]
    host: str | None
    # Why that host cannot run it as it stands, or else about how long it takes there.
    reasons: list[str]
    seconds: float | None


class FilledTemplate(View):
    definition: RunDefinition
    note: str | None
    # Those that the template takes, as they were understood.
    parameters: Json


def _host_for(template: Template, hosts: dict[str, Inventory], chosen: str | None) -> str | None:
    return chosen or min(
        hosts, key=lambda name: (len(obstacles(template, hosts[name])), hosts[name].emulated), default=None
    )


def _distinct_stacks(definition: RunDefinition) -> list[Tiers]:
    alternatives = definition.sweep.alternatives if definition.sweep else []
    topologies = [without_unbound_apart(definition).topology, *alternatives]
    stacks = [tiers_of(outline(checked_stack(topology.layers))) for topology in topologies]
    return [stack for index, stack in enumerate(stacks) if stack not in stacks[:index]]


def _saved(session: Session, names: str) -> dict[str, Json]:
    """By their names in lower case. Of two with one name, the newer."""
    wanted = [name.lower() for name in layout_names(names)]
    found = select(SavedTopology.topology).where(func.lower(SavedTopology.topology["name"].astext).in_(wanted))
    return {topology["name"].lower(): topology for topology in session.scalars(found.order_by(SavedTopology.id))}


@router.get("/templates")
def list_templates(session: Database, host: str | None = None) -> list[TemplateView]:
    """Each template on a host: by default, the one that suits it best."""
    hosts, views = inventories(session), []
    for template in TEMPLATES.values():
        name = _host_for(template, hosts, host)
        fit = vars(fitness(template, hosts[name])) if name in hosts else {"reasons": [], "seconds": None}
        more = {"parameters": [*template.defaults], "host": name, "topic": TOPICS[template.name]}
        stacks = _distinct_stacks(template.define(hosts.get(name or "")))
        views.append(TemplateView.model_validate(vars(template) | fit | more | {"stacks": stacks}))
    return views


@router.get("/templates/{name}")
def fill_template(
    name: str,
    session: Database,
    host: str | None = None,
    size_bytes: Typed = None,
    runtime_s: Typed = None,
    disks: Typed = None,
    clients: Typed = None,
    layouts: Annotated[str | None, Query(max_length=2000)] = None,
    survive: Typed = None,
    iops: Typed = None,
    bytes_per_s: Typed = None,
) -> FilledTemplate:
    """The template's run definition for a host: by default, the one that suits it best."""
    if name not in TEMPLATES:
        raise HTTPException(404, f"There is no such template. The templates are: {', '.join(TEMPLATES)}.")
    template, hosts = TEMPLATES[name], inventories(session)
    given = {"size_bytes": size_bytes, "runtime_s": runtime_s, "disks": disks, "clients": clients}
    given |= {"layouts": layouts, "survive": survive, "iops": iops, "bytes_per_s": bytes_per_s}
    chosen = {key: value for key, value in given.items() if value}
    refuse_any(
        Problem(path=(key,), message=f"{name} has no such parameter.") for key in chosen.keys() - template.defaults
    )
    host = _host_for(template, hosts, host)
    inventory = hosts.get(host or "")
    return FilledTemplate(
        definition=template.define(inventory, chosen, _saved(session, layouts or "")).model_copy(update={"host": host}),
        note=template.note(inventory) if inventory else None,
        parameters=template.parameters(inventory, chosen).model_dump(include=set(template.defaults)),
    )
