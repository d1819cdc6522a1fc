"""One class for each point of a scene, from all the blocks that hold it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx


def voted(
    scene: pcx.Scene, classes: NDArray[Any], confidence: NDArray[Any], distinct: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """The class with the most confidence in sum, and that sum over the number of votes.

    The arguments are those of the scene's blocks. A point in no block gets −1 and NaN.
    """
    count, is_vote = len(scene.points), np.arange(classes.shape[1]) < distinct[:, None]
    winners, best = np.full(count, -1, classes.dtype), np.zeros(count, np.float32)
    votes = np.zeros(count, np.float32)
    for label in np.flatnonzero(np.bincount(classes.ravel())):
        own = is_vote & (classes == label)
        rows, sums = scene.rows[own], np.zeros(count, np.float32)
        np.add.at(sums, rows, confidence[own].astype(np.float32))
        np.add.at(votes, rows, np.float32(1))
        wins = rows[sums[rows] > best[rows]]
        winners[wins], best[wins] = label, sums[wins]
    with np.errstate(invalid="ignore"):
        return winners, np.divide(best, votes, out=best)
