"""A report as a file to download."""

import re
from typing import Literal
from urllib.parse import quote

from fastapi import Response

from iostrata_server.sharing.page import Shared, standalone_page
from iostrata_server.sharing.report import Report
from iostrata_server.sharing.review_text import to_markdown
from iostrata_server.sharing.spreadsheet import to_csv

Format = Literal["md", "csv", "json", "html"]


def attachment(title: str, extension: str) -> dict[str, str]:
    stem = re.sub(r"[\W_]+", "-", title.lower())[:60].strip("-") or "iostrata"
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem)}.{extension}"}


def exported(report: Report, form: Format, url: str) -> Response:
    headers = attachment(report.title, form)
    if form == "md":
        return Response(to_markdown(report, url), headers=headers, media_type="text/markdown")
    if form == "csv":
        # Excel reads UTF-8 only after a byte order mark.
        return Response(to_csv(report).encode("utf-8-sig"), headers=headers, media_type="text/csv")
    if form == "html":
        return Response(standalone_page(Shared.of(report)), headers=headers, media_type="text/html")
    return Response(report.model_dump_json(), headers=headers, media_type="application/json")
