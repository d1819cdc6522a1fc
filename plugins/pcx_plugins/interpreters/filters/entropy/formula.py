"""The statistics of each filter's feature map."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pcx import ops
from pcx_plugins.interpreters.filters.entropy import loops


class FilterStatistics(NamedTuple):
    """Each is (B, C): one value for each object and filter."""

    entropy: Tensor
    mean: Tensor
    deviation: Tensor
    dead: Tensor
    """Whether the filter is constant over the object's points."""


def default_gamma(points: int) -> float:
    """The paper's γ = 1/ln n, under which a uniform map has entropy 1."""
    return 1 / math.log(points) if points > 1 else 0.0


def filter_statistics(features: Tensor, gamma: float | None = None) -> FilterStatistics:
    """Eqs. 6–8 for (B, N, C) features. A constant filter gives 0/0: its entropy is 0."""
    count = features.shape[1]
    low, span, total, squares, logs = _scaled_sums(features)
    # With P = s / Σ s (eq. 7), −Σ P ln P = ln Σ s − Σ s ln s / Σ s (eq. 8).
    entropy = (total.log() - logs / total).masked_fill(span == 0, 0)
    mean = total / count
    deviation = (squares / count - mean.square()).clamp(min=0).sqrt()
    gamma = default_gamma(count) if gamma is None else gamma
    return FilterStatistics(gamma * entropy, low + span * mean, span * deviation, span == 0)


def _scaled_sums(features: Tensor) -> Tensor:
    """The minimum, the range, Σ s, Σ s² and Σ s ln s, with s scaled to [0, 1] (eq. 6)."""
    clouds, _, channels = features.shape
    if features.mT.is_contiguous() and ops.on_cpu_path(features):
        sums = torch.zeros(5, clouds, channels)
        ops.run_tiles(loops.channels_first, clouds, channels, 1, features.mT, sums)
        return sums
    if ops.on_cpu_path(features, channels):
        sums = torch.zeros(5, clouds, channels)
        ops.run_tiles(loops.channels_last, clouds, channels, ops.simd.LANES, features, sums)
        return sums
    low = features.amin(1)
    span = features.amax(1) - low
    s = (features - low[:, None]) / span.masked_fill(span == 0, 1)[:, None]
    return torch.stack([low, span, s.sum(1), s.square().sum(1), s.xlogy(s).sum(1)])
