"""The compiled loops behind `pcx.ops.activation`. Tiles cover clouds and channels.

`parts` holds a point's own term a_i in its first C channels and its term as a neighbour, b_j, in
the other C, so an edge's value is a_i + b_j. `sums` is (B, 2, C) and starts at zero.

An edge may also have a few `extras` of its own, shaped (B, M, k, F), which add to it through (F, C)
`weights`. Where they are None, numba compiles the loops without them.
"""

from typing import Any

import numpy as np

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers
from pcx.ops.simd import LANES, add_to, broadcast, if_equal, if_greater, load, maximum, store
from pcx.ops.simd import total as lane_sum


@compiled
def _with_extras(value: Any, extras: Floats, weights: Floats, edge: Any, c: int) -> Any:
    cloud, i, slot = np.uintp(edge[0]), np.uintp(edge[1]), np.uintp(edge[2])
    value += broadcast(extras[cloud, i, slot, 0]) * load(weights, (0, c))
    for extra in range(1, len(weights)):
        value += broadcast(extras[cloud, i, slot, np.uintp(extra)]) * load(weights, (extra, c))
    return value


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
    extras: Floats | None,
    weights: Any,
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
                    if extras is not None:
                        other = _with_extras(other, extras, weights, (cloud, i, slot), c)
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
    extras: Floats | None,
    weights: Any,
    of_extras: Any,
    of_weights: Any,
) -> None:
    """Give every edge its gradient through the statistics, and the first extreme one `direct`."""
    _, count, channels = extremes.shape
    zero, k = broadcast(0), neighbors.shape[2]
    shares = np.empty((k, channels), np.float32)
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
                    value = load(parts, other)
                    if extras is not None:
                        value = _with_extras(value, extras, weights, (cloud, i, slot), c)
                    edge = own + value
                    share = offset + tilt * edge + if_equal(edge, extreme, unclaimed, zero)
                    unclaimed = if_equal(edge, extreme, zero, unclaimed)
                    add_to(gradient, other, share)
                    total += share
                    if extras is not None:
                        store(shares, (slot, c), share)
                store(gradient, (cloud, i, c), total)
            if extras is not None:
                _extras_backward(
                    shares, extras[cloud, i], weights, of_extras[cloud, i], of_weights[cloud]
                )


@compiled
def _extras_backward(
    shares: Floats, extras: Floats, weights: Floats, of_extras: Floats, of_weights: Floats
) -> None:
    """From the (k, C) gradients of one point's edges."""
    k, channels = shares.shape
    for extra in range(len(weights)):
        for slot in range(k):
            along = broadcast(0)
            for c in range(0, channels, LANES):
                along += load(shares, (slot, c)) * load(weights, (extra, c))
            of_extras[slot, extra] = lane_sum(along)
        for c in range(0, channels, LANES):
            across = broadcast(0)
            for slot in range(k):
                across += load(shares, (slot, c)) * broadcast(extras[slot, extra])
            add_to(of_weights, (extra, c), across)
