"""Integrated gradients (Sundararajan et al. 2017), from the collapsed cloud with neutral fields."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

import pcx
from pcx.explain import (
    Explanation,
    SampleOptions,
    Target,
    differentiating,
    gradient,
    measure,
    neutral_inputs,
    pass_size,
)


def gauss_legendre(steps: int) -> tuple[Tensor, Tensor]:
    """The nodes and weights that integrate over [0, 1]."""
    nodes, weights = torch.from_numpy(np.stack(np.polynomial.legendre.leggauss(steps)))
    return (nodes + 1) / 2, weights / 2


class IntegratedGradients(Explanation):
    """Integrated gradients: each point's share of the target, as the cloud grows from a dot."""

    title, quantity, scale = "Integrated gradients", "integrated gradient", "diverging"
    about = (
        "The cloud grows from a single dot to its full shape, and each point's gradient is added "
        "up along the way."
    )
    sparse = True
    reading = "Positive points raise the target above that of the collapsed, neutral cloud."

    class Options(SampleOptions):
        steps: int = Field(default=50, ge=1, le=2000)
        """At how many places along the path the gradient is computed."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        self.nodes, self.weights = (
            part.float().to(run.device) for part in gauss_legendre(options.steps)
        )

    def attribute(self, inputs: Tensor, target: Target) -> dict[str, Tensor]:
        card = self.run.model.card
        starts = neutral_inputs(inputs, card)
        shares = torch.stack(list(map(self._integral, starts, inputs, target.each(len(inputs)))))
        rise = measure(self.run, inputs, target) - measure(self.run, starts, target)
        by_field = {
            f"field.{field.name}": shares[..., card.input_columns[field.name]].sum(2)
            for field in card.fields
        }
        return {"values": shares.sum(2), "coordinates": shares[..., :3], "rise": rise, **by_field}

    def _integral(self, start: Tensor, end: Tensor, target: Target) -> Tensor:
        """(x − x′) ∫ ∂target/∂x along the straight path from x′ to x."""
        total, size = torch.zeros_like(end), pass_size(end[None])
        for nodes, weights in zip(self.nodes.split(size), self.weights.split(size), strict=True):
            with differentiating(start + nodes[:, None, None] * (end - start)) as path:
                along = gradient(measure(self.run, path, target), path)
            total += torch.tensordot(weights, along, dims=1)
        return (end - start) * total

    def measures(self) -> Mapping[str, tuple[float, str]]:
        rise = self.rows["rise"]
        if not rise.any():
            return {}
        error = np.abs(self.rows["values"].sum(1) - rise).sum() / np.abs(rise).sum()
        meaning = "how far the values' sum is from the target's rise, as a share of it; 0 is exact"
        return {"completeness_error": (error, meaning)}
