"""Finds the point that holds each feature's maximum, without keeping any features."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pcx import ops
from pcx.ops import Floats, Integers, by_cell

LANES = ops.simd.LANES
load, store, broadcast = ops.simd.load, ops.simd.store, ops.simd.broadcast
maximum, lanes_not_above = ops.simd.maximum, ops.simd.lanes_not_above

Channels = NDArray[np.uint32]

_BLOCK = 3 * LANES
_ALL_LANES = (1 << LANES) - 1


def peak_rows(points: Tensor, layers: Iterable[nn.Linear]) -> Tensor:
    """(B, N, 3) float32 points on the CPU → (B, L) rows, for layers with ReLUs between them."""
    weights, biases = zip(
        *([p.detach().contiguous().numpy() for p in (m.weight, m.bias)] for m in layers),
        strict=True,
    )
    rows = torch.zeros(len(points), len(biases[-1]), dtype=torch.int64)
    ops.run_tiles(_search, len(points), 1, 1, points, weights, biases, rows)
    return rows


@ops.compiled
def _search(
    tiles: Integers,
    points: Floats,
    weights: tuple[Floats, ...],
    biases: tuple[Floats, ...],
    rows: Integers,
) -> None:
    """A block of points stays in the cache through all layers.

    They lie close together, so many channels are zero for all of them and are skipped.
    """
    count, depth, width = points.shape[1], len(weights), max([len(b) for b in biases])
    memory = np.empty((2 * width + 1) * _BLOCK, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4  # on a cache line
    values = memory[start : start + 2 * width * _BLOCK].reshape(2, width, _BLOCK)
    live = np.empty(width, np.uint32)
    for cloud in tiles[:, 0]:
        order, best = by_cell(points[cloud]), np.full(rows.shape[1], -np.inf, np.float32)
        for first in range(0, count, _BLOCK):
            for lane in range(_BLOCK):
                for axis in range(3):
                    values[0, axis, lane] = points[cloud, order[min(first + lane, count - 1)], axis]
            alive = 3
            live[0], live[1], live[2] = 0, 1, 2
            for layer in range(depth):
                inputs, outputs = values[layer % 2], values[1 - layer % 2]
                _linear(inputs, live[:alive], weights[layer], biases[layer], outputs)
                if layer < depth - 1:
                    alive = _rectify(outputs[: len(biases[layer])], live)
            for channel in range(len(best)):
                if _exceeds(outputs, channel, best[channel]):
                    for lane in range(min(_BLOCK, count - first)):
                        if outputs[channel, lane] > best[channel]:
                            best[channel] = outputs[channel, lane]
                            rows[cloud, channel] = order[first + lane]


@ops.compiled
def _linear(inputs: Floats, live: Channels, weight: Floats, bias: Floats, out: Floats) -> None:
    """Four channels by three vectors of points at a time, so that the sums stay in registers."""
    last = len(bias) - 1
    for first in range(0, len(bias), 4):
        p, q = np.uintp(first), np.uintp(min(first + 1, last))
        r, s = np.uintp(min(first + 2, last)), np.uintp(min(first + 3, last))
        p0 = p1 = p2 = broadcast(bias[p])
        q0 = q1 = q2 = broadcast(bias[q])
        r0 = r1 = r2 = broadcast(bias[r])
        s0 = s1 = s2 = broadcast(bias[s])
        for k in live:
            a, b, c = load(inputs, (k, 0)), load(inputs, (k, LANES)), load(inputs, (k, 2 * LANES))
            w = broadcast(weight[p, k])
            p0, p1, p2 = p0 + w * a, p1 + w * b, p2 + w * c
            w = broadcast(weight[q, k])
            q0, q1, q2 = q0 + w * a, q1 + w * b, q2 + w * c
            w = broadcast(weight[r, k])
            r0, r1, r2 = r0 + w * a, r1 + w * b, r2 + w * c
            w = broadcast(weight[s, k])
            s0, s1, s2 = s0 + w * a, s1 + w * b, s2 + w * c
        for channel, a, b, c in (
            (p, p0, p1, p2),
            (q, q0, q1, q2),
            (r, r0, r1, r2),
            (s, s0, s1, s2),
        ):
            store(out, (channel, 0), a)
            store(out, (channel, LANES), b)
            store(out, (channel, 2 * LANES), c)


@ops.compiled
def _rectify(values: Floats, live: Channels) -> int:
    """ReLU in place. Lists the channels that are not all zero, and returns how many there are."""
    alive = 0
    for channel in range(len(values)):
        live[alive] = channel
        alive += _exceeds(values, channel, 0)
        for lane in range(0, _BLOCK, LANES):
            store(values, (channel, lane), maximum(load(values, (channel, lane)), broadcast(0)))
    return alive


@ops.compiled
def _exceeds(values: Floats, channel: int, bound: float) -> bool:
    top = maximum(load(values, (channel, 0)), load(values, (channel, LANES)))
    top = maximum(top, load(values, (channel, 2 * LANES)))
    return bool(lanes_not_above(top, broadcast(bound)) != _ALL_LANES)
