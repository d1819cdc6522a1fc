"""Integrated gradients (Sundararajan et al. 2017), from the cloud collapsed onto its centroid."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

import pcx
from pcx_plugins.interpreters.attribution.explanation import ClassExplanation, SampleOptions
from pcx_plugins.interpreters.attribution.passes import (
    differentiating,
    gradient,
    pass_size,
    scores,
    target_scores,
)


def gauss_legendre(steps: int) -> tuple[Tensor, Tensor]:
    """The nodes and weights that integrate over [0, 1]."""
    nodes, weights = torch.from_numpy(np.stack(np.polynomial.legendre.leggauss(steps)))
    return (nodes + 1) / 2, weights / 2


class IntegratedGradients(ClassExplanation):
    """Integrated gradients: each point's share of the score, as the cloud grows from its centre."""

    title, quantity, scale = "Integrated gradients", "integrated gradient", "diverging"
    sparse = True
    reading = "Positive points raise the class's score above that of the collapsed cloud."

    class Options(SampleOptions):
        steps: int = Field(default=50, ge=1, le=2000)
        """Gradients along the path."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        self.nodes, self.weights = (
            part.float().to(run.device) for part in gauss_legendre(options.steps)
        )

    def columns(self, inputs: Tensor, targets: Tensor) -> Mapping[str, Tensor]:
        starts = inputs.clone()  # Channels such as normals stay as they are.
        starts[..., :3] = inputs[..., :3].mean(1, keepdim=True)
        shares = torch.stack(list(map(self._integral, starts, inputs, targets)))[..., :3]
        ends = scores(self.run, torch.cat([inputs, starts])).chunk(2)
        rise = target_scores(ends[0] - ends[1], targets)
        return {"values": shares.sum(2), "coordinates": shares, "rise": rise}

    def _integral(self, start: Tensor, end: Tensor, target: Tensor) -> Tensor:
        """(x − x′) ∫ ∂score/∂x along the straight path from x′ to x."""
        total, size = torch.zeros_like(end), pass_size(end[None])
        for nodes, weights in zip(self.nodes.split(size), self.weights.split(size), strict=True):
            with differentiating(start + nodes[:, None, None] * (end - start)) as path:
                along = gradient(target_scores(scores(self.run, path), target), path, "the points")
            total += torch.tensordot(weights, along, dims=1)
        return (end - start) * total

    def measures(self) -> Mapping[str, tuple[float, str]]:
        rise = self.rows["rise"]
        if not rise.any():
            return {}
        error = np.abs(self.rows["values"].sum(1) - rise).sum() / np.abs(rise).sum()
        meaning = "how far the values' sum is from the rise in score, as a share of it; 0 is exact"
        return {"completeness_error": (error, meaning)}
