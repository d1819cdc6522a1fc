"""The costly step of HDBSCAN: the minimum spanning tree under mutual reachability."""

import numpy as np
import torch
from numpy.typing import NDArray

from pcx import ops

Floats = NDArray[np.float32]

LANES = ops.simd.LANES
load, store, broadcast = ops.simd.load, ops.simd.store, ops.simd.broadcast
minimum, maximum, if_greater = ops.simd.minimum, ops.simd.maximum, ops.simd.if_greater

_ROW, _CORE, _BEST, _PARENT, _CODE = range(5)


def spanning_tree(codes: Floats, neighbors: int) -> NDArray[np.float64]:
    """Edges (from, to, length), shortest first.

    Two codes are as far apart as the largest of their distance and each one's distance to its
    `neighbors`-th nearest other code.
    """
    points = torch.from_numpy(codes)
    nearest = ops.nearest_neighbors(points[None], neighbors + 1)[0]
    core = torch.stack([(points[rows] - points).square().sum(1) for rows in nearest.T]).amax(0)
    table = np.full((-(-len(codes) // LANES) * LANES, _CODE + codes.shape[1]), np.inf, np.float32)
    filled = table[: len(codes)]
    filled[:, _ROW], filled[:, _CORE], filled[:, _CODE:] = np.arange(len(codes)), core, codes
    edges = _prim(table.reshape(-1, LANES, table.shape[1]).swapaxes(1, 2).copy(), len(codes))
    return edges[edges[:, 2].argsort(kind="stable")]


@ops.compiled
def _prim(table: Floats, count: int) -> NDArray[np.float64]:
    """`table` is (blocks, fields, lanes). Codes not yet in the tree are kept at its front."""
    edges, lanes = np.empty((count - 1, 3)), np.empty((2, LANES), np.float32)
    block = lane = 0
    for left in range(count - 1, 0, -1):
        newest = table[block, :, lane].copy()
        table[block, :, lane] = table[left // LANES, :, left % LANES]
        table[left // LANES, :, left % LANES] = np.inf
        row, core = broadcast(newest[_ROW]), broadcast(newest[_CORE])
        least, where = broadcast(np.inf), broadcast(0)
        for b in range(-(-left // LANES)):
            distance = broadcast(0)
            for field in range(np.uintp(_CODE), np.uintp(len(newest))):
                offset = load(table, (b, field, 0)) - broadcast(newest[field])
                distance += offset * offset
            reach = maximum(maximum(distance, core), load(table, (b, _CORE, 0)))
            best, parent = load(table, (b, _BEST, 0)), load(table, (b, _PARENT, 0))
            store(table, (b, _PARENT, 0), if_greater(best, reach, row, parent))
            best = minimum(reach, best)
            store(table, (b, _BEST, 0), best)
            least, where = minimum(best, least), if_greater(least, best, broadcast(b), where)
        store(lanes, (0, 0), least)
        store(lanes, (1, 0), where)
        lane = int(lanes[0].argmin())
        block = int(lanes[1, lane])
        joined = table[block, :, lane]
        edges[left - 1] = joined[_PARENT], joined[_ROW], np.sqrt(joined[_BEST])
    return edges
