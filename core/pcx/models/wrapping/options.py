"""What a user can tell `wrap`, where the probe cannot know or should not choose."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from pcx.base.errors import unknown
from pcx.contracts.blocks import BlockOrigin
from pcx.contracts.card import Task, Up
from pcx.plugins.options import Options

PART = "wrap"
"""The name under which these options are set: `--set wrap.up=y`."""

Layout = Literal["channels_first", "channels_last"]
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
Extra = Literal["data", "normals", "zeros", "ones"]


class WrapOptions(Options):
    task: Task | None = None
    """What the network does: classification, segmentation, regression, autoencoder or embedding."""
    outputs: tuple[str, ...] = ()
    """The names of the numbers that a regressor predicts, such as drag,lift."""
    multilabel: bool = False
    """Whether each class's score is meant for a sigmoid of its own. A final sigmoid shows that."""
    inputs: tuple[str, ...] = ()
    """What its input channels are, in order, such as xyz,color,normal or xyz,color:0..255. For
    blocks, pcx can derive scene_xyz and height."""
    up: Up | None = None
    """The vertical axis of its training data. Without it, data is never turned."""
    axes: tuple[Axis, Axis, Axis] | None = None
    """The data's axes that the network takes as x, y and z, such as x,z,y or x,z,-y. Give it in
    place of `up`."""
    normalization: Literal["none", "unit_sphere"] = "none"
    """With unit_sphere, each cloud is centred and scaled to a radius of 1 for the network."""
    layout: Layout | None = None
    """Give channels_first if the network takes (B, C, N), or channels_last for (B, N, C)."""
    channels: Annotated[int, Field(ge=3, le=64)] | None = None
    """How many channels its input has, x, y and z included."""
    extra: Extra = "data"
    """Where the channels after x, y and z come from: data, zeros, ones, or normals, which are
    estimated from the points."""
    points: Annotated[int, Field(ge=4, le=100_000)] | None = None
    """The point count that it was trained on."""
    block_size: PositiveFloat | None = None
    """For a segmenter of scenes: the side of the blocks that it was trained on."""
    block_origin: BlockOrigin = "middle"
    """Where a block's 0, 0, 0 is: the middle of its floor, its mean, its lowest corner, or the
    scene's lowest corner."""
    block_inputs: str | None = None
    """FILE.py:FUNCTION, which is given a `pcx.Block` and makes all the (N, C) inputs for it."""
    fewest_points: PositiveInt | None = None
    """The smallest cloud that it can take."""
    output: str | None = None
    """If the network returns several tensors: the position or key of its answer. With `none`,
    only its layers are read."""
    layers: tuple[str, ...] = ()
    """The modules to read features from. Write NAME#2 for a module's second call, and NAME:BCNK
    to say that its axes are the batch, the channels, the points and the neighbours."""
    latent: str | None = None
    """The module whose input is the global feature."""
    categories: tuple[str, ...] = ()
    """For a network that is told each object's category: their names in order, or their number."""
    category: str | None = None
    """The one category of all the objects, by name or number. By default each object's class."""
    encoder: str | None = None
    """An autoencoder's module or method that makes the code."""
    decoder: str | None = None
    """Its module or method that makes a cloud from the code."""
    call: str | None = None
    """FILE.py:FUNCTION, which is given the network and (B, N, C) inputs, and calls it."""

    @property
    def category_names(self) -> tuple[str, ...]:
        """Empty if only their number is given."""
        is_count = len(self.categories) == 1 and self.categories[0].isdecimal()
        return () if is_count else self.categories

    @property
    def category_count(self) -> int:
        return len(self.category_names) or sum(map(int, self.categories))

    @property
    def fixed_category(self) -> int | None:
        if self.category in self.category_names:
            return self.category_names.index(self.category)
        if self.category is not None and not self.category.isdecimal():
            raise unknown("category (wrap.categories)", self.category, self.category_names)
        return None if self.category is None else int(self.category)


def ask(option: str, value: str) -> str:
    """How to set an option, for the end of a message."""
    return f"--set {PART}.{option}={value} (in Python, the argument `{option}` of pcx.wrap)"
