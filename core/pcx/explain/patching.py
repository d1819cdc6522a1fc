"""Cuts a cloud into compact patches with equally many points."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.explain.explanation import SampleOptions
from pcx.explain.target import Target


class PatchOptions(SampleOptions):
    """The options of a costly explanation that removes patches of points.

    Examples:
        >>> pcx.explain.PatchOptions().patches
        32
    """

    patches: int = Field(default=32, ge=2, le=1024)
    """How many patches a cloud is cut into."""


def patches(points: Tensor, count: int) -> Tensor:
    """Cut a cloud into compact patches, by halving its widest axis again and again.

    The patches have equally many points. That makes their effects comparable, and lets clouds that
    have lost equally many patches share a pass.

    Args:
        points: The cloud, shaped (N, 3).
        count: How many patches to make. A cloud of fewer points gets a patch for each.

    Returns:
        The number of each point's patch, shaped (N,).

    Examples:
        >>> pcx.explain.patches(torch.arange(12.0).view(4, 3), 2)
        tensor([0, 0, 1, 1])
    """
    coordinates = points.numpy(force=True).astype(np.float64)
    labels = np.empty(len(coordinates), np.int64)
    pending = [(np.arange(len(coordinates)), range(min(count, len(coordinates))))]
    while pending:
        rows, numbers = pending.pop()
        if len(numbers) == 1:
            labels[rows] = numbers[0]
            continue
        inside = coordinates[rows]
        # The other axes settle ties, as on a flat face, so the order of the input does not.
        rows = rows[np.lexsort(inside.T[inside.var(0).argsort()])]
        half = len(numbers) // 2
        cut = len(rows) * half // len(numbers)
        pending += [(rows[:cut], numbers[:half]), (rows[cut:], numbers[half:])]
    return torch.from_numpy(labels).to(points.device)


def removable_patches(cloud: Tensor, count: int, target: Target) -> Tensor:
    """Cut a cloud into patches as `patches` does, but spare the target's region.

    Args:
        cloud: One object's inputs, shaped (N, C).
        count: How many patches to make.
        target: That object's target.

    Returns:
        The number of each point's patch. The region's points get −1.

    Examples:
        >>> region = torch.tensor([[True, False, False]])
        >>> target = pcx.explain.Target(signal="segmentation", region=region)
        >>> pcx.explain.removable_patches(torch.arange(9.0).view(3, 3), 2, target)
        tensor([-1,  0,  1])
    """
    if target.region is None:
        return patches(cloud[:, :3], count)
    if not (outside := ~target.region[0]).any():
        raise PcxError(
            "The region is the whole cloud, and its points are never removed. Choose a smaller "
            "one, such as --region point:0 or --region sphere:X,Y,Z,R."
        )
    labels = torch.full_like(outside, -1, dtype=torch.int64)
    return labels.masked_scatter(outside, patches(cloud[outside, :3], count))
