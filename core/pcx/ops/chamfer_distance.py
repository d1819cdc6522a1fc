"""The Chamfer distance."""

from torch import Tensor

from pcx.ops.nearest import nearest_rows


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """Compute the Chamfer distance between pairs of clouds. It can be differentiated.

    Args:
        first: One cloud of each pair, shaped (B, M, 3).
        second: The other, shaped (B, N, 3).

    Returns:
        For each pair, the mean squared distance to the other cloud, in both directions, added.

    Examples:
        >>> pcx.ops.chamfer(torch.zeros(1, 4, 3), torch.ones(1, 9, 3))
        tensor([6.])
    """
    return squared_gaps(first, second).mean(1) + squared_gaps(second, first).mean(1)


def squared_gaps(points: Tensor, other: Tensor) -> Tensor:
    """Compute each point's squared distance to the nearest point of another cloud.

    Args:
        points: The clouds to measure from, shaped (B, M, 3).
        other: The clouds to measure to, shaped (B, N, 3).

    Returns:
        The squared distances, shaped (B, M).

    Examples:
        >>> pcx.ops.squared_gaps(torch.zeros(1, 2, 3), torch.ones(1, 9, 3))
        tensor([[3., 3.]])
    """
    rows = nearest_rows(points, other)
    x, y, z = (points - other.gather(1, rows[..., None].expand_as(points))).square().unbind(2)
    return x + y + z
