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
    """One way to show each of a figure's M objects.

    Attributes:
        name: What the menu and the legend call this view.
        points: The clouds, shaped (M, N, 3).
        values: What colours the points, shaped (M, N).
        quantity: What the values are. Views of one quantity share a colour scale, also across
            figures.
        scale: How values become colours. `diverging` has zero in the middle.
        categories: For a categorical scale: the names that the values index.
        muted: The categories that are only the background of the others.
        emphasis: Whether larger values get larger markers, and the largest is marked.
        captions: A caption for each object, or none at all.

    Examples:
        >>> points = np.random.default_rng(0).random((2, 64, 3))
        >>> pcx.figures.View(name="Height", points=points, values=points[..., 1]).scale
        'sequential'
    """

    name: str
    points: Array
    values: Array | None = None
    quantity: str = ""
    scale: Literal["sequential", "diverging", "categorical"] = "sequential"
    categories: tuple[str, ...] = ()
    muted: tuple[str, ...] = ()
    emphasis: bool = False
    captions: tuple[str, ...] = ()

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
    """Coloured point clouds: M objects, each in one or more views.

    Attributes:
        title: The figure's heading.
        caption: How to read the figure.
        kind: Tells a renderer what the figure is.
        objects: Each cloud's position in the data. None for clouds that are no object of the data,
            such as a lattice.
        names: A name for each of the M, where `objects` is None or holds one object several times.
        views: The ways to show them.
        layout: Whether the views are alternatives, belong side by side, or are the frames of a
            sequence.

    Examples:
        >>> view = pcx.figures.View(name="Input", points=np.zeros((2, 64, 3)))
        >>> pcx.figures.Clouds(title="Two objects", objects=[0, 5], views=(view,)).kind
        'clouds'
    """

    kind: Literal["clouds"] = "clouds"
    objects: Array | None = None
    names: tuple[str, ...] = ()
    views: tuple[View, ...] = Field(min_length=1)
    layout: Literal["choice", "together", "steps"] = "choice"

    @model_validator(mode="after")
    def _check(self) -> Self:
        counts = {len(view.points) for view in self.views}
        if len(counts | (set() if self.objects is None else {len(self.objects)})) > 1:
            raise ValueError("every view must have one cloud for each object")
        if self.names and {len(self.names)} != counts:
            raise ValueError("there must be one name for each cloud of a view")
        return self


class Table(_Titled):
    """A table. In a report, a row that is about objects opens them.

    Attributes:
        title: The figure's heading.
        caption: How to read the figure.
        kind: Tells a renderer what the figure is.
        columns: Equally long arrays of numbers or text, by their headings.
        objects: The position of the object that each row is about.
        members: For a table of groups, such as clusters: the positions of each row's objects.
        grouped_by: The column that names each object's group, which is then shown wherever the
            object is.
        worst_first: The column by which the rows run from the worst object to the best, if they do.

    Examples:
        >>> table = pcx.figures.Table(title="Sizes", columns={"size": [3, 1]}, objects=[0, 5])
        >>> table.columns["size"].tolist()
        [3, 1]
    """

    kind: Literal["table"] = "table"
    columns: dict[str, Array] = Field(min_length=1)
    objects: Array | None = None
    members: tuple[Array, ...] = ()
    grouped_by: str = ""
    worst_first: str = ""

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
    """One line, set of bars or sample of a chart.

    Attributes:
        name: What the legend calls it.
        y: The heights. For a box or a histogram, the sample.
        x: The numbers or names along the x axis. A box or a histogram has none.
        error: Half the length of each error bar.
        objects: The position of the object that each value belongs to.
        muted: Whether it is only the background of the others, such as a baseline or noise.

    Examples:
        >>> pcx.figures.Series(name="loss", x=[1, 2], y=torch.tensor([0.5, 0.25])).y.tolist()
        [0.5, 0.25]
    """

    name: str
    y: Array
    x: Array | None = None
    error: Array | None = None
    objects: Array | None = None
    muted: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        arrays = [a for a in (self.y, self.x, self.error, self.objects) if a is not None]
        if {array.shape for array in arrays} != {(self.y.size,)}:
            raise ValueError("a series' arrays must be flat and equally long")
        return self


class Chart(_Titled):
    """A chart of one or more series.

    Attributes:
        title: The figure's heading.
        caption: How to read the figure.
        kind: How the series are drawn.
        series: The numbers.
        x_label: The label of the x axis.
        y_label: The label of the y axis.
        y_limits: What y can be at all, such as 0 and 1 for a share. The axis never goes past them.
        levels: Named values to mark, such as the chance level: along x in a histogram, else along
            y.

    Examples:
        >>> bars = pcx.figures.Series(name="accuracy", x=["cup", "bed"], y=[0.9, 0.7])
        >>> pcx.figures.Chart(title="By class", kind="bar", series=(bars,), y_limits=(0, 1)).kind
        'bar'
    """

    kind: Literal["bar", "line", "scatter", "box", "histogram"]
    series: tuple[Series, ...] = Field(min_length=1)
    x_label: str = ""
    y_label: str = ""
    y_limits: tuple[float, float] | None = None
    levels: dict[str, float] = {}


Figure = Annotated[Clouds | Table | Chart, Field(discriminator="kind")]
