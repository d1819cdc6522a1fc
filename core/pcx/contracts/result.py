"""What one interpreter returns."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from pcx.base.records import Array, Record
from pcx.figures import Figure


class PointMap(Record):
    """A value for each point of some objects. `pcx export` carries it back to their files."""

    values: Array
    """(M, N), in the order in which the model got the points."""
    objects: Array
    """(M,): each row's position in the data."""
    is_attribution: bool = False
    """Whether a higher value claims that the point matters more. `faithfulness` tests those."""
    target: str | None = None
    """What it explains, in words. None if it is the same for every target, or is not known."""
    outputs: Array | None = None
    """(M,): the class or output that each row explains."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values.ndim != 2 or self.objects.shape != self.values.shape[:1]:
            raise ValueError("a map needs (M, N) values and the positions of its M objects")
        return self


class Result(Record):
    """What one interpreter found."""

    title: str = ""
    """The interpreter's name in words. It and the next two come from its class by default."""
    about: str = ""
    """What it measures, for a reader who has never heard of it."""
    yardstick: str = ""
    """How to tell a good result from a bad one."""
    metrics: dict[str, float] = {}
    """Finite numbers, with shares from 0 to 1. One that is undefined is left out."""
    meanings: dict[str, str] = {}
    """How to read each metric, in a few words."""
    metric_names: dict[str, str] = {}
    """What to call a metric whose key alone would mislead a reader."""
    findings: tuple[str, ...] = ()
    """The outcome in plain sentences."""
    figures: tuple[Figure, ...] = ()
    maps: dict[str, PointMap] = {}
    """Values for each point. Each is also in `arrays`, and their objects as `objects`."""
    predicted: Array | None = None
    """Each object's class, if the figures are about another answer than the model's own."""
    predictor: str = ""
    """What gave those classes, such as "the external branch"."""
    arrays: dict[str, Array] = {}
    """The full numbers, for further work. A leading axis of objects follows the run's order."""
    _as_page: Callable[["Result"], str] | None = None

    @model_validator(mode="after")
    def _list_maps_among_arrays(self) -> Self:
        for name, own in self.maps.items():
            self.arrays.setdefault(name, own.values)
            self.arrays.setdefault("objects", own.objects)
        return self

    def __repr__(self) -> str:
        return f"Result({self.metrics}, figures={[figure.title for figure in self.figures]})"

    def _repr_html_(self) -> str | None:
        return self._as_page(self) if self._as_page else None


def maps_by_name(arrays: Mapping[str, Any], objects: int, points: int) -> dict[str, PointMap]:
    """The short way to give maps: arrays named `values` or `point_*`, with a column for a point."""
    rows = arrays.get("objects", np.arange(objects))
    return {
        name: PointMap(
            values=values,
            objects=rows,
            is_attribution=name == "values",
            outputs=arrays.get("target"),
        )
        for name, values in arrays.items()
        if name == "values" or name.startswith("point_")
        if values.shape == (*rows.shape, points) and rows.ndim == 1
    }
