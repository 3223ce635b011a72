"""Diagnoses as part of a result, so that they are listed, shared and exported like any other."""

from collections.abc import Iterator, Sequence

from iostrata_server.analysis.result import Finding, Result
from iostrata_spec.diagnosis.report import Diagnosis


def _findings(diagnosis: Diagnosis, prefix: str) -> Iterator[Finding]:
    """Its context and its settings stay with it."""
    for found in diagnosis.findings:
        if found.group in ("answer", "cause"):
            tone = "neutral" if found.group == "answer" else "worse"
            yield Finding(code=found.code, tone=tone, text=prefix + found.text, figures=found.figures)


def add_diagnoses(result: Result, diagnoses: Sequence[Diagnosis]) -> Result:
    """Their findings come first, unless the result compares something."""
    result.diagnoses = list(diagnoses)
    several = len(diagnoses) > 1
    own = [found for one in diagnoses for found in _findings(one, f"{one.caption}: " if several else "")]
    result.findings = [*result.findings, *own] if result.changes else [*own, *result.findings]
    return result


def result_of_diagnoses(diagnoses: Sequence[Diagnosis]) -> Result:
    return add_diagnoses(
        Result(workloads=[], threshold_percent=0, rows=[], changes=[], drifts=[], trials=[]), diagnoses
    )
