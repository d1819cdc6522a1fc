"""The convolution of Zhou et al., "Adaptive Graph Convolution for Point Cloud Analysis" (2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcx.nn import SLOPE
from pcx_plugins.kernels.perceptron import hidden_width


class AdaptConv(nn.Module):
    """AdaptConv: a filter made from an edge's features acts on its position (Zhou et al. 2021)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.center = nn.Linear(inputs, hidden_width(outputs))
        self.offset = nn.Linear(inputs, hidden_width(outputs), bias=False)

    def per_point(self, x: Tensor, p: Tensor) -> dict[str, Tensor]:
        """g's first layer is linear in [f_i, f_j − f_i], so it is a sum of two points' terms."""
        other = self.offset(x)
        return {"own": self.center(x) - other, "other": other}

    def forward(self, own: Tensor, other_j: Tensor, p_i: Tensor, p_j: Tensor) -> Tensor:
        """⟨g_m(Δf_ij), Δx_ij⟩.

        That is a linear map of the products of g's hidden units with Δx_ij. So the layer's linear
        map is g's last layer.
        """
        hidden = F.leaky_relu(own.unsqueeze(-2) + other_j, SLOPE)
        position = torch.cat([p_i, p_j - p_i], dim=-1)
        return (position.unsqueeze(-1) * hidden.unsqueeze(-2)).flatten(-2)
