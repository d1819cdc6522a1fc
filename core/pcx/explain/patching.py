"""Cuts a cloud into compact patches with equally many points."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.explain.explanation import SampleOptions
from pcx.explain.target import Target


class PatchOptions(SampleOptions):
    patches: int = Field(default=32, ge=2, le=1024)
    """How many patches a cloud is cut into."""


def patches(points: Tensor, count: int) -> Tensor:
    """Each of the (N, 3) points' patch, by cutting the widest axis again and again.

    Equal sizes make the patches' effects comparable, and let clouds that have lost equally many
    patches share a pass. A cloud of fewer than `count` points gets a patch for each.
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
    """The patches of one (N, C) cloud. The target's region belongs to none, and gets −1."""
    if target.region is None:
        return patches(cloud[:, :3], count)
    if not (outside := ~target.region[0]).any():
        raise PcxError(
            "The region is the whole cloud, and its points are never removed. Choose a smaller "
            "one, such as --region point:0 or --region sphere:X,Y,Z,R."
        )
    labels = torch.full_like(outside, -1, dtype=torch.int64)
    return labels.masked_scatter(outside, patches(cloud[outside, :3], count))
