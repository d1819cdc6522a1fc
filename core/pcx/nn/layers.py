"""The shared layer, and the convolutions over neighbours."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import has_torch_function

from pcx import ops
from pcx.base.precision import plain_gradients
from pcx.contracts.kernel import Kernel
from pcx.nn.convolution import probe
from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.factorized import convolve_factorized, factorizes
from pcx.nn.convolution.general import convolve
from pcx.nn.convolution.graph import Graph
from pcx.ops.neighbors import batch_rows

SLOPE = 0.2
"""The layers' default `slope` of LeakyReLU below zero. A slope of 0 makes it a ReLU."""


class SharedLayer(nn.Module):
    """A linear map, batch norm and LeakyReLU on each point by itself.

    Args:
        inputs: The channels that it takes.
        outputs: The channels that it gives.
        slope: The LeakyReLU's slope below zero. With 0 it is a ReLU.

    Examples:
        >>> pcx.nn.SharedLayer(3, 32)(torch.rand(2, 64, 3)).shape
        torch.Size([2, 64, 32])
    """

    def __init__(self, inputs: int, outputs: int, slope: float = SLOPE) -> None:
        super().__init__()
        self.slope = slope
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor, offset: Tensor | None = None) -> Tensor:
        """Apply the layer.

        Args:
            features: Those of the points, shaped (B, N, inputs).
            offset: Is added before the norm. That is a cheap way to give every point of a cloud the
                same further input.

        Returns:
            The new features, shaped (B, N, outputs).
        """
        values = ops.pointwise(features, self.linear.weight)
        values = values if offset is None else values + offset
        if has_torch_function([values]):  # As inside a kernel, whose norms pcx must intercept.
            return F.leaky_relu(self.norm(values.flatten(0, -2)), self.slope).view_as(values)
        return ops.point_activation(values, self.norm, self.slope, scratch=True)


class PointConvolution(nn.Module):
    """A convolution with any kernel h over each point's nearest neighbours (Zhao, eq. 1).

    It computes x'_i = max_j LeakyReLU(norm(W h(x_i, x_j))).

    Args:
        kernel: The function or module class h. It is verified when the layer is built.
        inputs: The channels that it takes.
        outputs: The channels that it gives.
        slope: The LeakyReLU's slope below zero. With 0 it is a ReLU.

    Examples:
        >>> layer = pcx.nn.PointConvolution(lambda x_i, x_j: x_j - x_i, 3, 32)
        >>> layer(torch.rand(2, 64, 3), k=10).shape
        torch.Size([2, 64, 32])
    """

    maps: Tensor | None

    def __init__(self, kernel: Kernel, inputs: int, outputs: int, slope: float = SLOPE) -> None:
        super().__init__()
        self.slope = slope
        self.kernel = BoundKernel(kernel, inputs, outputs)
        maps, features, width = probe.examine(self.kernel)
        self.register_buffer("maps", maps, persistent=False)
        self.uses_neighbors = maps is None or bool(maps[1].any())
        self.factorizes = maps is None and factorizes(self.kernel)
        self.width = max(width, outputs)
        self.linear = nn.Linear(features, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(
        self,
        features: Tensor,
        k: int,
        points: Tensor | None = None,
        centers: int | None = None,
        *,
        normals: Tensor | None = None,
        space: Tensor | None = None,
    ) -> Tensor:
        """Apply the layer.

        Args:
            features: Those of the points, shaped (B, N, inputs).
            k: How many neighbours each point has, itself included.
            points: The (B, N, 3) coordinates, for a kernel that asks for them. Three features count
                as those by default.
            centers: If given, only that many first points get an output. All can be neighbours.
            normals: The (B, N, 3) normals, for a kernel that asks for them.
            space: The values in which neighbours are sought. By default they are the features.

        Returns:
            The new features, shaped (B, centers or N, outputs).
        """
        space = features if space is None else space
        if self.maps is None:
            points = features if points is None and features.shape[2] == 3 else points
            tables = self.kernel.tables(features, points, normals)
            neighbors = ops.nearest_neighbors(space, k, centers)
            if self.factorizes and _suits_compiled_loops(tables, neighbors, self.norm):
                graph = Graph(self.kernel, neighbors, features.shape[1])
                output = convolve_factorized(graph, tables, self.linear, self.norm, self.slope)
                if output is not None:
                    return output
            sources = self.kernel.sources(tables, centers)
            rows = batch_rows(neighbors, features.shape[1])
            return convolve(
                self.kernel, sources, rows, self.width, self.linear, self.norm, self.slope
            )
        # W h(x_i, x_j) = a_i + b_j: two products per point instead of one per edge.
        weights = self.linear.weight @ self.maps.mT
        if not self.uses_neighbors:
            own = ops.pointwise(features[:, :centers], weights[0])
            return ops.point_activation(own, self.norm, self.slope, copies=k, scratch=True)
        parts = ops.pointwise(features, weights.flatten(0, 1))
        neighbors = ops.nearest_neighbors(space, k, centers)
        return ops.edge_activation(parts, neighbors, self.norm, self.slope)


def _suits_compiled_loops(tables: list[Tensor], neighbors: Tensor, norm: nn.BatchNorm1d) -> bool:
    is_plain = not (torch.is_autocast_enabled("cpu") or plain_gradients.get())
    fits = all(own.ndim == 3 and ops.on_cpu_path(own, norm.num_features) for own in tables)
    return is_plain and fits and neighbors.shape[1] > 2 and neighbors.shape[2] > 1


class TwoLayerEdgeConvolution(nn.Module):
    """DGCNN's EdgeConv with two shared layers on each edge [x_i, x_i − x_j] before the maximum.

    Args:
        inputs: The channels that it takes.
        hidden: The channels between the two layers.
        outputs: The channels that it gives.
        slope: The LeakyReLU's slope below zero. With 0 it is a ReLU.

    Examples:
        >>> pcx.nn.TwoLayerEdgeConvolution(3, 16, 32)(torch.rand(2, 64, 3), k=10).shape
        torch.Size([2, 64, 32])
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, slope: float = SLOPE) -> None:
        super().__init__()
        self.slope = slope
        self.first = SharedLayer(2 * inputs, hidden, slope)
        self.second = SharedLayer(hidden, outputs, slope)

    def forward(
        self, features: Tensor, k: int, centers: int | None = None, *, space: Tensor | None = None
    ) -> Tensor:
        """Apply the layer.

        Args:
            features: Those of the points, shaped (B, N, inputs).
            k: How many neighbours each point has, itself included.
            centers: If given, only that many first points get an output. All can be neighbours.
            space: The values in which neighbours are sought. By default they are the features.

        Returns:
            The new features, shaped (B, centers or N, outputs).
        """
        center, offset = self.first.linear.weight.chunk(2, dim=1)
        parts = ops.pointwise(features, torch.cat([center + offset, -offset]))
        neighbors = ops.nearest_neighbors(features if space is None else space, k, centers)
        weight = self.second.linear.weight
        return ops.two_edge_layers(
            parts, neighbors, self.first.norm, weight, self.second.norm, self.slope
        )
