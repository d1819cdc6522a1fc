"""Bare float32 rows that start with x, y and z: KITTI has 4 columns, nuScenes 5, ScanNet 6."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pcx import UNNAMED, Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import given_names, stacked
from pcx_plugins.readers.labelled_scans import sweep_companions, with_sweep_labels

_WIDTHS = range(3, 17)
_USUAL_WIDTHS = range(3, 9)
_FEWEST_COUNTED = 20
_SCANOBJECTNN = ("x", "y", "z", "nx", "ny", "nz", "red", "green", "blue", "instance", "label")
_BINS = 8
_VALUES_EXAMINED = 50_000
_FARTHEST = 1e9
_REMEDY = "Give the count: --set files.columns=4, or read_points(path, columns=4)."


def read(path: Path, request: ReadRequest) -> Cloud:
    """Rows of float32 values, as in KITTI, nuScenes, ScanNet and ScanObjectNN."""
    names = given_names(request)
    width = request.columns if isinstance(request.columns, int) else len(names) or None
    if width is not None and width < 3:
        raise PcxError(f"A point needs at least 3 columns, not {width}.")
    size, values = path.stat().st_size, np.fromfile(path, "<f4")
    if (counted := width_after_count(path)) and width in (None, counted):
        size, values, width = size - 4, values[1:], counted
        names = names or (list(_SCANOBJECTNN) if width == len(_SCANOBJECTNN) else [])
    width = width or _told_by_values(values[:_VALUES_EXAMINED]) or _told_by_size(size)
    if size % (4 * width):
        raise PcxError(
            f"It is cut short: {size:,} bytes are no whole rows of {width} float32 columns. "
            f"Copy it again. If it has other columns: {_REMEDY.lower()}"
        )
    rows = values.reshape(-1, width)
    columns = {name.lower() if len(name) == 1 else name: rows[:, c] for c, name in enumerate(names)}
    points = stacked([columns.pop(axis) for axis in "xyz"] if names else list(rows[:, :3].T))
    if (np.abs(points[np.isfinite(points)]) > _FARTHEST).any():
        raise PcxError("Its bytes make no sense as float32 coordinates. Export it as PLY or NPY.")
    note = f"Read as {width} float32 columns, the first being x, y, z"
    unnamed = {UNNAMED: rows[:, 3:]} if width > 3 else {}
    cloud = Cloud(points, fields=columns) if names else Cloud(points, fields=unnamed, notes=(note,))
    return with_sweep_labels(cloud, path) if request.fields else cloud


read.companions = sweep_companions  # type: ignore[attr-defined]


def width_after_count(path: Path) -> int | None:
    """The columns of a file that starts with its number of points, as a float or an integer."""
    first, rest = np.fromfile(path, "<f4", count=1), path.stat().st_size // 4 - 1
    for count in [*first.tolist(), *first.view("<i4").tolist()]:
        if count >= _FEWEST_COUNTED and count % 1 == 0 and rest / count in _WIDTHS:
            return rest // int(count)
    return None


def _told_by_values(values: NDArray[np.float32]) -> int | None:
    """The fewest columns that sort the values into clearly different distributions."""
    ordered = np.sort(values)
    bins = np.searchsorted(ordered, values) * _BINS // max(len(values), 1)
    scores = {width: _dependence(bins, width) for width in _WIDTHS}
    best = max(scores.values())
    # A multiple of the true count scores as well as it does.
    return next(width for width in _WIDTHS if scores[width] >= 0.9 * best) if best > 50 else None


def _dependence(bins: NDArray[np.int64], width: int) -> float:
    """Pearson's χ² between a value's bin and its column, less what chance gives."""
    cells = np.arange(len(bins)) % width * _BINS + bins
    seen = np.bincount(cells, minlength=width * _BINS).reshape(width, _BINS)
    expected = np.outer(seen.sum(1), seen.sum(0)) / max(len(bins), 1)
    return float(np.nansum((seen - expected) ** 2 / expected)) - (width - 1) * (_BINS - 1)


def _told_by_size(size: int) -> int:
    fitting = [width for width in _USUAL_WIDTHS if size % (4 * width) == 0]
    if len(fitting) > 1:
        choices = " or ".join(map(str, fitting))
        raise PcxError(f"It may have {choices} columns, and its values do not tell. {_REMEDY}")
    return fitting[0] if fitting else 4
