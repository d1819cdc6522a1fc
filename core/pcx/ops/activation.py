"""Batch norm and LeakyReLU over points, and over edges without ever holding the edges.

Both steps are monotone in each channel. So the maximum over a point's activated edges is the
activation of its largest edge value, or of its smallest where the norm's scale is negative.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from pcx.base.precision import plain_gradients
from pcx.ops import activation_loops as loops
from pcx.ops.cpu import buffer, on_cpu_path, run_tiles
from pcx.ops.neighbors import batch_rows
from pcx.ops.simd import LANES


def point_activation(
    values: Tensor, norm: nn.BatchNorm1d, slope: float, *, copies: int = 1, scratch: bool = False
) -> Tensor:
    """Apply batch norm and LeakyReLU to the values of points, in one sweep.

    Args:
        values: They are shaped (B, N, C).
        norm: The batch norm. In training mode it tracks the statistics as usual.
        slope: The LeakyReLU's slope below zero.
        copies: How many equal edges each value stands for in those statistics.
        scratch: Whether the values may be overwritten.

    Returns:
        LeakyReLU(norm(values)).

    Examples:
        >>> pcx.ops.point_activation(torch.rand(2, 64, 16), torch.nn.BatchNorm1d(16), 0.2).shape
        torch.Size([2, 64, 16])
    """
    if on_cpu_path(values, norm.num_features):
        return _Compiled.run(values, None, norm, slope, copies, scratch)
    moments = torch.var_mean(values, (0, 1), correction=0)[::-1] if norm.training else None
    return activate(values, moments, values[..., 0].numel() * copies, norm, slope)


def edge_activation(
    parts: Tensor,
    neighbors: Tensor,
    norm: nn.BatchNorm1d,
    slope: float,
    extras: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """Compute max_j LeakyReLU(norm(a_i + b_j)), without ever holding the edges.

    Args:
        parts: The tables a and b side by side, shaped (B, N, 2C).
        neighbors: The neighbours of each cloud's first M points, shaped (B, M, k).
        norm: The batch norm. In training mode its statistics are those of all edges.
        slope: The LeakyReLU's slope below zero.
        extras: Only where `on_cpu_path` holds: further (B, M, k, F) values of the edges, and the
            (F, C) weights by which they are added.

    Returns:
        The maxima, shaped (B, M, C).

    Examples:
        >>> parts, norm = torch.rand(2, 64, 32), torch.nn.BatchNorm1d(16)
        >>> pcx.ops.edge_activation(parts, pcx.ops.nearest_neighbors(parts, 5), norm, 0.2).shape
        torch.Size([2, 64, 16])
    """
    if on_cpu_path(parts, norm.num_features):
        return _Compiled.run(parts, neighbors, norm, slope, neighbors.shape[2], True, extras)
    assert extras is None
    own, other = parts.chunk(2, dim=-1)
    own, other = own[:, : neighbors.shape[1]].flatten(0, 1), other.flatten(0, 1)
    rows = batch_rows(neighbors, parts.shape[1]).flatten(0, 1)
    signs = norm_signs(norm)
    extremes = own + signs * _maxima(signs * other, rows)
    moments = _edge_moments(own, other, rows) if norm.training else None
    return activate(extremes, moments, rows.numel(), norm, slope).view(*neighbors.shape[:2], -1)


def _maxima(table: Tensor, rows: Tensor) -> Tensor:
    """On CUDA, the gradient of `embedding_bag`'s maximum is added up in no fixed order.

    So training finds the winners first, a slot at a time, and then takes them by their index.
    """
    if not table.requires_grad or plain_gradients.get():
        return F.embedding_bag(rows, table, mode="max")
    with torch.no_grad():
        maxima = F.embedding_bag(rows, table.detach(), mode="max")
        winners = rows[:, :1].expand_as(maxima)
        for slot in rows.unbind(1)[1:]:
            winners = torch.where(table[slot] == maxima, slot[:, None], winners)
    return table[winners, torch.arange(table.shape[1], device=table.device)]


def norm_signs(norm: nn.BatchNorm1d) -> Tensor:
    """−1 for each channel whose order the norm reverses, and else 1."""
    return torch.ones_like(norm.weight).copysign(norm.weight.detach())


def _edge_moments(own: Tensor, other: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Var(a + b) = Var a + 2 Cov(a_i, mean_j b_j) + Var b, each b_j weighted by its in-degree."""
    degree = torch.bincount(rows.flatten(), minlength=len(other))
    share = (degree.to(other.dtype) / rows.numel()).unsqueeze(1)
    own_mean, other_mean = own.mean(0), (share * other).sum(0)
    own, other = own - own_mean, other - other_mean
    around = F.embedding_bag(rows, other, mode="mean")
    variance = (own * (own + 2 * around)).mean(0) + (share * other.square()).sum(0)
    return own_mean + other_mean, variance.clamp(min=0)


