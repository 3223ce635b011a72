"""A link to a run in progress follows it, and is frozen once the run has ended."""

import json

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from iostrata_server.runs.models import Run
from iostrata_server.sharing.models import Share
from iostrata_server.sharing.report import Report, ReportRequest, report_of


def current_report(session: Session, share: Share) -> Report:
    if share.following is None:
        return Report.model_validate(share.report)
    report = report_of(session, ReportRequest.model_validate(share.following))
    if not report.is_in_progress:
        # Unless it has been revoked or frozen meanwhile.
        still_following = update(Share).where(Share.id == share.id, Share.following.is_not(None))
        session.execute(still_following.values(report=json.loads(report.model_dump_json()), following=None))
    return report


def freeze_links(session: Session, run: Run) -> None:
    for share in session.scalars(select(Share).where(Share.run_ids.contains([run.id]), Share.following.is_not(None))):
        current_report(session, share)
