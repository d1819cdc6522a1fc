"""All that the norm, the activation and the maximum need to know of a chunk's edge values."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcx.ops import compiled, on_cpu_path, run_tiles
from pcx.ops.cpu import Floats, Integers
from pcx.ops.simd import LANES, add_to, broadcast, if_equal, load, maximum, store

_GROUPS = 32
"""Of points, each summed by itself. The rounding then does not depend on the number of threads."""


def extremes_and_moments(values: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
    """(M, k, C) → each point's maximum (minimum where the sign is −1), and `moments`."""
    if on_cpu_path(values, len(signs)):
        outputs: tuple[Tensor, Tensor] = _Compiled.apply(values, signs)  # type: ignore[no-untyped-call]
        return outputs
    return signs * (signs * values).max(1).values, moments(values.flatten(0, 1))


def moments(values: Tensor) -> Tensor:
    """(M, C, ...) → (1, 2, C): each channel's mean and variance."""
    both: Tensor = _Moments.apply(values)  # type: ignore[no-untyped-call]
    return both


def pooled(chunks: Tensor, size: int, total: int) -> Tensor:
    """The (2, C) moments of `total` points, from those of their chunks of `size` points."""
    starts = torch.arange(0, total, size, device=chunks.device)
    shares = (total - starts).clamp(max=size).to(chunks.dtype).unsqueeze(1) / total
    means, variances = chunks.unbind(1)
    mean = (shares * means).sum(0)
    return torch.stack([mean, (shares * (variances + (means - mean).square())).sum(0)])


class _Moments(torch.autograd.Function):
    """Its gradient takes one sweep over the values, where autograd's would take six."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        axes = [0, *range(2, values.ndim)]
        mean = values.mean(axes, keepdim=True)
        ctx.save_for_backward(centered := values - mean)
        return torch.stack([mean.flatten(), (centered * centered).mean(axes)]).unsqueeze(0)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        (centered,) = ctx.saved_tensors
        shares = upstream.reshape(2, -1, *[1] * (centered.ndim - 2)) / centered[:, 0].numel()
        return torch.addcmul(shares[0], centered, 2 * shares[1])


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        points, k, channels = values.shape
        extremes, sums = values.new_empty(points, channels), values.new_zeros(_GROUPS, 2, channels)
        run_tiles(_reduce, _GROUPS, 1, 1, values, signs, extremes, sums)
        first, second = sums.sum(0) / (points * k)
        mean = values[0, 0] + first
        ctx.save_for_backward(values, extremes, mean)
        return extremes, torch.stack([mean, (second - first.square()).clamp(min=0)]).unsqueeze(0)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, direct: Tensor, shared: Tensor) -> tuple[Tensor, None]:
        values, extremes, mean = ctx.saved_tensors
        of_mean, of_variance = shared[0] / values[..., 0].numel()
        line, gradient = (
            torch.stack([mean, of_mean, 2 * of_variance]),
            values.new_empty(values.shape),
        )
        run_tiles(_spread, _GROUPS, 1, 1, values, extremes, direct, line, gradient)
        return gradient, None


@compiled
def _reduce(tiles: Integers, values: Floats, signs: Floats, extremes: Floats, sums: Floats) -> None:
    """The sums are taken about the first edge, which keeps them from cancelling."""
    points, k, channels = values.shape
    for group, _, _ in tiles:
        for i in range(points * group // _GROUPS, points * (group + 1) // _GROUPS):
            for c in range(0, channels, LANES):
                sign, pivot = load(signs, (c,)), load(values, (0, 0, c))
                best, total, squares = broadcast(-np.inf), broadcast(0), broadcast(0)
                for slot in range(k):
                    value = load(values, (i, slot, c))
                    best = maximum(best, sign * value)
                    total += value - pivot
                    squares += (value - pivot) * (value - pivot)
                # The maximum can drop a NaN, and the total cannot.
                store(extremes, (i, c), sign * best + (total - total))
                add_to(sums, (group, 0, c), total)
                add_to(sums, (group, 1, c), squares)


@compiled
def _spread(
    tiles: Integers, values: Floats, extremes: Floats, direct: Floats, line: Floats, out: Floats
) -> None:
    """Give every edge its gradient through the moments, and the first extreme one `direct`."""
    points, k, channels = values.shape
    zero = broadcast(0)
    for group, _, _ in tiles:
        for i in range(points * group // _GROUPS, points * (group + 1) // _GROUPS):
            for c in range(0, channels, LANES):
                mean, offset, tilt = load(line, (0, c)), load(line, (1, c)), load(line, (2, c))
                extreme, unclaimed = load(extremes, (i, c)), load(direct, (i, c))
                for slot in range(k):
                    value = load(values, (i, slot, c))
                    claimed = if_equal(value, extreme, unclaimed, zero)
                    unclaimed -= claimed
                    store(out, (i, slot, c), offset + tilt * (value - mean) + claimed)
