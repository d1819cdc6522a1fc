"""A cubic lattice, and the Gaussian kernel density of points on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import ops

Grid = NDArray[np.float64]

_REACH = 4.0  # bandwidths, where the kernel has fallen to 0.03% of its peak


@dataclass(frozen=True)
class Lattice:
    low: float
    high: float
    size: int

    @property
    def step(self) -> float:
        return (self.high - self.low) / (self.size - 1)

    def nodes(self) -> NDArray[np.float32]:
        """(size, size, size, 3)."""
        ticks = np.linspace(self.low, self.high, self.size, dtype=np.float32)
        return np.stack(np.meshgrid(ticks, ticks, ticks, indexing="ij"), axis=-1)

    def density(self, batches: Iterable[NDArray[Any]], bandwidth: float) -> Grid:
        """Each point adds its kernel to the nodes around it.

        Binning first would be wrong: the paper's bandwidth is half the lattice's step.
        """
        grid, count = np.zeros((self.size,) * 3), 0
        for points in batches:
            places = (points.reshape(-1, 3).astype(np.float64) - self.low) / self.step
            ops.run_tiles(_add_kernels, 1, self.size, 1, places, bandwidth / self.step, grid)
            count += len(places)
        return grid / (count * (math.sqrt(2 * math.pi) * bandwidth) ** 3)


@ops.compiled
def _add_kernels(tiles: NDArray[np.int64], places: Grid, width: float, grid: Grid) -> None:
    """In lattice steps. A tile is a slab along x, so no two threads write to one node."""
    size, reach = len(grid), _REACH * width
    weights, spans = np.empty((3, size)), np.empty((3, 2), np.uint64)
    for _, start, stop in tiles:
        for place in places:
            for axis in range(3):
                low, high = (0, size) if axis else (start, stop)
                first = math.ceil(min(max(place[axis] - reach, low), high))
                last = math.ceil(min(max(place[axis] + reach, low), high))
                spans[axis, 0], spans[axis, 1] = first, last
                if first == last:
                    break
                for node in range(first, last):
                    weights[axis, node] = math.exp(-0.5 * ((node - place[axis]) / width) ** 2)
            else:
                for i in range(spans[0, 0], spans[0, 1]):
                    for j in range(spans[1, 0], spans[1, 1]):
                        weight = weights[0, i] * weights[1, j]
                        for k in range(spans[2, 0], spans[2, 1]):
                            grid[i, j, k] += weight * weights[2, k]
