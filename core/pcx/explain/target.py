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
    """What is explained about each of B objects: it turns the model's answer into one number.

    A target for one object serves a batch of any size.

    Attributes:
        signal: The name of the model's answer, such as `scores`.
        is_class: Whether the outputs are classes.
        is_exclusive: Whether the classes compete in one softmax.
        output: For each object, the number of a class, a regressor's output or a latent variable.
        against: For each object, another output that is subtracted, to ask "why this and not that".
        region: The points whose outputs are summed, as a (B, N) mask. They must never be removed.
        direction: For an embedding, the whole object's own at length 1, shaped (B, L). Others are
            measured along it.
        original: For an autoencoder, the whole object that a reconstruction should match, shaped
            (B, N, 3).

    Examples:
        >>> first, second = torch.tensor([0]), torch.tensor([1])
        >>> target = pcx.explain.Target(signal="scores", output=first, against=second)
        >>> target.value(torch.tensor([[5.0, 2.0, 0.0]]))
        tensor([3.])
    """

    signal: str
    is_class: bool = False
    is_exclusive: bool = False
    output: Tensor | None = None
    against: Tensor | None = None
    region: Tensor | None = None
    direction: Tensor | None = None
    original: Tensor | None = None

    def value(self, answer: Tensor, form: Form = "score") -> Tensor:
        """Read the target's number.

        Args:
            answer: The model's answer for B clouds.
            form: For a class, whether its `score`, `log-odds` or `probability` is wanted.

        Returns:
            The number for each cloud, shaped (B,).
        """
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
        """Read the target's number before it is summed over any region.

        Args:
            answer: The model's answer, shaped (B, K) or (B, N, K).
            form: For a class, whether its `score`, `log-odds` or `probability` is wanted.

        Returns:
            The numbers, shaped (B,) or (B, N).
        """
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
        """Take the target apart.

        Args:
            count: How many objects it is for.

        Returns:
            A target for each of them.
        """
        return (self[row : row + 1] for row in range(count))

    def on_rows(self, rows: Tensor) -> "Target":
        """Follow the removal of points, so that the region still means the same ones.

        Args:
            rows: The points that stay, shaped (M, n), as for `selected`.

        Returns:
            The target for the clouds that `selected` gives.
        """
        if self.region is None:
            return self
        return replace(self, region=self.region.take_along_dim(rows.sort(1).values, dim=1))


def log_odds(scores: Tensor, classes: Tensor) -> Tensor:
    """Compute ln p/(1 − p) for a class. Unlike p, it keeps moving when the model is sure.

    Args:
        scores: The scores before the softmax, shaped (B, K) or (B, N, K).
        classes: Each object's class, shaped (B,).

    Returns:
        The log-odds, shaped (B,) or (B, N).

    Examples:
        >>> pcx.explain.log_odds(torch.tensor([[3.0, 1.0]]), torch.tensor([0]))
        tensor([2.])
    """
    own = torch.arange(scores.shape[-1], device=classes.device) == _aligned(classes, scores)
    return _picked(scores, classes) - scores.masked_fill(own, -torch.inf).logsumexp(-1)


def _picked(values: Tensor, columns: Tensor) -> Tensor:
    return values.take_along_dim(_aligned(columns, values), dim=-1)[..., 0]


def _aligned(columns: Tensor, values: Tensor) -> Tensor:
    return columns.reshape(-1, *[1] * (values.ndim - 1))
