"""Reads a job's options one by one, and keeps a note on each that does not reach the workload as it was written."""

import re
from collections.abc import Callable
from typing import TypeVar

from iostrata_server.formats.pasted import fio_options as fio
from iostrata_server.formats.pasted.fio_jobs import Job
from iostrata_server.formats.pasted.model import Fate, OptionNote

Value = TypeVar("Value")

_VARIABLE = re.compile(r"\$\{[^}]{0,80}\}|\$\(|\$\w+|\{\{[^}]{0,80}\}\}|%\w+%|`")
_PATHS = ("filename", "directory", "filename_format", "opendir")
# These choose what fio prints, and leave the I/O alone.
_REPORTING = re.compile(
    r"description|new_group|output.*|minimal|eta.*|status-interval|terse-version|append-terse|gtod_reduce|stats"
    r"|.*percentile(s|_list)|write_(bw|lat|iops|hist)_log|log_.*|per_job_logs|unified_rw_reporting|disk_util"
    r"|disable_(s?c?lat|bw|bw_measurement)|(bw|iops)avgtime|percentile_precision|significant_figures|verify_dump"
)
# Whatever their values, iostrata's own job does the same I/O.
_NO_MATTER = frozenset(
    {"name", "kb_base", "stonewall", "wait_for", "group_reporting", "thread", "threads", "exitall_on_error", "readonly"}
    | {"allow_file_create", "create_serialize", "overwrite", "unlink", "fallocate", "verify_fatal", "verify_state_save"}
)
# Each of these is fio's default, and iostrata leaves it so.
_DEFAULTS = {
    "0": "offset zero_buffers fsync_on_close create_on_open pre_read exitall fill_device fill_fs nice prio "
    "verify_backlog thinktime_spin number_ios latency_target softrandommap bs_unaligned atomic",
    "1": "invalidate fadvise_hint scramble_buffers do_verify",
    "100": "percentage_random",
    "none": "continue_on_error zonemode",
    "roundrobin": "file_service_type",
    "tausworthe": "random_generator",
}
_DEFAULT_VALUES = {name: value for value, names in _DEFAULTS.items() for name in names.split()}


class JobOptions:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.notes: list[OptionNote] = []
        self.values: dict[str, str] = {}
        self._read: set[str] = set()
        for name, option in job.options.items():
            written = f"{name}={option.value}"[:200].removesuffix("=")
            if name.startswith("include "):
                self.note(name, f"{written}: that file was not opened, so its options are missing.", "include")
            elif name in _PATHS:
                self.values[name] = option.value
                self._read.add(name)
                self.note(name, f"{written} was dropped: the topology says where a workload runs.", "dropped")
            elif _REPORTING.fullmatch(name):
                self.note(name, f"{written} was dropped: it only changes fio's report.", "dropped")
            elif _VARIABLE.search(written) and name not in _NO_MATTER:
                self.note(name, f"{written} has a variable with no value here, so it was left out.", "unresolved")
            else:
                self.values[name] = option.value

    def note(self, name: str, message: str, fate: Fate = "substituted") -> None:
        option = self.job.options.get(name)
        self.notes.append(OptionNote(option.line if option else self.job.first_line, name, fate, message))

    def substitute(self, name: str, reason: str, instead: str) -> None:
        self.note(name, f"{name}={self.values.get(name, '')[:200]} {reason}. The workload has {instead}.")

    def text(self, name: str) -> str | None:
        self._read.add(name)
        return self.values.get(name)

    def parsed(self, name: str, parse: Callable[[str], Value | None]) -> Value | None:
        if (text := self.text(name)) is None:
            return None
        try:
            value = parse(text)
        except ValueError:
            value = None
        if value is None:
            self.note(name, f"{name}={text[:200]} has no value that a workload can take, and was left out.")
        return value

    def whole(self, name: str) -> int | None:
        return self.parsed(name, fio.whole)

    def switch(self, name: str) -> bool | None:
        return self.parsed(name, fio.switch)

    def size_in(self, text: str) -> int | None:
        return fio.size_bytes(text, self.values.get("kb_base"))

    def size(self, name: str) -> int | None:
        return self.parsed(name, self.size_in)

    def note_the_rest(self) -> None:
        """Call it once all that a workload can hold has been read."""
        for name in (name for name in self.values if name not in self._read and name not in _NO_MATTER):
            if (self.values[name].lower() or "1") != _DEFAULT_VALUES.get(name):
                written = f"{name}={self.values[name]}"[:200].removesuffix("=")
                self.note(name, f"{written} is not an option that iostrata runs.", "not-run")
