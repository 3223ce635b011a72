from fastapi import APIRouter, HTTPException

from iostrata_server.database import Database
from iostrata_server.hosts.service import inventories
from iostrata_server.schema import View
from iostrata_server.templates.catalogue import TEMPLATES
from iostrata_spec.binding import lacking
from iostrata_spec.run_definition import RunDefinition

router = APIRouter(tags=["templates"])


class TemplateView(View):
    name: str
    title: str
    question: str
    needs: str


class FilledTemplate(View):
    definition: RunDefinition
    note: str | None


@router.get("/templates")
def list_templates() -> list[TemplateView]:
    return [TemplateView.model_validate(template) for template in TEMPLATES.values()]


@router.get("/templates/{name}")
def fill_template(name: str, session: Database, host: str | None = None) -> FilledTemplate:
    """The template's run definition for a host: by default, the first that can build it."""
    if name not in TEMPLATES:
        raise HTTPException(404, f"There is no such template. The templates are: {', '.join(TEMPLATES)}.")
    template, hosts = TEMPLATES[name], inventories(session)

    def unfitness(candidate: str) -> tuple[int, bool, bool]:
        inventory = hosts[candidate]
        missing = sum(bool(lacking(layer.kind, inventory)) for layer in template.define(inventory).topology.layers)
        return missing, not inventory.allowed, inventory.emulated

    host = host or min(hosts, key=unfitness, default=None)
    inventory = hosts.get(host or "")
    definition = template.define(inventory).model_copy(update={"host": host})
    return FilledTemplate(definition=definition, note=template.note(inventory) if inventory else None)
