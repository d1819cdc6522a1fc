"""Features under shifts and rotations of the input (Rios et al., section IV-C1, Figs. 8, 9)."""

from itertools import product
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt
from torch import Tensor

import pcx
from pcx import ops
from pcx.figures import Chart, Clouds, Series, Table, View
from pcx.ops import nearest_rows
from pcx_plugins.interpreters.shared.feature_maps import Feature
from pcx_plugins.interpreters.shared.importance import FeatureOptions, chosen_features
from pcx_plugins.interpreters.shared.rotation import rotation

_NEAR = 0.2
_OBJECTS_DRAWN = 3
_UNDECIDED = (0.4, 0.6)
_BARS = 30
_ROUNDING = 1e-4


def shifted(points: Tensor, axis: int, share: float) -> Tensor:
    """Each cloud, moved by a share of its longest side."""
    moved = points.clone()
    moved[..., axis] += share * (points.amax(1) - points.amin(1)).amax(1, keepdim=True)
    return moved


def rotated(points: Tensor, up: int, degrees: float) -> Tensor:
    """Each cloud, turned anticlockwise about the vertical through the middle of its bounds."""
    offsets = points - (points.amax(1) + points.amin(1))[:, None] / 2
    return points + offsets @ (rotation(degrees, up) - torch.eye(3)).to(points)


def prediction_errors(points: Tensor, before: Tensor, moved: Tensor, after: Tensor) -> Tensor:
    """(2, C) summed squared errors of two predictions for a moved point's activation.

    If the feature follows the shape, the point keeps its own. If it is fixed in space, the point
    takes that of the point that was there before. So only points that land near one count.
    """
    rows = nearest_rows(moved, points)[..., None]
    gaps = (moved - ops.gather_neighbors(points, rows)[:, :, 0]).norm(dim=2)
    clouds, landed = torch.where(gaps < _NEAR * (moved - points).norm(dim=2))
    actual, own = after[clouds, landed], before[clouds, landed]
    there = before[clouds, rows[clouds, landed, 0]]
    errors = torch.stack([(actual - guess).square().sum(0) for guess in (own, there)])
    return errors * (errors.sum(0) > _ROUNDING**2 * actual.square().sum(0))


def fixedness(errors: NDArray[Any]) -> NDArray[np.float64]:
    """1 if fixed in space predicts perfectly, 0 if following the shape does, NaN if both do."""
    with np.errstate(invalid="ignore"):
        return np.asarray(errors[0] / errors.sum(0), np.float64)


def _chart(names: NDArray[np.str_], scores: NDArray[np.float64]) -> Chart:
    scored, few, label = np.isfinite(scores), len(scores) <= _BARS, "fixed in space"
    return Chart(
        title="Fixed in space, or following the shape",
        kind="bar" if few else "histogram",
        series=(Series(name=label, x=names[scored] if few else None, y=scores[scored]),),
        x_label="" if few else label,
        y_label=label if few else "features",
        levels={"undecided": 0.5},
    )


