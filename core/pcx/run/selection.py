"""Which objects a run draws and explains: `--objects`, or else some mistakes and a sample."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcx.base.errors import PcxError, unknown
from pcx.contracts.interpreter import Positions
from pcx.run.outcomes import Outcomes

_WORST = re.compile(r"worst:(\d+)")
_WORDS = ("mistakes", "worst:N")


class ObjectSelection:
    def __init__(self, outcomes: Outcomes, wanted: str | Iterable[str] | None, count: int) -> None:
        self._outcomes, self._data, self.count = outcomes, outcomes.passes.data, count
        self._order = self._data.classes_in_turn(outcomes.passes.seed)
        self.is_named, self._rule, self._named = wanted is not None, "", None
        self._usable: list[Positions] = []
        is_rule = isinstance(wanted, str) and (wanted == "mistakes" or _WORST.fullmatch(wanted))
        if is_rule and wanted not in self._data.ids:
            self._rule = str(wanted)
            self._check_rule()
        elif wanted is not None:
            self._named = self._by_id(wanted)
        self.likely = np.sort(self._order[:count]) if self._named is None else self._named

    def choose(self, count: int) -> Positions:
        if self._named is not None:
            return self._named
        if self._rule:
            return self._by_rule
        if count >= len(self._data):
            return np.arange(len(self._data))
        mistakes = self._mistakes if self._can_be_wrong else self._order[:0]
        correct = self._order[~np.isin(self._order, mistakes)]
        worst = mistakes[: count // 2]
        others = self._order[np.isin(self._order, mistakes[count // 2 :])]
        return np.sort(np.r_[worst, correct, others][:count])

    def choose_among(self, usable: NDArray[np.bool_], count: int | None) -> Positions:
        self._usable.append(np.flatnonzero(usable))
        chosen = self.choose(count or len(usable))
        chosen = chosen[usable[chosen]]
        if self.is_named or not count:
            return chosen
        others = self._order[usable[self._order] & ~np.isin(self._order, chosen)]
        return np.union1d(chosen, others[: count - len(chosen)])

    def describe(self, objects: Positions) -> str:
        count, total = len(objects), len(self._data)
        if count == total:
            return f"all {count:,} objects" if count > 1 else "the object"
        share = f"{count:,} of the {total:,} objects"
        if self.is_named:
            return f"the {share} that were asked for ({self._rule or 'by id'})"
        if any(np.array_equal(objects, own) for own in self._usable):
            return f"the {share} that have anything to explain"
        # Nearly every object of a segmenter has some mistake.
        is_telling = self._can_be_wrong and self._outcomes.passes.model.answer == "scores"
        wrong = int(np.isin(objects, self._mistakes).sum()) if is_telling else 0
        return f"a seeded sample of {share}" + (f", {wrong:,} of them mistakes" if wrong else "")

    @property
    def _can_be_wrong(self) -> bool:
        """A regressor is only ever more or less off."""
        return self._outcomes.has_truth and self._outcomes.passes.model.answer != "outputs"

    @cached_property
    def _worst_first(self) -> Positions:
        errors = self._outcomes.of_all()["error"]
        return np.argsort(-errors, kind="stable")[: np.isfinite(errors).sum()]

    @cached_property
    def _mistakes(self) -> Positions:
        """The worst first."""
        return self._worst_first[self._outcomes.of_all()["correct"][self._worst_first] < 1]

    @cached_property
    def _by_rule(self) -> Positions:
        worst = _WORST.fullmatch(self._rule)
        if not len(found := self._worst_first[: int(worst[1])] if worst else self._mistakes):
            raise PcxError(
                f"No object of {self._data.name} is among {self._rule!r}. "
                "For those that it is least sure of, ask for worst:10."
            )
        return np.sort(found)

    def _check_rule(self) -> None:
        if self._rule == "mistakes" and not self._can_be_wrong:
            raise PcxError(
                "Finding mistakes takes a classifier or a segmenter, and data with labels. "
                "Ask for worst:N instead, or name objects by their ids."
            )
        if "error" not in self._outcomes.measure(np.zeros(1, np.int64)):
            raise PcxError(
                "Nothing says which objects are the worst for this model. A regressor needs the "
                "numbers to predict (--targets). Otherwise name objects by their ids."
            )

    def _by_id(self, wanted: str | Iterable[str]) -> Positions:
        positions = {name: position for position, name in enumerate(self._data.ids)}
        if isinstance(wanted, str):
            wanted = [wanted] if wanted in positions else map(str.strip, wanted.split(","))
        names = list(map(str, wanted)) or [""]
        for name in names:
            if name not in positions:
                error = unknown("object", name, [*_WORDS, *positions])
                is_sample = any("seeded sample" in note for note in self._data.notes)
                raise PcxError(
                    f"{error} --limit may have left it out." if is_sample else str(error)
                )
        return np.unique([positions[name] for name in names])
