"""Accuracy and intersection over union. A true class of −1 marks a point that is ignored."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcx import ops

BOUNDARY_NEIGHBORS = 8


def confusion(true: NDArray[Any], predicted: NDArray[Any], classes: int) -> NDArray[np.int64]:
    """(true, predicted): how many points."""
    known = (true >= 0) & (predicted >= 0)
    pairs = true[known].astype(np.int32) * classes + predicted[known]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def overlaps(counts: NDArray[Any]) -> NDArray[np.int64]:
    """(3, classes) from a `confusion`: the points that are right, truly there, and predicted."""
    return np.stack([counts.diagonal(), counts.sum(1), counts.sum(0)])


def iou(tally: NDArray[Any]) -> NDArray[np.float64]:
    """From (..., 3, classes) `overlaps`. NaN for a class that is neither there nor predicted."""
    right, true, predicted = np.moveaxis(tally, -2, 0)
    with np.errstate(invalid="ignore"):
        return np.asarray(right / (true + predicted - right))


def instance_ious(tallies: NDArray[Any], own_parts: NDArray[np.bool_]) -> NDArray[np.float64]:
    """ShapeNet-Part's: each object's mean over its category's parts, (objects, classes).

    A part that is rightly absent counts as 1. An object without labels gets NaN.
    """
    with np.errstate(invalid="ignore"):
        means = (np.nan_to_num(iou(tallies), nan=1) * own_parts).sum(1) / own_parts.sum(1)
    return np.where(tallies[:, 1].any(1), means, np.nan)


def near_boundaries(points: Tensor, true: Tensor) -> Tensor:
    """(N,): whether one of a point's nearest neighbours truly has another class."""
    count = min(BOUNDARY_NEIGHBORS + 1, len(points))
    around = true[ops.nearest_neighbors(points[None].contiguous(), count)[0]]
    return torch.any((around != true[:, None]) & (around >= 0), dim=1) & (true >= 0)
