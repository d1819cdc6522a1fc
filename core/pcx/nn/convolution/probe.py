"""What pcx learns about a kernel by running it on a sample."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pcx.base.precision import plain_float32
from pcx.contracts.kernel import HasPerPoint, Kernel, is_declared_linear
from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.rules import RULES, same
from pcx.nn.convolution.sample import FEW_NEIGHBORS, NEIGHBORS, POINTS, Sample, noise

LAYERS = ((3, 32), (32, 64))
"""The inputs and outputs with which a kernel is tried by itself."""
_SIGNATURE_TOLERANCE = 2e-4


@contextmanager
def probing() -> Iterator[None]:
    """Full precision on the CPU, whatever the host has set, and no trace in its random state."""
    with (
        plain_float32(),
        torch.no_grad(),
        # Entering a device slows each operator, and the usual case needs none.
        nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"),
        torch.random.fork_rng(devices=[]),
    ):
        yield


def linear_maps(kernel: BoundKernel) -> Tensor | None:
    """The (2, C, F) maps with h = x_i A + x_j B, or None if the kernel has no such form."""
    if isinstance(kernel.formula, torch.nn.Module) or any(a != "x" for a, _ in kernel.arguments):
        return None

    def h(centers: Tensor, neighbors: Tensor) -> Tensor:
        rows = [neighbors if role == "_j" else centers for _, role in kernel.arguments]
        with kernel.part.guard():
            values: Tensor = kernel([own.clone() for own in rows], neighbors.shape[1])
        return values

    basis = torch.eye(kernel.inputs)
    around = basis[:, None].expand(-1, FEW_NEIGHBORS, -1)
    own, other = h(basis, 0 * around), h(0 * basis, around)
    if own.shape[:-1] != around.shape[:-1] or own.dtype != basis.dtype:
        return None
    maps = torch.stack([own[:, 0], other[:, 0]])
    for scale in (1e-3, 1.0, 1e3):
        x_i = noise(5, kernel.inputs) * scale
        x_j = noise(5, NEIGHBORS, kernel.inputs, seed=1) * scale
        expected = x_i[:, None] @ maps[0] + x_j @ maps[1]
        if not (expected.isfinite().all() and same(h(x_i, x_j), expected)):
            return None
    return maps


class _Largest(TorchFunctionMode):
    size = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if isinstance(result, Tensor):
            self.size = max(self.size, result.numel())
        return result


def examine(kernel: BoundKernel) -> tuple[Tensor | None, int, int]:
    """Verify a kernel for one layer.

    Return its maps if it is declared linear, the features that it gives, and the numbers for each
    edge in its largest tensor.
    """
    device = torch.get_default_device()
    with probing():
        if is_declared_linear(kernel.part):
            maps = declared_maps(kernel)
            return maps.to(device), maps.shape[2], 0
        twin = kernel.twin()  # The rules must leave no mark on the layer's own.
        for rule in RULES:
            rule(twin)
        with _Largest() as largest:
            features = Sample.of(kernel.inputs).through(twin).shape[-1]
    return None, features, largest.size // (POINTS * NEIGHBORS)


def uses_normals(kernel: Kernel) -> bool:
    """Whether it names `n`, `n_i` or `n_j`, and does not make them itself in `per_point`."""
    with probing():
        bound = BoundKernel(kernel, *LAYERS[0]).eval()
        if all(argument.source != "n" for argument in bound.arguments):
            return False
        sample, formula = Sample.of(bound.inputs), bound.formula
        with bound.part.guard():
            own = isinstance(formula, HasPerPoint) and formula.per_point(
                sample.features, sample.points
            )
            return "n" not in (own or ())


def declared_maps(kernel: BoundKernel) -> Tensor:
    if (maps := linear_maps(kernel)) is None:
        raise kernel.fault(
            "is declared linear, but is not a function that gives each edge a linear map of its "
            "x_i and x_j. Remove @pcx.linear."
        )
    return maps


def signature(kernel: Kernel) -> tuple[float, ...]:
    """A few numbers that tell what a kernel computes, whatever its name, file or weights.

    A checkpoint holds them. A hash of the code would refuse it after a harmless edit, and miss a
    change in another package. Changing this function or its sample refuses every checkpoint.
    """
    outputs = []
    with probing():
        torch.default_generator.manual_seed(0)
        for inputs, width in LAYERS:
            bound = BoundKernel(kernel, inputs, width).eval()
            learned = dict(bound.named_parameters(remove_duplicate=False))
            for name, tensor in bound.state_dict().items():
                if isinstance(tensor, Tensor) and tensor.is_floating_point():
                    values = noise(*tensor.shape, seed=sum(name.encode()))
                    fan_in = tensor.shape[1:].numel()
                    tensor.copy_(values / fan_in**0.5 if name in learned else values.abs() + 0.1)
            for k, scale in ((NEIGHBORS, 1.0), (FEW_NEIGHBORS, 0.05), (FEW_NEIGHBORS, 20.0)):
                # On an input 20 times too large, only a limit that was moved should count.
                values = Sample.of(inputs, k, scale).through(bound).flatten() / max(scale, 1) ** 2
                outputs.append(values.double().nan_to_num(0, 0, 0).asinh())
        joined = torch.cat(outputs)
        projections = noise(3, len(joined), seed=2).double() @ joined
        return tuple(float(f"{number:.7g}") for number in (joined.norm(), *projections))


def same_signature(first: Sequence[float], second: Sequence[float]) -> bool:
    """Equal but for the rounding of another processor."""
    slack = _SIGNATURE_TOLERANCE * first[0]
    return len(first) == len(second) and all(
        abs(a - b) <= slack for a, b in zip(first, second, strict=True)
    )
