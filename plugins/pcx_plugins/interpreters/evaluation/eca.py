"""External consistency accuracy (Zhao et al., eq. 12, Table IV, Figs. 8–10)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx.explain import ExampleRows
from pcx.figures import Chart, Clouds, Figure, Series, Table
from pcx_plugins.interpreters.shared.by_class import ByClass, class_names
from pcx_plugins.interpreters.shared.votes import (
    EXTERNAL,
    class_scores,
    classes_view,
    point_classes,
)

_WORST_SHOWN = 8
_MEANINGS = {
    "eca": "share of points whose own class is their object's",
    "eca_correct": "the same, over the correctly classified objects",
    "agreement": "share of points whose own class is their object's predicted one",
    "accuracy": "share of objects that the external branch classifies correctly",
    "chance": "what guessing each point's class would give",
}


def consistency(point_scores: Tensor, classes: Tensor) -> Tensor:
    """Eq. 12: the share of each object's points that are given its class."""
    return (point_classes(point_scores) == classes[:, None]).float().mean(1)


def _classes(trace: pcx.Trace, rows: NDArray[np.int64]) -> dict[str, Tensor]:
    return {"classes": point_classes(trace.point_scores[rows]).short()}


class Eca:
    """External consistency: the share of points that vote for their object's class."""

    title = "External consistency accuracy (ECA)"
    about = (
        "The network's external branch gives every point its own score for each class. A point "
        "votes for the class that it scores highest. ECA is the share of points that vote for "
        "their object's true class."
    )
    yardstick = (
        "A high ECA means that most of a shape tells its class, and a low one that a few points "
        "decide. It is no accuracy: a network with an ECA of 47% can classify 91% of the objects "
        "correctly. Zhao et al. report 64% to 95%."
    )
    needs = frozenset({"point_scores"})
    merges = ("rows", "drawn")

    def __init__(self, options: pcx.Options, run: pcx.Run) -> None:
        self.run, self.rows, self.drawn = run, pcx.Rows(), ExampleRows(run, _classes)
        # Without labels it measures something else, which must not pass for ECA.
        self.name = "agreement" if run.data.labels is None else "eca"

    def update(self, trace: pcx.Trace) -> None:
        predicted = class_scores(trace.point_scores).argmax(1)
        classes = predicted if trace.batch.labels is None else trace.batch.labels
        self.rows.add(predicted=predicted, **{self.name: consistency(trace.point_scores, classes)})
        self.drawn.update(trace)

    def result(self) -> pcx.Result:
        shares, predicted = self.rows[self.name].astype(np.float64), self.rows["predicted"]
        labels, chance = self.run.data.labels, 1 / len(class_names(self.run))
        metrics = {self.name: shares.mean()}
        if labels is not None:
            if (correct := predicted == labels).any():
                metrics["eca_correct"] = shares[correct].mean()
            metrics["accuracy"] = correct.mean()
        metrics["chance"] = chance
        classes = ByClass(predicted if labels is None else labels, self.run)
        return pcx.Result(
            metrics=metrics,
            meanings={name: _MEANINGS[name] for name in metrics},
            findings=self._findings(shares, classes, chance),
            figures=(self._clouds(shares), *self._summaries(shares, classes, chance)),
            arrays=dict(self.rows),
            metric_names={"accuracy": "external accuracy"},
            predicted=predicted,
            predictor=EXTERNAL,
        )

    def _findings(self, shares: NDArray[Any], classes: ByClass, chance: float) -> tuple[str, ...]:
        which = "class" if self.name == "eca" else "predicted class (the data has no labels)"
        findings = [
            f"{shares.mean():.1%} of points vote for their object's {which}; "
            f"guessing would give {chance:.1%}."
        ]
        if len(means := classes.mean(shares)) > 1:
            best, worst = classes.names[[means.argmax(), means.argmin()]]
            findings.append(
                f"It is highest for {best} ({means.max():.1%}) and lowest for {worst} "
                f"({means.min():.1%})."
            )
        return tuple(findings)

    def _clouds(self, shares: NDArray[Any]) -> Clouds:
        worst = 0 if self.run.selection.is_named else _WORST_SHOWN
        shown = np.union1d(self.run.examples, shares.argsort(kind="stable")[:worst])
        classes = self.drawn.of(shown, self.needs)["classes"]
        names = class_names(self.run)[self.rows["predicted"]]
        captions = (f"{self.name} {shares[i]:.1%}; {EXTERNAL} says {names[i]}" for i in shown)
        return Clouds(
            title="Each point's class",
            caption=f"The example objects, and the {worst} that are least consistent."
            if worst
            else "",
            objects=shown,
            views=(classes_view(self.run, self.run.points(shown), classes, captions),),
        )

    def _summaries(self, shares: NDArray[Any], classes: ByClass, chance: float) -> list[Figure]:
        name, names, means = self.name, class_names(self.run), classes.mean(shares)
        order = shares.argsort(kind="stable")
        objects = {"object": np.array(self.run.data.ids)}
        if self.run.data.labels is not None:
            objects["class"] = names[self.run.data.labels]
        objects |= {"external branch's class": names[self.rows["predicted"]], name: shares}
        return [
            Chart(
                title="Consistency by class",
                kind="bar",
                series=(classes.bars(name, shares),),
                y_label=name,
                levels={"all objects": shares.mean(), "chance": chance},
            ),
            Chart(
                title="Consistency of the objects",
                kind="histogram",
                series=(Series(name=name, y=shares, objects=np.arange(len(shares))),),
                x_label=name,
                y_label="objects",
            ),
            Table(
                title="Classes",
                columns={"class": classes.names, "objects": classes.sizes, name: means},
            ),
            Table(
                title="Objects",
                caption="Least consistent first.",
                columns={heading: column[order] for heading, column in objects.items()},
                objects=order,
                worst_first=name,
            ),
        ]
