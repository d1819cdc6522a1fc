"""The random changes that training makes to each cloud."""

import math

import torch
from torch import Tensor

from pcx.card import Up
from pcx.training.recipe import Recipe


def augmented(points: Tensor, recipe: Recipe, up: Up | None) -> Tensor:
    """(B, N, 3) clouds, each turned and stretched about its own centre, moved and jittered."""
    stretch = torch.empty(len(points), 1, 3).uniform_(1 / recipe.scale, recipe.scale)
    move = torch.empty(len(points), 1, 3).uniform_(-recipe.shift, recipe.shift)
    center = points.mean(1, keepdim=True)
    offsets = points - center
    if recipe.turn:
        offsets = offsets @ _random_turns(len(points), recipe.turn, up).to(points)
    if recipe.jitter:
        offsets = offsets + recipe.jitter * torch.randn(points.shape).to(points)
    return offsets * stretch.to(points) + (center + move.to(points))


def _random_turns(count: int, degrees: float, up: Up | None) -> Tensor:
    angles = torch.empty(count).uniform_(-1, 1) * math.radians(degrees)
    across = 2 if up == "y" else 1  # With x, it spans the ground.
    turns = torch.eye(3).repeat(count, 1, 1)
    turns[:, 0, 0] = turns[:, across, across] = angles.cos()
    turns[:, 0, across], turns[:, across, 0] = angles.sin(), -angles.sin()
    return turns
