"""OFF meshes, with or without colours and normals."""

import re
from pathlib import Path

import numpy as np

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import miscounted
from pcx_plugins.readers.lines import read_text, scan

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
# ModelNet has files in which the counts follow the keyword with no space between.
_HEADER = re.compile(
    _GAP
    + rb"(?:ST)?(C?)(N?)OFF"
    + _GAP
    + rb"(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?[^\r\n]*"
)


def read(path: Path, request: ReadRequest) -> Cloud:
    """OFF meshes, with any normals and colours of their vertices."""
    text = read_text(path)
    if not (header := _HEADER.match(text)):
        raise PcxError("It does not start with OFF and the numbers of vertices and faces.")
    vertices, faces, edges = (int(count or 0) for count in header.groups()[2:])
    lines = scan(text, header.end())
    rows = lines.section(0, vertices, "vertices")
    points = rows.numbers(range(3))
    names = [name for name, flag in (("normal", header[2]), ("color", header[1])) if flag]
    fields = {
        name: np.column_stack([rows.optional(3 * place + column) for column in range(3)])
        for place, name in enumerate(names if request.fields else (), 1)
    }
    polygons = lines.section(vertices, faces, "faces")
    if len(lines) not in (vertices + faces, vertices + faces + edges):
        raise miscounted(vertices + faces, len(lines), "vertices and faces")
    return Cloud(points, polygons.triangles(1, polygons.list_lengths(0), vertices), fields)
