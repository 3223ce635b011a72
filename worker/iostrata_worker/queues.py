"""Changes a device's queue settings, and puts them back."""

import mmap

from iostrata_spec.layers.queues import tuning
from iostrata_spec.units import KIB
from iostrata_worker import blockdev
from iostrata_worker.commands import Runner
from iostrata_worker.errors import StepError


def as_found(name: str, settings: dict[str, str]) -> dict[str, str]:
    """What `settings` will change. A setting of a hidden NVMe path is keyed `path/setting`."""
    # A change of scheduler resets nr_requests, and BFQ turns off writeback throttling.
    changed = dict.fromkeys(
        [*(("scheduler", "nr_requests", "wbt_lat_usec") if "scheduler" in settings else ()), *settings]
    )
    return {
        setting if queue == name else f"{queue}/{setting}": value
        for setting in changed
        for queue in blockdev.queues_with(name, setting)
        if (value := blockdev.queue_setting(queue, setting))
    }


def tune(name: str, settings: dict[str, str], runner: Runner) -> None:
    for setting, value in settings.items():
        for queue in blockdev.queues_with(name, setting):
            before = blockdev.queue_setting(queue, setting)
            if before is None and value == "none":
                continue
            if before is None:
                raise StepError(f"{queue} has no {setting} to set: it passes I/O on, with no queue of its own.")
            runner.apply(tuning(str(blockdev.queue_folder(queue)), {setting: value}))
            if blockdev.queue_setting(queue, setting) == before != _as_stored(setting, value):
                raise StepError(f"The kernel took {setting} {value} for {queue}, and ignored it: it is still {before}.")


def _as_stored(setting: str, value: str) -> str:
    page_kb = mmap.PAGESIZE // KIB
    return str(int(value) // page_kb * page_kb) if setting == "read_ahead_kb" else value


def restore(name: str, found: dict[str, str], runner: Runner) -> None:
    for key, value in found.items():
        path, _, setting = key.rpartition("/")
        if blockdev.queue_setting(path or name, setting) not in (value, None):
            runner.apply(tuning(str(blockdev.queue_folder(path or name)), {setting: value}))
