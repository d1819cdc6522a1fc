"""Finds the coordinates in an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.base.errors import PcxError, listing

_MOST_CHANNELS = 16


def channels_last(array: NDArray[Any]) -> NDArray[Any]:
    """Bring an array of points into the layout that pcx uses.

    Args:
        array: It has a few channels on either of its last two axes, or named fields.

    Returns:
        The points, shaped (..., N, C), with x, y and z first.

    Examples:
        >>> pcx.channels_last(np.zeros((3, 500))).shape
        (500, 3)
    """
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
    """Tell on which axis an array of points has x, y, z and any fields.

    Args:
        shape: The array's shape.

    Returns:
        The axis, or None if no array of that shape can hold points.

    Examples:
        >>> pcx.channel_axis((8, 500, 3)) in (2, -1)
        True
    """
    if len(shape) not in (2, 3):
        return None
    fitting = [axis for axis in (-1, -2) if 3 <= shape[axis] <= _MOST_CHANNELS]
    if shape[-1] < 3 or not fitting:
        return None
    return -2 if shape[-2] == 3 < shape[-1] else fitting[0]
