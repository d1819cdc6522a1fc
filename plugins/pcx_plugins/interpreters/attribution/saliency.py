"""Point saliency (Zheng et al. 2019)."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor

from pcx.explain import (
    Explanation,
    SampleOptions,
    Target,
    concentration,
    differentiating,
    gradient,
    measure,
    neutral_inputs,
    selected,
)


def point_saliency(inputs: Tensor, gradients: Tensor, neutral: Tensor, alpha: float) -> Tensor:
    """−(∂loss/∂x · (x − c)) r^α: what the loss gains as a point moves to the median c.

    On its way, its fields go to their `neutral` values.
    """
    points = inputs[..., :3]
    # `median` takes the lower of the two middle values, and `quantile` may need float64.
    middle = [(points.shape[1] - 1) // 2, points.shape[1] // 2]
    offsets = points - points.sort(1).values[:, middle].mean(1, keepdim=True)
    ways = torch.cat([offsets, (inputs - neutral)[..., 3:]], dim=2)
    return -(gradients * ways).sum(2) * offsets.square().sum(2).pow(alpha / 2)


class Saliency(Explanation):
    """Point saliency: the order in which to drop points so that the loss rises fastest."""

    title, quantity = "Point saliency", "saliency rank"
    about = (
        "The gradient tells which points would harm the target most if they were dropped. They "
        "are dropped, and it is computed again."
    )
    reading = "The higher a point, the sooner it is dropped to bring the target down."

    class Options(SampleOptions):
        rounds: PositiveInt = 64
        """How often the gradient is computed while the points are dropped."""
        alpha: float = Field(default=1, ge=0, le=8)
        """A point's saliency is weighted by its distance from the centre to this power."""

    def attribute(self, inputs: Tensor, target: Target) -> dict[str, Tensor]:
        if target.region is None or len(inputs) == 1:
            return self._ranked(inputs, target)
        # Regions differ in size, so the clouds shrink at different rates.
        each = list(map(self._ranked, inputs.split(1), target.each(len(inputs))))
        return {name: torch.cat([own[name] for own in each]) for name in each[0]}

    def _ranked(self, inputs: Tensor, target: Target) -> dict[str, Tensor]:
        clouds, count, _ = inputs.shape
        staying = 0 if target.region is None else int(target.region.sum())
        step, dropped = math.ceil((count - staying) / self.options.rounds), list[Tensor]()
        left = torch.arange(count, device=inputs.device).expand(clouds, -1)
        first = self._saliency(inputs, target)
        while left.shape[1] > staying:
            remaining, own = selected(inputs, left), target.on_rows(left)
            saliency = self._saliency(remaining, own) if dropped else first
            if own.region is not None:
                saliency = saliency.masked_fill(own.region, -torch.inf)
            ranked = left.take_along_dim(_descending(saliency, remaining), dim=1)
            dropped.append(ranked[:, : min(step, left.shape[1] - staying)])
            left = ranked[:, dropped[-1].shape[1] :].sort(1).values
        ranks = torch.cat([*dropped, left], dim=1).argsort(1)
        values = (1 - ranks / max(count - staying - 1, 1)).clamp(min=0) * (ranks < count - staying)
        return {"values": values * first.any(1, keepdim=True), "saliency": first}

    def measures(self) -> Mapping[str, tuple[float, str]]:
        meaning = "share of the first round's saliency that the top tenth of points holds"
        return {"concentration": (concentration(self.rows["saliency"]), meaning)}

    def _saliency(self, inputs: Tensor, target: Target) -> Tensor:
        with differentiating(inputs) as live:
            loss = -measure(self.run, live, target, "log-odds")
            if target.is_class and target.region is None:
                # The cross-entropy, in a form whose gradient survives when p rounds to 1.
                loss = F.softplus(loss)
            gradients = gradient(loss, live)
        neutral = neutral_inputs(inputs, self.run.model.card)
        return point_saliency(inputs, gradients, neutral, self.options.alpha)


def _descending(values: Tensor, inputs: Tensor) -> Tensor:
    """Most points tie at 0 under a max pool. A hash of each one's place settles that fairly."""
    shuffle = (inputs[..., :3].contiguous().view(torch.int32) % 65521).sum(2).argsort(stable=True)
    order = values.take_along_dim(shuffle, dim=1).argsort(dim=1, descending=True, stable=True)
    return shuffle.take_along_dim(order, dim=1)
