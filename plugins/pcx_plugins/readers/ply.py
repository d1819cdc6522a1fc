"""PLY points and meshes: ASCII or binary in either byte order, with any polygons."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import Cloud, PcxError, ReadRequest, compiled
from pcx_plugins.readers.common import Integers, fans, miscounted, stacked, unknown_vertices
from pcx_plugins.readers.lines import scan
from pcx_plugins.readers.ply_header import Element, read_header

_CORNERS = ("vertex_indices", "vertex_index")


def read(path: Path, request: ReadRequest) -> Cloud:
    """PLY points and meshes, with all the properties of their vertices."""
    content = path.read_bytes()
    elements, is_text, start = read_header(content)
    vertices = [element.count for element in elements if element.name == "vertex"]
    if len(vertices) != 1:
        raise PcxError("It has several vertex elements." if vertices else "It holds no points.")
    parse = _from_text if is_text else _from_binary
    return parse(content, start, elements, vertices[0], request.fields)


def _from_text(
    content: bytes, start: int, elements: list[Element], vertices: int, with_fields: bool
) -> Cloud:
    lines, done, triangles = scan(content, start), 0, None
    for element in (element for element in elements if element.properties or _is_used(element)):
        if element.name == "vertex" and all(p.length_kind is None for p in element.properties):
            lines = lines.rejoined(done, element.count, len(element.properties))
        rows = lines.section(done, element.count, f"rows of {element.name}")
        columns: list[Any] = [0]
        for found in element.properties:
            length = 0 if found.length_kind is None else rows.list_lengths(columns[-1])
            columns.append(columns[-1] + 1 + length)
        rows.refuse(rows.widths < columns[-1], "has too few values")
        if element.name == "vertex":
            rows.refuse(rows.widths > columns[-1], "has more values than the header names")
            axes = np.broadcast_arrays(*(columns[element.position(axis)] for axis in "xyz"))
            points = rows.numbers(np.stack(axes, -1))
            fields = {
                element.properties[c].spelling: _declared(rows.optional(columns[c]), element, c)
                for c in (element.further_values() if with_fields else ())
            }
        elif element.name == "face":
            column = columns[element.position(*_CORNERS, is_list=True)]
            triangles = rows.triangles(column + 1, rows.list_lengths(column), vertices)
        done += element.count
    if done < len(lines):
        raise miscounted(done, len(lines), "rows")
    return Cloud(points, triangles, fields)


def _declared(values: NDArray[Any], element: Element, position: int) -> NDArray[Any]:
    """Whole numbers stay whole, so that a colour of 1 is nearly black and not white."""
    is_whole = element.properties[position].kind.kind in "iu" and (values % 1 == 0).all()
    return values.astype(np.int64) if is_whole else values


def _is_used(element: Element) -> bool:
    return element.name in ("vertex", "face")


def _from_binary(
    content: bytes, start: int, elements: list[Element], vertices: int, with_fields: bool
) -> Cloud:
    triangles = None
    for element in elements:
        if element.name == "vertex":
            wanted = [element.position(axis) for axis in "xyz"]
            wanted += element.further_values() if with_fields else []
            places, start = _locate(content, start, element, wanted)
            stored = [element.properties[position] for position in wanted]
            columns = [
                (found.spelling, _at_any_byte(content, found.kind)[where])
                for found, where in zip(stored, places, strict=True)
            ]
            points, fields = stacked([values for _, values in columns[:3]]), dict(columns[3:])
        elif element.name == "face":
            rows, start = _only_triangles(content, start, element) or _polygons(
                content, start, element
            )
            if unknown_vertices(rows, vertices).any():
                raise PcxError(f"It is damaged: a face names a vertex beyond the {vertices:,}.")
            triangles = rows.astype(np.int64)
        else:
            _, start = _locate(content, start, element, [])
    if content[start:].strip(b"\0\r\n "):
        raise miscounted(start, len(content), "bytes")
    return Cloud(points, triangles, fields)


def _only_triangles(content: bytes, start: int, faces: Element) -> tuple[NDArray[Any], int] | None:
    """The usual case, in which all rows are equally long and need no walking."""
    corners = faces.properties[faces.position(*_CORNERS, is_list=True)]
    row = np.dtype([("length", corners.length_kind), ("corners", f"V{3 * corners.kind.itemsize}")])
    end = start + faces.count * row.itemsize
    if len(faces.properties) > 1 or end > len(content):
        return None
    rows = np.frombuffer(content, row, faces.count, start)
    if (rows["length"] != 3).any():
        return None
    return rows["corners"].copy().view(corners.kind).reshape(-1, 3), end


def _polygons(content: bytes, start: int, faces: Element) -> tuple[NDArray[Any], int]:
    """The triangles of any faces, and where the faces end."""
    position = faces.position(*_CORNERS, is_list=True)
    (places,), end = _locate(content, start, faces, [position])
    kind, length_kind = (
        faces.properties[position].kind,
        np.dtype(faces.properties[position].length_kind),
    )
    corners = _at_any_byte(content, length_kind)[places].astype(np.int64)
    return _at_any_byte(content, kind)[
        fans(places + length_kind.itemsize, corners, kind.itemsize)
    ], end


def _at_any_byte(content: bytes, kind: np.dtype[Any]) -> NDArray[Any]:
    """A view whose element i is the value that starts at byte i."""
    return np.ndarray(len(content) - kind.itemsize + 1, kind, content, strides=(1,))


def _locate(content: bytes, start: int, element: Element, wanted: list[int]) -> tuple[Any, int]:
    """The bytes at which the wanted properties start in each row, and where the element ends."""
    sizes = [found.kind.itemsize for found in element.properties]
    kinds = [found.length_kind for found in element.properties]
    lengths = [0 if kind is None else kind.itemsize for kind in kinds]
    shortest = sum(length or size for length, size in zip(lengths, sizes, strict=True))
    what, end = f"rows of {element.name}", start + element.count * shortest
    if end > len(content):
        raise miscounted(element.count, (len(content) - start) // shortest, what)
    if not any(lengths):
        return [slice(start + sum(sizes[:position]), end, shortest) for position in wanted], end
    places = np.empty((len(wanted), element.count), np.int64)
    slots = [wanted.index(position) if position in wanted else -1 for position in range(len(sizes))]
    big_endian = any(kind is not None and kind.str[0] == ">" for kind in kinds)
    layout = np.array([sizes, lengths, slots])
    rows, end = _walk(np.frombuffer(content, np.uint8), start, layout, big_endian, places)
    if rows < element.count:
        raise miscounted(element.count, rows, what)
    return places, end


@compiled
def _walk(
    content: NDArray[np.uint8], at: int, layout: Integers, big_endian: bool, places: Integers
) -> tuple[int, int]:
    """Step through rows that have lists. Return how many are whole, and where they end."""
    for row in range(places.shape[1]):
        for position in range(layout.shape[1]):
            size, length_size, slot = layout[0, position], layout[1, position], layout[2, position]
            if slot >= 0:
                places[slot, row] = at
            if at + length_size > len(content):
                return row, at
            length = 0 if length_size else 1
            for byte in range(length_size):
                digit = content[at + (byte if big_endian else length_size - 1 - byte)]
                length = min(256 * length + digit, len(content))
            at += length_size + length * size
            if at > len(content):
                return row, at
    return places.shape[1], at
