"""A target turns a pass's outputs into one number for each object. Explanations need no more."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import torch
from torch import Tensor

Form = Literal["score", "log-odds", "probability"]
"""Which number stands for a class. Any other target is the same in all three forms."""


@dataclass(frozen=True, kw_only=True)
class Target:
    """What is explained about each of B objects. A target for one object serves any batch."""

    signal: str
    """The model's answer, which it reads."""
    is_class: bool = False
    is_exclusive: bool = False
    """Whether the classes compete in one softmax."""
    output: Tensor | None = None
    """(B,): a class, a regressor's output or a latent variable."""
    against: Tensor | None = None
    """(B,): another one that is subtracted, to ask "why this and not that"."""
    region: Tensor | None = None
    """(B, N): the points whose outputs are summed. They must never be removed."""
    direction: Tensor | None = None
    """(B, L): the whole object's own embedding at length 1, along which others are measured."""
    original: Tensor | None = None
    """(B, N, 3): the whole object, which a reconstruction should match."""

    def value(self, answer: Tensor, form: Form = "score") -> Tensor:
        """(B,), from the model's answer for B clouds."""
        if self.original is not None:
            import pcx.ops as ops  # It loads numba.

            return -ops.chamfer(answer, self.original.expand(len(answer), -1, -1))
        if self.direction is not None:
            return (answer * self.direction).sum(1)
        values = self.of_each_row(answer, form)
        if self.region is None:
            return values
        total = (values[:, : self.region.shape[1]] * self.region).sum(1)
        return total / self.region.sum(1) if form == "probability" else total

    def of_each_row(self, answer: Tensor, form: Form = "score") -> Tensor:
        """(B, K) → (B,), or (B, N, K) → (B, N)."""
        assert self.output is not None
        if self.against is not None:
            values = _picked(answer, self.output) - _picked(answer, self.against)
        elif self.is_exclusive and form != "score":
            values = log_odds(answer, self.output)
        else:
            values = _picked(answer, self.output)
        return values.sigmoid() if self.is_class and form == "probability" else values

    def __getitem__(self, objects: Any) -> "Target":
        """For a slice or a list of the objects."""
        tensors = {f.name: getattr(self, f.name) for f in fields(self)}
        kept: dict[str, Any] = {k: v[objects] for k, v in tensors.items() if isinstance(v, Tensor)}
        return replace(self, **kept)

    def each(self, count: int) -> Iterator["Target"]:
        """One for each of its `count` objects."""
        return (self[row : row + 1] for row in range(count))

    def on_rows(self, rows: Tensor) -> "Target":
        """For clouds of only these (M, n) points in their order, as `selected` gives them."""
        if self.region is None:
            return self
        return replace(self, region=self.region.take_along_dim(rows.sort(1).values, dim=1))


def log_odds(scores: Tensor, classes: Tensor) -> Tensor:
    """ln p/(1 − p) of each object's class. Unlike p, it keeps moving when the model is sure."""
    own = torch.arange(scores.shape[-1], device=classes.device) == _aligned(classes, scores)
    return _picked(scores, classes) - scores.masked_fill(own, -torch.inf).logsumexp(-1)


def _picked(values: Tensor, columns: Tensor) -> Tensor:
    return values.take_along_dim(_aligned(columns, values), dim=-1)[..., 0]


def _aligned(columns: Tensor, values: Tensor) -> Tensor:
    return columns.reshape(-1, *[1] * (values.ndim - 1))
