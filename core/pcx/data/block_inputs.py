"""What a model gets of one block: coordinates about its origin, and fields that need the scene."""

from collections.abc import Mapping

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.geometry import corners
from pcx.contracts.blocks import Block, BlockInputs, Blocks
from pcx.contracts.card import ModelCard, Up
from pcx.contracts.dataset import Array
from pcx.contracts.fields import HEIGHT, SCENE_XYZ, UNNAMED
from pcx.data.grid import ground_axes
from pcx.data.items import as_array
from pcx.plugins.parts import blaming


def up_of_blocks(data_up: Up | None, card: ModelCard) -> Up:
    """The axis along which blocks stand, once the data is turned. Scans mostly have z up."""
    return card.up or data_up or "z"


def fed_block(
    block: Block, card: ModelCard, up: Up, function: BlockInputs | None
) -> tuple[Array, Mapping[str, Array]]:
    """Its points and its fields. A field that the data has is never derived."""
    assert card.blocks is not None
    if function:
        inputs = _by_function(block, function, 3 + card.extra_channels)
        return inputs[:, :3], {UNNAMED: inputs[:, 3:]}
    points, fields = block.points, dict(block.fields)
    if UNNAMED not in fields or fields[UNNAMED][0].size != card.extra_channels:
        sides = block.scene_upper - block.scene_lower
        if SCENE_XYZ in card.input_columns:
            fields.setdefault(SCENE_XYZ, (points - block.scene_lower) / np.where(sides, sides, 1))
        if HEIGHT in card.input_columns:
            heights = points[:, "xyz".index(up)]
            fields.setdefault(HEIGHT, heights - heights.min())
    return points - _origin(block, card.blocks, up), fields


def _origin(block: Block, blocks: Blocks, up: Up) -> Array:
    if blocks.origin == "mean":
        return np.asarray(block.points.mean(0))
    if blocks.origin == "scene":
        return block.scene_lower
    lower = corners(block.points)[0]
    if blocks.origin == "corner":
        return np.asarray(lower)
    middle = block.scene_lower.copy()
    middle[ground_axes(up)] = lower[ground_axes(up)] + blocks.size / 2
    return middle


def _by_function(block: Block, function: BlockInputs, channels: int) -> Array:
    with blaming("function for blocks", "failed"):
        inputs = as_array(function(block))
    if inputs.shape != (len(block.points), channels):
        raise PcxError(
            f"The function for blocks must give a row for each point and a column for each of the "
            f"model's inputs: {(len(block.points), channels)}. It gives {inputs.shape}."
        )
    return inputs
