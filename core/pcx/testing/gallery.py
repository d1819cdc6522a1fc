"""Results with every kind of figure, for renderers to be tried on."""

from typing import Any

import numpy as np

from pcx.contracts.card import ModelCard
from pcx.contracts.interpreter import Run, Trace
from pcx.contracts.model import Model
from pcx.figures import Chart, Clouds, Figure, Series, Table, View
from pcx.results import Result, Results
from pcx.run.runner import interpret
from pcx.testing.suite import blobs

AWKWARD = '../a/b <i>&"ü" $x^{'
"""A name such as users bring, which must stay plain text and must not become a path."""


def gallery() -> Results:
    model = Model()
    model.card, model.offers, model.layers = ModelCard(model="gallery"), set(), {}
    return interpret(model, blobs(3, 32), [Gallery])


class Gallery:
    needs = frozenset[str]()

    def __init__(self, options: Any, run: Run) -> None:
        self.run = run

    def update(self, trace: Trace) -> None:
        pass

    def result(self) -> Result:
        objects = self.run.examples
        points = self.run.points(objects).numpy()
        heights = points[:, :, 1]
        views = (
            View(name="plain", points=points),
            View(name="constant", points=points, values=np.zeros_like(heights), emphasis=True),
            View(name=AWKWARD, points=points, values=heights, scale="diverging", quantity="y"),
            View(
                name="categories",
                points=points,
                values=(heights > 0).astype(np.int64),
                scale="categorical",
                categories=("below", AWKWARD),
                captions=(AWKWARD,) * len(objects),
            ),
        )
        means, names = heights.mean(1), [AWKWARD, "b", "c"]
        numbered = (Series(name="a", x=objects, y=means, error=heights.std(1), objects=objects),)
        sample = (Series(name=AWKWARD, y=heights[0]),)
        figures: tuple[Figure, ...] = (
            Clouds(title=AWKWARD, objects=objects, views=views, layout="together"),
            Clouds(title="Choice", objects=objects, views=views[:2]),
            Clouds(title="Steps of no object", views=views[1:3], layout="steps"),
            Table(title="Table", columns={AWKWARD: names, "mean": means}, objects=objects),
            Chart(title="Bars", kind="bar", series=(Series(name="a", x=names, y=means),)),
            Chart(title="Line", kind="line", series=numbered, levels={"zero": 0}),
            Chart(title="Scatter", kind="scatter", series=numbered),
            Chart(title="Box", kind="box", series=sample),
            Chart(title="Histogram", kind="histogram", series=sample),
        )
        return Result(metrics={"height": means.mean()}, findings=(AWKWARD,), figures=figures)
