"""Holds many arrays in memory, or in a temporary file if they are large."""

import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Array, Computed, PerObject

_MOST_BYTES_HELD = 1 << 27


def spooled(arrays: Iterable[Array]) -> PerObject:
    """Read-only copies. Each array can be freed before the next is made."""
    places = []
    with tempfile.SpooledTemporaryFile(_MOST_BYTES_HELD) as file:
        for array in arrays:
            places.append((array.shape, array.dtype, file.tell()))
            try:
                if file.tell() + array.nbytes > _MOST_BYTES_HELD:
                    file.rollover()
                file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                file.write(bytes(-array.nbytes % 8))
            except OSError as error:
                raise PcxError(
                    f"Cannot copy the data to a temporary file: {error.strerror}. Set TMPDIR."
                ) from error
            del array
        is_large = file.tell() > _MOST_BYTES_HELD
        file.seek(0)
        content: Any = np.memmap(file, mode="r") if is_large else file.read()

    def read(index: int) -> Array:
        shape, kind, start = places[index]
        return np.ndarray(shape, kind, content, start)

    return Computed(len(places), read)
