"""Compiled forms of `formula._scaled_sums`, one for each way that features lie in memory."""

import numpy as np
from numpy.typing import NDArray

from pcx import ops
from pcx.ops import simd


@ops.compiled
def channels_last(
    tiles: NDArray[np.int64], features: NDArray[np.float32], sums: NDArray[np.float32]
) -> None:
    """For (B, N, C). The lanes serve filters."""
    _, count, channels = features.shape
    low, high = np.empty(channels, np.float32), np.empty(channels, np.float32)
    scale = np.empty(channels, np.float32)
    for cloud, start, stop in tiles:
        for c in range(start, stop):
            low[c], high[c] = np.inf, -np.inf
        for i in range(count):
            for c in range(start, stop, simd.LANES):
                value = simd.load(features, (cloud, i, c))
                simd.store(low, (c,), simd.minimum(simd.load(low, (c,)), value))
                simd.store(high, (c,), simd.maximum(simd.load(high, (c,)), value))
        for c in range(start, stop):
            sums[0, cloud, c], sums[1, cloud, c] = low[c], high[c] - low[c]
            scale[c] = 1 / max(high[c] - low[c], 1e-37)
        for i in range(count):
            for c in range(start, stop, simd.LANES):
                above = simd.load(features, (cloud, i, c)) - simd.load(low, (c,))
                s = above * simd.load(scale, (c,))
                simd.add_to(sums, (2, cloud, c), s)
                simd.add_to(sums, (3, cloud, c), s * s)
                simd.add_to(sums, (4, cloud, c), s * simd.log(s))


@ops.compiled
def channels_first(
    tiles: NDArray[np.int64], filters: NDArray[np.float32], sums: NDArray[np.float32]
) -> None:
    """For (B, C, N), as most wrapped networks hold it. The lanes serve points."""
    count = filters.shape[2]
    row = np.empty(count + -count % simd.LANES, np.float32)
    lanes = np.empty((3, simd.LANES), np.float32)
    for cloud, start, stop in tiles:
        for c in range(start, stop):
            for i in range(count):
                row[i] = filters[cloud, c, i]
            row[count:] = row[0]
            least = most = simd.broadcast(row[0])
            for i in range(0, count, simd.LANES):
                value = simd.load(row, (i,))
                least, most = simd.minimum(least, value), simd.maximum(most, value)
            simd.store(lanes, (0, 0), least)
            simd.store(lanes, (1, 0), most)
            low = high = row[0]
            for lane in range(simd.LANES):
                low, high = min(low, lanes[0, lane]), max(high, lanes[1, lane])
            sums[0, cloud, c], sums[1, cloud, c] = low, high - low
            if high == low:
                continue
            row[count:] = low  # The padding then adds nothing.
            scale = simd.broadcast(1 / max(high - low, 1e-37))
            total = squares = logs = simd.broadcast(0)
            for i in range(0, count, simd.LANES):
                s = (simd.load(row, (i,)) - simd.broadcast(low)) * scale
                total, squares, logs = total + s, squares + s * s, logs + s * simd.log(s)
            for kind, vector in enumerate((total, squares, logs)):
                simd.store(lanes, (kind, 0), vector)
                for lane in range(simd.LANES):
                    sums[2 + kind, cloud, c] += lanes[kind, lane]
