"""Each point's exact nearest neighbour in another cloud."""

import numpy as np
import torch
from torch import Tensor

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers, on_cpu_path, run_tiles
from pcx.ops.ordering import along_axis
from pcx.ops.simd import (
    LANES,
    broadcast,
    if_greater,
    lanes_not_above,
    load,
    maximum,
    minimum,
    store,
)

_QUERIES = 2 * LANES
_RUN = 32
_MOST_ROWS = 1 << 24  # Rows travel in float32 lanes.
_DISTANCES_AT_ONCE = 1 << 26


def nearest_rows(queries: Tensor, points: Tensor) -> Tensor:
    """Find each point's exact nearest neighbour in another cloud.

    Args:
        queries: The points to search for, shaped (B, M, 3).
        points: The clouds to search in, shaped (B, N, 3).

    Returns:
        The rows of the nearest points, shaped (B, M).

    Examples:
        >>> pcx.ops.nearest_rows(torch.tensor([[[0.0, 0, 0.9]]]), torch.eye(3)[None])
        tensor([[2]])
    """
    clouds, count, _ = queries.shape
    if on_cpu_path(queries) and on_cpu_path(points) and points.shape[1] <= _MOST_ROWS:
        found = torch.empty(clouds, count, dtype=torch.int64)
        run_tiles(_search, clouds, count, _QUERIES, queries, points, found)
        return found
    center = points.detach().mean(1, keepdim=True)  # or the products in `cdist` would cancel
    size = max(1, _DISTANCES_AT_ONCE // points[..., 0].numel())
    pieces = (queries.detach() - center).split(size, dim=1)
    return torch.cat([torch.cdist(some, points.detach() - center).argmin(2) for some in pieces], 1)


@compiled
def _search(tiles: Integers, queries: Floats, points: Floats, found: Integers) -> None:
    """Both clouds are ordered along one axis, so a few neighbouring queries need only a slab."""
    block, rows = np.empty((3, _QUERIES), np.float32), np.empty((1, _QUERIES), np.float32)
    for cloud, start, stop in tiles:
        axis = _widest_axis(points[cloud])
        asked, order = along_axis(queries[cloud], axis), along_axis(points[cloud], axis)
        line = np.empty((len(order), 4), np.float32)
        for position, row in enumerate(order):
            for a in range(3):
                line[position, a] = points[cloud, row, (axis + a) % 3]
            line[position, 3] = row
        reach, run = _reach(line), 0
        for first in range(start, stop, _QUERIES):
            for lane in range(_QUERIES):
                row = asked[min(first + lane, stop - 1)]
                for a in range(3):
                    block[a, lane] = queries[cloud, row, (axis + a) % 3]
            while run < len(reach) - 1 and reach[run, 1] < block[0, LANES]:
                run += 1
            _sweep(block, line, reach, run, rows)
            for lane in range(min(_QUERIES, stop - first)):
                found[cloud, asked[first + lane]] = rows[0, lane]


@compiled
def _widest_axis(points: Floats) -> int:
    sample = points[:: 1 + len(points) // 64]
    return int(np.array([sample[:, axis].var() for axis in range(3)]).argmax())


@compiled
def _reach(line: Floats) -> Floats:
    """For each run of points: the least coordinate from it on, and the greatest up to it."""
    reach = np.empty((-(-len(line) // _RUN), 2), np.float32)
    least, greatest = np.float32(np.inf), np.float32(-np.inf)
    for ahead in range(len(line)):
        back = len(line) - 1 - ahead
        reach[back // _RUN, 0] = least = min(least, line[back, 0])
        reach[ahead // _RUN, 1] = greatest = max(greatest, line[ahead, 0])
    return reach


@compiled
def _sweep(block: Floats, line: Floats, reach: Floats, middle: int, rows: Floats) -> None:
    """Scan runs outwards until the gap along the axis alone exceeds every query's best distance."""
    x0, y0, z0 = load(block, (0, 0)), load(block, (1, 0)), load(block, (2, 0))
    x1, y1, z1 = load(block, (0, LANES)), load(block, (1, LANES)), load(block, (2, LANES))
    best0 = best1 = broadcast(np.inf)
    row0 = row1 = zero = broadcast(0)
    for turn in range(2 * len(reach)):
        behind = turn % 2
        run = middle - (turn + 1) // 2 if behind else middle + turn // 2
        if not 0 <= run < len(reach):
            continue
        edge, sign = broadcast(reach[run, behind]), broadcast(1 - 2 * behind)
        gap0, gap1 = maximum((edge - x0) * sign, zero), maximum((edge - x1) * sign, zero)
        if not (lanes_not_above(gap0 * gap0, best0) | lanes_not_above(gap1 * gap1, best1)):
            continue
        for p in range(np.uintp(run * _RUN), np.uintp(min(run * _RUN + _RUN, len(line)))):
            x, y, z = broadcast(line[p, 0]), broadcast(line[p, 1]), broadcast(line[p, 2])
            d0 = (x0 - x) * (x0 - x) + (y0 - y) * (y0 - y) + (z0 - z) * (z0 - z)
            d1 = (x1 - x) * (x1 - x) + (y1 - y) * (y1 - y) + (z1 - z) * (z1 - z)
            row = broadcast(line[p, 3])
            row0, row1 = if_greater(best0, d0, row, row0), if_greater(best1, d1, row, row1)
            best0, best1 = minimum(d0, best0), minimum(d1, best1)
    store(rows, (0, 0), row0)
    store(rows, (0, LANES), row1)
