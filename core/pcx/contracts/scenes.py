"""Scenes that were cut into blocks, and the way from the blocks' values back to their points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcx.contracts.dataset import Array


@dataclass(frozen=True, eq=False)
class Scene:
    """One scan, and which of its points each of its blocks holds."""

    id: str
    points: Array
    """(n, 3): all its finite points, in its own order and coordinates."""
    rows: Array
    """(blocks, N): which of the points each block holds."""
    first_block: int = 0
    """Its first block's position among the run's objects. The others follow."""

    @property
    def blocks(self) -> NDArray[np.int64]:
        """The positions of its blocks among the run's objects."""
        return self.first_block + np.arange(len(self.rows))

    def stitched(self, values: Array, objects: ArrayLike | None = None) -> Array:
        """(n,) from the (M, N) values of a run's `objects`, which by default are all of them.

        A point that lies in several blocks gets the mean. One that lies in none of them gets NaN,
        or −1 if the values are whole numbers.
        """
        positions = np.arange(len(values)) if objects is None else np.asarray(objects)
        own = np.flatnonzero(np.isin(positions, self.blocks))
        pieces = ((self.rows[positions[row] - self.first_block], values[row]) for row in own)
        if values.dtype.kind != "f":
            whole = np.full(len(self.points), -1, np.promote_types(values.dtype, np.int8))
            for rows, piece in pieces:
                whole[rows] = piece
            return whole
        sums, counts = np.zeros((2, len(self.points)), np.float32)
        for rows, piece in pieces:
            np.add.at(sums, rows, piece.astype(np.float32))
            np.add.at(counts, rows, np.float32(1))
        with np.errstate(invalid="ignore"):
            return np.asarray(np.divide(sums, counts, out=sums))


@dataclass(frozen=True, eq=False)
class Scenes(Sequence[Scene]):
    """The scenes whose blocks are a run's objects."""

    scenes: Sequence[Scene]
    owners: NDArray[np.int64]
    """Each block's scene."""
    distinct: NDArray[np.int64]
    """How many of each block's first points are distinct. The rest repeat them to fill it up."""
    upright: Callable[[Array], Array]
    """Turns a scene's points so that the model's axis is up, as in figures."""

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: Any) -> Any:
        return self.scenes[index]

    def of_block(self, block: int) -> tuple[Scene, Array]:
        """The block's scene, and which of that scene's points it holds."""
        scene = self.scenes[self.owners[block]]
        return scene, scene.rows[block - scene.first_block]
