"""Per-point classes from a pooled network as it is, with no external branch."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx.explain import GradientExplanation, Target
from pcx.figures import Chart, Clouds, Series
from pcx_plugins.interpreters.attribution.contributions import (
    Steps,
    affine_steps,
    decompose,
    decompose_target,
)
from pcx_plugins.interpreters.shared.by_class import ByClass, class_names
from pcx_plugins.interpreters.shared.votes import NO_VOTE, classes_view, point_classes

TOLERANCE = 1e-4
_MAPS = ("point_classes", "point_weights")


def votes(contributions: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's class, and its weight: how far that class stands above the point's mean.

    Adding one number to all scores changes neither. A point of weight 0 has no vote.
    """
    classes, weights = point_classes(contributions), contributions.amax(2) - contributions.mean(2)
    return classes, weights.masked_fill(classes == NO_VOTE, 0)


class Decomposition(GradientExplanation):
    """Splits the target exactly into the points' contributions and a bias."""

    title, quantity, scale = "Contribution to the score", "contribution", "diverging"
    about = (
        "The model's score is split exactly into one term for each point, and a bias that belongs "
        "to none."
    )
    sparse = True
    reading = "An object's values and its bias add up to its target."

    def __init__(self, options: GradientExplanation.Options, run: pcx.Run) -> None:
        if not options.layer and run.model.layers:  # Only the one before the pool can serve.
            options = options.model_copy(update={"layer": list(run.model.layers)[-1]})
        super().__init__(options, run)
        # Without labels it measures something else, which must not pass for consistency.
        self.name = "agreement" if run.data.labels is None else "consistency"
        self.has_votes = self.choice.signal == "scores"
        if self.has_votes:
            run.require({"latent"}, "`decomposition`")
            self.graph_needs.add("latent")
        self._steps: Steps = []
        (first,) = run.traces([0], self.needs)  # An unfit model is refused before the data is read.
        target = self.choice.of_batch(first[self.choice.signal], first.batch)
        self.attribute(first.batch.inputs, target)

    def watching(self) -> AbstractContextManager[Any]:
        return affine_steps(self.run.model, self._steps, flat_only=self.has_votes)

    def from_graph(self, signals: pcx.Signals, target: Target) -> dict[str, Tensor]:
        if self.has_votes:
            parts = decompose(signals, self._steps, self.layer)
        else:
            parts = decompose_target(signals, self._steps, self.layer, target)
        self._steps.clear()
        if not (error := parts.errors()).max() <= TOLERANCE:
            raise pcx.PcxError(
                f"The contributions at {self.layer} miss the model's output by {error.max():.2%} "
                "of their size. `decomposition` needs all of the output to come from that layer, "
                "through only a max or a mean, linear modules, batch norm and activations such as "
                "ReLU. Name such a layer as decomposition.layer, or use `gradcam` or `occlusion`."
            )
        columns = {"bias": parts.bias, "scores": parts.scores, "sum_error": error}
        if not self.has_votes:
            return {"values": parts.points[..., 0], **columns}
        classes, weights = votes(parts.points)
        columns |= {"point_classes": classes.short(), "point_weights": weights}
        return {"values": target.of_each_row(parts.points), **columns}

    def measures(self) -> Mapping[str, tuple[float, str]]:
        error = {"sum_error": (self.rows["sum_error"].max(), "largest relative error of any sum")}
        if not self.has_votes:
            return error
        voting, which = self.rows["point_classes"] != NO_VOTE, self._which()
        return {
            self.name: (
                self._shares(voting).mean(),
                f"share of the contributing points that vote for their object's {which}",
            ),
            f"weighted_{self.name}": (
                self._shares(self.rows["point_weights"]).mean(),
                "the same, with each vote weighted by its size",
            ),
            "contributing": (voting.mean(), "share of points that contribute at all"),
            "chance": (1 / len(class_names(self.run)), "what guessing each point's class gives"),
            **error,
        }

    def result(self) -> pcx.Result:
        result = super().result()
        if not self.has_votes:
            return result
        shares, metrics = self._shares(self.rows["point_classes"] != NO_VOTE), result.metrics
        finding = (
            f"{metrics['contributing']:.1%} of points contribute. Of those, {shares.mean():.1%} "
            f"vote for their object's {self._which()}; guessing would give {metrics['chance']:.1%}."
        )
        classes = ByClass(self._classes(), self.run)
        chart = Chart(
            title=f"{self.name.capitalize()} of the contributing points by class",
            kind="bar",
            series=(Series(name=self.name, x=classes.names, y=classes.mean(shares)),),
            y_label=self.name,
            levels={"all objects": shares.mean(), "chance": metrics["chance"]},
        )
        update = {
            "findings": (finding, *result.findings),
            "figures": (*result.figures, self._votes_figure(result.figures[0]), chart),
            "maps": result.maps
            | {name: pcx.PointMap(values=self.rows[name], objects=self.objects) for name in _MAPS},
            "arrays": {**result.arrays, self.name: shares},
        }
        return result.model_copy(update=update)

    def _which(self) -> str:
        return "class" if self.name == "consistency" else "predicted class"

    def _classes(self) -> NDArray[np.int64]:
        labels = self.run.data.labels
        return self.rows["scores"].argmax(1) if labels is None else labels[self.objects]

    def _shares(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """Each object's share of the weight that goes to its class. It is 0 if nothing votes."""
        agreeing = self.rows["point_classes"] == self._classes()[:, None]
        total = weights.sum(1, dtype=np.float64)
        shares: NDArray[np.float64] = (weights * agreeing).sum(1) / np.where(total > 0, total, 1)
        return shares

    def _votes_figure(self, maps: Any) -> Clouds:
        shown = maps.objects
        classes = self.rows["point_classes"][np.isin(self.objects, shown)]
        view = classes_view(self.run, self.run.points(shown), classes)
        return Clouds(
            title="The class that each point adds most to",
            caption="The bias, which belongs to no point, is left out.",
            objects=shown,
            views=(view,),
        )
