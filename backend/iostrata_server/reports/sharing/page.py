"""The read-only page of a report: behind a link, or as one file."""

import base64
import hashlib
from html import escape

from iostrata_server.analysis.version import ANALYSIS_VERSION
from iostrata_server.reports.sharing.report import Report
from iostrata_server.schema import View
from iostrata_server.settings import BUNDLED

_VIEWER = BUNDLED / "ui/report"


class Shared(View):
    report: Report
    # The analysis has changed since the figures were frozen.
    corrected: bool
    in_progress: bool = False
    # One that comes with iostrata.
    is_example: bool = False
    # Where the page can fetch exports. A file has nowhere.
    exports_path: str | None = None

    @classmethod
    def of(cls, report: Report, exports_path: str | None = None) -> "Shared":
        corrected = report.analysis_version < ANALYSIS_VERSION
        return cls(report=report, corrected=corrected, in_progress=report.is_in_progress, exports_path=exports_path)


def _document(title: str, head: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="robots" content="noindex">
<title>{escape(title)} · iostrata</title>
{head}
</head>
<body>{body}</body>
</html>
"""


def _body(shared: Shared, script: str) -> str:
    data = shared.model_dump_json().replace("<", "\\u003c")
    return (
        f'<div id="root"><noscript>{escape(shared.report.main_finding)}</noscript></div>\n'
        f'<script id="report" type="application/json">{data}</script>\n{script}'
    )


def linked_page(shared: Shared) -> str:
    """Chat and review tools unfurl a link from its Open Graph tags."""
    report = shared.report
    emulated = " Measured on an emulated host." * any(run.emulated for run in report.runs)
    tags = {
        "title": report.title,
        "description": report.main_finding + emulated,
        "site_name": "iostrata",
        "type": "article",
    }
    head = [f'<meta property="og:{name}" content="{escape(value)}">' for name, value in tags.items()]
    head += ['<link rel="icon" href="/icon.svg">', '<link rel="stylesheet" href="/report/report.css">']
    return _document(report.title, "\n".join(head), _body(shared, '<script src="/report/report.js"></script>'))


def standalone_page(shared: Shared) -> str:
    """Its policy allows its own script, and no request at all."""
    script = (_VIEWER / "report.js").read_text(encoding="utf-8").replace("<!--", "\\x3c!--")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; font-src data:"
    )
    style = (_VIEWER / "report.css").read_text(encoding="utf-8")
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{style}</style>'
    return _document(shared.report.title, head, _body(shared, f"<script>{script}</script>"))


def refusal_page(message: str) -> str:
    style = "font: 16px/1.5 system-ui; max-width: 32rem; margin: 20vh auto; padding: 1rem"
    body = f'<main style="{style}"><h1>This link does not open</h1><p>{escape(message)}</p></main>'
    return _document("This link does not open", '<link rel="icon" href="/icon.svg">', body)
