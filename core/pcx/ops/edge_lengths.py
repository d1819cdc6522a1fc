"""The squared length of a_i + b_j on every edge, without ever holding the edges."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers, buffer, run_tiles
from pcx.ops.simd import LANES, add_to, broadcast, load, total


def squared_edge_lengths(own: Tensor, other: Tensor, neighbors: Tensor) -> Tensor:
    """(B, N, C) tables a and b, with (B, M, k) rows → (B, M, k). For the CPU path only."""
    lengths: Tensor = _Compiled.apply(own, other, neighbors)  # type: ignore[no-untyped-call]
    return lengths


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, other: Tensor, neighbors: Tensor) -> Tensor:
        lengths = buffer(*neighbors.shape)
        run_tiles(_lengths, *neighbors.shape[:2], 1, own, other, neighbors, lengths)
        ctx.save_for_backward(own, other, neighbors)
        return lengths

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        own, other, neighbors = ctx.saved_tensors
        gradients = buffer(*own.shape).zero_(), buffer(*own.shape).zero_()
        tiling = (len(own), own.shape[2], LANES)
        run_tiles(_lengths_backward, *tiling, own, other, neighbors, 2 * upstream, *gradients)
        return *gradients, None


@compiled
def _lengths(
    tiles: Integers, own: Floats, other: Floats, neighbors: Integers, lengths: Floats
) -> None:
    for cloud, start, stop in tiles:
        for i in range(start, stop):
            for slot in range(neighbors.shape[2]):
                j, squares = neighbors[cloud, i, slot], broadcast(0)
                for c in range(0, own.shape[2], LANES):
                    edge = load(own, (cloud, i, c)) + load(other, (cloud, j, c))
                    squares += edge * edge
                lengths[np.uintp(cloud), np.uintp(i), slot] = total(squares)


@compiled
def _lengths_backward(
    tiles: Integers,
    own: Floats,
    other: Floats,
    neighbors: Integers,
    upstream: Floats,
    of_own: Floats,
    of_other: Floats,
) -> None:
    for cloud, start, stop in tiles:
        for i in range(neighbors.shape[1]):
            for slot in range(neighbors.shape[2]):
                j, factor = neighbors[cloud, i, slot], broadcast(upstream[cloud, i, slot])
                for c in range(start, stop, LANES):
                    share = factor * (load(own, (cloud, i, c)) + load(other, (cloud, j, c)))
                    add_to(of_own, (cloud, i, c), share)
                    add_to(of_other, (cloud, j, c), share)
