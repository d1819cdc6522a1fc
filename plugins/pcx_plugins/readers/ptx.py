"""Leica's PTX: one or more scans, each a grid of returns after the scanner's pose."""

from pathlib import Path

import numpy as np

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import concatenated
from pcx_plugins.readers.lines import read_text, scan

_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_FIELDS = ("intensity", "red", "green", "blue")


def read(path: Path, request: ReadRequest) -> Cloud:
    """A terrestrial scanner's grids, each moved by its pose."""
    lines, scans, done = scan(read_text(path)), list[Cloud](), 0
    while done < len(lines) or not scans:
        header = lines.section(done, len(_HEADER_WIDTHS), "lines before the points")
        header.refuse(header.widths != _HEADER_WIDTHS, "is not valid in a PTX header")
        columns, rows = header[:2].numbers([0])[:, 0]
        if not (min(columns, rows) >= 0 and columns * rows < 2**53):
            raise PcxError("Its header does not give the grid's size. Export it again.")
        grid = lines.section(done + len(header), int(columns * rows), "points")
        pose, local = header[6:].numbers(range(4)), grid.numbers(range(3))
        points = np.where(local.any(1, keepdims=True), local @ pose[:3, :3] + pose[3, :3], np.nan)
        names = _FIELDS[: grid.widths.max(initial=3) - 3] if request.fields else ()
        fields = {name: grid.optional(column) for column, name in enumerate(names, 3)}
        scans.append(Cloud(points, fields=fields))
        done += len(header) + len(grid)
    return concatenated(scans)
