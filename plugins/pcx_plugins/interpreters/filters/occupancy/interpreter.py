"""The density of the data's points against the combined features (Rios et al., IV-C3, Fig. 12)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat
from torch import Tensor

import pcx
from pcx.explain import LayerOptions, one_layer
from pcx_plugins.interpreters.filters.occupancy.figures import distance_profile, lattice_clouds
from pcx_plugins.interpreters.filters.occupancy.lattice import Grid, Lattice

_BANDWIDTH = 0.1
_OCCUPIED = 0.05
_NODES_PER_PASS = 4096
_MEANINGS = {
    "correlation": "Pearson's, between the density and the combined features, over all nodes",
    "occupied": "share of nodes whose density is above 5% of its peak",
    "features_occupied": "mean of the combined features on those nodes",
    "features_empty": "the same on all other nodes",
    "bandwidth": "of the Gaussian kernel, in the model's coordinates",
}


def combined(features: Tensor, scale: Tensor) -> Tensor:
    """The sum of the features, each mapped from [−scale, scale] to [0, 1]."""
    return ((features / scale + 1) / 2).sum(-1)


class Occupancy:
    """Compares where the data's points lie with where the features are active, on a lattice."""

    title = "Features and occupied space"
    about = (
        "A lattice of points is passed through the encoder, to see where in space its features "
        "are high."
    )
    yardstick = (
        "A correlation near 1 means that they respond where the data lies, and one below 0 that "
        "they respond to empty space."
    )
    many_objects = True
    needs: frozenset[str] = frozenset({"features"})
    merges = ("rows",)

    class Options(LayerOptions):
        size: int = Field(default=64, ge=4, le=256)
        """How many nodes the lattice has along each side."""
        bandwidth: PositiveFloat | None = None
        """How far the density is smoothed: the bandwidth of its Gaussian kernel. By default it is
        a tenth of the points' smallest standard deviation along an axis."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.run, self.options, self.rows = run, options, pcx.Rows()
        self.layer, cloud = one_layer(run, options), run.points([0])
        self.needs = frozenset()  # Of the objects, only the points are wanted.
        if run.model.card.extra_channels:
            raise pcx.PcxError(
                "A lattice has no fields, and this model needs them. Leave out occupancy."
            )
        beside_other = torch.cat([cloud[:, :-1:2], cloud[:, 1::2] / 2], dim=1)
        alone, beside = self._features(cloud)[:, :-1:2], self._features(beside_other)
        if not torch.allclose(alone, beside[:, : alone.shape[1]], rtol=1e-3, atol=1e-4):
            raise pcx.PcxError(
                f"Occupancy needs features that depend on a point's position alone, and those of "
                f"{self.layer} also depend on other points. Use `probe` for this model."
            )

    def update(self, trace: pcx.Trace) -> None:
        points = trace.batch.points.cpu().double().mT.contiguous()
        self.rows.add(mean=points.mean(2), square=points.square().mean(2))
        self.rows.add(low=points.amin((1, 2)), high=points.amax((1, 2)))

    def result(self) -> pcx.Result:
        lattice = Lattice(*self._domain(), self.options.size)
        bandwidth, nodes = self.options.bandwidth or self._bandwidth(lattice), lattice.nodes()
        density = lattice.density(self._batches(), bandwidth)
        if not density.any():
            raise pcx.PcxError("No point lies near a lattice node. Raise occupancy.bandwidth.")
        features, occupied = self._combined(nodes), density > _OCCUPIED * density.max()
        metrics = {"occupied": occupied.mean(), "features_occupied": features[occupied].mean()}
        if not occupied.all():
            metrics["features_empty"] = features[~occupied].mean()
        if np.ptp(features) and np.ptp(density):
            correlation = np.corrcoef(density.ravel(), features.ravel())[0, 1]
            metrics = {"correlation": correlation, **metrics}
        metrics["bandwidth"] = bandwidth
        return pcx.Result(
            metrics=metrics,
            meanings={name: _MEANINGS[name] for name in metrics},
            findings=self._findings(metrics),
            figures=(
                *lattice_clouds(nodes, density, features, occupied),
                distance_profile(lattice, features, occupied),
            ),
            arrays={"density": density, "features": features, "ticks": nodes[0, 0, :, 2]},
        )

    def _features(self, points: Tensor) -> Tensor:
        return self.run.signals(points, {"features"}).features[self.layer]

    def _domain(self) -> tuple[float, float]:
        if self.run.model.card.normalization.kind == "box":
            return pcx.Normalization.BOX
        return float(self.rows["low"].min()), float(self.rows["high"].max())

    def _bandwidth(self, lattice: Lattice) -> float:
        """The paper's rule, but never so narrow that flat data could hide between the nodes."""
        variances = self.rows["square"].mean(0) - self.rows["mean"].mean(0) ** 2
        return max(_BANDWIDTH * float(variances.clip(min=0).min()) ** 0.5, lattice.step / 4)

    def _batches(self) -> Iterator[NDArray[Any]]:
        for batch in self.run.data:
            yield batch.points.numpy()
            self.run.progress("Density", int(batch.indices[-1]) + 1, len(self.run.data))

    def _combined(self, nodes: NDArray[np.float32]) -> Grid:
        examples = self.run.traces(self.run.examples, {"features"})
        peaks = torch.cat([trace.features[self.layer].abs().amax(1) for trace in examples])
        scale = peaks.amax(0).clamp(min=1)  # 1 after a tanh, which gives the paper's mapping
        points = torch.from_numpy(nodes).to(self.run.device).view(1, -1, 3)
        pieces = points.tensor_split(-(-points.shape[1] // _NODES_PER_PASS), dim=1)
        sums = torch.cat([combined(self._features(piece), scale)[0] for piece in pieces])
        return sums.numpy(force=True).astype(np.float64).reshape(nodes.shape[:3])

    def _findings(self, metrics: dict[str, Any]) -> tuple[str, ...]:
        data, findings = self.run.data, []
        if "correlation" in metrics:
            findings.append(
                f"The combined features of {self.layer} and the density of the points correlate at "
                f"{metrics['correlation']:.2f}."
            )
        if "features_empty" in metrics:
            inside, outside = metrics["features_occupied"], metrics["features_empty"]
            findings.append(
                f"They are {'higher' if inside > outside else 'no higher'} where the objects lie "
                f"({inside:.3g}) than in the empty space around them ({outside:.3g})."
            )
        advice = "" if data.split == "train" else " For the training points, pass --split train."
        return (*findings, f"The density is that of this run's {len(data):,} objects.{advice}")
