"""The convolution of Liu et al., "Relation-Shape Convolutional Neural Network" (CVPR 2019)."""

import torch
from torch import Tensor, nn

from pcx.nn import SharedLayer
from pcx_plugins.kernels.perceptron import hidden_width, perceptron

_FEWEST_CHANNELS = 16
"""The product works channel by channel, and three would leave it next to nothing."""


def relation(p_i: Tensor, p_j: Tensor) -> Tensor:
    """The low-level relation h_ij: the distance, the offset and both positions."""
    offset = p_i - p_j
    return torch.cat([offset.norm(dim=-1, keepdim=True), offset, p_i, p_j], dim=-1)


class RsConv(nn.Module):
    """RS-Conv: weights each neighbour's channels by its geometric relation (Liu et al. 2019)."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        channels, hidden = max(inputs, _FEWEST_CHANNELS), hidden_width(inputs)
        self.lift = SharedLayer(inputs, channels, slope=0) if inputs < channels else nn.Identity()
        self.mapping = nn.Sequential(SharedLayer(10, hidden, slope=0), nn.Linear(hidden, channels))
        self.norm = nn.BatchNorm1d(channels)

    def per_point(self, x: Tensor, p: Tensor) -> dict[str, Tensor]:
        return {"f": self.lift(x)}

    def forward(self, f_j: Tensor, p_i: Tensor, p_j: Tensor) -> Tensor:
        """max_j ReLU(norm(M(h_ij) · f_j)). The layer's linear map then raises the channels."""
        product = self.mapping(relation(p_i, p_j)) * f_j
        return torch.relu(self.norm(product.flatten(0, 1)).view_as(product).amax(-2))


class PlainRsConv(nn.Module):
    """RS-Conv without its batch norms, which makes a training step faster."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        channels, hidden = max(inputs, _FEWEST_CHANNELS), hidden_width(inputs)
        self.lift = nn.Linear(inputs, channels) if inputs < channels else nn.Identity()
        self.mapping = perceptron(10, hidden, hidden, channels)

    def per_point(self, x: Tensor, p: Tensor) -> dict[str, Tensor]:
        return {"f": self.lift(x)}

    def forward(self, f_j: Tensor, p_i: Tensor, p_j: Tensor) -> Tensor:
        """ReLU(max_j M(h_ij) · f_j)."""
        return torch.relu((self.mapping(relation(p_i, p_j)) * f_j).amax(-2))
