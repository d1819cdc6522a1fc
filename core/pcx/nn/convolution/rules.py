"""What must hold for a kernel's results to mean anything. A layer verifies it when it is built.

Each rule takes a kernel in evaluation mode, and raises an error that says how to mend it.
"""

from dataclasses import replace

import torch
from torch import Tensor

from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.sample import FEW_NEIGHBORS, NEIGHBORS, POINTS, Sample, noise


def shapes(kernel: BoundKernel) -> None:
    widths = set()
    for k in (NEIGHBORS, FEW_NEIGHBORS):
        sample = Sample.of(kernel.inputs, k)
        values = sample.through(kernel)
        widths.add(values.shape[-1:])
        if values.shape[:-1] not in [(POINTS,), (POINTS, k), (POINTS, 1)] or len(widths) > 1:
            raise kernel.fault(
                f"returns {tuple(values.shape)} for {POINTS} points with {k} neighbours each. "
                "Return (points, k, F), or (points, F) if it aggregates, where F does not depend "
                "on k. Join features along dim=-1, and give keepdim=True to norms and sums."
            )
        if values.dtype != sample.features.dtype:
            raise kernel.fault(f"returns {values.dtype}. Convert its output with .to(x_j.dtype).")


def untouched_inputs(kernel: BoundKernel) -> None:
    sample, fresh = Sample.of(kernel.inputs), Sample.of(kernel.inputs)
    rows = sample.rows(kernel)
    before = [*(own.clone() for own in rows), fresh.features, fresh.points]
    with kernel.part.guard():
        kernel(rows, NEIGHBORS)
    if not all(map(same, [*rows, sample.features, sample.points], before)):
        raise kernel.fault("changes its arguments in place. Write a = a - b, not a -= b.")


def finite_values(kernel: BoundKernel) -> None:
    if not Sample.of(kernel.inputs).through(kernel).isfinite().all():
        raise kernel.fault(
            "gives NaN or infinite values. Each point is its own neighbour, so x_i equals x_j on "
            "one edge: divide by length.clamp(min=1e-3), and take no root or log of a negative."
        )


def repeatable(kernel: BoundKernel) -> None:
    sample = Sample.of(kernel.inputs)
    if not same(sample.through(kernel), sample.through(kernel)):
        raise kernel.fault(
            "gives two outputs for one input in evaluation mode. Draw random numbers only in "
            "__init__, or in a module while self.training is true."
        )


def separate_points(kernel: BoundKernel) -> None:
    sample, some = Sample.of(kernel.inputs), slice(3, 8)
    if not same(sample.through(kernel, some), sample.through(kernel)[some]):
        raise kernel.fault(
            "mixes different points' neighbourhoods, so one cloud would change another's result. "
            "Reduce only over dim=-1 (channels) or dim=-2 (neighbours). A whole cloud's "
            "statistics belong in `per_point`."
        )


def neighbor_order(kernel: BoundKernel) -> None:
    sample, order = Sample.of(kernel.inputs), noise(NEIGHBORS).argsort()
    values = sample.through(kernel)
    shuffled = replace(sample, neighbors=sample.neighbors[:, order]).through(kernel)
    if values.ndim == 3:  # Their order is lost in the maximum that follows.
        values, shuffled = values.sort(1).values, shuffled.sort(1).values
    if not same(values, shuffled):
        raise kernel.fault(
            "depends on the order of the neighbours, which is arbitrary. Aggregate them with a "
            "sum, mean or maximum, or sort them yourself. The centre is x_i, not x_j[:, 0]."
        )


def finite_gradients(kernel: BoundKernel) -> None:
    sample = Sample.of(kernel.inputs)
    leaves = [sample.features.requires_grad_(), *kernel.parameters()]
    _finite_gradients_by(leaves, kernel, sample, "x_i equals x_j")


def finite_position_gradients(kernel: BoundKernel) -> None:
    """Only an input transform and explanations need these, so a layer is built without them."""
    sample = Sample.of(kernel.inputs)
    _finite_gradients_by([sample.points.requires_grad_()], kernel, sample, "points coincide")


def _finite_gradients_by(
    leaves: list[torch.Tensor], kernel: BoundKernel, sample: Sample, where: str
) -> None:
    with torch.enable_grad(), kernel.part.guard("failed in the backward pass"):
        values = sample.through(kernel)
        if not values.requires_grad:
            return
        wanted = [leaf for leaf in leaves if leaf.requires_grad]
        gradients = torch.autograd.grad(values, wanted, noise(*values.shape), allow_unused=True)
    if not all(gradient is None or gradient.isfinite().all() for gradient in gradients):
        raise kernel.fault(
            f"has NaN or infinite gradients where {where}, as on each point's edge to "
            "itself. Take a length with offset.norm(dim=-1, keepdim=True), not as the root of a "
            "sum, and clamp whatever you divide by."
        )


def own_parameters(kernel: BoundKernel) -> None:
    learned = [parameter for parameter in kernel.parameters() if parameter.requires_grad]
    try:
        kernel.requires_grad_(False)
        with torch.enable_grad():
            strays = Sample.of(kernel.inputs).through(kernel).requires_grad
    finally:
        for parameter in learned:
            parameter.requires_grad_()
    if strays:
        raise kernel.fault(
            "uses parameters that would be neither trained nor saved. Make it an nn.Module "
            "class, create them in __init__, and hold lists of layers in nn.ModuleList."
        )


def saved_state(kernel: BoundKernel) -> None:
    sample = Sample.of(kernel.inputs)
    if not same(sample.through(kernel.twin()), sample.through(kernel)):
        raise kernel.fault(
            "has random values that a checkpoint would lose. Hold each as an nn.Parameter, or "
            "with self.register_buffer."
        )


def same(first: Tensor, second: Tensor) -> bool:
    """Equal up to rounding. NaNs are left to the rule about them."""
    slack = 1e-4 * float(second.detach().nan_to_num(0, 0, 0).abs().max())
    return first.shape == second.shape and torch.allclose(first, second, 0, slack, equal_nan=True)


RULES = (
    shapes,
    untouched_inputs,
    finite_values,
    repeatable,
    separate_points,
    neighbor_order,
    finite_gradients,
    own_parameters,
    saved_state,
)
