"""Two layers on every edge and then the maximum, holding only one point's edges at a time.

The first layer's edge value is a_i + b_j, as in `pcx.ops.activation`. The second is linear in the
activated edges h, so its batch statistics follow from the sums of h and of h hᵀ.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from pcx.ops import activation_loops
from pcx.ops import edge_layers_loops as loops
from pcx.ops.activation import activate, norm_signs, norm_statistics, point_activation
from pcx.ops.cpu import buffer, on_cpu_path, run_tiles
from pcx.ops.neighbors import gather_neighbors
from pcx.ops.simd import LANES


def two_edge_layers(
    parts: Tensor,
    neighbors: Tensor,
    first_norm: nn.BatchNorm1d,
    weight: Tensor,
    second_norm: nn.BatchNorm1d,
    slope: float,
) -> Tensor:
    """Apply two layers to every edge a_i + b_j, and take the maximum over the neighbours.

    It computes max_j f(second_norm(weight f(first_norm(a_i + b_j)))), where f is LeakyReLU.

    Args:
        parts: The tables a and b side by side, shaped (B, N, 2C).
        neighbors: The neighbours of each cloud's first M points, shaped (B, M, k).
        first_norm: The batch norm of the first layer.
        weight: The second layer's linear map, shaped (D, C).
        second_norm: The batch norm of the second layer.
        slope: The LeakyReLU's slope below zero.

    Returns:
        The maxima, shaped (B, M, D).

    Examples:
        >>> parts, first, second = torch.rand(2, 64, 32), *map(torch.nn.BatchNorm1d, (16, 32))
        >>> rows = pcx.ops.nearest_neighbors(parts, 5)
        >>> pcx.ops.two_edge_layers(parts, rows, first, torch.rand(32, 16), second, 0.2).shape
        torch.Size([2, 64, 32])
    """
    if not all(on_cpu_path(parts, channels) for channels in weight.shape):
        own, other = parts.chunk(2, dim=-1)
        edges = own[:, : neighbors.shape[1], None] + gather_neighbors(other, neighbors)
        hidden = F.leaky_relu(first_norm(edges.flatten(0, 2)), slope)
        values = F.leaky_relu(second_norm(F.linear(hidden, weight)), slope)
        return values.view(*neighbors.shape, -1).max(2).values
    moments = edge_moments(parts, neighbors) if first_norm.training else None
    mean, precision = norm_statistics(first_norm, moments, neighbors.numel())
    affine = torch.stack([mean, first_norm.weight * precision, first_norm.bias])
    return activated_edge_layer(parts, neighbors, affine, slope, weight, None, second_norm, slope)


def activated_edge_layer(
    parts: Tensor,
    neighbors: Tensor,
    affine: Tensor | None,
    first_slope: float,
    weight: Tensor,
    bias: Tensor | None,
    norm: nn.BatchNorm1d,
    slope: float,
) -> Tensor:
    """The same on the CPU path, given the first norm's mean, scale and bias, if it has any."""
    if affine is None:
        affine = torch.tensor([[0.0], [1.0], [0.0]]).repeat(1, weight.shape[1])
    signs, count = norm_signs(norm), neighbors.numel()
    maxima, sums = _Maxima.apply(  # type: ignore[no-untyped-call]
        parts.contiguous(),
        affine,
        weight * signs[:, None],
        neighbors,
        float(first_slope),
        norm.training,
    )
    extremes = maxima * signs if bias is None else torch.addcmul(bias, maxima, signs)
    if not norm.training:
        return point_activation(extremes, norm, slope, scratch=True)
    averages, wide = sums.double().sum(0) / count, weight.double()
    hidden_mean, products = averages[-1], averages[:-1]
    variance = (wide @ (products - hidden_mean.outer(hidden_mean)) * wide).sum(1).clamp(min=0)
    moments = ((wide @ hidden_mean).float() + (0 if bias is None else bias), variance.float())
    return activate(extremes, moments, count, norm, slope)


