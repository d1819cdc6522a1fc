"""Finds the coordinates in an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.base.errors import PcxError, listing

_MOST_CHANNELS = 16


def channels_last(array: NDArray[Any]) -> NDArray[Any]:
    """(..., N, C) with x, y and z first, from a few channels on either axis or from fields."""
    if array.dtype.names:
        fields = {name.lower(): name for name in array.dtype.names}
        if not {*"xyz"} <= fields.keys():
            raise PcxError(f"It has no fields x, y and z, only: {listing(array.dtype.names)}.")
        array = np.stack([array[fields[axis]] for axis in "xyz"], axis=-1)
    if array.dtype.kind not in "fiu":
        raise PcxError(f"It must hold numbers, not {array.dtype}.")
    if (axis := channel_axis(array.shape)) is None:
        raise PcxError(f"It is shaped {array.shape}, not (points, 3) or (objects, points, 3).")
    return array.swapaxes(axis, -1)


def channel_axis(shape: tuple[int, ...]) -> int | None:
    """None if no array of that shape can hold points."""
    if len(shape) not in (2, 3):
        return None
    fitting = [axis for axis in (-1, -2) if 3 <= shape[axis] <= _MOST_CHANNELS]
    if shape[-1] < 3 or not fitting:
        return None
    return -2 if shape[-2] == 3 < shape[-1] else fitting[0]
