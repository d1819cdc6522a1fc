"""Exact k nearest neighbours within each cloud, without a points × points matrix."""

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pcx.base.compiling import compiled
from pcx.base.errors import PcxError
from pcx.ops.cpu import Floats, Integers, on_cpu_path, run_tiles
from pcx.ops.simd import LANES, broadcast, lanes_not_above, load, maximum, minimum, store

_QUERIES = 2 * LANES
_DISTANCES_AT_ONCE = 1 << 26


def nearest_neighbors(features: Tensor, k: int, centers: int | None = None) -> Tensor:
    """Find each point's exact k nearest neighbours within its cloud, itself included.

    Args:
        features: The space to search in, shaped (B, N, C).
        k: How many neighbours each point gets.
        centers: If given, only that many first points of each cloud get theirs.

    Returns:
        The neighbours' rows in any order, shaped (B, centers or N, k).

    Examples:
        >>> line = torch.tensor([[[0.0], [1.0], [5.0]]])
        >>> pcx.ops.nearest_neighbors(line, 2).sort().values.tolist()
        [[[0, 1], [0, 1], [1, 2]]]
    """
    clouds, count, _ = features.shape
    centers = min(centers or count, count)
    if not 0 < k <= count:
        raise PcxError(
            f"A cloud of {count} points has no {k} neighbours. Use more points or a smaller k."
        )
    if not on_cpu_path(features):
        return _search_with_torch(features.detach(), k, centers)
    found = torch.empty(clouds, centers, k, dtype=torch.int64)
    run_tiles(_search, clouds, centers, _QUERIES, features, found)
    return found


def gather_neighbors(features: Tensor, neighbors: Tensor) -> Tensor:
    """Look up the features of each point's neighbours.

    Args:
        features: Those of the points, shaped (B, N, C).
        neighbors: The neighbours' rows, shaped (B, M, k).

    Returns:
        Their features, shaped (B, M, k, C).

    Examples:
        >>> points = torch.rand(2, 64, 3)
        >>> pcx.ops.gather_neighbors(points, pcx.ops.nearest_neighbors(points, 5)).shape
        torch.Size([2, 64, 5, 3])
    """
    rows = batch_rows(neighbors, features.shape[1])
    return features.flatten(0, 1).index_select(0, rows.flatten()).view(*neighbors.shape, -1)


def batch_rows(neighbors: Tensor, count: int) -> Tensor:
    """Rows within clouds of `count` points → rows within the flattened batch."""
    return neighbors + count * torch.arange(len(neighbors), device=neighbors.device)[:, None, None]


