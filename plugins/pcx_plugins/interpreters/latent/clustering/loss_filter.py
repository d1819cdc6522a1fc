"""Leaves out objects whose loss is unusual (Rios et al., section III-B, Fig. 4)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcx.figures import Chart, Series

Values = NDArray[np.float64]

_BANDWIDTH = 0.1
_BINS_PER_BANDWIDTH = 32
_CURVE_POINTS = 400


def loss_density(losses: Values) -> tuple[Values, Values]:
    """A Gaussian kernel density, with a tenth of the deviation as its bandwidth, on a fine grid."""
    step = _BANDWIDTH * losses.std() / _BINS_PER_BANDWIDTH
    offsets = np.arange(-5 * _BINS_PER_BANDWIDTH, 5 * _BINS_PER_BANDWIDTH + 1)
    kernel = np.exp(-0.5 * (offsets / _BINS_PER_BANDWIDTH) ** 2)
    counts = np.bincount(np.round((losses - losses.min()) / step).astype(np.int64))
    density = np.convolve(counts, kernel / kernel.sum()) / (len(losses) * step)
    return losses.min() + step * (np.arange(len(density)) + offsets[0]), density


@dataclass(frozen=True)
class LossFilter:
    kept: NDArray[np.bool_]
    chart: Chart

    @classmethod
    def of(cls, losses: Values, threshold: float) -> "LossFilter":
        """Keeps the losses whose density is at least that share of the peak."""
        grid, density = loss_density(losses)
        tau, every = threshold * density.max(), 1 + len(grid) // _CURVE_POINTS
        chart = Chart(
            title="The loss filter",
            caption="Objects whose loss lies where the curve is below τ are not clustered.",
            kind="line",
            series=(Series(name="density", x=grid[::every], y=density[::every]),),
            x_label="Chamfer distance",
            y_label="density",
            levels={"τ": tau},
        )
        return cls(np.interp(losses, grid, density) >= tau, chart)
