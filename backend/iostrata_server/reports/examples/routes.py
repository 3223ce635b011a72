from pathlib import Path
from typing import Literal

from cachetools import cached
from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from iostrata_server.database import Database
from iostrata_server.reports.bundles.unpacking import unpack
from iostrata_server.reports.sharing.page import Shared, linked_page
from iostrata_server.reports.sharing.report import ReportRequest, report_of

pages = APIRouter(include_in_schema=False)

Example = Literal["result", "diagnosis"]
BUNDLES = Path(__file__).parent
# Far from the numbers of the user's own runs, none of which it uses up.
_RUN_IDS: dict[Example, int] = {"result": 2**31 - 1, "diagnosis": 2**31 - 2}


@cached({}, key=lambda name, session: name)
def _page(name: Example, session: Session) -> str:
    """Its bundle goes through today's analysis as any other would, and is then rolled back."""
    with (BUNDLES / f"{name}.zip").open("rb") as file:
        run, _ = unpack(session, file, _RUN_IDS[name])
    report = report_of(session, ReportRequest(runs=[run.id]))
    session.rollback()
    return linked_page(Shared(report=report, corrected=False, is_example=True))


@pages.get("/examples/{name}")
def show_example(name: Example, session: Database) -> HTMLResponse:
    return HTMLResponse(_page(name, session))
