"""The random changes that training makes to each cloud."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pcx import ops
from pcx.contracts.card import ModelCard, Up
from pcx.contracts.dataset import Dataset
from pcx.contracts.fields import turned_inputs
from pcx.contracts.recipe import Recipe

_OBJECTS_MIRRORED = 64
_MOST_EXCESS = 1.25


def augmented(inputs: Tensor, recipe: Recipe, card: ModelCard) -> Tensor:
    """(B, N, C) clouds, each turned and stretched about its own centre, moved and jittered."""
    points = inputs[..., :3]
    stretch = torch.empty(len(points), 1, 3).uniform_(1 / recipe.scale, recipe.scale).to(points)
    move = torch.empty(len(points), 1, 3).uniform_(-recipe.shift, recipe.shift).to(points)
    turns = _random_turns(len(points), recipe.turn, card.up).to(points) if recipe.turn else None
    if mirrored := card.training.get("mirrored_axes"):
        signs = torch.ones(len(points), 3)
        signs[:, mirrored] = 1 - 2.0 * torch.randint(2, (len(points), len(mirrored)))
        mirrors = signs.diag_embed().to(points)
        turns = mirrors if turns is None else mirrors @ turns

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


def symmetric_axes(data: Dataset) -> list[int]:
    """Those along which a mirror gives the same objects again, so that their truth still holds."""
    points = data.batch(data.sample(_OBJECTS_MIRRORED)).points
    points = points - (points.amin(1, keepdim=True) + points.amax(1, keepdim=True)) / 2
    one, other = points[:, torch.randperm(points.shape[1], generator=torch.Generator())].chunk(2, 1)
    # Two halves of one cloud differ by the sampling alone.
    noise = ops.chamfer(one, other)
    mirrors = 1 - 2 * torch.eye(3)
    excess = [(ops.chamfer(one * mirror, other) / noise).quantile(0.9) for mirror in mirrors]
    return [axis for axis in range(3) if excess[axis] < _MOST_EXCESS]


def _random_turns(count: int, degrees: float, up: Up | None) -> Tensor:
    angles = torch.empty(count).uniform_(-1, 1) * math.radians(degrees)
    across = 2 if up == "y" else 1  # With x, it spans the ground.
    turns = torch.eye(3).repeat(count, 1, 1)
    turns[:, 0, 0] = turns[:, across, across] = angles.cos()
    turns[:, 0, across], turns[:, across, 0] = angles.sin(), -angles.sin()
    return turns
