"""Finds clouds of the same shape by their points alone, whatever their order and their sampling."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcx import ops

COPY, SAME_SHAPE = 0.75, 1.15
"""Bounds on `likeness`. Two samples of one surface give about 1, or less if they share points."""
_WAVES = 48


def signature(points: Tensor) -> Tensor:
    """(B, N, 3) → (B, S): a few Fourier coefficients of each cloud, centred and scaled."""
    waves = 3 * torch.randn(3, _WAVES, generator=torch.Generator().manual_seed(0)).to(points)
    centered = points - points.mean(1, keepdim=True)
    size = centered.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-12) * math.sqrt(3)
    phases = centered / size @ waves
    return torch.cat([phases.cos().mean(1), phases.sin().mean(1)], dim=1)


def likeness(one: Tensor, other: Tensor) -> NDArray[np.floating]:
    """The squared gaps between two clouds, relative to those between each one's own neighbours."""
    across = ops.chamfer(one, other)
    within = sum(_spacing(own) for own in (one, other))
    return (across / (within + 1e-20)).numpy(force=True)


def _spacing(points: Tensor) -> Tensor:
    neighbors = ops.gather_neighbors(points, ops.nearest_neighbors(points, min(2, points.shape[1])))
    return (neighbors - points[:, :, None]).square().sum(3).amax(2).mean(1)
