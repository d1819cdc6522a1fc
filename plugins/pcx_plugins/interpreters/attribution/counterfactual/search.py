"""Greedy searches for small sets of points. They find small sets, and not provably the smallest."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from pcx.explain import patches

Mask = NDArray[np.bool_]
Margin = Callable[[Mask], NDArray[np.floating]]
"""For (S, N) masks: a number for each, which is below 0 where the goal is reached."""

_MOST_REMOVED = 0.9
_NEIGHBORS_RETRIED = 4


def _groups(points: NDArray[np.floating], members: Mask, count: int) -> Mask:
    """(groups, N): the members, cut into compact patches."""
    labels = np.full(len(points), -1)
    labels[members] = patches(torch.from_numpy(points[members]), count).numpy()
    return np.asarray(labels == np.arange(labels.max() + 1)[:, None])


def removal(
    points: NDArray[np.floating], free: Mask, margin: Margin, count: int, tries: int
) -> Mask | None:
    """Removes the best of `count` patches again and again, until the margin is below 0.

    A step tries only the patches that were best before, and the neighbours of the last one, which
    take over its maxima.
    """
    groups, removed = _groups(points, free, count), np.zeros(len(points), bool)
    centers = groups @ points / groups.sum(1, keepdims=True)
    left, level = np.ones(len(groups), bool), margin(removed[None])[0]
    gains, tried = np.zeros(len(groups)), np.arange(len(groups))
    while level >= 0 and left.sum() > max(1, (1 - _MOST_REMOVED) * len(groups)):
        gains[tried] = level - margin(removed | groups[tried])
        best = tried[gains[tried].argmax()]
        removed, level, left[best] = removed | groups[best], level - gains[best], False
        rest = np.flatnonzero(left)
        near = rest[np.linalg.norm(centers[rest] - centers[best], axis=1).argsort()]
        promising = rest[np.argsort(-gains[rest], kind="stable")]
        tried = np.union1d(near[:_NEIGHBORS_RETRIED], promising[: tries - _NEIGHBORS_RETRIED])
    return removed if level < 0 else None


def shrunk(
    members: Mask, margin: Margin, split: Callable[[Mask, int], Mask], passes: int, fewest: int = 1
) -> Mask:
    """Leaves out ever smaller groups of the members, for as long as the margin stays below 0."""
    count = 4
    while passes > 0 and members.sum() > fewest:
        count = min(count, members.sum())
        groups = split(members, count)[:passes]
        margins = margin(members & ~groups)
        spare = np.logical_or.accumulate(groups[margins.argsort()[: (margins < 0).sum()]])
        spare = spare[members.sum() - spare.sum(1) >= fewest]
        passes -= len(groups)
        if len(spare):
            several = spare[np.unique(np.geomspace(1, len(spare), 5).round().astype(int)) - 1]
            still = np.r_[True, margin(members & ~several[1:]) < 0] if len(spare) > 1 else [True]
            members, passes = members & ~several[np.flatnonzero(still)[-1]], passes - len(several)
        elif count == members.sum():
            break
        count *= 1 if len(spare) > count // 4 else 2
    return members


def by_place(points: NDArray[np.floating]) -> Callable[[Mask, int], Mask]:
    return lambda members, count: _groups(points, members, count)


def at_random(seed: int) -> Callable[[Mask, int], Mask]:
    """A thin sample still shows the whole shape, so it keeps an answer better than a part does."""
    random = np.random.default_rng(seed)

    def split(members: Mask, count: int) -> Mask:
        labels = np.full(len(members), -1)
        labels[members] = random.permutation(members.sum()) % count
        return np.asarray(labels == np.arange(count)[:, None])

    return split
