"""The maximum and the mean over a cloud's points, in one pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers, buffer, on_cpu_path, run_tiles
from pcx.ops.simd import LANES, add_to, broadcast, if_equal, load, maximum, store


def max_and_mean(features: Tensor) -> Tensor:
    """Pool each cloud's features over its points, by the maximum and by the mean.

    Args:
        features: They are shaped (B, N, C).

    Returns:
        All the maxima and then all the means, shaped (B, 2C).

    Examples:
        >>> pcx.ops.max_and_mean(torch.tensor([[[1.0], [3.0]]]))
        tensor([[3., 2.]])
    """
    if not on_cpu_path(features, features.shape[2]):
        return torch.cat([features.max(1).values, features.mean(1)], dim=1)
    pooled: Tensor = _Compiled.apply(features)  # type: ignore[no-untyped-call]
    return pooled.flatten(1)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        clouds, count, channels = features.shape
        pooled = torch.zeros(clouds, 2, channels)
        pooled[:, 0] = -np.inf
        run_tiles(_pool, clouds, channels, LANES, features, pooled)
        pooled[:, 1] /= count
        ctx.save_for_backward(features, pooled)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        features, pooled = ctx.saved_tensors
        clouds, count, channels = features.shape
        shares = torch.stack([upstream[:, 0], upstream[:, 1] / count], dim=1)
        gradient = buffer(*features.shape)
        run_tiles(_pool_backward, clouds, channels, LANES, features, pooled, shares, gradient)
        return gradient


@compiled
def _pool(tiles: Integers, features: Floats, pooled: Floats) -> None:
    for cloud, start, stop in tiles:
        for i in range(features.shape[1]):
            for c in range(start, stop, LANES):
                value = load(features, (cloud, i, c))
                store(pooled, (cloud, 0, c), maximum(load(pooled, (cloud, 0, c)), value))
                add_to(pooled, (cloud, 1, c), value)


@compiled
def _pool_backward(
    tiles: Integers, features: Floats, pooled: Floats, shares: Floats, gradient: Floats
) -> None:
    """The first point that holds a maximum claims its gradient."""
    zero = broadcast(0)
    for cloud, start, stop in tiles:
        for i in range(features.shape[1]):
            for c in range(start, stop, LANES):
                value, peak = load(features, (cloud, i, c)), load(pooled, (cloud, 0, c))
                unclaimed = load(shares, (cloud, 0, c))
                claimed = if_equal(value, peak, unclaimed, zero)
                store(shares, (cloud, 0, c), unclaimed - claimed)
                store(gradient, (cloud, i, c), claimed + load(shares, (cloud, 1, c)))
