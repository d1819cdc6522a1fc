"""One batch's neighbour graph, on which forms are evaluated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch.nn.functional as F
from torch import Tensor

from pcx.nn.convolution import general
from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.chunks import WHOLE, Chunked, gather
from pcx.nn.convolution.forms import Form, Source
from pcx.ops.neighbors import batch_rows


@dataclass(frozen=True, eq=False)
class Graph:
    kernel: BoundKernel
    neighbors: Tensor
    """(B, M, k) rows within each cloud, for its first M points."""
    points: int
    """N."""

    @property
    def shape(self) -> tuple[int, int]:
        """All the batch's centres, and k."""
        return self.neighbors.shape[:2].numel(), self.neighbors.shape[2]

    @cached_property
    def rows(self) -> Tensor:
        """(B × M, k) rows within the flattened batch."""
        return batch_rows(self.neighbors, self.points).flatten(0, 1)

    def of_centers(self, table: Tensor) -> Tensor:
        """(B, N, C) → (B × M, C)."""
        return table[:, : self.neighbors.shape[1]].flatten(0, 1)

    def as_table(self, values: Tensor) -> Tensor:
        """(B × M, C) → (B, N, C), with zeros for the points that are no centre."""
        table = values.unflatten(0, self.neighbors.shape[:2])
        return F.pad(table, (0, 0, 0, self.points - table.shape[1]))

    def sample(self, form: Form) -> Tensor:
        """The form on the first two centres, which is enough to tell its shape."""

        def rows(source: Source) -> Tensor:
            tensor, role = source
            is_table = role in ("_i", "_j")
            own = gather(tensor[0] if is_table else tensor, role, self.neighbors[0], slice(2))
            return self._on_edges(own, role)

        return form.evaluate(rows)

    def evaluate(self, form: Form) -> Tensor:
        """The form on all edges, a chunk at a time."""
        sources = {(id(own.tensor), own.role): own for own in form.sources()}
        roles = [own.role for own in sources.values()]

        def step(chunks: Sequence[Tensor]) -> tuple[Tensor]:
            own = dict(zip(sources, map(self._on_edges, chunks, roles), strict=True))
            return (form.evaluate(lambda source: own[id(source.tensor), source.role]),)

        width = max(own.tensor.shape[-1] for own in sources.values() if own.role != WHOLE)
        size = general.chunk_size(self.neighbors, width)
        return Chunked(step, self.kernel, roles, self.rows, size)(
            *map(self._flat, sources.values())
        )[0]

    def _flat(self, source: Source) -> Tensor:
        tensor, role = source
        if role == "_i":
            return self.of_centers(tensor)
        return tensor.flatten(0, 1) if role == "_j" else tensor

    def _on_edges(self, rows: Tensor, role: str) -> Tensor:
        return rows.unsqueeze(1).expand(-1, self.shape[1], -1) if role == "_i" else rows
