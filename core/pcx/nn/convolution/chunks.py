"""Runs a function on a few points' edges at a time, and again in the backward pass.

Only one chunk's edges exist at any moment, and they stay in the processor's cache.
`torch.utils.checkpoint` would give each chunk a gradient as large as the whole batch.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.checkpoint import get_device_states, set_device_states

from pcx.nn.convolution.binding import BoundKernel

WHOLE = "whole"
"""The role of an input that every chunk gets in full."""


def gather(source: Tensor, role: str, neighbors: Tensor, centers: slice) -> Tensor:
    """These centres' rows of `source`, or in the role `_j` their neighbours' rows."""
    if role != "_j":
        return source if role == WHOLE else source[centers]
    rows = neighbors[centers]
    return source.index_select(0, rows.flatten()).view(*rows.shape, *source.shape[1:])


def _scatter(total: Tensor, role: str, neighbors: Tensor, centers: slice, part: Tensor) -> None:
    if role == "_j":
        total.index_add_(0, neighbors[centers].flatten(), part.flatten(0, 1))
    else:
        gather(total, role, neighbors, centers).add_(part)


@dataclass(frozen=True)
class Chunked:
    """`step` on each chunk's gathered inputs, with its outputs joined along their first axis."""

    step: Callable[[Sequence[Tensor]], tuple[Tensor, ...]]
    kernel: BoundKernel
    """Whose parameters `step` uses, and who is blamed if it fails."""
    roles: Sequence[str]
    neighbors: Tensor
    """(M, k) rows."""
    size: int
    """Centres in a chunk."""

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with self.kernel.part.guard():
            if self.size >= len(self.neighbors):
                return self.step(self.gathered(inputs, slice(None)))
            outputs: tuple[Tensor, ...] = _Recomputed.apply(  # type: ignore[no-untyped-call]
                self, *inputs, *self.kernel.parameters()
            )
        return outputs

    def spans(self) -> list[slice]:
        return [slice(at, at + self.size) for at in range(0, len(self.neighbors), self.size)]

    def gathered(self, inputs: Sequence[Tensor], centers: slice) -> list[Tensor]:
        return [
            gather(source, role, self.neighbors, centers)
            for source, role in zip(inputs, self.roles, strict=False)
        ]


class _Conditions:
    """What a repeated step needs to give the same output: the random state and the modes."""

    def __init__(self, kernel: BoundKernel, tensor: Tensor) -> None:
        self.device = tensor.device.type
        self.random, self.devices = torch.get_rng_state(), get_device_states(tensor)
        self.precision = torch.get_autocast_dtype(self.device)
        self.autocast = torch.is_autocast_enabled(self.device)
        self.training = {module: module.training for module in kernel.modules()}

    @contextmanager
    def restored(self) -> Iterator[None]:
        switched = [module for module, flag in self.training.items() if module.training != flag]
        with (
            torch.random.fork_rng(self.devices[0], device_type=self.device),
            torch.autocast(self.device, self.precision, self.autocast),
        ):
            torch.set_rng_state(self.random)
            if self.devices[0]:
                set_device_states(*self.devices, device_type=self.device)
            try:
                for module in switched:
                    module.training = not module.training
                yield
            finally:
                for module in switched:
                    module.training = not module.training


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: Chunked, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.job, ctx.conditions = job, _Conditions(job.kernel, inputs[0])
        ctx.save_for_backward(*inputs)
        spans, outputs = job.spans(), list[Tensor]()
        for number, centers in enumerate(spans):
            parts = job.step(job.gathered(inputs, centers))
            if not outputs:  # A list of parts would pin the heap between the chunks' freed memory.
                ctx.lengths = [len(part) for part in parts]
                outputs = [p.new_empty(len(spans) * len(p), *p.shape[1:]) for p in parts]
            for output, part, length in zip(outputs, parts, ctx.lengths, strict=True):
                output.narrow(0, number * length, len(part)).copy_(part)
        return tuple(
            output[: (len(spans) - 1) * length + len(last)]
            for output, last, length in zip(outputs, parts, ctx.lengths, strict=True)
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        job, inputs = ctx.job, ctx.saved_tensors
        wanted = [index for index, needed in enumerate(ctx.needs_input_grad[1:]) if needed]
        roles = [*job.roles, *[WHOLE] * (len(inputs) - len(job.roles))]
        shares = zip(*map(Tensor.split, upstream, ctx.lengths), strict=True)
        totals: dict[int, Tensor] = {}
        with job.kernel.part.guard("failed in the backward pass"), ctx.conditions.restored():
            for centers, share in zip(job.spans(), shares, strict=True):
                for index, part in _gradients(job, job.gathered(inputs, centers), wanted, share):
                    if index not in totals:
                        totals[index] = inputs[index].new_zeros(inputs[index].shape)
                    _scatter(totals[index], roles[index], job.neighbors, centers, part)
        return None, *map(totals.get, range(len(inputs)))


def _gradients(
    job: Chunked, rows: list[Tensor], wanted: list[int], upstream: Sequence[Tensor]
) -> list[tuple[int, Tensor]]:
    """One chunk's gradients, by the position of their input."""
    rows = [own.detach().requires_grad_(index in wanted) for index, own in enumerate(rows)]
    leaves = [*rows, *job.kernel.parameters()]
    with torch.enable_grad():
        outputs = job.step(rows)
    if not outputs[0].requires_grad:
        return []
    found = torch.autograd.grad(outputs, [leaves[i] for i in wanted], upstream, allow_unused=True)
    return [(index, part) for index, part in zip(wanted, found, strict=True) if part is not None]