def edge_moments(parts: Tensor, neighbors: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance of a_i + b_j over all edges. For the CPU path only."""
    _, mean, variance = _EdgeSummary.apply(parts.contiguous(), neighbors, True)  # type: ignore[no-untyped-call]
    return mean, variance


def edge_maxima(parts: Tensor, neighbors: Tensor) -> Tensor:
    """(B, M, C): the maximum over j of a_i + b_j. For the CPU path only."""
    maxima: Tensor = _EdgeSummary.apply(parts.contiguous(), neighbors, False)[0]  # type: ignore[no-untyped-call]
    return maxima


class _EdgeSummary(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, parts: Tensor, neighbors: Tensor, with_moments: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        clouds, channels = len(parts), parts.shape[2] // 2
        ctx.tiling = (clouds, channels, LANES)
        sums, pivot = parts.new_zeros(clouds, 2, channels), parts[0, 0].view(2, -1).sum(0)
        maxima = buffer(*neighbors.shape[:2], channels)
        search = (parts, neighbors, torch.ones_like(pivot), maxima, with_moments)
        run_tiles(activation_loops.edge_extremes, *ctx.tiling, *search, pivot, sums, None, None)
        first, second = sums.sum(0) / neighbors.numel()
        ctx.save_for_backward(parts, neighbors, maxima, pivot + first)
        return maxima, pivot + first, (second - first.square()).clamp(min=0)

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, direct: Tensor, of_mean: Tensor, of_variance: Tensor
    ) -> tuple[Tensor, None, None]:
        parts, neighbors, maxima, mean = ctx.saved_tensors
        line = torch.stack([of_mean - 2 * of_variance * mean, 2 * of_variance]) / neighbors.numel()
        edges, gradient = (parts, neighbors, maxima, direct, line), buffer(*parts.shape)
        run_tiles(activation_loops.edge_backward, *ctx.tiling, *edges, gradient, *[None] * 4)
        return gradient, None, None


class _Maxima(torch.autograd.Function):
    """Each point's maxima of `weight h`; in training also each cloud's sums of h hᵀ, then of h."""

    @staticmethod
    def forward(
        ctx: Any,
        parts: Tensor,
        affine: Tensor,
        weight: Tensor,
        neighbors: Tensor,
        slope: float,
        training: bool,
    ) -> tuple[Tensor, Tensor]:
        (clouds, count, _), (outputs, channels) = neighbors.shape, weight.shape
        maxima, winners = buffer(clouds, count, outputs), buffer(clouds, count, outputs)
        sums = parts.new_zeros(clouds, channels + 1, channels)
        tiling = (clouds, count, count if training else 1)  # A cloud's sums have one writer.
        edges = (parts, neighbors, affine, slope)
        run_tiles(loops.edge_maxima, *tiling, *edges, weight.T, maxima, winners, training, sums)
        ctx.save_for_backward(parts, neighbors, affine, weight, winners)
        ctx.slope, ctx.training = slope, training
        return maxima, sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_maxima: Tensor, of_sums: Tensor) -> tuple[Tensor | None, ...]:
        parts, neighbors, affine, weight, winners = ctx.saved_tensors
        clouds, count, _ = neighbors.shape
        of_products, of_total = of_sums[:, :-1], of_sums[:, -1:]
        line = torch.cat([of_products + of_products.mT, of_total], dim=1)
        of_parts = buffer(*parts.shape).zero_()
        of_weight = parts.new_zeros(clouds, *weight.shape)
        sums = parts.new_zeros(clouds, 2, weight.shape[1])
        run_tiles(
            loops.edge_maxima_backward,
            *(clouds, count, count),
            *(parts, neighbors, affine, ctx.slope, weight, winners),
            *(of_maxima, ctx.training, line),
            *(of_parts, of_weight, sums),
        )
        of_bias, of_scale = sums.sum(0)
        of_affine = torch.stack([-affine[1] * of_bias, of_scale, of_bias])
        return of_parts, of_affine, of_weight.sum(0), None, None, None
