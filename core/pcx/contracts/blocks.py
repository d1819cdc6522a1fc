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
    """Blocks are upright columns on a square grid, which starts at the scene's lowest corner."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: pydantic.PositiveFloat
    """A block's side, in the data's units."""
    overlap: int = pydantic.Field(default=1, ge=1, le=MOST_OVERLAP)
    """How many blocks start along one side of a block. With 1 they do not overlap."""
    origin: BlockOrigin = "middle"
    """Where 0, 0, 0 is for the model. `middle` is half a side from the block's lowest corner, at
    the height of the scene's lowest point. `mean` is the block's centroid, `corner` its lowest
    corner, and `scene` the scene's lowest corner."""


@dataclass(frozen=True)
class Block:
    """One block, in the scene's coordinates with the model's axis up."""

    points: NDArray[np.float64]
    """(N, 3)."""
    fields: Mapping[str, NDArray[Any]]
    """The data's values for these points by name, with `color` from 0 to 1."""
    scene_lower: NDArray[np.float64]
    """(3,): the least x, y and z of the whole scene."""
    scene_upper: NDArray[np.float64]
    """(3,): the greatest."""


BlockInputs = Callable[[Block], Any]
"""Gives the (N, C) inputs of a model for one block, with the coordinates first."""
