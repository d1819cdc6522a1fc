"""Scenes that were cut into blocks, and the way from the blocks' values back to their points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcx.contracts.dataset import Array


@dataclass(frozen=True, eq=False)
class Scene:
    """One scan, and which of its points each of its blocks holds.

    Attributes:
        id: The scan's name.
        points: All its finite points, shaped (n, 3), in its own order and coordinates.
        rows: Which of those points each block holds, shaped (blocks, N).
        first_block: Its first block's position among the run's objects. The others follow.

    Examples:
        >>> scene = pcx.Scene("room", np.zeros((3, 3)), rows=np.array([[0, 1], [1, 2]]))
        >>> scene.stitched(np.array([[1.0, 2], [4, 5]])).tolist()
        [1.0, 3.0, 5.0]
    """

    id: str
    points: Array
    rows: Array
    first_block: int = 0

    @property
    def blocks(self) -> NDArray[np.int64]:
        """The positions of its blocks among the run's objects."""
        return self.first_block + np.arange(len(self.rows))

    def stitched(self, values: Array, objects: ArrayLike | None = None) -> Array:
        """Put the values of blocks on all the scene's points.

        Args:
            values: A row of N values for each of some objects of the run.
            objects: The positions of those objects. By default they are all the objects.

        Returns:
            A value for each point. One that lies in several blocks gets the mean. One that lies in
            none gets NaN, or −1 if the values are whole numbers.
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
    """The scenes whose blocks are a run's objects. An interpreter finds them as `run.scenes`.

    Attributes:
        scenes: The scenes, in order.
        owners: For each block, the position of its scene.
        distinct: How many of each block's first points are distinct. The rest repeat them to fill
            it up.
        upright: Turns a scene's points so that the model's axis is up, as in figures.

    Examples:
        >>> room = pcx.Scene("room", np.zeros((3, 3)), rows=np.array([[0, 1], [1, 2]]))
        >>> scenes = pcx.Scenes([room], np.array([0, 0]), np.array([2, 2]), upright=np.asarray)
        >>> scenes.of_block(1)[1].tolist()
        [1, 2]
    """

    scenes: Sequence[Scene]
    owners: NDArray[np.int64]
    distinct: NDArray[np.int64]
    upright: Callable[[Array], Array]

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: Any) -> Any:
        return self.scenes[index]

    def of_block(self, block: int) -> tuple[Scene, Array]:
        """Find where a block came from.

        Args:
            block: Its position among the run's objects.

        Returns:
            Its scene, and which of that scene's points it holds.
        """
        scene = self.scenes[self.owners[block]]
        return scene, scene.rows[block - scene.first_block]
