"""Distance in feature space from one point (Wang et al. 2019)."""

import torch
from pydantic import NonNegativeInt
from torch import Tensor

import pcx
from pcx.explain import FeatureExplanation
from pcx.figures import Clouds, View
from pcx_plugins.interpreters.attribution.reductions import distance_powers


def distances(features: Tensor, seeds: Tensor) -> Tensor:
    """‖A[i] − A[seed]‖ for (B, N, C) features and one seed in each cloud."""
    origins = features[torch.arange(len(seeds)), seeds]
    return distance_powers(features, origins, squared=True).sqrt()


class FeatureDistance(FeatureExplanation):
    """Feature distance: how far each point is from one chosen point, in each layer's space."""

    title, quantity = "Feature distance", "distance in feature space"
    about = "How different each point's features are from those of one chosen point."
    yardstick = (
        "In deep layers, points of like parts, such as two wings, should be near each other."
    )
    reading = "Points that a layer takes to be alike are near, however far apart they lie."

    merges = ("rows", "seeds")

    class Options(FeatureExplanation.Options):
        point: NonNegativeInt | None = None
        """The number of the point to compare with. By default it is the farthest from the mean."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        self.seeds = pcx.Rows()
        self.point, count = options.point, len(run.data.clouds[0])
        if self.point is not None and self.point >= count:
            raise pcx.PcxError(f"feature-distance.point must be below the clouds' size, {count}.")

    def values(self, layer: pcx.Layer) -> Tensor:
        return distances(layer.on_points(layer.rows), self._seeds(layer.points))

    def update(self, trace: pcx.Trace) -> None:
        super().update(trace)
        self.seeds.add(seed=self._seeds(trace.batch.points))

    def result(self) -> pcx.Result:
        result, maps, shown = super().result(), pcx.Rows(), self.run.examples
        for trace in self.run.traces(shown, {"features"}):
            spaces = {"the input": trace.batch.points, **trace.features}
            seeds = self._seeds(trace.batch.points)
            maps.add(**{name: distances(space, seeds) for name, space in spaces.items()})
        points = self.run.points(shown)
        figure = Clouds(
            title="Nearness to one point, layer by layer",
            caption="1 at the marked seed, and 0 at the point that is farthest from it in that "
            "space. Where far parts come out near, the layer takes them to be alike.",
            objects=shown,
            views=tuple(
                View(
                    name=name,
                    points=points,
                    values=1 - values / values.max(1, keepdims=True).clip(min=1e-30),
                    quantity="nearness to the seed",
                    emphasis=True,
                )
                for name, values in maps.items()
            ),
            layout="steps",
        )
        layers = {f"examples.{name}": maps[name] for name in self.run.model.layers}
        arrays = {
            **result.arrays,
            "seed": self.seeds["seed"][self.objects],
            "examples": shown,
            **layers,
        }
        return result.model_copy(update={"figures": (figure,), "arrays": arrays})

    def _seeds(self, points: Tensor) -> Tensor:
        if self.point is not None:
            return torch.full((len(points),), self.point, device=points.device)
        return (points - points.mean(1, keepdim=True)).square().sum(2).argmax(1)
