"""The 3D class activation map (Zhao et al., eqs. 9–11, Fig. 8)."""

import numpy as np
import torch
from torch import Tensor

import pcx
from pcx.explain import Explanation, Target, TargetChoice, TargetOptions
from pcx.figures import Clouds, View
from pcx_plugins.interpreters.shared.votes import (
    EXTERNAL,
    class_scores,
    classes_view,
    point_classes,
)


class Cam:
    """Class activation map: each point's score for a class, and each point's own class."""

    title = "Class activation map (CAM)"
    about = (
        "The network's external branch gives every point its own score for each class. The map "
        "shows these scores for one class."
    )
    yardstick = Explanation.yardstick
    needs = frozenset({"point_scores"})
    merges = ("rows", "stream")
    Options = TargetOptions

    def __init__(self, options: TargetOptions, run: pcx.Run) -> None:
        self.run, self.rows, self.stream = run, pcx.Rows(), pcx.Rows()
        self.choice = TargetChoice(options, run, "point_scores")

    def update(self, trace: pcx.Trace) -> None:
        scores = class_scores(trace.point_scores)
        target = self.choice.of_batch(scores, trace.batch)
        self.stream.add(**self.choice.resolve(scores, trace.batch))
        self.rows.add(
            predicted=scores.argmax(1),
            values=target.of_each_row(trace.point_scores),  # eq. 10
            point_classes=point_classes(trace.point_scores).to(torch.int16),
        )

    def attribute(self, inputs: Tensor, target: Target) -> Tensor:
        """The maps of other clouds, for `faithfulness`."""
        return target.of_each_row(self.run.signals(inputs, self.needs).point_scores)

    def result(self) -> pcx.Result:
        objects = self.choice.usable_among(self.stream, None)
        chosen = slice(None) if len(objects) == len(self.run.data) else objects
        maps, classes = self.rows["values"][chosen], self.rows["point_classes"][chosen]
        targets, shown = self.stream["output"][objects], np.isin(objects, self.run.examples)
        shown[0] |= not shown.any()
        points, names = (
            self.run.points(objects[shown]),
            self.choice.captions(self.stream, objects[shown]),
        )
        share = np.mean(classes == targets[:, None])
        activation = View(
            name="Class activation",
            points=points,
            values=maps[shown],
            quantity="score",
            scale="diverging" if maps.min() < 0 else "sequential",
            captions=tuple(
                f"{name}: score {own.mean():.2f}"
                for name, own in zip(names, maps[shown], strict=True)
            ),
        )
        figure = Clouds(
            title="Class activation maps",
            caption="An object's score for a class is the mean of its points' scores. "
            "A point's own class is the one that it scores highest.",
            objects=objects[shown],
            views=(activation, classes_view(self.run, points, classes[shown])),
            layout="together",
        )
        return pcx.Result(
            metrics={"score": maps.mean(dtype=np.float64), "target_share": share},
            meanings={
                "score": "mean of the maps: the external branch's score for the target class",
                "target_share": "share of points whose own class is the target",
            },
            findings=(f"Each map is for {self.choice}, by {EXTERNAL}'s own scores.",),
            figures=(figure,),
            predicted=self.rows["predicted"],
            predictor=EXTERNAL,
            maps={
                "values": pcx.PointMap(
                    values=maps,
                    objects=objects,
                    is_attribution=True,
                    target=str(self.choice),
                    outputs=targets,
                ),
                "point_classes": pcx.PointMap(values=classes, objects=objects),
            },
            arrays={"target": targets},
        )
