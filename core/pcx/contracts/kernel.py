"""The kernel contract: the h of Zhao et al., eq. 1.

A kernel is a function, or an `nn.Module` class that is built for each layer with
`(inputs, outputs)`. The function, or the module's `forward`, names what it wants of M points:

    x_i, x_j    (M, k, C)    the features of each edge's centre and neighbour
    p_i, p_j    (M, k, 3)    their coordinates
    n_i, n_j    (M, k, 3)    their normals, which the model then takes as an input
    x, p, n     (M, C), (M, 3)    the centres', once each

It returns (M, k, F) edge features, or (M, F) if it aggregates them itself. The layer then maps F to
its own width, normalises, activates, and takes the maximum over any edges.

A module may also have `per_point(x, p)`, which gets whole (B, N, ·) clouds and returns a dict of
(B, N, ·) tensors. `forward` can then ask for each of those with the same suffixes.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, runtime_checkable

from pcx.plugins.parts import Part

Kernel = Callable[..., Any] | Part
"""What `pcx.nn.PointConvolution` takes. A model is given a `Part`, which knows its package."""

_Declared = TypeVar("_Declared", bound=Callable[..., Any])


@runtime_checkable
class HasPerPoint(Protocol):
    def per_point(self, x: Any, p: Any) -> Any: ...


@runtime_checkable
class _DeclaredLinear(Protocol):
    is_linear: bool


def linear(kernel: _Declared) -> _Declared:
    """Declare that a kernel is linear in `x_i` and `x_j`.

    On a CPU, pcx finds that out by itself. Declared, the kernel needs no edge tensor on any device.

    Args:
        kernel: The function. pcx verifies the claim when a layer is built.

    Returns:
        The same function.

    Examples:
        >>> @pcx.linear
        ... def offset(x_i, x_j):
        ...     return x_j - x_i
    """
    kernel.is_linear = True  # type: ignore[attr-defined]
    return kernel


def is_declared_linear(kernel: Part) -> bool:
    return isinstance(formula := kernel.load(), _DeclaredLinear) and formula.is_linear
