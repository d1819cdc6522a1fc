"""Cuts one scene into blocks of equally many points, so that every point is in at least one."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.geometry import corners
from pcx.contracts.blocks import Blocks
from pcx.contracts.card import Up
from pcx.contracts.dataset import Array
from pcx.data.valid_points import invalid_returns

_SLACK = 0.05
"""The last block of a row may be this much wider, so that no sliver is left over."""
_SPARSEST = 200
"""Blocks that hold under one in this many of the points they should are of the wrong size."""
_MOST_CELLS_ALONG = 1 << 30


def ground_axes(up: Up) -> list[int]:
    return [0, 1] if up == "z" else [0, 2]


@dataclass(frozen=True)
class Cut:
    rows: Array
    """(blocks, count): rows of the scene."""
    names: list[str]
    """COLUMN_ROW on the grid, with a further number where a crowded place takes several blocks."""
    distinct: list[int]
    bounds: Array
    """The scene's `corners`."""
    is_one_place: bool
    """Whether the whole scene fits into one block."""


def cut(points: Array, blocks: Blocks, count: int, up: Up, seed: int) -> Cut:
    """A place with more than `count` points is dealt out into several blocks at random."""
    invalid = invalid_returns(points)
    valid = np.delete(np.arange(len(points)), invalid) if len(invalid) else None
    points = points if valid is None else points[valid]
    bounds, strides = corners(points), blocks.overlap
    stride, extents = blocks.size / strides, np.ptp(bounds, axis=0)[ground_axes(up)]
    windows = [
        max(1, math.ceil((own - blocks.size * (1 + _SLACK)) / stride) + 1) for own in extents
    ]
    if max(windows) > _MOST_CELLS_ALONG:
        raise _wrong_units(blocks, extents, count, 1)
    keys = np.zeros(len(points), np.int64)
    for axis, along in zip(ground_axes(up), windows, strict=True):
        keys *= _MOST_CELLS_ALONG + strides
        steps = ((points[:, axis] - bounds[0, axis]) / stride).astype(np.int64)
        keys += steps.clip(max=along + strides - 2, out=steps)
    order = keys.argsort(kind="stable")
    keys, sizes = np.unique(keys, return_counts=True)
    # The crowd that a typical point is in: most of a lidar sweep's cells are nearly empty.
    crowd = strides**2 * float(sizes @ sizes) / len(points)
    if len(keys) > 16 * strides**2 and crowd < max(2, count / _SPARSEST):
        raise _wrong_units(blocks, extents, count, crowd)
    members = np.split(order if valid is None else valid[order], sizes.cumsum()[:-1])
    cells = {
        divmod(key, _MOST_CELLS_ALONG + strides): own
        for key, own in zip(keys.tolist(), members, strict=True)
    }
    shifts = list(product(range(strides), repeat=2))
    places = {(i - a, j - b) for i, j in cells for a, b in shifts}
    rows, names, distinct = [], [], []
    for i, j in sorted((i, j) for i, j in places if 0 <= i < windows[0] and 0 <= j < windows[1]):
        inside = np.concatenate([cells[i + a, j + b] for a, b in shifts if (i + a, j + b) in cells])
        rows.append(dealt := _dealt(inside, count, np.random.default_rng([seed, i, j])))
        names += [f"{i}_{j}" + f"_{n}" * (len(dealt) > 1) for n in range(len(dealt))]
        distinct += [min(len(inside), count)] * len(dealt)
    return Cut(np.concatenate(rows), names, distinct, bounds, windows == [1, 1])


def _dealt(rows: Array, count: int, random: np.random.Generator) -> Array:
    """The last block is filled up from the first, and a lone one with its own points."""
    order = np.sort(rows) if len(rows) == count else random.permutation(rows)
    return np.resize(order.astype(np.int32), (math.ceil(len(rows) / count), count))


def _wrong_units(blocks: Blocks, extents: Array, count: int, crowd: float) -> PcxError:
    return PcxError(
        f"It measures {extents[0]:.4g} by {extents[1]:.4g}, and the model takes blocks of side "
        f"{blocks.size:g} with {count:,} points. Such a block would hold about {crowd:.0f}. "
        "Give the data in the units that the model was trained on."
    )
