"""Reads an array, and finds the right one in a file that has several."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import UNNAMED, Cloud, PcxError, channel_axis, channels_last, listing
from pcx_plugins.readers.common import check_size, stacked, unknown_vertices

_USUAL_NAMES = ("points", "xyz", "vertices", "pos", "coords", "point_cloud", "pc", "data")


def from_array(array: Any, with_fields: bool) -> Cloud:
    """`array` may be an HDF5 data set, which is read only if its size is plausible."""
    check_size(math.prod(array.shape) // 3)
    rows = channels_last(stored := np.asarray(array))
    clouds = len(rows) if rows.ndim == 3 else 1
    points = np.array(rows[..., :3], np.float64, order="C").reshape(-1, 3)
    names = [name for name in stored.dtype.names or () if name.lower() not in ("x", "y", "z")]
    fields = _per_point({name: stored[name] for name in names}, len(points)) if with_fields else {}
    if with_fields and rows.shape[-1] > 3:
        fields[UNNAMED] = np.array(rows[..., 3:]).reshape(len(points), -1)
    return Cloud(points, fields=fields, clouds=clouds)


def _per_point(arrays: Mapping[str, Any], count: int) -> dict[str, NDArray[Any]]:
    """Those that hold numbers, with a row for each point."""
    return {
        name.rpartition("/")[2]: np.array(array)
        for name, array in arrays.items()
        if array.shape[:1] == (count,) and len(array.shape) <= 2 and array.dtype.kind in "biuf"
    }


def from_named_arrays(arrays: Mapping[str, Any], with_fields: bool) -> Cloud:
    """The arrays x, y and z, or the one with a usual name, or the only one that has the shape."""

    def named(wanted: str) -> list[str]:
        return [name for name in arrays if name.rpartition("/")[2].lower() == wanted]

    def with_others(cloud: Cloud, *used: str) -> Cloud:
        taken = {*used, *named("faces"), *named("triangles")}
        others = {name: arrays[name] for name in arrays if with_fields and name not in taken}
        return replace(cloud, fields={**cloud.fields, **_per_point(others, len(cloud.points))})

    if all(len(named(axis)) == 1 for axis in "xyz"):
        axes = [arrays[named(axis)[0]] for axis in "xyz"]
        check_size(max(axis.size for axis in axes))
        cloud = Cloud(stacked([np.asarray(axis) for axis in axes]))
        return with_others(cloud, *(named(axis)[0] for axis in "xyz"))
    found = next(filter(None, map(named, _USUAL_NAMES)), None) or [
        name for name, array in arrays.items() if array.dtype.names or channel_axis(array.shape)
    ]
    if len(found) != 1:
        raise PcxError(
            "It must have one array of points, or one named 'points', or three named x, y and z. "
            f"It has: {listing(arrays)}."
        )
    cloud = with_others(from_array(arrays[found[0]], with_fields), found[0])
    if cloud.clouds > 1 or len(faces := named("faces") + named("triangles")) != 1:
        return cloud
    check_size(arrays[faces[0]].size)
    triangles = np.asarray(arrays[faces[0]])
    if triangles.shape[1:] != (3,) or unknown_vertices(triangles, len(cloud.points)).any():
        raise PcxError(f"Its array {faces[0]!r} must list three of the vertices in each row.")
    return replace(cloud, triangles=triangles.astype(np.int64))
