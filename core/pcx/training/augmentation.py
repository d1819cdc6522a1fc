"""The random changes that training makes to each cloud."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pcx.contracts.card import ModelCard, Up
from pcx.contracts.fields import turned_inputs
from pcx.contracts.recipe import Recipe


def augmented(inputs: Tensor, recipe: Recipe, card: ModelCard) -> Tensor:
    """(B, N, C) clouds, each turned and stretched about its own centre, moved and jittered."""
    points = inputs[..., :3]
    stretch = torch.empty(len(points), 1, 3).uniform_(1 / recipe.scale, recipe.scale).to(points)
    move = torch.empty(len(points), 1, 3).uniform_(-recipe.shift, recipe.shift).to(points)
    turns = _random_turns(len(points), recipe.turn, card.up).to(points) if recipe.turn else None

    def turned(vectors: Tensor) -> Tensor:
        return vectors if turns is None else vectors @ turns

    center = points.mean(1, keepdim=True)
    offsets = turned(points - center)
    if recipe.jitter:
        offsets = offsets + recipe.jitter * torch.randn(points.shape).to(points)
    changed = turned_inputs(inputs, card.fields, offsets * stretch + (center + move), turned)
    if columns := card.input_columns.get("normal"):
        # A stretched surface's normals lean the other way.
        changed[..., columns] = F.normalize(changed[..., columns] / stretch, dim=2)
    return changed


def _random_turns(count: int, degrees: float, up: Up | None) -> Tensor:
    angles = torch.empty(count).uniform_(-1, 1) * math.radians(degrees)
    across = 2 if up == "y" else 1  # With x, it spans the ground.
    turns = torch.eye(3).repeat(count, 1, 1)
    turns[:, 0, 0] = turns[:, across, across] = angles.cos()
    turns[:, 0, across], turns[:, across, 0] = angles.sin(), -angles.sin()
    return turns
