"""Where the points of a downsampled layer lie: among the tensors that hold input points."""

from typing import Any

import torch
from torch import Tensor

_ROWS_CHECKED = 8


def may_hold_points(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 3 and 3 in value.shape[1:]


def sampled_points(tensor: Tensor, points: Tensor) -> Tensor | None:
    """`tensor` as (B, S, 3), if it holds some of the (B, N, 3) points or all in another order."""
    rows = tensor.detach() if tensor.shape[2] == 3 else tensor.detach().mT
    if len(rows) != len(points) or rows.shape[1] < 2 or not rows.is_floating_point():
        return None
    points = points.detach().to(rows.dtype)
    some = rows[:, :: max(1, rows.shape[1] // _ROWS_CHECKED), None]
    if not (some == points[:, None]).all(3).any(2).all() or torch.equal(rows, points):
        return None
    return rows
