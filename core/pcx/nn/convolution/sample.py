"""A small fixed input on which kernels are tried. It uses no random state."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.chunks import gather

POINTS = 29
NEIGHBORS = 20
FEW_NEIGHBORS = 7


def noise(*shape: int, seed: int = 0) -> Tensor:
    """Scattered numbers in [−1, 1]. Unlike a generator's, they are alike in every torch release."""
    steps = torch.arange(1, math.prod(shape) + 1, dtype=torch.float64, device="cpu")
    return (steps * (steps * 0.7548776662 + seed)).sin().view(shape).to(torch.get_default_dtype())


@dataclass(frozen=True)
class Sample:
    """One cloud, in which each point is among its own neighbours, as in every real one."""

    features: Tensor
    points: Tensor
    normals: Tensor
    neighbors: Tensor

    @classmethod
    def of(cls, channels: int, k: int = NEIGHBORS, scale: float = 1.0) -> "Sample":
        neighbors = (torch.arange(POINTS)[:, None] + 3 * torch.arange(k)) % POINTS
        features, points = noise(1, POINTS, channels), noise(1, POINTS, 3, seed=1)
        normals = F.normalize(noise(1, POINTS, 3, seed=3), dim=2)
        return cls(features * scale, points * scale, normals, neighbors)

    def rows(self, kernel: BoundKernel, centers: slice = slice(None)) -> list[Tensor]:
        sources = kernel.sources(kernel.tables(self.features, self.points, self.normals))
        return [
            gather(source, argument.role, self.neighbors, centers)
            for source, argument in zip(sources, kernel.arguments, strict=True)
        ]

    def through(self, kernel: BoundKernel, centers: slice = slice(None)) -> Tensor:
        rows, k = self.rows(kernel, centers), self.neighbors.shape[1]
        with kernel.part.guard(f"failed on x_i and x_j shaped {(len(rows[0]), k, kernel.inputs)}"):
            values: Tensor = kernel(rows, k)
        return values
