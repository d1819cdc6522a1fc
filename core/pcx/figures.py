"""The kinds of figure that an interpreter can return and that every renderer can draw.

Wherever a figure has `objects`, they are positions in the run's data set.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pcx.base.records import Array, Record

__all__ = ["Chart", "Clouds", "Figure", "Series", "Table", "View"]


class _Titled(Record):
    title: str
    caption: str = ""
    """How to read the figure."""


class View(Record):
    """One way to show each of a figure's M objects."""

    name: str
    points: Array
    """(M, N, 3)."""
    values: Array | None = None
    """(M, N): what colours the points."""
    quantity: str = ""
    """What the values are. Views of one quantity share a colour scale, also across figures."""
    scale: Literal["sequential", "diverging", "categorical"] = "sequential"
    categories: tuple[str, ...] = ()
    """For a categorical scale: the names that the values index."""
    muted: tuple[str, ...] = ()
    """The categories that are only the background of the others."""
    emphasis: bool = False
    """Whether larger values get larger markers, and the largest is marked."""
    captions: tuple[str, ...] = ()
    """One for each object, or none."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.points.ndim != 3 or self.points.shape[2] != 3:
            raise ValueError(f"points must be shaped (M, N, 3), not {self.points.shape}")
        if self.values is not None and self.values.shape != self.points.shape[:2]:
            raise ValueError(f"values must be shaped {self.points.shape[:2]}, one for each point")
        if len(self.captions) not in (0, len(self.points)):
            raise ValueError("there must be one caption for each object")
        if self.scale == "categorical" and (
            self.values is None
            or not 0 <= self.values.min() <= self.values.max() < len(self.categories)
        ):
            raise ValueError("categorical values must be positions in `categories`")
        return self


class Clouds(_Titled):
    """Coloured point clouds: M objects, each in one or more views."""

    kind: Literal["clouds"] = "clouds"
    objects: Array | None = None
    """(M,). None for clouds that are no object of the data, such as a lattice."""
    names: tuple[str, ...] = ()
    """A name for each of the M, where `objects` is None or holds one object several times."""
    views: tuple[View, ...] = Field(min_length=1)
    layout: Literal["choice", "together", "steps"] = "choice"
    """Whether the views are alternatives, belong side by side, or are the frames of a sequence."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        counts = {len(view.points) for view in self.views}
        if len(counts | (set() if self.objects is None else {len(self.objects)})) > 1:
            raise ValueError("every view must have one cloud for each object")
        if self.names and {len(self.names)} != counts:
            raise ValueError("there must be one name for each cloud of a view")
        return self


class Table(_Titled):
    kind: Literal["table"] = "table"
    columns: dict[str, Array] = Field(min_length=1)
    objects: Array | None = None
    """The object that each row is about."""
    members: tuple[Array, ...] = ()
    """In place of that, for a table of groups such as clusters: each row's objects."""
    grouped_by: str = ""
    """The column that names each object's group, which is then shown wherever the object is."""
    worst_first: str = ""
    """The column by which the rows run from the worst object to the best, if they do."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        columns = [*self.columns.values(), *([] if self.objects is None else [self.objects])]
        if {column.shape for column in columns} != {(columns[0].size,)}:
            raise ValueError("the columns must be flat and equally long")
        if len(self.members) not in (0, columns[0].size):
            raise ValueError("`members` must have the objects of each row")
        if self.worst_first and (self.objects is None or self.worst_first not in self.columns):
            raise ValueError("`worst_first` must name a column of a table that has `objects`")
        return self


class Series(Record):
    name: str
    y: Array
    """The heights; for a box or a histogram, the sample."""
    x: Array | None = None
    """Numbers or names. A box or a histogram has none."""
    error: Array | None = None
    """Half the length of each error bar."""
    objects: Array | None = None
    """The object that each value belongs to."""
    muted: bool = False
    """Whether it is only the background of the others, such as a baseline or noise."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        arrays = [a for a in (self.y, self.x, self.error, self.objects) if a is not None]
        if {array.shape for array in arrays} != {(self.y.size,)}:
            raise ValueError("a series' arrays must be flat and equally long")
        return self


class Chart(_Titled):
    kind: Literal["bar", "line", "scatter", "box", "histogram"]
    series: tuple[Series, ...] = Field(min_length=1)
    x_label: str = ""
    y_label: str = ""
    y_limits: tuple[float, float] | None = None
    """What y can be at all, such as 0 and 1 for a share. The axis never goes past them."""
    levels: dict[str, float] = {}
    """Named values to mark, such as the chance level: along x in a histogram, else along y."""


Figure = Annotated[Clouds | Table | Chart, Field(discriminator="kind")]
