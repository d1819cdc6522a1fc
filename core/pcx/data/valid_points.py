"""Which of a cloud's rows are real points."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.base.errors import PcxError
from pcx.base.geometry import corners
from pcx.contracts.reader import Integers

LARGEST_COORDINATE = 1e50
_FARTHEST_ORIGIN = 0.25
"""As a share of a cloud's longest side: how far outside its box a real point at 0, 0, 0 may lie."""


def finite_rows(points: NDArray[Any]) -> slice | Integers:
    """An index of the points whose three coordinates are finite. There must be some."""
    if not len(points):
        raise PcxError("It holds no points.")
    if math.isfinite(low := points.min()) and math.isfinite(high := points.max()):
        if (largest := max(-float(low), float(high))) > LARGEST_COORDINATE:
            raise PcxError(f"It has a coordinate as large as {largest:.3g}, so it must be damaged.")
        return slice(None)
    x, y, z = np.isfinite(points).T
    if not len(rows := np.flatnonzero(x & y & z)):
        raise PcxError("All its points are NaN or infinite.")
    finite_rows(points[rows])
    return rows


def invalid_returns(points: NDArray[Any]) -> Integers:
    """The rows at exactly 0, 0, 0, if that is far from the others. Scanners mark a miss so."""
    zeros = np.flatnonzero(points[:, 0] == 0)
    zeros = zeros[~points[zeros].any(1)]
    if not 0 < len(zeros) < len(points):
        return zeros[:0]
    lower, upper = corners(np.delete(points, zeros, 0))
    distance = np.linalg.norm(np.clip(0, lower, upper))
    return zeros if distance > _FARTHEST_ORIGIN * (upper - lower).max() > 0 else zeros[:0]
