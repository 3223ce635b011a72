from collections.abc import Sequence

from iostrata_server.analysis.checks.catalogue import FailedCheck
from iostrata_spec.planning.scenarios import WEIGHTS


def is_starved(scenario: str | None, checks: Sequence[FailedCheck]) -> bool:
    """BFQ can keep a load waiting for a whole trial. That is what the remedy does, so the others' figures stand."""
    codes = [check.code for check in checks if check.invalidates]
    return scenario == WEIGHTS and codes in (["no-io"], ["ramp-overran"])
