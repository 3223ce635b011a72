"""A diagnosis as a bundle holds it. `iostrata diagnose --save` writes one with no dashboard."""

import json
import os
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import Field

from iostrata_spec.diagnosis.clock import Clock
from iostrata_spec.diagnosis.messages import WatchOrder
from iostrata_spec.diagnosis.recording import Recording
from iostrata_spec.inventory import Inventory, Message
from iostrata_spec.model import Name

MANIFEST = "run.json"
# Other runs have format 1. In format 2 a recording holds its intervals, and in 3 they are files of samples.
DIAGNOSIS_FORMAT, SAMPLED_DIAGNOSIS_FORMAT = 2, 3


class BundledWatch(Message):
    host: Name
    inventory: Inventory | None = None
    order: WatchOrder
    # Of a target's watch, the layers of the first watch that it serves.
    serves: list[str] = []
    recording: Recording | None = None
    # Each of these devices has a file of samples, numbered over all watches.
    sampled: list[str] = []
    failure: str | None = None


class Watched(Message):
    watches: list[BundledWatch] = Field(min_length=1, max_length=100)


def name_of(order: WatchOrder, host: str) -> str:
    name = f"{order.path} on {host}"
    if past := order.past:
        moment = Clock.of(past.at_ms or past.began_ms, 0, past.zone).between(0, 0, dated=True)
        name += f", {'around' if past.at_ms else 'from'} {moment}"
    return name if len(name) <= 120 else f"…{name[-119:]}"


def write_bundle(file: IO[bytes], watch: BundledWatch, author: str, emulated: bool) -> None:
    ended = datetime.now(UTC)
    began = ended - timedelta(seconds=watch.recording.seconds if watch.recording else 0)
    if watch.recording and watch.recording.started_ms is not None and watch.recording.intervals:
        began = datetime.fromtimestamp(watch.recording.started_ms / 1000, UTC)
        ended = began + timedelta(seconds=watch.recording.intervals[-1].end_s)
    manifest = {
        "format": DIAGNOSIS_FORMAT,
        "token": secrets.token_hex(8),
        "name": name_of(watch.order, watch.host),
        "author": author,
        "state": "succeeded",
        "emulated": emulated,
        "tags": [],
        "note": "",
        "created_at": began.isoformat(),
        "started_at": began.isoformat(),
        "ended_at": ended.isoformat(),
        "source": Watched(watches=[watch]).model_dump(mode="json"),
    }
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))


def why_unwritable(file: Path) -> str | None:
    """Asked before a watch, which may last for days. A device named by mistake must not be written to."""
    if file.exists() and not file.is_file():
        return f"{file} is not a plain file, so no bundle is written there."
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        return f"Cannot write {file}: its folder does not exist, or may not be written to."
    return None
