"""Which of a sweep's variants the objectives leave in the running. Speed decides only among those."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from iostrata_server.analysis.result import ObjectiveResult
from iostrata_server.analysis.statistics.estimates import ObjectiveVerdict
from iostrata_spec.wording import some


@dataclass(frozen=True)
class Standings:
    objectives: Sequence[ObjectiveResult]
    labels: Sequence[str]
    # The variants that have valid trials.
    entrants: Collection[int]

    def titles(self, variant: int, verdict: ObjectiveVerdict) -> list[str]:
        """Of the objectives on which the variant has this verdict."""

        def verdict_on(objective: ObjectiveResult) -> ObjectiveVerdict:
            return next((row.verdict for row in objective.rows if row.layer == self.labels[variant]), "undecided")

        return [f"“{objective.title}”" for objective in self.objectives if verdict_on(objective) == verdict]

    @property
    def ahead(self) -> list[int]:
        """Those that miss the fewest objectives, and of them those that leave the fewest undecided."""
        faults = {
            variant: (len(self.titles(variant, "missed")), len(self.titles(variant, "undecided")))
            for variant in self.entrants
        }
        fewest = min(faults.values(), default=None)
        return [variant for variant, own_faults in faults.items() if own_faults == fewest]

    @property
    def behind(self) -> list[int]:
        ahead = self.ahead
        return [variant for variant in self.entrants if variant not in ahead]

    @property
    def all_miss(self) -> bool:
        return bool(self.entrants) and all(self.titles(variant, "missed") for variant in self.entrants)

    def faults_of(self, variants: Sequence[int]) -> str:
        """A sentence for those that miss an objective, and one for the rest, if they leave one undecided."""
        missing = [variant for variant in variants if self.titles(variant, "missed")]
        unsure = [variant for variant in variants if variant not in missing and self.titles(variant, "undecided")]
        sentences = []
        if missing:
            sentences.append(
                f"{self._names(missing)} {'miss' if missing[1:] else 'misses'} {self._which(missing, 'missed')}."
            )
        if unsure:
            meets = "meet" if unsure[1:] else "meets"
            sentences.append(f"Whether {self._names(unsure)} {meets} {self._which(unsure, 'undecided')} is undecided.")
        return " ".join(sentences)

    def _names(self, variants: Sequence[int]) -> str:
        return some([self.labels[variant] for variant in variants], "; ")

    def _which(self, variants: Sequence[int], verdict: ObjectiveVerdict) -> str:
        first, *others = (self.titles(variant, verdict) for variant in variants)
        return some(first, " and ", 2) if all(titles == first for titles in others) else "one objective or more"
