"""Finds the small pattern of one object that does most for its class, there and elsewhere."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx.explain import Subsets, Target, differentiating, gradient, log_odds, outputs, patches

Rows = NDArray[np.int64]
_PATCHES, _STEEP_SEEDS, _SEEDS = 16, 4, 2
_SIZES = (0.2, 0.35, 0.52, 0.75, 1)
"""As shares of the largest pattern."""
_COST_OF_SIZE = 0.25
"""The largest pattern must do this much more, as a share, than one of no size."""


def chained(points: NDArray[np.floating], seed: int, count: int) -> Rows:
    """From the seed, always the point that is nearest to any so far. That follows a dense shape."""
    gaps, order = np.full(len(points), np.inf), [seed]
    while len(order) < count:
        gaps = np.minimum(gaps, np.square(points - points[order[-1]]).sum(1))
        gaps[order] = np.inf
        order.append(int(gaps.argmin()))
    return np.array(order)


def ball(points: NDArray[np.floating], seed: int, count: int) -> Rows:
    return np.argsort(np.square(points - points[seed]).sum(1), kind="stable")[:count]


def planted(host: Tensor, pattern: Tensor) -> Tensor:
    """The pattern keeps its place and fields, and replaces random points of the host."""
    rows = torch.randperm(len(host), generator=torch.Generator().manual_seed(0))[: len(pattern)]
    cloud = host.clone()
    cloud[rows.tolist()] = pattern
    return cloud


@dataclass(frozen=True)
class Trial:
    """One object of a class, and a host of another class."""

    run: pcx.Run
    cloud: Tensor
    host: Tensor
    label: int

    def scores_with(self, patterns: list[Rows]) -> Tensor:
        clouds = [planted(self.host, self.cloud[rows.tolist()]) for rows in patterns]
        return outputs(self.run, torch.stack(clouds), "scores")

    def scores_without(self, patterns: list[Rows]) -> Tensor:
        kept = np.array([~np.isin(np.arange(len(self.cloud)), rows) for rows in patterns])
        subsets = Subsets(self.run, self.cloud, Target(signal="scores"))
        return subsets.answers(torch.from_numpy(kept).to(self.cloud.device))

    def best_pattern(self, largest: int) -> Rows:
        """Tries a few places, and then shapes and sizes at the best of them."""
        points, half = self.cloud[:, :3].numpy(force=True), max(1, largest // 2)
        seeds = self._steepest(points, half) + self._most_missed(points)
        halves = [chained(points, seed, half) for seed in seeds]
        seed = seeds[self._effects(halves).argmax()]
        sizes = [max(1, round(share * largest)) for share in _SIZES]
        shapes = [grow(points, seed, largest)[:size] for grow in (chained, ball) for size in sizes]
        effects = self._effects(shapes)
        costs = _COST_OF_SIZE * abs(effects.max()) * np.array(list(map(len, shapes))) / largest
        return shapes[int((effects - costs).argmax())]

    def _steepest(self, points: NDArray[np.floating], size: int) -> list[int]:
        """The points with the largest gradients, each apart from the ones before."""
        seeds: list[int] = []
        with suppress(pcx.PcxError), differentiating(self.cloud[None]) as live:
            label = torch.full((1,), self.label, device=live.device)
            odds = log_odds(outputs(self.run, live, "scores"), label)
            slopes = gradient(odds, live)[0].norm(dim=1).numpy(force=True)
            while len(seeds) < _STEEP_SEEDS and slopes.any():
                seeds.append(int(slopes.argmax()))
                slopes[ball(points, seeds[-1], max(1, size // 2))] = 0
        return seeds

    def _most_missed(self, points: NDArray[np.floating]) -> list[int]:
        """Points of the patch without which the class falls most. That needs no gradient."""
        labels = patches(self.cloud[:, :3], _PATCHES).numpy(force=True)
        coarse = [np.flatnonzero(labels == patch) for patch in range(labels.max() + 1)]
        return _densest(points, coarse[self._odds(self.scores_without(coarse)).argmin()])

    def _effects(self, patterns: list[Rows]) -> NDArray[np.floating]:
        """The rise in the host's log-odds for the class, and the fall in the object's."""
        every = [np.zeros(0, np.int64), *patterns]
        gaps = self._odds(self.scores_with(every)) - self._odds(self.scores_without(every))
        return np.asarray(gaps[1:] - gaps[0])

    def _odds(self, scores: Tensor) -> NDArray[np.floating]:
        return log_odds(scores, torch.full((1,), self.label, device=scores.device)).numpy(
            force=True
        )


def _densest(points: NDArray[np.floating], rows: Rows) -> list[int]:
    """In each of a few parts of the patch, the point whose neighbours are nearest."""
    gaps = np.square(points[rows[:, None]] - points[rows]).sum(2)
    spacing = np.sort(gaps, axis=1)[:, :4].sum(1)
    parts = patches(torch.from_numpy(points[rows]), _SEEDS).numpy()
    return [int(rows[np.where(parts == own, spacing, np.inf).argmin()]) for own in np.unique(parts)]
