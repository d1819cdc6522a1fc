"""LAS and LAZ, with the values as extra dimensions."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np

from pcx.base.geometry import corners
from pcx.contracts.dataset import Array
from pcx.data.export.carry_back import Carried
from pcx.data.export.columns import flat_columns

_POINTS_AT_ONCE = 1 << 19
_LONGEST_NAME = 31
_STEPS = 1e9
"""Into which the longest side is divided at most. A coordinate has 32 bits."""
_BRIGHTEST = 65535


def write_las(one: Carried, file: BinaryIO, *, compressed: bool) -> None:
    if one.path and one.path.suffix.lower() in (".las", ".laz"):
        _copy_with_values(one.path, one.values, file, compressed)
    else:
        _write_new(one, file, compressed)


def _copy_with_values(
    path: Path, values: Mapping[str, Array], file: BinaryIO, compressed: bool
) -> None:
    """The records are copied as they are, and so is the header with its coordinate system."""
    with laspy.open(path) as source:
        header = copy.deepcopy(source.header)
        # A COPC index would point into the old file.
        header.vlrs[:] = [record for record in header.vlrs if record.user_id != "copc"]
        extended = [record for record in header.evlrs or () if record.user_id != "copc"]
        columns = _as_dimensions(header, values)
        pieces = (
            {name: chunk.array[name] for name in chunk.array.dtype.names}
            for chunk in source.chunk_iterator(_POINTS_AT_ONCE)
        )
        _write(file, header, pieces, columns, extended, compressed)


def _write_new(one: Carried, file: BinaryIO, compressed: bool) -> None:
    fields = dict(one.fields)
    colours = fields.pop("color", None)
    header = laspy.LasHeader(version="1.4", point_format=6 if colours is None else 7)
    lower, upper = corners(one.points)
    scale = 10.0 ** np.ceil(np.log10(((upper - lower).max() or 1) / _STEPS))
    header.offsets, header.scales = lower, np.full(3, scale)
    standard = {
        dimension: fields.pop(name)
        for name, dimension, most in (
            ("label", "classification", 255),
            ("intensity",) * 2 + (_BRIGHTEST,),
        )
        if name in fields and _fits(fields[name], most)
    }

    def pieces() -> Iterator[dict[str, Array]]:
        for start in range(0, len(one.points), _POINTS_AT_ONCE):
            rows = slice(start, start + _POINTS_AT_ONCE)
            piece = dict(zip("XYZ", np.rint((one.points[rows] - lower) / scale).T, strict=True))
            if colours is not None:
                channels = np.rint(np.nan_to_num(colours[rows]) * _BRIGHTEST).T
                piece |= zip(("red", "green", "blue"), channels, strict=True)
            yield piece | {name: values[rows] for name, values in standard.items()}

    _write(file, header, pieces(), _as_dimensions(header, {**one.values, **fields}), [], compressed)


def _fits(values: Array, most: int) -> bool:
    is_whole = values.ndim == 1 and values.dtype.kind in "iu"
    return bool(is_whole and values.min() >= 0 and values.max() <= most)


def _as_dimensions(header: Any, fields: Mapping[str, Array]) -> dict[str, Array]:
    """Add the fields to the header, under names that other programs accept and that are free."""
    columns: dict[str, Array] = {}
    for title, values in flat_columns(fields).items():
        name = stem = re.sub(r"\W+", "_", title, flags=re.ASCII)[:_LONGEST_NAME]
        number, taken = 1, {*header.point_format.dimension_names, *"xyz"}
        while name in taken:
            number += 1
            name = f"{stem[: _LONGEST_NAME - 1 - len(str(number))]}_{number}"
        columns[name] = values
        kind = np.float32 if values.dtype == np.float16 else values.dtype.type
        header.add_extra_dim(laspy.ExtraBytesParams(name, kind))
    return columns


def _write(
    file: BinaryIO,
    header: Any,
    pieces: Iterable[Mapping[str, Array]],
    columns: Mapping[str, Array],
    extended_records: list[Any],
    compressed: bool,
) -> None:
    with laspy.open(file, "w", header=header, do_compress=compressed, closefd=False) as writer:
        start = 0
        for piece in pieces:
            records = laspy.PackedPointRecord.zeros(len(piece["X"]), header.point_format)
            rows = slice(start, start := start + len(records))
            for name, values in {**piece, **{k: own[rows] for k, own in columns.items()}}.items():
                records.array[name] = values
            writer.write_points(records)
        if extended_records:
            writer.write_evlrs(laspy.vlrs.vlrlist.VLRList(extended_records))
