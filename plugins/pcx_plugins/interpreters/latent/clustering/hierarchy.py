"""HDBSCAN with leaf selection (Campello et al. 2013), for any number of clusters from one tree."""

import numpy as np
from numpy.typing import NDArray

from pcx import ops
from pcx_plugins.interpreters.latent.clustering.spanning_tree import Floats, spanning_tree

Integers = NDArray[np.int64]

NOISE = -1


class Hierarchy:
    """Single linkage. Nodes below n are codes, and node n + i is the i-th merge.

    HDBSCAN counts a merge as a split into clusters if both sides reach the minimum cluster size.
    Its k leaves therefore come from the k − 1 merges whose smaller side is largest.
    """

    def __init__(self, codes: Floats, neighbors: int) -> None:
        edges = spanning_tree(codes, min(neighbors, len(codes) - 1))
        self._children, sizes = _merges(edges[:, :2].astype(np.int64))
        smaller = sizes[self._children].min(1) * (edges[:, 2] > 0)
        self._strongest = np.lexsort((-edges[:, 2], -smaller))
        self._smaller = smaller[self._strongest]

    def count(self, smallest: int) -> int:
        """The number of leaves at this minimum cluster size."""
        return 1 + int(np.count_nonzero(self._smaller >= smallest))

    def smallest(self, clusters: int) -> int:
        """The largest minimum cluster size that gives so many leaves."""
        return int(self._smaller[clusters - 2])

    def labels(self, clusters: int) -> Integers:
        """Each code's cluster, the largest first, or `NOISE`. With one leaf, all are noise."""
        splits = np.zeros(len(self._children), np.bool_)
        splits[self._strongest[: clusters - 1]] = True
        labels = _leaves(self._children, splits)
        ranks = np.argsort(-np.bincount(labels[labels != NOISE]), kind="stable").argsort()
        return np.append(ranks, NOISE)[labels]


@ops.compiled
def _merges(edges: Integers) -> tuple[Integers, Integers]:
    """The two nodes that each edge joins, and the number of codes under every node."""
    count = len(edges) + 1
    above, sizes = np.arange(2 * count - 1), np.ones(2 * count - 1, np.int64)
    children = edges.copy()
    for merge in range(count - 1):
        sizes[count + merge] = 0
        for side in range(2):
            node = edges[merge, side]
            while above[node] != node:
                above[node] = above[above[node]]
                node = above[node]
            children[merge, side], above[node] = node, count + merge
            sizes[count + merge] += sizes[node]
    return children, sizes


@ops.compiled
def _leaves(children: Integers, splits: NDArray[np.bool_]) -> Integers:
    """A leaf is a side of a split that holds no further split."""
    count, found = len(children) + 1, 0
    labels, divided = np.full(2 * count - 1, NOISE), np.zeros(2 * count - 1, np.bool_)
    for merge, (left, right) in enumerate(children):
        divided[count + merge] = splits[merge] or divided[left] or divided[right]
    for merge in range(count - 2, -1, -1):
        for child in children[merge]:
            labels[child] = labels[count + merge]
            if splits[merge] and not divided[child]:
                labels[child], found = found, found + 1
    return labels[:count]
