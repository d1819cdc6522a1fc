"""LAS and LAZ, through laspy."""

from pathlib import Path
from typing import Any

import laspy
import numpy as np

from pcx import Cloud, ReadRequest
from pcx_plugins.readers.common import check_size, miscounted, read_by_library
from pcx_plugins.readers.label_names import LAS

_POINTS_AT_ONCE = 1_000_000
_SHORTEST_RECORD = 54


def read(path: Path, request: ReadRequest) -> Cloud:
    """LAS and LAZ, with all the points' attributes as fields."""
    _check_header(path)
    selection = laspy.DecompressionSelection
    wanted = selection.all() if request.fields else selection.base().decompress_z()
    with (
        read_by_library("a LAS or LAZ file"),
        laspy.open(path, read_evlrs=False, decompression_selection=wanted) as file,
    ):
        header, done = file.header, 0
        if not header.are_points_compressed:
            room = max(path.stat().st_size - header.offset_to_point_data, 0)
            if (found := room // header.point_format.size) < header.point_count:
                raise miscounted(header.point_count, found, "points")
        check_size(header.point_count)
        points = np.empty((header.point_count, 3))
        names = list(header.point_format.dimension_names)[3:] if request.fields else []
        pieces: dict[str, list[Any]] = {name: [] for name in names}
        for chunk in file.chunk_iterator(_POINTS_AT_ONCE):
            for axis, name in enumerate("XYZ"):
                scaled = chunk.array[name] * header.scales[axis]
                np.add(scaled, header.offsets[axis], out=points[done : done + len(chunk), axis])
            for name in names:
                pieces[name].append(np.array(chunk[name]))
            done += len(chunk)
    if done != len(points):
        raise miscounted(len(points), done, "points")
    fields = {name: np.concatenate(pieces.pop(name)) for name in names if done}
    return Cloud(points, fields=fields, label_names=LAS)


def _check_header(path: Path) -> None:
    """laspy and lazrs allocate whatever these counts claim, and lazrs aborts if it cannot."""
    size = path.stat().st_size
    with path.open("rb") as file:

        def number(at: int, length: int) -> int:
            file.seek(min(at, size))
            return int.from_bytes(file.read(length), "little")

        if file.read(4) != b"LASF":
            return
        points_start, records, is_compressed = number(96, 4), number(100, 4), number(104, 1) >= 128
        if points_start > size:
            raise miscounted(points_start, size, "bytes before the points")
        if records > size // _SHORTEST_RECORD:
            raise miscounted(records, size // _SHORTEST_RECORD, "records")
        if is_compressed:
            table = number(points_start, 8)
            table = number(size - 8, 8) if table == 2**64 - 1 else table
            if (chunks := number(table + 4, 4)) > size:
                raise miscounted(chunks, size, "chunks")
