"""The network's options. Their defaults are the PyTorch DGCNN, and the presets change them."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

import pcx
from pcx.nn import SLOPE

Width = Annotated[int, Field(gt=0, le=8192)]


class BackboneOptions(pcx.Options):
    k: PositiveInt = 20
    """How many neighbours each point has, itself included."""
    widths: tuple[Width, ...] = Field(default=(64, 64, 128, 256), min_length=1)
    """The number of channels in each convolution. Multiples of 16 are fastest."""
    embedding: Width = 1024
    """The number of channels in the layer after the convolutions, which sees all of them."""
    activation: Literal["leaky_relu", "relu"] = "leaky_relu"
    """The function that follows every hidden layer. LeakyReLU has a slope of 0.2."""
    two_layer_convolutions: NonNegativeInt = 0
    """How many of the first convolutions have two layers. It needs the kernel `edge`."""
    neighbors_by: str = "xyz"
    """The input in which the first convolution finds a point's neighbours."""
    input_transform: bool = False
    """Whether a learned 3×3 matrix is applied to the points first."""
    transform_edge_layers: int = Field(default=1, ge=1, le=2)
    """How many of the input transform's layers work on edges, before the maximum over them."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """The share of the head's features that training drops at random."""

    @property
    def slope(self) -> float:
        return SLOPE if self.activation == "leaky_relu" else 0.0

    def describe(self) -> str:
        activation = {"leaky_relu": "LeakyReLU", "relu": "ReLU"}[self.activation]
        return f"k = {self.k}, {activation}"


class SegmenterOptions(BackboneOptions):
    head_widths: tuple[Width, ...] = Field(default=(512, 256), min_length=1)
    """The widths of the hidden layers that see a point's own features and the whole cloud's."""


class RegressorOptions(BackboneOptions):
    head_widths: tuple[Width, ...] = (512, 256)
    """The widths of the hidden layers that follow the pooling."""


class DgcnnOptions(BackboneOptions):
    internal_widths: tuple[Width, ...] = (512, 256)
    """The widths of the hidden layers in the internal branch, which classifies the whole cloud."""
    external_widths: tuple[Width, ...] = Field(default=(512, 256), min_length=1)
    """The widths of the hidden layers in the external branch, which classifies each point."""
    pooling: Literal["max_and_mean", "max"] = "max_and_mean"
    """How the internal branch pools the last layer over the points."""
    rectified_map: bool = False
    """Whether the class activation map passes through batch norm and ReLU."""
    branches: Literal["both", "internal", "external"] = "both"
    """Which branches are built and trained."""
    global_context: bool = False
    """Whether the external branch also sees the max-pooled global feature."""
    point_loss: bool = False
    """Whether the external branch is trained on each point's own loss, not on their mean score."""
    label_smoothing: float = Field(default=0.2, ge=0, lt=1)
    """The share of the target that is spread over the wrong classes."""

    @property
    def pooled_width(self) -> int:
        return self.embedding * (1 if self.pooling == "max" else 2)

    def describe(self) -> str:
        """The choices that ECA depends on."""
        context = "with" if self.global_context else "without"
        loss = "each point's loss" if self.point_loss else "the mean score"
        external = f"external branch {context} global context, trained on {loss}"
        branches = {"both": external, "external": f"only an {external}"}
        transform = "an" if self.input_transform else "no"
        head = branches.get(self.branches, "no external branch")
        if self.rectified_map and self.branches != "internal":
            head += ", with batch norm and ReLU on its map"
        pooling = f"{self.pooling.replace('_', ' ')} pooling"
        return f"{super().describe()}, {pooling}, {transform} input transform, {head}"
