"""Every table, for Alembic."""

from importlib import import_module

from iostrata_server.database import Base

for module in (
    "accounts.access.models",
    "accounts.audit.models",
    "hosts.incidents.models",
    "hosts.notices.models",
    "hosts.schedules.models",
    "jobs.restores.models",
    "library.topologies.models",
    "library.workloads.models",
    "recordings.models",
    "reports.sharing.models",
    "store.origins",
    "store.runs",
    "store.uploads.models",
):
    import_module(f"iostrata_server.{module}")

__all__ = ["Base"]
