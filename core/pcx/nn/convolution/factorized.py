"""Runs a kernel on stand-ins for its edges, and finishes the layer by the form that comes out."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pcx import ops
from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.edges import FEW_CHANNELS, Edges, Unsupported
from pcx.nn.convolution.forms import Activated, Affine, Held, Term, mapped, pieces_of
from pcx.nn.convolution.graph import Graph
from pcx.nn.convolution.probe import probing
from pcx.nn.convolution.rules import same
from pcx.nn.convolution.sample import POINTS, Sample
from pcx.ops.edge_layers import activated_edge_layer


def convolve_factorized(
    graph: Graph, tables: list[Tensor], linear: nn.Linear, norm: nn.BatchNorm1d, slope: float
) -> Tensor | None:
    """The layer's (B, M, C) output. None, with nothing changed, if the kernel has no such form."""
    state = [(own, own.clone()) for own in graph.kernel.buffers()] if norm.training else []
    try:
        result = _output(graph, tables)
    except (Unsupported, Exception):  # A true fault shows again on the general path.
        for own, before in state:
            own.copy_(before)
        return None
    neighbors = graph.neighbors
    if isinstance(result, Tensor):
        values = ops.pointwise(result, linear.weight).view(*neighbors.shape[:2], -1)
        return ops.point_activation(values, norm, slope, scratch=True)
    if isinstance(result.form, Activated):
        last = result.form.mapped(linear.weight, None)
        assert last.weight is not None
        hidden = last.inner.parts(), neighbors, None, last.slope
        return activated_edge_layer(*hidden, last.weight, last.bias, norm, slope)
    pieces = pieces_of(result.form)
    pairs = list(zip(pieces, linear.weight.split([own.width for own in pieces], 1), strict=True))
    affine = [(own, weight) for own, weight in pairs if isinstance(own, Affine)]
    parts = mapped([own for own, _ in affine], [weight for _, weight in affine], None).parts()
    held = [(own.values, weight) for own, weight in pairs if isinstance(own, Held)]
    if not held:
        return ops.edge_activation(parts, neighbors, norm, slope)
    extras, weights = (torch.cat(own, dim=-1) for own in zip(*held, strict=True))
    return ops.edge_activation(
        parts, neighbors, norm, slope, (extras.view(*neighbors.shape, -1), weights.T)
    )


def _output(graph: Graph, tables: list[Tensor]) -> Edges | Tensor:
    """A tensor is that of a kernel which aggregates its neighbours."""
    result = graph.kernel.formula(
        *(
            Edges.of(Affine((Term(table, role),)), graph) if role else graph.of_centers(table)
            for table, (_, role) in zip(tables, graph.kernel.arguments, strict=True)
        )
    )
    if isinstance(result, Tensor) and result.shape[:-1] in [graph.shape[:1], (graph.shape[0], 1)]:
        return result
    if isinstance(result, Edges) and result.is_upright:
        others = [own for own in pieces_of(result.form) if not isinstance(own, Affine)]
        is_nearly_affine = len(others) < len(pieces_of(result.form)) and all(
            isinstance(own, Held) for own in others
        )
        if isinstance(result.form, Activated) or (
            is_nearly_affine and sum(own.width for own in others) <= FEW_CHANNELS
        ):
            return result
    raise Unsupported("its output")


class _KeepsEdgesNarrow(TorchFunctionMode):
    """A wide tensor on all edges would take more memory than the general path's chunks."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self._k = k

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if isinstance(result, Tensor) and result.is_cpu and 0 not in result.stride():
            is_on_edges = result.shape[:2] == (POINTS, self._k) or result.shape[:1] == (
                POINTS * self._k,
            )
            if is_on_edges and result.numel() > POINTS * self._k * FEW_CHANNELS:
                raise Unsupported(func.__name__)
        return result


def factorizes(kernel: BoundKernel) -> bool:
    """Whether the stand-ins get through the kernel, and give what real tensors do."""
    with probing():
        twin, sample = kernel.twin(), Sample.of(kernel.inputs)
        graph = Graph(twin, sample.neighbors[None], POINTS)
        tables = twin.tables(sample.features, sample.points, sample.normals)
        try:
            with _KeepsEdgesNarrow(graph.shape[1]):
                result = _output(graph, tables)
            values = graph.evaluate(result.form) if isinstance(result, Edges) else result
        except (Unsupported, Exception):
            return False
        return same(values, sample.through(twin))