def activate(
    values: Tensor,
    moments: tuple[Tensor, ...] | None,
    count: int,
    norm: nn.BatchNorm1d,
    slope: float,
) -> Tensor:
    """LeakyReLU(norm(values)), given in training the mean and variance of `count` samples."""
    mean, precision = norm_statistics(norm, moments, count)
    return F.leaky_relu(torch.addcmul(norm.bias, values - mean, norm.weight * precision), slope)


def norm_statistics(
    norm: nn.BatchNorm1d, moments: tuple[Tensor, ...] | None, count: int
) -> tuple[Tensor, Tensor]:
    """The mean and 1/deviation: the batch's, which `norm` then tracks, or its running ones."""
    running_mean, running_var, batches = norm.buffers()
    mean, variance = moments or (running_mean, running_var)
    if moments:
        with torch.no_grad():
            batches += 1
            momentum = 1 / int(batches) if norm.momentum is None else norm.momentum
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * (count / max(count - 1, 1)), momentum)
    return mean, (variance + norm.eps).rsqrt()


class _Compiled(torch.autograd.Function):
    """Both activations on the CPU. Without `neighbors`, the values are the points' own."""

    @classmethod
    def run(
        cls,
        values: Tensor,
        neighbors: Tensor | None,
        norm: nn.BatchNorm1d,
        slope: float,
        k: int,
        scratch: bool,
        extras: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        in_place = scratch and not torch.is_grad_enabled()
        arguments = (
            values.contiguous(),
            norm.weight,
            norm.bias,
            neighbors,
            norm,
            slope,
            k,
            in_place,
            *(extras or (None, None)),
        )
        out: Tensor = cls.apply(*arguments)  # type: ignore[no-untyped-call]
        return out

    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        weight: Tensor,
        bias: Tensor,
        neighbors: Tensor | None,
        norm: nn.BatchNorm1d,
        slope: float,
        k: int,
        in_place: bool,
        extras: Tensor | None,
        weights: Tensor | None,
    ) -> Tensor:
        clouds, count = (values if neighbors is None else neighbors).shape[:2]
        channels = norm.num_features
        tiling = (clouds, channels, LANES)
        sums = torch.zeros(clouds, 2, channels)
        pivot = values[0, 0].view(-1, channels).sum(0)
        extremes, terms = values, clouds * count
        if neighbors is not None:
            extremes, terms = buffer(clouds, count, channels), terms * k
            search = (values, neighbors, norm_signs(norm), extremes)
            run_tiles(
                loops.edge_extremes, *tiling, *search, norm.training, pivot, sums, extras, weights
            )
        elif norm.training:
            run_tiles(loops.point_moments, *tiling, values, pivot, sums)
        moments = None
        if norm.training:
            first, second = sums.sum(0) / terms
            moments = (pivot + first, (second - first.square()).clamp(min=0))
        mean, precision = norm_statistics(norm, moments, clouds * count * k)
        affine = torch.stack([mean, weight * precision, bias])
        out = extremes if in_place else buffer(clouds, count, channels)
        run_tiles(loops.activate, *tiling, extremes, affine, float(slope), out)
        ctx.save_for_backward(values, neighbors, extremes, affine, precision, extras, weights)
        ctx.tiling, ctx.slope, ctx.terms, ctx.training = tiling, float(slope), terms, norm.training
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        values, neighbors, extremes, affine, precision, extras, weights = ctx.saved_tensors
        gradient, sums = buffer(*extremes.shape), torch.zeros(len(values), 2, len(precision))
        forward = (extremes, affine, ctx.slope)
        run_tiles(loops.activate_backward, *ctx.tiling, *forward, upstream, gradient, sums)
        bias_gradient, spread = sums.sum(0)
        weight_gradient = spread * precision
        # Through the batch's mean and variance, every value gets a gradient linear in itself.
        mean, scale, _ = affine
        factor = scale * (-ctx.training / ctx.terms)
        tilt = factor * precision * weight_gradient
        line = torch.stack([factor * bias_gradient - tilt * mean, tilt])
        of_extras = of_weights = None
        if neighbors is not None:
            direct, gradient = gradient, buffer(*values.shape)
            edges = (values, neighbors, extremes)
            tiling = ctx.tiling
            if extras is not None:  # Their gradients sum over the channels, so a tile has all.
                tiling = (*tiling[:2], tiling[1])
                of_extras, of_weights = (
                    buffer(*extras.shape),
                    torch.zeros(len(values), *weights.shape),
                )
            more = (extras, weights, of_extras, of_weights)
            run_tiles(loops.edge_backward, *tiling, *edges, direct, line, gradient, *more)
        elif ctx.training:
            run_tiles(loops.point_backward, *ctx.tiling, values, line, gradient)
        return (
            gradient,
            weight_gradient,
            bias_gradient,
            *[None] * 5,
            of_extras,
            None if of_weights is None else of_weights.sum(0),
        )
