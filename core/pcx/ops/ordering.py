"""Rough spatial orders of a cloud's rows. Only speed depends on them, never a result."""

import numpy as np

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers

_CELLS = 8


@compiled
def along_axis(points: Floats, axis: int) -> Integers:
    return _counting_sort(_bins(points[:, axis], len(points)), len(points))


@compiled
def by_cell(points: Floats) -> Integers:
    """Order points so that neighbours mostly follow each other, along a Z-curve through 8³ cells.

    Args:
        points: A float32 NumPy array, shaped (N, 3).

    Returns:
        The points' rows in that order.

    Examples:
        >>> pcx.ops.by_cell(np.array([[1, 1, 1], [0, 0, 0]], np.float32)).tolist()
        [1, 0]
    """
    keys = np.zeros(len(points), np.int64)
    for axis in range(3):
        for row, cell in enumerate(_bins(points[:, axis], _CELLS)):
            keys[row] |= (cell & 1 | (cell & 2) << 2 | (cell & 4) << 4) << (2 - axis)
    return _counting_sort(keys, _CELLS**3)


@compiled
def _bins(values: Floats, count: int) -> Integers:
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for value in values:
        low, high = min(low, value), max(high, value)
    bins, scale = np.empty(len(values), np.int64), np.float32(count - 0.5) / (high - low)
    for row in range(len(values)):
        place = (values[row] - low) * scale
        bins[row] = int(place) if 0 <= place < count else 0
    return bins


@compiled
def _counting_sort(keys: Integers, count: int) -> Integers:
    starts, order = np.zeros(count + 1, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(count):
        starts[key + 1] += starts[key]
    for row, key in enumerate(keys):
        order[starts[key]] = row
        starts[key] += 1
    return order
