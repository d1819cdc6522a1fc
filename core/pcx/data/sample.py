"""One cloud at a number of points."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pcx.base.errors import PcxError
from pcx.contracts.dataset import PerObject
from pcx.contracts.reader import Floats, Integers
from pcx.data.valid_points import finite_rows, invalid_returns

_MOST_POINTS_HASHED = 100_000
DEFAULT_POINTS = 1024
FEWEST_POINTS = 20
"""That a cloud must have to be filled up to more."""


@dataclass(frozen=True)
class Facts:
    """What became of an object's points, for the notes."""

    available: int | None
    """Its finite points. None for a mesh, which has as many as are wanted."""
    dropped: int = 0
    """Points that were NaN or infinite."""
    invalid_returns: int = 0
    notes: tuple[str, ...] = ()
    content: str = ""
    """The `content_id` of its file."""


def content_id(points: Floats) -> str:
    """Knows an object again under another name, in another place, or in another binary format."""
    with np.errstate(all="ignore"):
        some = np.asarray(points[:: 1 + len(points) // _MOST_POINTS_HASHED], np.float32, order="C")
    return hashlib.sha256(some.data).hexdigest()[:12]


def points_digest(clouds: PerObject) -> str:
    """The SHA-256 of all their coordinates."""
    digest = hashlib.sha256()
    for row in range(len(clouds)):
        digest.update(np.ascontiguousarray(clouds[row], np.float64).data)
    return digest.hexdigest()


@lru_cache(16)
def chosen_rows(available: int, count: int, seed: int) -> Integers:
    """Which of a cloud's rows make up `count` points: in order, and repeated only if too few.

    They depend on no name, so a cloud gives the same sample from any format and as an array.
    """
    whole, rest = divmod(count, available)
    extra = np.sort(np.random.default_rng(seed).choice(available, rest, replace=False))
    rows = np.concatenate([np.arange(whole * available) % available, extra])
    rows.flags.writeable = False
    return rows


def rows_of_cloud(
    points: Floats, count: int | None, seed: int, *, first: bool = False
) -> tuple[slice | Integers, Facts]:
    """An index of `count` finite points, or of all. With `first` they are the leading ones."""
    if points.ndim != 2 or points.shape[1] != 3:
        raise PcxError(f"It is shaped {points.shape}, not (points, 3).")
    rows = finite_rows(points)
    finite = points[rows]
    if len(invalid := invalid_returns(finite)):
        rows = np.delete(np.arange(len(points))[rows], invalid)
    available = len(points) if isinstance(rows, slice) else len(rows)
    if available < min(count or 0, FEWEST_POINTS):
        raise PcxError(
            f"It has too few points: {available}. Filling up to {count} takes {FEWEST_POINTS}."
        )
    if count not in (None, available):
        chosen = chosen_rows(min(available, count) if first else available, count, seed)
        rows = chosen if isinstance(rows, slice) else rows[chosen]
    sample = points[rows]
    if (sample[-1] == sample[0]).all() and (sample == sample[0]).all():
        raise PcxError("It has all its points in one place.")
    return rows, Facts(available, len(points) - len(finite), len(invalid))
