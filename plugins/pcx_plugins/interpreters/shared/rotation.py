"""Turns about one axis."""

import math

import torch
from torch import Tensor


def rotation(degrees: float, axis: int) -> Tensor:
    """(3, 3), for row vectors. It turns anticlockwise as seen from the axis's positive end."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = torch.eye(3)
    matrix[first, first] = matrix[second, second] = cos
    matrix[first, second], matrix[second, first] = sin, -sin
    return matrix
