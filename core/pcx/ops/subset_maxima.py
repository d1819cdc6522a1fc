"""A max pool over many subsets of one cloud's points."""

import numpy as np
import torch
from torch import Tensor

from pcx.base.compiling import compiled
from pcx.ops.cpu import Floats, Integers, on_cpu_path, run_tiles
from pcx.ops.simd import LANES, load, maximum, store


def subset_maxima(features: Tensor, kept: Tensor) -> Tensor:
    """Take the maximum over each of many subsets of one cloud's points.

    Points that stay or go together are pooled once, so the cost follows the number of patches.

    Args:
        features: Those of the points, shaped (N, C).
        kept: For each of S subsets, a mask of its points, shaped (S, N).

    Returns:
        The maxima, shaped (S, C).

    Examples:
        >>> kept = torch.tensor([[True, False], [True, True]])
        >>> pcx.ops.subset_maxima(torch.tensor([[1.0], [4.0]]), kept).tolist()
        [[1.0], [4.0]]
    """
    if not on_cpu_path(features, features.shape[1]):
        return torch.stack([features[own].amax(0) for own in kept])
    masks = kept.numpy()
    patterns = np.ascontiguousarray(np.packbits(masks, axis=0).T)
    _, first, groups = np.unique(
        patterns.view(f"V{patterns.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    members = np.ascontiguousarray(masks[:, first])
    pooled = torch.full((len(kept), features.shape[1]), -np.inf)
    run_tiles(_pool, 1, features.shape[1], LANES, features, groups, members, pooled)
    return pooled


@compiled
def _pool(
    tiles: Integers, features: Floats, groups: Integers, members: Integers, pooled: Floats
) -> None:
    for _, start, stop in tiles:
        peaks = np.full((members.shape[1], stop - start), -np.inf, np.float32)
        for point in range(len(features)):
            group = groups[point]
            for c in range(0, stop - start, LANES):
                value = load(features, (point, start + c))
                store(peaks, (group, c), maximum(load(peaks, (group, c)), value))
        for subset in range(len(members)):
            for group in np.flatnonzero(members[subset]):
                for c in range(0, stop - start, LANES):
                    value = load(pooled, (subset, start + c))
                    store(pooled, (subset, start + c), maximum(load(peaks, (group, c)), value))
