"""What a recording lacks: stretches of time, and what its source does not keep."""

from collections.abc import Iterator

from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.units import format_duration
from iostrata_spec.wording import counted

_MOST_TOLD = 3


def findings(window: Window) -> Iterator[Finding]:
    if gaps := window.gaps:
        longest = sorted(sorted(gaps, key=lambda gap: -gap.seconds)[:_MOST_TOLD], key=lambda gap: gap.start_s)
        told = [window.during(gap.start_s, gap.seconds) for gap in longest]
        told += [f"in {counted(len(gaps) - len(told), 'other gap')}"] * (len(gaps) > len(told))
        missing_s = sum(gap.seconds for gap in gaps)
        text = f"Nothing was recorded {', or '.join(told)}. "
        text += f"The figures leave out that {format_duration(missing_s)}."
        figures = {"start_s": longest[0].start_s, "seconds": missing_s}
        yield Finding(code="gap", group="context", text=text, figures=figures)
    for text in window.recording.caveats:
        yield Finding(code="source-lacks", group="context", text=text)
