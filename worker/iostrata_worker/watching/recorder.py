"""Records the traffic of the stack beneath a path."""

import re

from iostrata_spec.diagnosis.recording import Recording
from iostrata_worker import kernel_log
from iostrata_worker.watching.arrays import ArrayWatch
from iostrata_worker.watching.cgroups import CgroupWatch
from iostrata_worker.watching.discovery import Discovery
from iostrata_worker.watching.host import HostWatch
from iostrata_worker.watching.intervals import IntervalLog

_STORAGE = re.compile(r"\b(sd[a-z]*|scsi|ata|nvme|virtio_blk|md|dm-|dev|connection|session|blk_update_request)\d*\b")
_TROUBLE = re.compile(r"reset|time(d )?out|timing out|abort|I/O error|conn error|link down", re.IGNORECASE)


def _is_storage_trouble(level: int, text: str) -> bool:
    return bool(_STORAGE.search(text) and _TROUBLE.search(text))


def record(found: Discovery, path: str, seconds: float) -> Recording:
    neighbours = found.neighbours()
    with kernel_log.kernel_errors(_is_storage_trouble) as messages:
        arrays, cgroups, host = ArrayWatch(found.layers, found.tables), CgroupWatch(found.layers), HostWatch()
        log = IntervalLog([*(layer.id for layer in found.layers if layer.counted), *(other.id for other in neighbours)])
        if found.layers[0].counted or found.layers[0].on:
            log.follow(seconds)
        else:  # there is no device to wait for
            log.read()
        signals = host.finish()
        signals.cgroups = cgroups.finish()
    signals.kernel_messages = messages if kernel_log.is_readable() else None
    return Recording(
        path=path,
        layers=found.layers,
        neighbours=neighbours,
        intervals=log.intervals,
        arrays=arrays.finish(),
        host=signals,
        tables_read=found.tables_read,
    )
