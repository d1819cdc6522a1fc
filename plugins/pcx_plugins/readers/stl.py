"""STL meshes, binary or ASCII. Each triangle has three vertices of its own."""

from pathlib import Path

import numpy as np

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import Floats, miscounted
from pcx_plugins.readers.lines import read_text, scan

_HEADER_SIZE = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path, request: ReadRequest) -> Cloud:
    """STL meshes, binary or ASCII."""
    with path.open("rb") as file:
        start = file.read(1024)
    # Some binary files start with "solid" too, but the high byte of their count is no text.
    is_text = b"solid" in start[:80].lower() and b"\0" not in start
    points = _from_text(read_text(path)) if is_text else _from_binary(path.read_bytes())
    return Cloud(points, np.arange(len(points)).reshape(-1, 3))


def _from_binary(content: bytes) -> Floats:
    if len(content) < _HEADER_SIZE:
        raise PcxError("It is too short to be an STL file. Copy or export it again.")
    promised = int.from_bytes(content[_HEADER_SIZE - 4 : _HEADER_SIZE], "little")
    found = (len(content) - _HEADER_SIZE) // _FACET.itemsize
    if found < promised or content[_HEADER_SIZE + promised * _FACET.itemsize :].strip(b"\0\r\n "):
        raise miscounted(promised, found, "triangles")
    corners = np.frombuffer(content, _FACET, promised, _HEADER_SIZE)["corners"]
    return corners.astype(np.float64).reshape(-1, 3)


def _from_text(text: bytes) -> Floats:
    lines = scan(text)
    if not (len(lines) and lines.written(-1).lower().replace(b" ", b"").startswith(b"endsolid")):
        raise PcxError("It is cut short: its last line is not endsolid. Copy or export it again.")
    is_vertex = np.isin(lines.byte(0), list(b"vV"))
    bounds = np.flatnonzero(np.diff(is_vertex, prepend=False, append=False))
    firsts, ends = bounds[::2], bounds[1::2]
    lines[firsts].refuse(ends - firsts != 3, "starts a facet that has not three vertices")
    return lines[is_vertex].numbers(range(1, 4))
