"""Makes a network's input from points: in its axes, and with any channels that the data lacks."""

from functools import partial

import torch
from torch import Tensor

from pcx.contracts.fields import turned_inputs
from pcx.models.wrapping.feed import Feed
from pcx.models.wrapping.options import Axis, Extra, WrapOptions

_NEIGHBORS = 16
_MATRICES_AT_ONCE = 16_384
"""cuSOLVER's batched solver refuses much larger batches."""


def network_inputs(inputs: Tensor, feed: Feed, options: WrapOptions) -> Tensor:
    if axes := options.axes:
        turn = partial(in_axes, axes=axes)
        inputs = turned_inputs(inputs, feed.fields, turn(inputs[..., :3]), turn)
    return (
        filled(inputs, feed.channels, options.extra) if inputs.shape[2] < feed.channels else inputs
    )


def in_axes(points: Tensor, axes: tuple[Axis, ...]) -> Tensor:
    return points[..., _columns(axes)] * _signs(axes, points)


def from_axes(points: Tensor, axes: tuple[Axis, ...] | None) -> Tensor:
    """Undoes `in_axes`."""
    if not axes:
        return points
    return (points * _signs(axes, points))[..., [_columns(axes).index(axis) for axis in range(3)]]


def _columns(axes: tuple[Axis, ...]) -> list[int]:
    return ["xyz".index(axis[-1]) for axis in axes]


def _signs(axes: tuple[Axis, ...], like: Tensor) -> Tensor:
    return like.new_tensor([-1 if axis.startswith("-") else 1 for axis in axes])


def filled(points: Tensor, channels: int, extra: Extra) -> Tensor:
    """(B, N, 3) → (B, N, channels)."""
    if extra == "normals":
        return torch.cat([points, estimate_normals(points.detach())], dim=2)
    constant = points.new_full((*points.shape[:2], channels - 3), float(extra == "ones"))
    return torch.cat([points, constant], dim=2)


def estimate_normals(points: Tensor) -> Tensor:
    """The direction in which a point's neighbours spread least, facing away from the centroid."""
    import pcx.ops as ops  # It loads numba, which other wrapped models never need.

    neighbors = ops.nearest_neighbors(points, min(_NEIGHBORS, points.shape[1]))
    around = ops.gather_neighbors(points, neighbors)
    around = around - around.mean(2, keepdim=True)
    spreads = (around.mT @ around).flatten(0, 1).split(_MATRICES_AT_ONCE)
    normals = torch.cat([torch.linalg.eigh(own).eigenvectors[..., 0] for own in spreads]).view_as(
        points
    )
    outward = (normals * (points - points.mean(1, keepdim=True))).sum(2, keepdim=True)
    return torch.where(outward < 0, -normals, normals)
