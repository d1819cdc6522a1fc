"""The compiled loops behind `pcx.ops.activation`. Tiles cover clouds and channels.

`parts` holds a point's own term a_i in its first C channels and its term as a neighbour, b_j, in
the other C, so an edge's value is a_i + b_j. `sums` is (B, 2, C) and starts at zero.
"""

import numpy as np

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers
from pcx.ops.simd import LANES, add_to, broadcast, if_equal, if_greater, load, maximum, store


@compiled
def edge_extremes(
    tiles: Integers,
    parts: Floats,
    neighbors: Integers,
    signs: Floats,
    extremes: Floats,
    training: bool,
    pivot: Floats,
    sums: Floats,
) -> None:
    """Each point's largest edge value (smallest where the sign is −1), and all edges' moments."""
    _, count, channels = extremes.shape
    for cloud, start, stop in tiles:
        for i in range(count):
            for c in range(start, stop, LANES):
                own, sign = load(parts, (cloud, i, c)), load(signs, (c,))
                shifted = own - load(pivot, (c,))
                best, total, squares = broadcast(-np.inf), broadcast(0), broadcast(0)
                for slot in range(neighbors.shape[2]):
                    other = load(parts, (cloud, neighbors[cloud, i, slot], channels + c))
                    best = maximum(best, sign * other)
                    if training:
                        total += shifted + other
                        squares += (shifted + other) * (shifted + other)
                store(extremes, (cloud, i, c), own + sign * best)
                add_to(sums, (cloud, 0, c), total)
                add_to(sums, (cloud, 1, c), squares)


@compiled
def point_moments(tiles: Integers, values: Floats, pivot: Floats, sums: Floats) -> None:
    """Sums of the values and of their squares, about a pivot that keeps them from cancelling."""
    for cloud, start, stop in tiles:
        for i in range(values.shape[1]):
            for c in range(start, stop, LANES):
                value = load(values, (cloud, i, c)) - load(pivot, (c,))
                add_to(sums, (cloud, 0, c), value)
                add_to(sums, (cloud, 1, c), value * value)


@compiled
def activate(tiles: Integers, values: Floats, affine: Floats, slope: float, out: Floats) -> None:
    """LeakyReLU((value − mean) × scale + bias), with those three as the rows of `affine`."""
    for cloud, start, stop in tiles:
        for i in range(values.shape[1]):
            for c in range(start, stop, LANES):
                centered = load(values, (cloud, i, c)) - load(affine, (0, c))
                normal = centered * load(affine, (1, c)) + load(affine, (2, c))
                store(out, (cloud, i, c), maximum(normal * broadcast(slope), normal))


@compiled
def activate_backward(
    tiles: Integers,
    values: Floats,
    affine: Floats,
    slope: float,
    upstream: Floats,
    direct: Floats,
    sums: Floats,
) -> None:
    """The gradient with the statistics held fixed, and the sums that give the norm's gradients."""
    for cloud, start, stop in tiles:
        for i in range(values.shape[1]):
            for c in range(start, stop, LANES):
                centered = load(values, (cloud, i, c)) - load(affine, (0, c))
                scale, gradient = load(affine, (1, c)), load(upstream, (cloud, i, c))
                normal = centered * scale + load(affine, (2, c))
                gradient = if_greater(normal, broadcast(0), gradient, gradient * broadcast(slope))
                store(direct, (cloud, i, c), gradient * scale)
                add_to(sums, (cloud, 0, c), gradient)
                add_to(sums, (cloud, 1, c), gradient * centered)


@compiled
def point_backward(tiles: Integers, values: Floats, line: Floats, gradient: Floats) -> None:
    """Add the gradient through the batch statistics: `line[0] + line[1] × value`."""
    for cloud, start, stop in tiles:
        for i in range(values.shape[1]):
            for c in range(start, stop, LANES):
                shared = load(line, (0, c)) + load(line, (1, c)) * load(values, (cloud, i, c))
                add_to(gradient, (cloud, i, c), shared)


@compiled
def edge_backward(
    tiles: Integers,
    parts: Floats,
    neighbors: Integers,
    extremes: Floats,
    direct: Floats,
    line: Floats,
    gradient: Floats,
) -> None:
    """Give every edge its gradient through the statistics, and the first extreme one `direct`."""
    _, count, channels = extremes.shape
    zero = broadcast(0)
    for cloud, start, stop in tiles:
        for j in range(parts.shape[1]):
            for c in range(start, stop, LANES):
                store(gradient, (cloud, j, c), zero)
                store(gradient, (cloud, j, channels + c), zero)
        for i in range(count):
            for c in range(start, stop, LANES):
                own, extreme = load(parts, (cloud, i, c)), load(extremes, (cloud, i, c))
                offset, tilt = load(line, (0, c)), load(line, (1, c))
                unclaimed, total = load(direct, (cloud, i, c)), zero
                for slot in range(neighbors.shape[2]):
                    other = (cloud, neighbors[cloud, i, slot], channels + c)
                    edge = own + load(parts, other)
                    share = offset + tilt * edge + if_equal(edge, extreme, unclaimed, zero)
                    unclaimed = if_equal(edge, extreme, zero, unclaimed)
                    add_to(gradient, other, share)
                    total += share
                store(gradient, (cloud, i, c), total)
