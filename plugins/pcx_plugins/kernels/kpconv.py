"""The rigid convolution of Thomas et al., "KPConv" (ICCV 2019)."""

import math

import torch
from torch import Tensor, nn

# Lengths are in units of σ, the reach of one kernel point.
_SHELL = 1.5
_RADIUS = 2.5
_RING_HEIGHT = 0.4553678
"""Where 14 points that repel each other on a unit sphere come to rest: two poles and two rings."""


def kernel_points() -> Tensor:
    """(15, 3): the centre, and a shell around it."""
    angles = torch.arange(12) * math.pi / 6
    heights = _RING_HEIGHT * (-1.0) ** torch.arange(12)
    across = math.sqrt(1 - _RING_HEIGHT**2)
    rings = torch.stack([across * angles.cos(), across * angles.sin(), heights], dim=1)
    return _SHELL * torch.cat([torch.tensor([[0.0, 0, 0], [0, 0, 1], [0, 0, -1]]), rings])


def influence(offsets: Tensor, anchors: Tensor) -> Tensor:
    """max(0, 1 − ‖y − x̃‖/σ), from (..., 3) offsets to (..., K)."""
    distances = torch.cdist(offsets.flatten(0, -2), anchors)
    return torch.relu(1 - distances).view(*offsets.shape[:-1], -1)


class KpConv(nn.Module):
    """KPConv: weights sit at 15 fixed places in each neighbourhood (Thomas et al. 2019)."""

    anchors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("anchors", kernel_points(), persistent=False)

    def forward(self, x_j: Tensor, p: Tensor, p_j: Tensor) -> Tensor:
        """Σ_k W_k Σ_j h(y_j, x̃_k) f_j. The layer's linear map holds the W_k."""
        offsets = p_j - p.unsqueeze(-2)
        farthest = offsets.norm(dim=-1, keepdim=True).amax(-2, keepdim=True).clamp(min=1e-6)
        shares = influence(offsets * (_RADIUS / farthest), self.anchors) / x_j.shape[-2]
        return (shares.mT @ x_j).flatten(-2)
