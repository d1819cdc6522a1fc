"""Wavefront OBJ: the `v` and `f` lines of all its objects. Materials are not opened."""

import re
from pathlib import Path

import numpy as np

from pcx import Cloud, ReadRequest
from pcx_plugins.readers.lines import read_text, scan

_CONTINUATION = re.compile(rb"\\\r?\n(?![ \t]*[a-z#])")


def read(path: Path, request: ReadRequest) -> Cloud:
    """Wavefront OBJ meshes, with any colours of their vertices."""
    lines = scan(_CONTINUATION.sub(b" ", read_text(path)), tail="/")
    keywords = np.where(lines.byte(1) <= ord(" "), lines.byte(0), 0)
    is_vertex, is_face = keywords == ord("v"), keywords == ord("f")
    points, faces = lines[is_vertex].numbers(range(1, 4)), lines[is_face]
    faces.refuse(faces.widths < 3, "has too few values")
    fields = {}
    if request.fields and len(points) and lines[is_vertex].widths.min() >= 7:
        fields["color"] = lines[is_vertex].numbers(range(4, 7))
    is_normal = (lines.byte(0) == ord("v")) & (lines.byte(1) == ord("n"))
    if request.fields and not len(faces) and is_normal.sum() == len(points):
        fields["normal"] = lines[is_normal].numbers(range(1, 4))
    # Vertices count from 1 or, if negative, back from the last one so far.
    so_far = np.repeat(np.cumsum(is_vertex), lines.widths)
    lines.values[:] += np.where(lines.values < 0, so_far, -1)
    return Cloud(points, faces.triangles(1, faces.widths - 1, len(points)), fields)
