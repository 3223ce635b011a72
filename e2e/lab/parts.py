"""The lab's tests, in parts that each fit one sitting. It prints their names, or the files of the parts named."""

import sys

PARTS = {
    "layers": ("layers", "hardware"),
    "safety": ("safety", "refusals"),
    "faults": ("faults", "found_as_they_are", "contention"),
    "answers": ("known_answers", "workloads", "sync", "study_one"),
    "turns": ("turns",),
    "diagnosis": ("diagnosis", "journey"),
    "causes": ("causes",),
    "recorder": ("recorder",),
    "history": ("history",),
    "combined": ("combined",),
    "advice": ("advice", "tuning"),
    "remote": ("portals", "nfs"),
    "zfs": ("zfs",),
    "two-hosts": ("two_hosts",),
    "tasks": ("tasks", "layout"),
    "install": ("enrolment", "deployment", "upgrade"),
    "compose": ("compose",),
}


def files_of(part: str) -> list[str]:
    if part not in PARTS:
        sys.exit(f"The lab has no part “{part}”. Choose from: {', '.join(PARTS)}.")
    return [f"e2e/lab_tests/test_{name}.py" for name in PARTS[part]]


if __name__ == "__main__":
    print(*([file for part in sys.argv[1:] for file in files_of(part)] or PARTS), sep="\n")
