"""The Chamfer distance."""

from torch import Tensor

from pcx.ops.nearest import nearest_rows


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """The mean squared distance to the other cloud, in both directions, added: (B,)."""
    return squared_gaps(first, second).mean(1) + squared_gaps(second, first).mean(1)


def squared_gaps(points: Tensor, other: Tensor) -> Tensor:
    """Each of the (B, M, 3) points' squared distance to the nearest of the (B, N, 3) others."""
    rows = nearest_rows(points, other)
    x, y, z = (points - other.gather(1, rows[..., None].expand_as(points))).square().unbind(2)
    return x + y + z
