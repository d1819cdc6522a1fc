"""How a model that was trained on blocks of large scenes wants a scene cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pydantic
from numpy.typing import NDArray

BlockOrigin = Literal["middle", "mean", "corner", "scene"]
MOST_OVERLAP = 4


class Blocks(pydantic.BaseModel):
    """How a scene is cut for a model that was trained on blocks.

    Blocks are upright columns on a square grid, which starts at the scene's lowest corner.

    Attributes:
        size: A block's side, in the data's units.
        overlap: How many blocks start along one side of a block. With 1 they do not overlap.
        origin: Where 0, 0, 0 is for the model. `middle` is half a side from the block's lowest
            corner, at the height of the scene's lowest point. `mean` is the block's centroid,
            `corner` its lowest corner, and `scene` the scene's lowest corner.

    Examples:
        >>> pcx.Blocks(size=1.5).origin
        'middle'
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: pydantic.PositiveFloat
    overlap: int = pydantic.Field(default=1, ge=1, le=MOST_OVERLAP)
    origin: BlockOrigin = "middle"


@dataclass(frozen=True)
class Block:
    """One block of a scene, as the function `block_inputs` of `wrap` gets it.

    It is in the scene's coordinates, with the model's axis up.

    Attributes:
        points: The block's points, shaped (N, 3).
        fields: The data's values for these points by name, with `color` from 0 to 1.
        scene_lower: The least x, y and z of the whole scene.
        scene_upper: The greatest x, y and z of the whole scene.

    Examples:
        >>> block = pcx.Block(np.ones((4, 3)), {}, np.zeros(3), np.full(3, 2.0))
        >>> (block.points / block.scene_upper)[0]
        array([0.5, 0.5, 0.5])
    """

    points: NDArray[np.float64]
    fields: Mapping[str, NDArray[Any]]
    scene_lower: NDArray[np.float64]
    scene_upper: NDArray[np.float64]


BlockInputs = Callable[[Block], Any]
"""Gives the (N, C) inputs of a model for one block, with the coordinates first."""
