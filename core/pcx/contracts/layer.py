"""A layer is rows of features with positions: points, a sample of them, or patch tokens."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

_DISTANCES_AT_ONCE = 1 << 24


def nearest_rows(points: Tensor, positions: Tensor) -> Tensor:
    """(B, N): which of the (B, R, 3) positions is nearest to each point. The first wins a tie."""
    points, exact = points.detach(), "donot_use_mm_for_euclid_dist"
    positions = positions.detach().to(points.dtype)
    size = max(1, _DISTANCES_AT_ONCE // positions.shape[:2].numel())
    pieces = (torch.cdist(own, positions, compute_mode=exact) for own in points.split(size, 1))
    return torch.cat([distances.argmin(2) for distances in pieces], dim=1)


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer's features for B clouds, as R rows each, and where those rows lie.

    The rows may be the N input points, a sample of them, or patch tokens.

    Attributes:
        rows: The features, shaped (B, R, C). The model's outputs can be differentiated by this
            tensor.
        points: The model's input points, shaped (B, N, 3).
        centers: Where the rows lie, shaped (B, R, 3). None if row i is point i.
        members: The points in each row's patch, shaped (B, R, K). With None, a point belongs to the
            nearest row.
        class_token: A row that stands for the whole cloud and lies nowhere, shaped (B, C).

    Examples:
        >>> points = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [9, 0, 0]]])
        >>> layer = pcx.Layer(torch.ones(1, 2, 8), points, centers=points[:, [0, 2]])
        >>> layer.on_points(torch.tensor([[5, 7]]))
        tensor([[5, 5, 7]])
    """

    rows: Tensor
    points: Tensor
    centers: Tensor | None = None
    members: Tensor | None = None
    class_token: Tensor | None = None

    @property
    def positions(self) -> Tensor:
        """(B, R, 3)."""
        return self.points if self.centers is None else self.centers

    @cached_property
    def nearest_rows(self) -> Tensor:
        """(B, N): each input point's nearest row."""
        return nearest_rows(self.points, self.positions)

    def on_points(self, values: Tensor) -> Tensor:
        """Give each point the mean of the rows that cover it, or else the nearest row's value.

        Args:
            values: Those of the rows, shaped (B, R, ...).

        Returns:
            Those of the points, shaped (B, N, ...).
        """
        if self.centers is None:
            return values
        clouds = torch.arange(len(values), device=values.device)[:, None]
        nearest = values[clouds, self.nearest_rows]
        if self.members is None:
            return nearest
        totals = self._summed_over_patches(values)
        counts = self._summed_over_patches(torch.ones_like(values))
        return torch.where(counts > 0, totals / counts.clamp(min=1), nearest)

    def on_rows(self, values: Tensor) -> Tensor:
        """Give each row the mean of the points that it covers.

        Args:
            values: Those of the points, shaped (B, N, C).

        Returns:
            Those of the rows, shaped (B, R, C).
        """
        if self.centers is None:
            return values
        clouds = torch.arange(len(values), device=values.device)[:, None]
        if self.members is not None:
            return values[clouds[..., None], self.members].mean(2)
        places, shape = (clouds, self.nearest_rows), (*self.centers.shape[:2], values.shape[2])
        sums = values.new_zeros(shape).index_put(places, values, accumulate=True)
        sizes = values.new_zeros(*shape[:2], 1).index_put(
            places, values.new_ones(1), accumulate=True
        )
        return sums / sizes.clamp(min=1)

    def shared_among_points(self, amounts: Tensor) -> Tensor:
        """Share each row's amount out among its points, so that the sum stays the same.

        Args:
            amounts: Those of the rows, shaped (B, R).

        Returns:
            Those of the points, shaped (B, N).
        """
        if self.centers is None:
            return amounts
        if self.members is not None:
            return self._summed_over_patches(amounts / self.members.shape[2])
        owners = self.nearest_rows
        sizes = torch.zeros_like(amounts).scatter_add(1, owners, amounts.new_ones(owners.shape))
        shares = (amounts / sizes.clamp(min=1)).gather(1, owners)
        # A row at the same place as another is nearest to no point.
        distances = torch.cdist(self.positions.detach().to(amounts), self.points.detach())
        return shares.scatter_add(1, distances.argmin(2), amounts * (sizes == 0))

    def _summed_over_patches(self, values: Tensor) -> Tensor:
        assert self.members is not None
        clouds = torch.arange(len(values), device=values.device)[:, None, None]
        totals = values.new_zeros(*self.points.shape[:2], *values.shape[2:])
        return totals.index_put((clouds, self.members), values.unsqueeze(2), accumulate=True)


@dataclass(frozen=True, eq=False)
class Attention:
    """One use of attention among a layer's rows, as in `trace.attention[name]`.

    Attributes:
        weights: How much each token takes from each, shaped (B, heads, T, T). The first R tokens
            are the layer's rows. A class token comes next, and then any other that lies nowhere.
        layer: The layer that says where the tokens lie.

    Examples:
        >>> layer = pcx.Layer(torch.ones(1, 4, 8), torch.rand(1, 4, 3))
        >>> attention = pcx.Attention(torch.full((1, 2, 4, 4), 0.25), layer)
        >>> attention.layer.on_points(attention.weights.mean((1, 2)))
        tensor([[0.2500, 0.2500, 0.2500, 0.2500]])
    """

    weights: Tensor
    layer: Layer
