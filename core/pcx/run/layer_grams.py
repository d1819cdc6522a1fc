"""A little about each layer, kept with every run, so that two results can be compared by CKA."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.contracts.interpreter import Positions, Run, Trace

_FEWEST, _GROUPS, _IN_A_GROUP, _ROWS = 8, 16, 4, 64


def gram_objects(run: Run) -> Positions:
    """The same for any model. They come in groups, so that few batches must give their layers."""
    count = len(run.data)
    if count < _FEWEST or "features" not in run.model.offers:
        return np.zeros(0, np.int64)
    starts = np.linspace(0, (count - 1) // _IN_A_GROUP, _GROUPS).round().astype(int) * _IN_A_GROUP
    objects = np.unique(starts[:, None] + np.arange(_IN_A_GROUP))
    return objects[objects < count]


def layer_means(trace: Trace, objects: Positions) -> dict[str, Any]:
    """Over a few of each layer's rows, for those of the objects that are in the batch."""
    rows = trace.batch.rows_of(objects).tolist()
    return {
        name: layer.rows[:, :: max(1, layer.rows.shape[1] // _ROWS)].mean(1)[rows]
        for name, layer in trace.layers.items()
    }


def grams(columns: Mapping[str, NDArray[Any]], objects: int) -> dict[str, NDArray[np.float32]]:
    """Each layer's products between the objects' centred means, at a scale of 1."""
    found = {}
    for name, means in columns.items():
        if len(means) == objects and np.isfinite(means).all():
            centered = means - means.mean(0, dtype=np.float64)
            gram = centered @ centered.T
            found[name] = (gram / (gram.max() or 1)).astype(np.float32)
    return found
