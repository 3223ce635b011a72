"""The dashboard and the worker log alike: plain lines on a terminal, and otherwise a JSON object on each line."""

import json
import logging
import sys
from datetime import UTC, datetime


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        }
        entry |= getattr(record, "fields", {})
        return json.dumps(entry | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))


def start_logging(package: str, verbose: bool) -> None:
    """A record's `extra={"fields": {…}}` become keys of its object."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(levelname)s %(message)s") if sys.stderr.isatty() else _JsonLines()
    )
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger(package).setLevel(logging.INFO if verbose else logging.WARNING)
