"""One layer's running sums, whose size does not grow with the number of objects."""

import numpy as np
import torch
from numpy.typing import NDArray

from pcx_plugins.interpreters.filters.entropy.formula import FilterStatistics


def products(statistics: FilterStatistics) -> NDArray[np.float64]:
    """(C, 5, 5): each filter's products of (1, entropy, mean, deviation, dead), over objects."""
    terms = torch.stack([torch.ones_like(statistics.entropy), *statistics], dim=2)
    by_filter = terms.numpy(force=True).astype(np.float64).transpose(1, 0, 2)
    return by_filter.transpose(0, 2, 1) @ by_filter


class LayerTally:
    """What follows from the sum of all batches' `products`."""

    def __init__(self, products: NDArray[np.float64]) -> None:
        self._products = products

    def means(self) -> dict[str, NDArray[np.float64]]:
        """Each filter's statistics, averaged over objects."""
        means = self._products[:, 0, 1:] / self._products[:, 0, :1]
        return dict(zip(FilterStatistics._fields, means.T, strict=True))

    def entropy_spread(self) -> NDArray[np.float64]:
        """The standard deviation of each filter's entropy over objects."""
        squares = self._products[:, 1, 1] / self._products[:, 0, 0]
        spread: NDArray[np.float64] = np.sqrt(np.maximum(squares - self.means()["entropy"] ** 2, 0))
        return spread

    def correlations(self) -> tuple[float, float]:
        """Table III: Pearson's R of the entropy with the mean and with the deviation.

        Each pair of an object and a filter is one sample. R is 0 where nothing varies.
        """
        moments = self._products.sum(0) / self._products[:, 0, 0].sum()
        covariance = (moments - np.outer(moments[0], moments[0]))[1:4, 1:4]
        scale = np.sqrt(np.maximum(covariance[0, 0] * covariance.diagonal()[1:], 0))
        with_mean, with_deviation = covariance[0, 1:] / np.where(scale > 0, scale, np.inf)
        return with_mean, with_deviation
