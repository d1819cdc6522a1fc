"""The compiled loops behind `pcx.ops.edge_layers`. Tiles cover clouds and points.

`hidden` is one point's k activated edges. The rows of `affine` are the first norm's mean, scale and
bias. `winners` says which neighbour gave each maximum.
"""

import numpy as np

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers
from pcx.ops.simd import LANES, add_to, broadcast, if_greater, load, maximum, store


@compiled
def edge_maxima(
    tiles: Integers,
    parts: Floats,
    neighbors: Integers,
    affine: Floats,
    slope: float,
    weight: Floats,
    maxima: Floats,
    winners: Floats,
    training: bool,
    sums: Floats,
) -> None:
    k, (channels, outputs) = neighbors.shape[2], weight.shape
    hidden, values = np.empty((k, channels), np.float32), np.empty((k, outputs), np.float32)
    products = np.empty((channels, channels), np.float32)
    for cloud, start, stop in tiles:
        for i in range(start, stop):
            _activate_edges(parts[cloud], i, neighbors[cloud, i], affine, slope, hidden)
            _multiply(hidden, weight, values)
            for c in range(0, outputs, LANES):
                best, winner = load(values, (0, c)), broadcast(0)
                for slot in range(1, k):
                    value = load(values, (slot, c))
                    winner = if_greater(value, best, broadcast(slot), winner)
                    best = maximum(value, best)
                store(maxima, (cloud, i, c), best)
                store(winners, (cloud, i, c), winner)
            if training:
                _multiply(hidden.T, hidden, products)
                for c in range(0, channels, LANES):
                    total = broadcast(0)
                    for slot in range(k):
                        total += load(hidden, (slot, c))
                    add_to(sums, (cloud, channels, c), total)
                    for row in range(channels):
                        add_to(sums, (cloud, row, c), load(products, (row, c)))


@compiled
def edge_maxima_backward(
    tiles: Integers,
    parts: Floats,
    neighbors: Integers,
    affine: Floats,
    slope: float,
    weight: Floats,
    winners: Floats,
    of_maxima: Floats,
    training: bool,
    line: Floats,
    of_parts: Floats,
    of_weight: Floats,
    sums: Floats,
) -> None:
    """Through the sums, an edge h gets h × `line[:-1]` + `line[-1]`. The winners get the rest."""
    k, (outputs, channels) = neighbors.shape[2], weight.shape
    hidden, of_hidden = np.empty((k, channels), np.float32), np.empty((k, channels), np.float32)
    zero, leak = broadcast(0), broadcast(slope)
    for cloud, start, stop in tiles:
        for i in range(start, stop):
            _activate_edges(parts[cloud], i, neighbors[cloud, i], affine, slope, hidden)
            if training:
                _multiply(hidden, line[cloud], of_hidden)
            else:
                of_hidden[:] = 0
            for output in range(outputs):
                slot, share = int(winners[cloud, i, output]), broadcast(of_maxima[cloud, i, output])
                for c in range(0, channels, LANES):
                    add_to(of_hidden, (slot, c), share * load(weight, (output, c)))
                    add_to(of_weight, (cloud, output, c), share * load(hidden, (slot, c)))
            for c in range(0, channels, LANES):
                own, scale = load(parts, (cloud, i, c)) - load(affine, (0, c)), load(affine, (1, c))
                offset, total, spread = load(line, (cloud, channels, c)), zero, zero
                for slot in range(k):
                    other = (cloud, neighbors[cloud, i, slot], channels + c)
                    share = load(of_hidden, (slot, c)) + offset
                    share = if_greater(load(hidden, (slot, c)), zero, share, share * leak)
                    add_to(of_parts, other, share * scale)
                    total += share
                    spread += share * (own + load(parts, other))
                store(of_parts, (cloud, i, c), total * scale)
                add_to(sums, (cloud, 0, c), total)
                add_to(sums, (cloud, 1, c), spread)


@compiled
def _activate_edges(
    parts: Floats, i: int, neighbors: Integers, affine: Floats, slope: float, hidden: Floats
) -> None:
    channels, leak = hidden.shape[1], broadcast(slope)
    for c in range(0, channels, LANES):
        own = load(parts, (i, c)) - load(affine, (0, c))
        scale, bias = load(affine, (1, c)), load(affine, (2, c))
        for slot in range(len(neighbors)):
            normal = (own + load(parts, (neighbors[slot], channels + c))) * scale + bias
            store(hidden, (slot, c), maximum(normal * leak, normal))


@compiled
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    """out = left × right, four rows by two vectors at a time so that the sums stay in registers."""
    last, columns = len(left) - 1, out.shape[1]
    for first in range(0, len(left), 4):
        p, q = np.uintp(first), np.uintp(min(first + 1, last))
        r, s = np.uintp(min(first + 2, last)), np.uintp(min(first + 3, last))
        for c in range(0, columns, 2 * LANES):
            d = min(c + LANES, columns - LANES)
            p0 = p1 = q0 = q1 = r0 = r1 = s0 = s1 = broadcast(0)
            for inner in range(left.shape[1]):
                low, high = load(right, (inner, c)), load(right, (inner, d))
                value = broadcast(left[p, inner])
                p0, p1 = p0 + value * low, p1 + value * high
                value = broadcast(left[q, inner])
                q0, q1 = q0 + value * low, q1 + value * high
                value = broadcast(left[r, inner])
                r0, r1 = r0 + value * low, r1 + value * high
                value = broadcast(left[s, inner])
                s0, s1 = s0 + value * low, s1 + value * high
            for row, low, high in ((p, p0, p1), (q, q0, q1), (r, r0, r1), (s, s0, s1)):
                store(out, (row, c), low)
                store(out, (row, d), high)
