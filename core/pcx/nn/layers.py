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
    """A linear map, batch norm and LeakyReLU on each point by itself."""

    def __init__(self, inputs: int, outputs: int, slope: float = SLOPE) -> None:
        super().__init__()
        self.slope = slope
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor, offset: Tensor | None = None) -> Tensor:
        """`offset` is added before the norm: a cheap way to give every point the same input."""
        values = ops.pointwise(features, self.linear.weight)
        values = values if offset is None else values + offset
        if has_torch_function([values]):  # As inside a kernel, whose norms pcx must intercept.
            return F.leaky_relu(self.norm(values.flatten(0, -2)), self.slope).view_as(values)
        return ops.point_activation(values, self.norm, self.slope, scratch=True)


class PointConvolution(nn.Module):
    """x'_i = max_j LeakyReLU(norm(W h(x_i, x_j))) over feature-space neighbours (Zhao, eq. 1)."""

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
        """`points` are the (B, N, 3) coordinates. Three features count as those by default.

        With `centers`, only that many first points get an output, but all can be neighbours.
        `normals` are for a kernel that asks for them. Neighbours are the nearest in `space`, which
        by default is the features.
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
    """DGCNN's EdgeConv with two shared layers on each edge [x_i, x_i − x_j] before the maximum."""

    def __init__(self, inputs: int, hidden: int, outputs: int, slope: float = SLOPE) -> None:
        super().__init__()
        self.slope = slope
        self.first = SharedLayer(2 * inputs, hidden, slope)
        self.second = SharedLayer(hidden, outputs, slope)

    def forward(
        self, features: Tensor, k: int, centers: int | None = None, *, space: Tensor | None = None
    ) -> Tensor:
        """`centers` and `space` are those of `PointConvolution`."""
        center, offset = self.first.linear.weight.chunk(2, dim=1)
        parts = ops.pointwise(features, torch.cat([center + offset, -offset]))
        neighbors = ops.nearest_neighbors(features if space is None else space, k, centers)
        weight = self.second.linear.weight
        return ops.two_edge_layers(
            parts, neighbors, self.first.norm, weight, self.second.norm, self.slope
        )
