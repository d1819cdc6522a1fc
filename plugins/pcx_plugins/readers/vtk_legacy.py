"""Checks the cell lists of legacy VTK files before version 5. VTK crashes on one that is off."""

import re

import numpy as np

from pcx import PcxError, compiled
from pcx_plugins.readers.common import Floats
from pcx_plugins.readers.lines import scan

_HAS_OFFSETS = re.compile(rb"# vtk DataFile Version [5-9]\.\d\s")
_IS_BINARY = re.compile(rb"[^\n]*\n[^\n]*\n\s*BINARY", re.I)
_CELL_LIST = re.compile(
    rb"(?:VERTICES|LINES|POLYGONS|TRIANGLE_STRIPS|CELLS)\s+(\d{1,18})\s+(\d{1,18})[^\n]*\n", re.I
)
_KEYWORD = re.compile(rb"[A-Za-z]|\Z")


def check_cell_lists(content: bytes) -> None:
    for found in () if _HAS_OFFSETS.match(content) else _CELL_LIST.finditer(content):
        start, size = found.end(), int(found[2])
        if _IS_BINARY.match(content):
            stored = min(size, (len(content) - start) // 4)
            numbers = np.frombuffer(content, ">i4", stored, start).astype(np.float64)
        else:
            end = next(_KEYWORD.finditer(content, start)).start()
            numbers = scan(content[start:end]).values
        if len(numbers) != size or not _is_counted(numbers):
            raise PcxError("It is cut short or damaged: its cells are off. Export it again.")


@compiled
def _is_counted(numbers: Floats) -> bool:
    """Whether these are whole cells, each a count and that many corners."""
    at = 0
    while at < len(numbers) and 0 <= numbers[at] < len(numbers):
        at += 1 + int(numbers[at])
    return at == len(numbers)
