"""What one interpreter returns."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from pcx.base.records import Array, Record
from pcx.figures import Figure


class PointMap(Record):
    """A value for each point of some objects. `pcx export` carries it back to their files.

    Attributes:
        values: A row for each of M objects, with its N points in the order in which the model got
            them.
        objects: Each row's position in the data.
        is_attribution: Whether a higher value claims that the point matters more. `faithfulness`
            tests those.
        target: What it explains, in words. None if it is the same for every target, or is not
            known.
        outputs: The class or output that each row explains.

    Examples:
        >>> heights = pcx.PointMap(values=np.zeros((2, 64)), objects=[0, 5])
        >>> list(pcx.Result(maps={"heights": heights}).arrays)
        ['heights', 'objects']
    """

    values: Array
    objects: Array
    is_attribution: bool = False
    target: str | None = None
    outputs: Array | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values.ndim != 2 or self.objects.shape != self.values.shape[:1]:
            raise ValueError("a map needs (M, N) values and the positions of its M objects")
        return self


class Result(Record):
    """What one interpreter found.

    Attributes:
        title: The interpreter's name in words. By default it comes from the interpreter's class, as
            `about` and `yardstick` do.
        about: What it measures, for a reader who has never heard of it.
        yardstick: How to tell a good result from a bad one.
        metrics: Finite numbers, with shares from 0 to 1. One that is undefined is left out.
        meanings: How to read each metric, in a few words.
        metric_names: What to call a metric whose key alone would mislead a reader.
        findings: The outcome in plain sentences.
        figures: Clouds, tables and charts from `pcx.figures`, which every renderer can draw.
        maps: Values for each point. Each is also in `arrays`, and so are its `objects`.
        predicted: Each object's class, if the figures are about another answer than the model's
            own.
        predictor: What gave those classes, such as "the external branch".
        arrays: The full numbers, for further work. A leading axis of objects follows the run's
            order.

    Examples:
        >>> result = pcx.interpret(pcx.load_model(), pcx.load_data(limit=4), "accuracy")["accuracy"]
        >>> result.metrics["accuracy"], result.arrays["scores"].shape
        (1.0, (4, 10))
    """

    title: str = ""
    about: str = ""
    yardstick: str = ""
    metrics: dict[str, float] = {}
    meanings: dict[str, str] = {}
    metric_names: dict[str, str] = {}
    findings: tuple[str, ...] = ()
    figures: tuple[Figure, ...] = ()
    maps: dict[str, PointMap] = {}
    predicted: Array | None = None
    predictor: str = ""
    arrays: dict[str, Array] = {}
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
