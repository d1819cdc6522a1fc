"""The optimisers that a recipe can name."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from pcx.contracts.recipe import Recipe
from pcx.ops import pointwise

_MOMENTUM = 0.95
_NARROWEST = 16
_ADAMW_RMS = 0.2
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5


def make_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=recipe.weight_decay)
    kind = Muon if recipe.optimizer == "muon" else torch.optim.AdamW
    return kind(model.parameters(), weight_decay=recipe.weight_decay, fused=True)


def orthogonalized(matrix: Tensor) -> Tensor:
    """The same singular vectors, with all singular values near 1 (a Newton–Schulz iteration)."""
    if len(matrix) < matrix.shape[1]:
        return orthogonalized(matrix.T).T
    a, b, c = _QUINTIC
    x: Tensor = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = pointwise(columns := x.T.contiguous(), columns)
        polynomial = b * gram + c * pointwise(gram, gram)
        polynomial.diagonal().add_(a)
        x = pointwise(x, polynomial)
    return x


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for matrices (Jordan et al. 2024), and AdamW for all else.

    Its steps have the size of AdamW's, so one rate serves both (Liu et al. 2025). torch's own Muon
    takes only matrices, and computes in bfloat16, which many processors must emulate.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], **settings: Any) -> None:
        weights = list(parameters)
        super().__init__(weights, **settings)
        self._matrices = [w for w in weights if w.ndim == 2 and min(w.shape) >= _NARROWEST]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in self._matrices:
            if (gradient := weight.grad) is None:
                continue
            weight.grad = None  # AdamW then leaves it alone.
            if not (state := self.state[weight]):  # AdamW restores no state without a step.
                state |= {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
            momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            direction = orthogonalized(gradient.lerp(momentum, _MOMENTUM))
            size = group["lr"] * _ADAMW_RMS * math.sqrt(max(weight.shape))
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=size)
        super().step()
