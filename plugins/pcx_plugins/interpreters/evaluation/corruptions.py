"""The seven corruptions of ModelNet-C (Ren et al. 2022), each at five levels.

Its lengths are for the unit sphere and its counts for 1,024 points. Here both are scaled.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor

import pcx

LEVELS = 5
_MOST_CLUSTERS = 7


class Corrupter:
    """Damages one (N, C) cloud at a level from 1 to 5. An added point takes a real one's fields."""

    def __init__(
        self, cloud: Tensor, fields: Sequence[pcx.Field], level: int, random: Generator
    ) -> None:
        self._cloud, self._fields, self._level, self._random = cloud, fields, level, random
        self._center = cloud[:, :3].mean(0)
        self._offsets = cloud[:, :3] - self._center
        self._radius = float(self._offsets.norm(dim=1).max())

    def scale(self) -> Tensor:
        most = 1.5 + 0.1 * self._level
        factors = self._tensor(self._random.uniform(1 / most, most, 3))
        offsets = self._offsets * factors
        offsets = offsets * self._radius / offsets.norm(dim=1).max().clamp(min=1e-12)

        def as_normals(vectors: Tensor) -> Tensor:
            lengths: Tensor = vectors.norm(dim=1, keepdim=True)
            return torch.nn.functional.normalize(vectors / factors, dim=1) * lengths

        return self._moved(offsets, as_normals)

    def rotate(self) -> Tensor:
        angles = self._random.uniform(-1, 1, 3) * self._level * math.pi / 30
        matrix = self._tensor(Rotation.from_euler("xyz", angles).as_matrix())
        return self._moved(self._offsets @ matrix, lambda vectors: vectors @ matrix)

    def jitter(self) -> Tensor:
        noise = self._tensor(self._random.normal(0, 0.01 * self._level, self._offsets.shape))
        return self._moved(self._offsets + noise * self._radius, lambda vectors: vectors)

    def drop_global(self) -> Tensor:
        kept = max(1, round(len(self._cloud) * (1 - (self._level + 1) / 8)))
        rows = np.sort(self._random.permutation(len(self._cloud))[:kept])
        return self._cloud[rows.tolist()]

    def drop_local(self) -> Tensor:
        cloud = self._cloud
        for size in self._clusters():
            seed = cloud[int(self._random.integers(len(cloud))), :3]
            cloud = cloud[
                (cloud[:, :3] - seed).norm(dim=1).argsort(stable=True)[size:].sort().values
            ]
        return cloud

    def add_global(self) -> Tensor:
        count = self._count(10)
        directions = self._random.normal(size=(count, 3))
        lengths = self._random.random((count, 1)) ** (1 / 3) / np.linalg.norm(
            directions, axis=1, keepdims=True
        )
        added = self._cloud[self._random.integers(len(self._cloud), size=count).tolist()]
        added[:, :3] = self._center + self._tensor(directions * lengths) * self._radius
        return torch.cat([self._cloud, added])

    def add_local(self) -> Tensor:
        sizes = self._clusters()
        seeds = self._random.integers(len(self._cloud), size=len(sizes)).repeat(sizes)
        spreads = self._random.uniform(0.075, 0.125, len(sizes)).repeat(sizes)[:, None]
        added = self._cloud[seeds.tolist()]
        added[:, :3] += (
            self._tensor(self._random.normal(size=(len(seeds), 3)) * spreads) * self._radius
        )
        beyond = ((added[:, :3] - self._center).norm(dim=1, keepdim=True) / self._radius).clamp(
            min=1
        )
        added[:, :3] = self._center + (added[:, :3] - self._center) / beyond**2
        return torch.cat([self._cloud, added])

    def _count(self, at_first_level: int) -> int:
        return max(1, round(at_first_level * self._level * len(self._cloud) / 1024))

    def _clusters(self) -> list[int]:
        count = self._random.integers(1, _MOST_CLUSTERS + 1)
        return list(self._random.multinomial(self._count(100), np.ones(count) / count).tolist())

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self._cloud.device)

    def _moved(self, offsets: Tensor, turn: Callable[[Tensor], Tensor]) -> Tensor:
        return pcx.turned_inputs(self._cloud, self._fields, self._center + offsets, turn)


CORRUPTIONS = ("scale", "rotate", "jitter", "drop_global", "drop_local", "add_global", "add_local")
