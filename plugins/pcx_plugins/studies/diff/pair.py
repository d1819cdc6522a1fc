"""Two results whose objects are matched by id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx


@dataclass(frozen=True)
class Pair:
    """Positions are those of the first, unless a name says otherwise."""

    first: pcx.Results
    second: pcx.Results
    names: tuple[str, str]

    def __post_init__(self) -> None:
        if strays := sorted({*self.first.objects.ids} ^ {*self.second.objects.ids}):
            raise pcx.PcxError(
                "The two results are not on the same objects: only one has "
                f"{pcx.listing(strays, 3)}. "
                "Run both on the same data, with the same split, limit and seed."
            )

    @cached_property
    def in_second(self) -> NDArray[np.int64]:
        """Each object's position in the second."""
        order = self.second.objects.ids.argsort()
        return np.asarray(
            order[self.second.objects.ids.searchsorted(self.first.objects.ids, sorter=order)]
        )

    def from_second(self, positions: Any) -> NDArray[np.int64]:
        return np.asarray(self.in_second.argsort()[positions])

    @property
    def shared(self) -> list[str]:
        """The interpreters that both have."""
        return [name for name in self.first if name in self.second]

    @property
    def has_same_points(self) -> bool:
        one, other = self.first.provenance.data, self.second.provenance.data
        same = ("points", "points_sha256", "scenes", "seed")
        return all(getattr(one, name) == getattr(other, name) for name in same)
