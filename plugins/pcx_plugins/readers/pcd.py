"""The Point Cloud Library's PCD: ascii, binary and binary_compressed, of any version."""

import math
import re
from itertools import accumulate
from pathlib import Path
from typing import Any

import lzf
import numpy as np
from numpy.typing import NDArray

from pcx import Cloud, PcxError, ReadRequest, listing
from pcx_plugins.readers.common import miscounted, read_by_library, stacked
from pcx_plugins.readers.lines import scan

_DATA_LINE = re.compile(rb"\sDATA[ \t]+(ascii|binary_compressed|binary)[ \t]*(\r?\n|\r)", re.I)
_KINDS = {(k, size): np.dtype(f"<{k}{size}") for k in "fiu" for size in "1248" if k + size != "f1"}
_LZF_BEST_RATIO = 88


def read(path: Path, request: ReadRequest) -> Cloud:
    """The Point Cloud Library's PCD, with all its fields."""
    content = path.read_bytes()
    if not (data := _DATA_LINE.search(content, 0, 1 << 20)):
        raise PcxError("It has no DATA line, so it is cut short or is no PCD file.")
    count, names, kinds, repeats = _header(content[: data.start()])
    plain, encoding = [name.lower() for name in names], data[1].lower()
    if not all(axis in plain and repeats[plain.index(axis)] for axis in "xyz"):
        raise PcxError(f"It has no fields x, y and z, only: {listing(names)}.")
    axes = [plain.index(axis) for axis in "xyz"]
    others = [c for c, name in enumerate(names) if c not in axes and repeats[c] and name != "_"]
    others = others if request.fields else []
    if encoding == b"ascii":
        lines = scan(content, data.end())
        if len(lines) != count:
            raise miscounted(count, len(lines), "points")
        lines.refuse(lines.widths != sum(repeats), f"has not {sum(repeats)} values")
        starts = list(accumulate(repeats, initial=0))
        points = lines.numbers([starts[axis] for axis in axes])
        columns = [
            np.column_stack([*map(lines.optional, range(*starts[c : c + 2]))]) for c in others
        ]
    else:
        body = memoryview(content)[data.end() :]
        columns = _binary_columns(body, encoding != b"binary", count, kinds, repeats, axes + others)
        points, columns = stacked([column[:, 0] for column in columns[:3]]), columns[3:]
    fields = {
        names[c]: _unpacked(own[:, 0]) if plain[c] in ("rgb", "rgba") else own[:, 0]
        for c, own in zip(others, columns, strict=True)
        if repeats[c] == 1
    }
    wide = {names[c]: own for c, own in zip(others, columns, strict=True) if repeats[c] > 1}
    return Cloud(points, fields=fields | wide)


def _binary_columns(
    body: Any,
    is_compressed: bool,
    count: int,
    kinds: list[np.dtype[Any]],
    repeats: list[int],
    wanted: list[int],
) -> list[NDArray[Any]]:
    """A (points, repeats) view of each wanted field. Compressed, a field's values lie together."""
    sizes = [kind.itemsize * repeat for kind, repeat in zip(kinds, repeats, strict=True)]
    if is_compressed:
        body = _decompressed(body, count * sum(sizes))
    elif len(body) < count * sum(sizes):
        raise miscounted(count, len(body) // sum(sizes), "points")
    return [
        np.ndarray(
            (count, repeats[c]),
            kinds[c],
            body,
            sum(sizes[:c]) * (count if is_compressed else 1),
            (sizes[c] if is_compressed else sum(sizes), kinds[c].itemsize),
        )
        for c in wanted
    ]


def _unpacked(packed: NDArray[Any]) -> NDArray[np.uint8]:
    """PCL keeps a colour in the bytes of a float, which as text it may write as an integer."""
    bits = packed.astype("<u4")
    if packed.dtype.kind == "f":
        is_integer = (packed.dtype == np.float64) & (packed >= 1) & (packed < 2**32)
        bits = np.where(is_integer, bits, packed.astype("<f4").view("<u4"))
    return bits.view(np.uint8).reshape(-1, 4)[:, 2::-1]


def _header(text: bytes) -> tuple[int, list[str], list[np.dtype[Any]], list[int]]:
    """The number of points, and each field's name, type and number of values."""
    rows = (line.split() for line in text.decode("utf-8-sig", "replace").splitlines())
    header = {row[0].lower(): row[1:] for row in rows if row}
    try:
        names = header.get("fields") or header["columns"]
        types, sizes = header.get("type", "f" * len(names)), header.get("size", "4" * len(names))
        kinds = [_KINDS[kind.lower(), size] for kind, size in zip(types, sizes, strict=True)]
        repeats = [int(repeat) for repeat in header.get("count", ["1"] * len(names))]
        factors = header.get("points") or header["width"] + header["height"]
        count = math.prod(map(int, factors))
    except (LookupError, ValueError) as error:
        raise PcxError(f"Its header is damaged ({error!r}). Export it again.") from error
    if not (len(names) == len(kinds) == len(repeats) and min(repeats, default=-1) >= 0):
        raise PcxError("Its FIELDS, SIZE, TYPE and COUNT do not fit together. Export it again.")
    if count < 1:
        raise PcxError("It holds no points.")
    return count, names, kinds, repeats


def _decompressed(body: memoryview, size: int) -> bytes:
    packed, unpacked = (int.from_bytes(body[at : at + 4], "little") for at in (0, 4))
    if len(body) < 8 + packed:
        raise miscounted(8 + packed, len(body), "bytes of points")
    if unpacked != size or size > _LZF_BEST_RATIO * packed:
        raise miscounted(size, min(unpacked, _LZF_BEST_RATIO * packed), "bytes of points")
    with read_by_library("a PCD file"):
        content: bytes = lzf.decompress(bytes(body[8 : 8 + packed]), size) or b""
    if len(content) != size:
        raise miscounted(size, len(content), "bytes of points")
    return content
