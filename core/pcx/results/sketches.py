"""A few points of every object, so that a report can show the shape of those it does not draw."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_IN_ALL, _MOST, _FEWEST = 750_000, 512, 64


def sketch(clouds: NDArray[Any], objects: int) -> NDArray[np.int8]:
    """(B, few, 3) for a batch of a data set with that many objects, each fitted into ±127.

    They have no points at all where the set is so large that too few would be left for each.
    """
    count = min(_IN_ALL // objects, _MOST)
    if count < _FEWEST:
        return np.zeros((len(clouds), 0, 3), np.int8)
    rows = np.random.default_rng(0).permutation(clouds.shape[1])[:count]
    axes = np.ascontiguousarray(clouds.take(rows, 1).swapaxes(1, 2))  # numpy reduces rows fastest.
    axes -= (axes.min(2, keepdims=True) + axes.max(2, keepdims=True)) / 2
    reach = np.abs(axes).max((1, 2), keepdims=True)
    fitted: NDArray[np.int8] = np.rint(axes * (127 / np.where(reach, reach, 1))).astype(np.int8)
    return fitted.swapaxes(1, 2)
