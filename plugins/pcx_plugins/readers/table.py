"""Tables of points (XYZ, PTS, TXT, CSV), as scanners, spreadsheets and people write them."""

import re
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from pcx import UNNAMED, Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import Floats, concatenated, given_names, miscounted
from pcx_plugins.readers.label_names import S3DIS
from pcx_plugins.readers.labelled_scans import class_of_annotation, room_companions
from pcx_plugins.readers.lines import Lines, blocks, read_text, scan
from pcx_plugins.readers.scanning import WORD
from pcx_plugins.readers.table_columns import Columns, find_columns

# A separator and a decimal mark. The first wins among those that fit equally well.
_DIALECTS = (*product(";\t|", ".,"), (",", "."), (" ", "."), (" ", ","), (",", ","))
_ROOM_COLUMNS = ("x", "y", "z", "red", "green", "blue")
_BYTES_EXAMINED = 1 << 14
_SUMMARY = re.compile(rb'[\s,;"]*(total|sum|summe|mean|average)\b', re.I)


def read(path: Path, request: ReadRequest) -> Cloud:
    """Tables of points, whose further columns are fields."""
    if not (annotations := room_companions(path)):
        return _read_table(path, request)
    objects = []
    for file in annotations:
        try:
            own = _read_table(file, replace(request, columns=_ROOM_COLUMNS))
        except PcxError as error:
            raise PcxError(f"Annotations/{file.name} belongs to it. {error}") from error
        labels = np.full(len(own.points), class_of_annotation(file), np.uint8)
        objects.append(replace(own, fields={**own.fields, "label": labels}))
    return replace(concatenated(objects), label_names=dict(enumerate(S3DIS)))


read.companions = room_companions  # type: ignore[attr-defined]


def _read_table(path: Path, request: ReadRequest) -> Cloud:
    text = read_text(path)
    if not (found := _dialect(text)):
        raise PcxError(
            "No line at its start has three numbers. It needs x, y and z on each line, with "
            "blanks, commas or semicolons between them and no thousands separators."
        )
    (separator, decimal), top = found
    columns = find_columns(top, separator, given_names(request), path.suffix.lower())
    parts, promised = [], columns.promised
    for lines in blocks(text, columns.start, separator, decimal):
        if promised is not None:  # Each further scan in a PTS file has a count of its own.
            counts = lines.values[lines.starts]
            is_count = (lines.widths == 1) & (counts >= 0) & (counts % 1 == 0)
            promised, lines = promised + sum(map(int, counts[is_count])), lines[~is_count]
        fields = _fields(lines, columns) if request.fields else {}
        parts.append(Cloud(_points(lines, columns), fields=fields))
        if len(lines) and _SUMMARY.match(lines.written(-1)):
            lines[-1:].refuse(np.ones(1, bool), "sums up the table, and is no point")
    cloud = concatenated(parts)
    points = cloud.points
    if promised not in (None, len(points)):
        raise miscounted(promised, len(points), "points")
    return replace(cloud, notes=columns.notes)


def read_labels(path: Path) -> Floats:
    """A file that has one number on each line."""
    return scan(read_text(path)).numbers([0])[:, 0]


def starts_like_points(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(2 * _BYTES_EXAMINED)
    except OSError:
        return True  # Reading it will say what is wrong.
    found = _dialect(start)
    return b"\0" in start or (found is not None and 2 * _fit(found[1]) > len(found[1]))


def _dialect(text: bytes) -> tuple[tuple[str, str], Lines] | None:
    """The dialect in which most of the first lines are points, and those lines."""
    head = text[:_BYTES_EXAMINED]
    if len(text) > len(head):
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r"), 0)]
    best, best_fit = None, 0.0
    for separator, decimal in _DIALECTS:
        if separator.encode() in head + b" " and decimal.encode() in head + b".":
            top = next(blocks(head, 0, separator, decimal))
            if (fit := _fit(top)) > best_fit:
                best, best_fit = ((separator, decimal), top), fit
    return best


def _fit(lines: Lines) -> float:
    """How many equally long lines have three numbers. Fewer words break a tie."""
    if not len(lines):
        return 0
    is_word = lines.values == WORD
    numbers = np.add.reduceat(~is_word, lines.starts, dtype=np.int64)
    alike = max(Counter(lines.widths[numbers >= 3].tolist()).values(), default=0)
    return alike and alike - float(is_word.mean()) / 2


def _fields(lines: Lines, columns: Columns) -> dict[str, Floats]:
    fields = {name: lines.optional(column) for name, column in columns.named.items()}
    if columns.unnamed:
        fields[UNNAMED] = np.column_stack([*map(lines.optional, columns.unnamed)])
    return fields


def _points(lines: Lines, columns: Columns) -> Floats:
    lines.refuse(
        lines.widths < columns.fewest, f"has fewer than the table's {columns.fewest} values"
    )
    # Words may run on, as in a point's description. A further number would shift the columns.
    longer = lines[lines.widths > columns.most]
    extra = longer.values[longer.starts + columns.most]
    longer.refuse(extra > WORD, f"has more than the table's {columns.most} values")
    return lines.numbers(columns.axes)
