"""The header of a PLY file."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcx import PcxError, listing

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", re.I)
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
    "float16": "f2",
    "float32": "f4",
    "float64": "f8",
    **{name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}


@dataclass(frozen=True)
class Property:
    name: str
    kind: np.dtype[Any]
    length_kind: np.dtype[Any] | None = None
    """Of the number that a list starts with. None for a single value."""
    spelling: str = ""
    """The name as the file writes it. `name` is in lower case."""


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    def further_values(self) -> list[int]:
        """The positions of the single values other than x, y and z."""
        return [
            position
            for position, found in enumerate(self.properties)
            if found.length_kind is None and found.name not in ("x", "y", "z")
        ]

    def position(self, *names: str, is_list: bool = False) -> int:
        """Of the property that has one of these names."""
        for position, found in enumerate(self.properties):
            if found.name in names and is_list == (found.length_kind is not None):
                return position
        present = listing(found.name for found in self.properties)
        raise PcxError(f"Its {self.name} element has no property {names[0]}, only: {present}.")


def read_header(content: bytes) -> tuple[list[Element], bool, int]:
    """The elements that have rows, whether they are text, and the byte at which they start."""
    if not (start := _START.match(content)):
        raise PcxError("It does not start with 'ply', so it is no PLY file.")
    # Binary data may begin with a line feed, so a lone CR must not take one along.
    newline = rb"\r" if start[1] == b"\r" else rb"\r?\n"
    if not (end := re.search(rb"[\r\n][ \t]*end_header[ \t]*" + newline, content[: 1 << 20])):
        raise PcxError("It is cut short: the header has no end. Copy or export it again.")
    elements: list[Element] = []
    order = ""
    for number, line in enumerate(content[: end.start()].splitlines(), 1):
        try:
            match " ".join(words := line.decode(errors="replace").split()).lower().split():
                case ["format", name, *_]:
                    order = _BYTE_ORDERS[name]
                case ["element", name, count] if count.isdecimal():
                    elements.append(Element(name, int(count)))
                case ["property", "list", length, kind, name] if _kind(length, order).kind != "f":
                    found = Property(name, _kind(kind, order), _kind(length, order))
                    elements[-1].properties.append(found)
                case ["property", kind, name, *_]:
                    elements[-1].properties.append(
                        Property(name, _kind(kind, order), None, words[2])
                    )
                case ["element" | "property", *_]:
                    raise ValueError
        except (LookupError, ValueError, TypeError):
            shown = line[:100].decode(errors="replace")
            raise PcxError(f"Line {number} is not valid in a PLY header: {shown!r}.") from None
    return [found for found in elements if found.count], order == "=", end.end()


def _kind(name: str, order: str) -> np.dtype[Any]:
    if not order:
        raise ValueError("the format comes first")
    return np.dtype(order + np.dtype(_TYPES[name]).str[1:])
