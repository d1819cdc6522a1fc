"""Compiles loops with numba. It imports no torch."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Loop = TypeVar("_Loop", bound=Callable[..., Any])


def compiled(loop: _Loop) -> _Loop:
    """Compile `loop` on first use, to run without the GIL, and cache the code on disk.

    Args:
        loop: A function on NumPy arrays and numbers that numba can compile.

    Returns:
        The compiled function.

    Examples:
        >>> @pcx.compiled
        ... def total(values):
        ...     return values.sum()
        >>> total(np.ones(3))
        3.0
    """
    try:
        return cast(_Loop, numba.njit(loop, nogil=True, error_model="numpy", cache=True))
    except RuntimeError:  # Neither the install nor the home folder can be written to.
        return cast(_Loop, numba.njit(loop, nogil=True, error_model="numpy"))
