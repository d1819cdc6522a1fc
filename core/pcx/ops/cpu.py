"""Runs compiled loops on torch's own threads.

numba's `parallel=True` would bring a second thread pool, which crashes beside torch on macOS, in
forked workers and when two threads call it. A Python pool would fight torch's spinning workers for
the cores. Borrowing torch's pool has none of these faults and obeys `torch.set_num_threads`.
"""

import ctypes
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcx.base.precision import plain_gradients
from pcx.ops.simd import LANES

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)


def _torch_parallel_for() -> Callable[..., None]:
    """Part of torch's stable C interface since 2.10. Where it is not found, one thread works."""
    for library in (Path(torch.__file__).parent / "lib").glob("*torch_cpu.*"):
        with suppress(OSError, AttributeError):
            function = ctypes.CDLL(str(library)).torch_parallel_for
            function.argtypes = [*[ctypes.c_int64] * 3, _Callback, ctypes.c_void_p]
            return function
    return lambda first, last, _, work, context: work(first, last, context)


_parallel_for = _torch_parallel_for()


def on_cpu_path(values: Tensor, channels: int = LANES) -> bool:
    """Tell whether compiled loops can take a tensor.

    Args:
        values: The tensor. It must be float32 and on the CPU.
        channels: How many channels the loop works on. They must fill whole vectors.

    Returns:
        If false, plain torch operators must do the work.

    Examples:
        >>> pcx.ops.on_cpu_path(torch.ones(3)), pcx.ops.on_cpu_path(torch.ones(3).double())
        (True, False)
    """
    fits = values.is_cpu and values.dtype == torch.float32 and channels % LANES == 0
    return fits and not (values.requires_grad and plain_gradients.get())


def run_tiles(loop: Callable[..., None], clouds: int, extent: int, step: int, *args: Any) -> None:
    """Run a compiled loop in parallel, on torch's own threads.

    The work is cut into tiles, each a row (cloud, start, stop). Together they cover `range(extent)`
    for every cloud. A cloud is cut only as far as it takes to share the work.

    Args:
        loop: Is called as `loop(tiles, *args)`, with some of the tiles.
        clouds: How many clouds there are.
        extent: How many points or channels each has.
        step: Each tile starts at a multiple of this.
        *args: The loop's further arguments. Tensors are passed as contiguous NumPy arrays.

    Examples:
        >>> def number(tiles, out):
        ...     for cloud, start, stop in tiles:
        ...         out[cloud, start:stop] = cloud
        >>> pcx.ops.run_tiles(number, 2, 3, 1, out := torch.empty(2, 3))
        >>> out.tolist()
        [[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]]
    """
    threads = torch.get_num_threads()
    width = step * math.ceil(extent / step / (threads // math.gcd(clouds, threads)))
    spans = [(start, min(start + width, extent)) for start in range(0, extent, width)]
    tiles = np.array([(cloud, *span) for cloud in range(clouds) for span in spans], np.int64)
    arrays = [a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in args]
    errors: list[BaseException] = []
    finished: list[int] = []

    def work(first: int, last: int, _: object) -> None:
        try:
            loop(tiles[first:last], *arrays)
            finished.append(last - first)
        except BaseException as error:  # ctypes would print it and carry on.
            errors.append(error)

    _parallel_for(0, len(tiles), 1, _Callback(work), None)
    if sum(finished) < len(tiles):
        # Only Ctrl-C can strike before the `try`.
        raise errors[0] if errors else KeyboardInterrupt


def buffer(*shape: int) -> Tensor:
    """An uninitialised float32 tensor, aligned to a cache line.

    numpy asks the system for huge pages and torch does not, which makes the first write to a large
    buffer ten times as fast.
    """
    size = math.prod(shape)
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return torch.from_numpy(memory[start : start + size].reshape(shape))
