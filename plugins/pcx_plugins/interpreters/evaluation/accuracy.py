"""Classification accuracy (Zhao et al., Table II)."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Chart, Clouds, Figure, Table, View
from pcx_plugins.interpreters.shared.by_class import ByClass, class_names, probabilities

_MISTAKES_SHOWN = 24
_BELIEF = "probability of the true class"


class Accuracy:
    """How often the model names the right class, overall and for each class."""

    title = "Accuracy"
    about = "The share of objects for which the model's highest score is that of the true class."
    yardstick = (
        "Guessing gives one in the number of classes. The best networks reach about 93% on "
        "ModelNet40."
    )
    many_objects = True
    needs = frozenset({"scores", "labels"})
    merges = ("rows",)

    def __init__(self, options: pcx.Options, run: pcx.Run) -> None:
        self.run, self.rows = run, pcx.Rows()

    def update(self, trace: pcx.Trace) -> None:
        objects = np.arange(len(trace.scores))
        belief = probabilities(self.run, trace.scores)[objects, trace.batch.labels]
        self.rows.add(scores=trace.scores, predicted=trace.scores.argmax(1), probability=belief)

    def result(self) -> pcx.Result:
        labels, names = np.asarray(self.run.data.labels), class_names(self.run)
        actual, named = names[labels], names[self.rows["predicted"]]
        correct, classes = self.rows["predicted"] == labels, ByClass(labels, self.run)
        order = self.rows["probability"].argsort(kind="stable")
        columns = {
            "object": np.array(self.run.data.ids),
            "class": actual,
            "predicted": named,
            _BELIEF: self.rows["probability"],
        }
        chart = Chart(
            title="Accuracy by class",
            kind="bar",
            series=(classes.bars("accuracy", correct),),
            y_label="accuracy",
            levels={"all objects": correct.mean()},
        )
        objects = Table(
            title="Objects",
            columns={heading: column[order] for heading, column in columns.items()},
            objects=order,
            worst_first=_BELIEF,
        )
        return pcx.Result(
            metrics={
                "accuracy": correct.mean(),
                "mean_class_accuracy": classes.mean(correct).mean(),
            },
            meanings={
                "accuracy": "share of objects classified correctly",
                "mean_class_accuracy": "the same, with every class weighted equally",
            },
            findings=(f"{correct.sum():,} of {len(labels):,} objects are classified correctly.",),
            figures=(chart, *self._mistakes(order[~correct[order]], actual, named), objects),
            arrays=dict(self.rows),
        )

    def _mistakes(
        self, wrong: NDArray[Any], actual: NDArray[Any], named: NDArray[Any]
    ) -> list[Figure]:
        """`wrong` runs from the worst mistake to the mildest."""
        if not len(wrong):
            return []
        tally = Counter(zip(actual[wrong], named[wrong], strict=True)).most_common()
        rows = [(*pair, count) for pair, count in tally]
        columns = dict(zip(("class", "taken for", "objects"), zip(*rows, strict=True), strict=True))
        members = tuple(wrong[(actual[wrong] == a) & (named[wrong] == b)] for a, b, _ in rows)
        shown = wrong[:_MISTAKES_SHOWN]
        captions = tuple(f"{actual[i]} taken for {named[i]}" for i in shown)
        view = View(name="Input", points=self.run.points(shown), captions=captions)
        return [
            Clouds(title="The worst mistakes", objects=shown, views=(view,)),
            Table(title="Mistakes", columns=columns, members=members),
        ]