class Probe:
    """Shifts and turns the objects: does a feature stay fixed in space, or follow the shape?"""

    title = "Shifting and turning"
    about = (
        "The objects are moved, to see whether a feature's response stays in place or moves with "
        "the shape."
    )
    yardstick = "`fixed_in_space` is 1 for a feature of a place, and 0 for a feature of a part."
    many_objects = True
    needs: frozenset[str] = frozenset({"features"})
    merges = ()

    class Options(FeatureOptions):
        count: PositiveInt = 4
        """How many features are drawn if none is named. All are measured."""
        axis: Literal["x", "y", "z"] = "x"
        """The direction of the shifts that are drawn. All three are measured."""
        shifts: tuple[float, ...] = (-0.2, -0.1, 0.1, 0.2)
        """How far the objects are shifted, as shares of their longest side."""
        angles: tuple[float, ...] = (45, 90, 135, 180)
        """By how many degrees the objects are turned about the vertical axis."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        if not any((*options.shifts, *options.angles)):
            raise pcx.PcxError("The probe moves nothing. Set probe.shifts or probe.angles.")
        if pcx.UNNAMED in run.model.card.input_columns and any(options.angles):
            raise pcx.PcxError(
                "The probe cannot tell how this model's extra channels would turn with the object. "
                "Name them (wrap.inputs), or shift only, with --set probe.angles=0."
            )
        self.run, self.options, self.features = run, options, chosen_features(run, options)
        self.layer, self.up = self.features[0].layer, run.data.up or "z"
        moves = {"shift": options.shifts, "rotation": options.angles}
        self.moves = {kind: sorted({0, *sizes}) for kind, sizes in moves.items() if any(sizes)}
        self.needs = frozenset()  # Only the examples are probed, in passes of their own.

    def update(self, trace: pcx.Trace) -> None:
        pass

    def result(self) -> pcx.Result:
        errors = self._errors()
        scores = {"fixed_in_space": fixedness(np.sum(list(errors.values()), axis=0))}
        scores |= {f"fixed_in_space.{kind}": fixedness(errors[kind]) for kind in self.moves}
        metrics = {name: float(np.nanmean(s)) for name, s in scores.items() if np.isfinite(s).any()}
        meaning = "mean over features: 1 if they stay fixed in space, 0 if they follow the shape"
        overall = scores["fixed_in_space"]
        names = [str(Feature(self.layer, channel)) for channel in range(len(overall))]
        columns = {"feature": names} | dict(
            zip(("both", *self.moves), scores.values(), strict=True)
        )
        charts = [_chart(np.array(names), overall)] if metrics else []
        caption = "1 is fixed in space, and 0 follows the shape."
        return pcx.Result(
            metrics=metrics,
            meanings=dict.fromkeys(metrics, meaning),
            findings=self._findings(overall),
            figures=(
                *map(self._clouds, self.moves),
                *charts,
                Table(title="Features", caption=caption, columns=columns),
            ),
            arrays=scores,
        )

    def _errors(self) -> pcx.Sums:
        errors = pcx.Sums()
        for trace in self.run.traces(self.run.examples, {"features"}):
            points, before = trace.batch.points, trace.features[self.layer]
            for kind, sizes in self.moves.items():
                # Along one axis only, a feature such as height would seem to follow the shape.
                for axis, size in product(
                    "xyz" if kind == "shift" else self.up, filter(None, sizes)
                ):
                    moved, after = self._moved(trace.batch.inputs, kind, axis, size)
                    errors.add(**{kind: prediction_errors(points, before, moved, after)})
        return errors

    def _moved(self, inputs: Tensor, kind: str, axis: str, size: float) -> tuple[Tensor, Tensor]:
        """The moved points and their features. They are not normalised again."""
        move = shifted if kind == "shift" else rotated
        points = move(inputs[..., :3], "xyz".index(axis), size)

        def turned(vectors: Tensor) -> Tensor:
            if kind == "shift":
                return vectors
            both = rotated(torch.cat([vectors, -vectors], dim=1), "xyz".index(axis), size)
            return both[:, : vectors.shape[1]]  # With their opposites, they turn about the origin.

        moved = pcx.turned_inputs(inputs, self.run.model.card.fields, points, turned)
        return points, self.run.signals(moved, {"features"}).features[self.layer]

    def _findings(self, scores: NDArray[np.float64]) -> tuple[str, ...]:
        low, high = _UNDECIDED
        fixed, following = (side.sum() or "none" for side in (scores > high, scores < low))
        findings = [
            f"Of the {len(scores)} features of {self.layer}, {fixed} stay fixed in "
            f"space and {following} follow the shape."
        ]
        if silent := np.isnan(scores).sum():
            findings.append(
                f"{silent} have no score: they are constant, or no moved point lands near the "
                "unmoved surface."
            )
        if self.run.data.up is None and "rotation" in self.moves:
            findings.append("The data names no up axis, so the objects turn about z (--up).")
        return tuple(findings)

    def _clouds(self, kind: str) -> Clouds:
        objects = self.run.selection.choose(_OBJECTS_DRAWN)
        channels, views = [feature.channel for feature in self.features], []
        axis = self.options.axis if kind == "shift" else self.up
        for size in self.moves[kind]:
            points, maps = self._moved(self.run.inputs(objects), kind, axis, size)
            views.append(
                View(
                    name=f"{axis} {size:+.0%}" if kind == "shift" else f"{size:g}°",
                    points=points.repeat_interleave(len(channels), dim=0),
                    values=maps[..., channels].mT.flatten(0, 1),
                    quantity=f"activation in {self.layer}",
                    emphasis=True,
                )
            )
        return Clouds(
            title=f"Features under a {kind}",
            caption="A feature that is fixed in space lights up other parts as the object moves.",
            objects=objects.repeat(len(channels)),
            names=tuple(f"{f} on {self.run.data.ids[i]}" for i in objects for f in self.features),
            views=tuple(views),
            layout="steps",
        )
