"""Writes a cloud with its values as binary PLY, in the form that CloudCompare reads."""

import io
import re
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_TYPES = {"<f8": "double", "<f4": "float", "u1": "uchar"}
_POINTS_AT_ONCE = 1 << 19


def encode_ply(
    points: NDArray[Any],
    fields: Mapping[str, NDArray[Any]],
    *,
    colours: NDArray[np.uint8] | None = None,
    normals: NDArray[Any] | None = None,
    comments: Iterable[str] = (),
) -> bytes:
    """Make a binary PLY file that CloudCompare and MeshLab open.

    Args:
        points: Shaped (N, 3). They are stored as doubles if they are float64.
        fields: An (N,) array by name. Each becomes the property `scalar_NAME`.
        colours: Shaped (N, 3), from 0 to 255.
        normals: Shaped (N, 3).
        comments: Lines for the header.

    Returns:
        The file's content.

    Examples:
        >>> pcx.encode_ply(np.zeros((2, 3)), {"heat": np.ones(2)})[:3]
        b'ply'
    """
    write_ply(file := io.BytesIO(), points, fields, colours, normals, comments)
    return file.getvalue()


def write_ply(
    file: BinaryIO,
    points: NDArray[Any],
    fields: Mapping[str, NDArray[Any]],
    colours: NDArray[np.uint8] | None,
    normals: NDArray[Any] | None,
    comments: Iterable[str],
) -> None:
    precision = "<f8" if points.dtype == np.float64 else "<f4"
    columns = {axis: (precision, values) for axis, values in zip("xyz", points.T, strict=True)}
    if colours is not None:
        for channel, values in zip(("red", "green", "blue"), colours.T, strict=True):
            columns[channel] = ("u1", values)
    if normals is not None:
        for axis, values in zip("xyz", normals.T, strict=True):
            columns[f"n{axis}"] = ("<f4", values)
    for title, values in fields.items():
        name = "scalar_" + "_".join(re.findall(r"[A-Za-z0-9]+", title))
        columns[f"{name}_{len(columns)}" if name in columns else name] = (_exact(values), values)
    header = [
        "ply",
        "format binary_little_endian 1.0",
        # Some readers end the header wherever they find the word.
        *(f"comment {' '.join(line.replace('end_header', '').split())}" for line in comments),
        f"element vertex {len(points)}",
        *(f"property {_TYPES[kind]} {name}" for name, (kind, _) in columns.items()),
        "end_header\n",
    ]
    file.write("\n".join(header).encode("ascii", "backslashreplace"))
    row = np.dtype([(name, kind) for name, (kind, _) in columns.items()])
    for start in range(0, len(points), _POINTS_AT_ONCE):
        vertices = np.empty(min(_POINTS_AT_ONCE, len(points) - start), row)
        for name, (_, values) in columns.items():
            vertices[name] = values[start : start + _POINTS_AT_ONCE]
        file.write(vertices.data)


def _exact(values: NDArray[Any]) -> str:
    """A float, unless that would round large numbers such as ids and GPS times."""
    is_wide = values.dtype.itemsize >= 4 and values.dtype != np.float32
    return "<f8" if is_wide and np.abs(values).max(initial=0) > 1e4 else "<f4"
