"""One piece of configuration, and the change that it is written for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from iostrata_server.schema import View
from iostrata_spec.layers.base import Layer, Reported
from iostrata_spec.planning.plan import Build

Effect = Literal["at once", "new nodes", "new login", "next event", "remount", "reopen", "rebuild"]

EFFECTS: dict[Effect, str] = {
    "at once": "Takes effect at once.",
    "new nodes": "Applies to targets that are discovered from now on.",
    "new login": "Takes effect at the next login.",
    "next event": "Applies at each boot, and whenever the device appears.",
    "remount": "Takes effect when it is next mounted.",
    "reopen": "Takes effect when it is next opened.",
    "rebuild": "Needs a rebuild, which destroys the data on it.",
}


class Advice(View):
    host: str
    title: str
    # With a path, `text` is lines to add at the file's end, or else options for the device's own line in it.
    # With none, it is commands to run as root.
    path: str | None
    is_options: bool = False
    text: str
    # When it takes effect, and what it reaches.
    effect: str
    check: str
    undo: str

    @property
    def heading(self) -> str:
        if self.path is None:
            return f"{self.title}: run as root on {self.host}"
        return (
            f"{self.title}: add to {'the options of its line in ' if self.is_options else ''}{self.path} on {self.host}"
        )


@dataclass(frozen=True)
class Changed:
    """One layer whose settings differ from the baseline's."""

    before: Layer
    after: Layer
    build: Build
    # What the kernel reported of the baseline's layer.
    reported: Reported

    @property
    def values(self) -> Mapping[str, Any]:
        old = dict(self.before)
        return {field: value for field, value in self.after if field != "label" and value != old[field]}

    def advice(self, title: str, text: str, effect: Effect, scope: str = "", **rest: Any) -> Advice:
        fields = {"host": self.build.hosts[self.after.id], "path": None} | rest
        if fields["path"]:
            fields.setdefault("undo", f"Remove {'them' if fields.get('is_options') else 'these lines'} again.")
        return Advice(title=title, text=f"{text}\n", effect=f"{EFFECTS[effect]} {scope}".strip(), **fields)


def required(variable: str, what: str) -> str:
    """The shell refuses to go on unless the user has set it."""
    return f'"${{{variable}:?set it to {what}}}"'