def _search_with_torch(features: Tensor, k: int, centers: int) -> Tensor:
    clouds, count, _ = features.shape
    centered = features - features.mean(1, keepdim=True)  # or the products below would cancel
    squares = centered.square().sum(-1).unsqueeze(1)
    size = max(1, _DISTANCES_AT_ONCE // (clouds * count))
    found = [
        torch.baddbmm(squares, queries, centered.mT, alpha=-2).topk(k, largest=False, sorted=False)
        for queries in centered[:, :centers].split(size, dim=1)
    ]
    return torch.cat([nearest.indices for nearest in found], dim=1)


@compiled
def _search(tiles: Integers, features: Floats, found: Integers) -> None:
    """Each vector lane serves one query, so selecting needs no branch that depends on the data."""
    _, count, channels = features.shape
    k = found.shape[2]
    queries = np.empty((channels, _QUERIES), np.float32)
    distances = np.empty((2, count, LANES), np.float32)
    smallest = np.empty((k, LANES), np.float32)
    pending = np.empty(count, np.int64)
    candidates = np.empty((count, LANES), np.int64)
    for cloud, start, stop in tiles:
        points = features[cloud]
        for first in range(start, stop, _QUERIES):
            for lane in range(_QUERIES):
                for channel in range(channels):
                    queries[channel, lane] = points[min(first + lane, count - 1), channel]
            _squared_distances(queries, points, distances)
            for half in range(2):
                block = distances[half]
                _bound_kth(block, smallest)
                sizes = _collect(block, smallest, pending, candidates)
                row = first + half * LANES
                _choose(
                    block, candidates, sizes, smallest, found[cloud, row : min(row + LANES, stop)]
                )


@compiled
def _squared_distances(queries: Floats, points: Floats, distances: Floats) -> None:
    """Four points by two vectors of queries at a time, so that the sums stay in registers."""
    last = len(points) - 1
    for p in range(0, len(points), 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        p0 = p1 = q0 = q1 = r0 = r1 = s0 = s1 = broadcast(0)
        for channel in range(points.shape[1]):
            low, high = load(queries, (channel, 0)), load(queries, (channel, LANES))
            value = broadcast(points[np.uintp(p), channel])
            p0, p1 = p0 + (low - value) * (low - value), p1 + (high - value) * (high - value)
            value = broadcast(points[np.uintp(q), channel])
            q0, q1 = q0 + (low - value) * (low - value), q1 + (high - value) * (high - value)
            value = broadcast(points[np.uintp(r), channel])
            r0, r1 = r0 + (low - value) * (low - value), r1 + (high - value) * (high - value)
            value = broadcast(points[np.uintp(s), channel])
            s0, s1 = s0 + (low - value) * (low - value), s1 + (high - value) * (high - value)
        for point, low, high in ((p, p0, p1), (q, q0, q1), (r, r0, r1), (s, s0, s1)):
            store(distances, (0, point, 0), low)
            store(distances, (1, point, 0), high)


@compiled
def _insert(smallest: Floats, value: Floats) -> None:
    """Keep each lane's k smallest values in order. A NaN is passed over."""
    value = minimum(value, broadcast(np.inf))
    for rank in range(len(smallest)):
        held = load(smallest, (rank, 0))
        store(smallest, (rank, 0), minimum(value, held))
        value = maximum(value, held)


@compiled
def _clear(smallest: Floats) -> None:
    for rank in range(len(smallest)):
        store(smallest, (rank, 0), broadcast(np.inf))


@compiled
def _bound_kth(distances: Floats, smallest: Floats) -> None:
    """The k-th smallest of the minima of 3k groups is a tight upper bound on the k-th distance."""
    groups = min(3 * len(smallest), len(distances))
    _clear(smallest)
    for group in range(groups):
        least = broadcast(np.inf)
        for point in range(group, len(distances), groups):
            least = minimum(load(distances, (point, 0)), least)
        _insert(smallest, least)


@compiled
def _collect(
    distances: Floats, smallest: Floats, pending: Integers, candidates: Integers
) -> Integers:
    """List each lane's points within its bound in `candidates`, and return how many there are."""
    bound = load(smallest, (len(smallest) - 1, 0))
    sizes = np.zeros(LANES, np.int64)
    waiting = 0
    for point in range(len(distances)):
        lanes = lanes_not_above(load(distances, (point, 0)), bound)
        pending[waiting] = point << LANES | lanes
        waiting += lanes != 0
    while waiting:  # Each round serves the lowest lane of every point that still has one.
        served, waiting = waiting, 0
        for position in range(served):
            entry = pending[position]
            lane = trailing_zeros(entry)
            candidates[sizes[lane], lane] = entry >> LANES
            sizes[lane] += 1
            pending[waiting] = entry = entry & (entry - 1)
            waiting += entry & ((1 << LANES) - 1) != 0
    return sizes


@compiled
def _choose(
    distances: Floats, candidates: Integers, sizes: Integers, smallest: Floats, found: Integers
) -> None:
    """Find each lane's k-th distance among its candidates, and keep the points up to it."""
    k = len(smallest)
    values = np.empty((1, LANES), np.float32)
    most = 0
    for size in sizes:
        most = max(most, size)
    _clear(smallest)
    for slot in range(most):
        for lane in range(LANES):
            values[0, lane] = np.inf
            if slot < sizes[lane]:
                values[0, lane] = distances[candidates[slot, lane], lane]
        _insert(smallest, load(values, (0, 0)))
    for lane in range(len(found)):
        kth, kept = smallest[k - 1, lane], 0
        for slot in range(sizes[lane]):  # At most k - 1 lie strictly inside.
            found[lane, kept] = point = candidates[slot, lane]
            kept += distances[point, lane] < kth
        for slot in range(sizes[lane]):
            point = candidates[slot, lane]
            if kept < k and not (distances[point, lane] < kth or distances[point, lane] > kth):
                found[lane, kept] = point
                kept += 1
