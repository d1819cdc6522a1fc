"""The convolution for any kernel, in bounded memory and with the whole batch's statistics."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pcx import ops
from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.chunks import WHOLE, Chunked
from pcx.nn.convolution.interception import Interception, Tracking, UnknownMoments
from pcx.nn.convolution.reduction import extremes_and_moments, moments, pooled
from pcx.ops.activation import activate, norm_signs

CHUNK_NUMBERS = 1 << 20
"""In a chunk's largest tensor, on a CPU."""
KEPT_CHUNKS = 4
"""A training batch of up to this many chunks runs whole, which saves computing it twice."""


def chunk_size(neighbors: Tensor, width: int) -> int:
    """How many centres' edges are computed at once, if an edge takes up to `width` numbers."""
    total, k = neighbors.shape[:2].numel(), neighbors.shape[2]
    size = max(1, CHUNK_NUMBERS * (1 if neighbors.is_cpu else 64) // (k * width))
    return total if torch.is_grad_enabled() and total <= KEPT_CHUNKS * size else size


def convolve(
    kernel: BoundKernel,
    sources: Sequence[Tensor],
    neighbors: Tensor,
    width: int,
    linear: nn.Linear,
    norm: nn.BatchNorm1d,
    slope: float,
) -> Tensor:
    """(B, N, k) rows of the sources → (B, N, C). An edge takes up to `width` numbers."""
    clouds, count, k = neighbors.shape
    total = clouds * count
    size = chunk_size(neighbors, width)
    inputs = [*sources, linear.weight]
    while True:  # Each batch norm inside the kernel takes a pass of its own, up to that norm.
        step = _Step(kernel, k, norm_signs(norm), whole=size >= total)
        roles = [role for _, role in kernel.arguments] + [WHOLE] * (len(inputs) - len(sources))
        outputs = Chunked(step, kernel, roles, neighbors.flatten(0, 1), size)(*inputs)
        if step.stopped_at is None:
            break
        inputs.append(pooled(outputs[0], size, total))
        step.stopped_at.update(inputs[-1], total * step.terms)
    values = outputs[0].view(clouds, count, -1)
    if len(outputs) == 1 or not norm.training:
        return ops.point_activation(values, norm, slope, scratch=True)
    return activate(values, tuple(pooled(outputs[1], size, total)), total * k, norm, slope)


class _Step:
    """One chunk's mapped values; for edge values, each point's extremes and their moments.

    If the kernel stops at a batch norm, it is the moments of that norm's input instead.
    """

    def __init__(self, kernel: BoundKernel, k: int, signs: Tensor, *, whole: bool) -> None:
        self.kernel, self.k, self.signs, self.whole = kernel, k, signs, whole
        self.stopped_at: Tracking | None = None
        self.terms = 0
        """Values for each point and channel in the norm that it stopped at."""
        self._counters = [b for n, b in kernel.named_buffers() if n.endswith("num_batches_tracked")]
        self._counted = False

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        rows = inputs[: len(self.kernel.arguments)]
        weight, *known = inputs[len(rows) :]
        counts = [counter.clone() for counter in self._counters]
        try:
            with Interception(None if self.whole else known):
                features = self.kernel(rows, self.k)
            if not self._counted:  # The norms count the batch once, however often they are run.
                self._counted, counts = True, []
        except UnknownMoments as stop:
            self.stopped_at, self.terms = stop.tracking, stop.values[:, 0].numel() // len(rows[0])
            return (moments(stop.values.to(weight.dtype)),)
        finally:
            for counter, before in zip(self._counters, counts, strict=False):
                counter.copy_(before)
        values = ops.pointwise(features, weight).to(weight.dtype)  # Not autocast's: it is summed.
        if values.ndim == 2 or values.shape[1] == 1:
            return (values.flatten(1),)
        return extremes_and_moments(values, self.signs)
