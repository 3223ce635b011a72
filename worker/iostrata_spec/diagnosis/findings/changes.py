"""Devices that came, went, were resized or were replaced during a watch."""

from collections import defaultdict
from collections.abc import Iterator

from iostrata_spec.diagnosis.recording import StackChange
from iostrata_spec.diagnosis.window import Window
from iostrata_spec.findings import Finding
from iostrata_spec.units import format_size
from iostrata_spec.wording import counted, some

_MOST_TOLD = 10
_WHAT_IS_COUNTED = {
    "came": "Its figures are means over the whole watch, though it was counted only from then on.",
    "went": "Its figures are means over the whole watch, though it was counted only until then.",
    "was replaced": "The table has a row for each of the two.",
    "was resized": "",
}


def findings(window: Window) -> Iterator[Finding]:
    together: dict[tuple[float, str], list[StackChange]] = defaultdict(list)
    for change in window.recording.changes:
        if change.layer == window.stack.top.id and change.what != "was resized" and not window.recording.past:
            text = f"{window.at(change.at_s)}, the storage under {window.recording.path} "
            text += f"{'went away' if change.what == 'went' else change.what}. The watch ended there, "
            text += "and its figures are of the time before."
            yield Finding(code="stack-gone", tone="warning", text=text, figures={"at_s": change.at_s})
        else:
            together[change.at_s, change.what].append(change)
    for (at_s, what), (first, *others) in list(together.items())[:_MOST_TOLD]:
        names = some([change.device for change in (first, *others)])
        verb = {"came": "came into use", "went": "went out of use"}.get(what, what)
        text = f"{window.at(at_s)}, {names} {verb.replace('was', 'were') if others else verb}"
        if first.sizes_bytes and not others:
            text += ", from {} to {}".format(*map(format_size, first.sizes_bytes))
        text = f"{text}. {'' if others else _WHAT_IS_COUNTED[what]}".rstrip()
        device = None if others else first.device
        yield Finding(code="stack-changed", group="context", device=device, text=text, figures={"at_s": at_s})
    if len(together) > _MOST_TOLD:
        more = counted(len(together) - _MOST_TOLD, "more time")
        yield Finding(code="stack-changed", group="context", text=f"The stack changed {more}.")
