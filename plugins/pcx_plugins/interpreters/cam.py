"""The 3D class activation map (Zhao et al., eqs. 9–11, Fig. 8)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.interpreters.by_class import class_names
from pcx_plugins.interpreters.targets import Target, TargetOptions

NO_VOTE = -1


def class_scores(point_scores: Tensor) -> Tensor:
    """Eq. 9: a class's score is the mean of its map."""
    return point_scores.mean(1)


def activation_map(point_scores: Tensor, targets: Tensor) -> Tensor:
    """Eq. 10: each point's score for its object's target class, (B, N)."""
    return point_scores[torch.arange(len(targets)), :, targets]


def point_classes(point_scores: Tensor) -> Tensor:
    """Eq. 11, which writes max and means argmax. A point that favours no class has `NO_VOTE`."""
    best, classes = point_scores.max(2)
    return classes.masked_fill(best == point_scores.amin(2), NO_VOTE)


def classes_view(run: pcx.Run, points: Tensor, classes: Any, captions: Iterable[str] = ()) -> View:
    names = (*(run.data.class_names or ()), "no vote")
    return View(
        name="Each point's class",
        points=points,
        values=classes % len(names),
        quantity="class",
        scale="categorical",
        categories=names,
        muted=names[-1:],
        captions=tuple(captions),
    )


class Cam:
    """Class activation map: each point's score for a class, and each point's own class."""

    needs = frozenset({"point_scores"})
    merges = ("rows",)
    Options = TargetOptions

    def __init__(self, options: TargetOptions, run: pcx.Run) -> None:
        self.run, self.rows, self.target = run, pcx.Rows(), Target(options, run)

    def update(self, trace: pcx.Trace) -> None:
        targets = self.target.of(class_scores(trace.point_scores), trace.batch)
        self.rows.add(
            target=targets,
            values=activation_map(trace.point_scores, targets),
            point_classes=point_classes(trace.point_scores).to(torch.int16),
        )

    def explain(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """The maps of other clouds, for `faithfulness`."""
        return activation_map(self.run.signals(inputs, self.needs).point_scores, targets)

    def result(self) -> pcx.Result:
        maps, targets, shown = self.rows["values"], self.rows["target"], self.run.examples
        points, names = self.run.points(shown), class_names(self.run)
        share = np.mean(self.rows["point_classes"] == targets[:, None])
        activation = View(
            name="Class activation",
            points=points,
            values=maps[shown],
            quantity="score",
            scale="diverging" if maps.min() < 0 else "sequential",
            captions=tuple(f"{names[targets[i]]}: score {maps[i].mean():.2f}" for i in shown),
        )
        figure = Clouds(
            title="Class activation maps",
            caption="An object's score for a class is the mean of its points' scores. "
            "A point's own class is the one that it scores highest.",
            objects=shown,
            views=(activation, classes_view(self.run, points, self.rows["point_classes"][shown])),
            layout="together",
        )
        return pcx.Result(
            metrics={"score": maps.mean(dtype=np.float64), "target_share": share},
            meanings={
                "score": "mean of the maps: the external branch's score for the target class",
                "target_share": "share of points whose own class is the target",
            },
            findings=(f"Each map is for {self.target}.",),
            figures=(figure,),
            arrays=dict(self.rows),
        )
