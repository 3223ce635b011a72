"""Which of a file's jobs fio runs at the same time, and which of those use the same data."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from iostrata_server.formats.pasted import fio_options as fio
from iostrata_server.formats.pasted.fio_jobs import Job
from iostrata_server.formats.pasted.fio_notes import JobOptions
from iostrata_server.formats.pasted.model import PastedWorkload
from iostrata_spec.planning.run_definition import MOST_WORKLOADS
from iostrata_spec.wording import counted
from iostrata_spec.workloads.groups import JobGroup
from iostrata_spec.workloads.workload import Workload

_LONGEST_DELAY_S = 7 * 24 * 3600


def phases_of(jobs: Sequence[Job]) -> list[list[Job]]:
    phases: list[list[Job]] = []
    for job in jobs:
        values = job.values()
        if not phases or fio.switch(values.get("stonewall", "0")) or "wait_for" in values:
            phases.append([])
        phases[-1].append(job)
    return phases


def note_waiting(options: JobOptions, phase_before: Sequence[Job]) -> None:
    """A phase waits for all of the one before it."""
    if (awaited := options.values.get("wait_for")) and {job.name for job in phase_before} != {awaited}:
        options.note("wait_for", f"wait_for={awaited[:200]} waits for that job alone. Here it waits for all before it.")


def path_of(job: Job) -> str | None:
    """None where fio makes files for this job alone."""
    values = job.values()
    return fio.target_of(values) if "filename" in values else None


def joined(workloads: Sequence[Workload], options: Sequence[JobOptions]) -> list[Workload]:
    """The workloads of one phase, as they run together."""
    if len(workloads) == 1:
        options[0].text("startdelay")  # there is no other to start after
        return list(workloads)
    if len(workloads) > MOST_WORKLOADS:
        for own in options:
            own.note(
                "stonewall", f"fio runs {len(workloads)} jobs at once here, and a run has at most {MOST_WORKLOADS}."
            )
        return list(workloads)
    names = _told_apart([workload.name for workload in workloads])
    others = names[1][:50] if len(names) == 2 else counted(len(names) - 1, "other")
    paths = [path_of(own.job) for own in options]
    members = [
        workload.model_copy(
            update={
                "name": name,
                "together": f"{names[0][:50]} and {others}",
                "data_set": names[paths.index(path)] if path and paths.count(path) > 1 else None,
                "start_delay_s": ceil(own.parsed("startdelay", _delay_s) or 0),
            }
        )
        for workload, name, path, own in zip(workloads, names, paths, options, strict=True)
    ]
    group = JobGroup(tuple(members))
    for place, (workload, own) in enumerate(zip(group.workloads, options, strict=True)):
        if reason := group.why_not_share(workload):
            own.note("filename", f"Another job uses this file too. {reason} Here each has its own.")
            members[place] = workload.model_copy(update={"data_set": None})
    return members


def _delay_s(text: str) -> float | None:
    seconds = fio.duration_s(text)
    return seconds if seconds is not None and seconds <= _LONGEST_DELAY_S else None


def _told_apart(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    return [_numbered(name, seen) for name in names]


def _numbered(name: str, seen: Counter[str]) -> str:
    own = name
    while own in seen:
        seen[name] += 1
        own = f"{name[:110]} ({seen[name]})"
    seen[own] += 1
    return own


def name_for_one_run(found: Sequence[PastedWorkload]) -> None:
    """In a run, no two workloads can have one name, and groups of one name would be one group."""
    names: Counter[str] = Counter()
    groups: Counter[str] = Counter()
    group = None
    for pasted in found:
        workload = pasted.workload
        if not pasted.runs_with:
            group = _numbered(workload.together, groups) if workload.together else None
        pasted.workload = workload.model_copy(update={"name": _numbered(workload.name, names), "together": group})
