"""Saved topologies and workloads are picked by name, so no two of a kind get the same one, in any letter case."""

import re
from collections.abc import Iterable
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import InstrumentedAttribute, Session

from iostrata_server.database import NAMING, Json, hold_lock
from iostrata_spec.model import refusal

_LONGEST_NAME = 120


class Names:
    """Those that are taken. Nobody else can take one until the transaction ends."""

    def __init__(self, session: Session, saved: InstrumentedAttribute[Json], reserved: Iterable[str] = ()) -> None:
        hold_lock(session, NAMING)
        self._taken = {name.lower() for name in (*session.scalars(select(saved["name"].astext)), *reserved)}

    def free(self, name: str) -> str:
        """The name itself, or else with the first free number, as in "Mirror (2)"."""
        if name.lower() not in self._taken:
            return name
        stem = re.sub(r" \(\d{1,3}\)$", "", name)
        endings = (f" ({number})" for number in count(2))
        numbered = (stem[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
        return next(candidate for candidate in numbered if candidate.lower() not in self._taken)

    def check_renaming(self, old: str, new: str) -> None:
        """Twins that an earlier release saved can still be edited."""
        if new.lower() != old.lower() and new.lower() in self._taken:
            raise refusal(f"The name “{new}” is taken. Choose another.", "name")
