"""A text file as lines of numbers, whose errors name the line."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pcx import PcxError
from pcx_plugins.readers.common import Floats, Integers, fans, miscounted, unknown_vertices
from pcx_plugins.readers.scanning import WORD, scan_lines

_BLOCK = 1 << 20
_LINE_END = re.compile(rb"[\r\n]|\Z")


@dataclass(frozen=True)
class Lines:
    """Those with content. Indexing chooses some."""

    text: bytes
    values: Floats
    starts: Integers
    """Of each line, in `values`."""
    widths: Integers
    offsets: Integers
    """Of each line, in `text`."""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Any) -> "Lines":
        starts, widths, offsets = (a[chosen] for a in (self.starts, self.widths, self.offsets))
        return replace(self, starts=starts, widths=widths, offsets=offsets)

    def fields(self, line: int) -> Floats:
        return self.values[self.starts[line] : self.starts[line] + self.widths[line]]

    def written(self, line: int) -> bytes:
        return self.text[self.offsets[line] : _line_end(self.text, int(self.offsets[line]))]

    def byte(self, position: int) -> Any:
        """Each line's byte at this position."""
        return np.frombuffer(self.text, np.uint8).take(self.offsets + position, mode="clip")

    def section(self, start: int, count: int, what: str) -> "Lines":
        """The lines that a header promises."""
        if start + count > len(self):
            raise miscounted(count, max(len(self) - start, 0), what)
        return self[start : start + count]

    def refuse(self, bad: Any, cause: str) -> None:
        """Raise for the first line with any mark in `bad`, whose first axis is the lines."""
        if bad.any():
            line = int(np.nonzero(bad)[0][0])
            before = self.text[: self.offsets[line]]
            number = before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n") + 1
            shown = self.written(line)[:100].decode(errors="replace")
            raise PcxError(f"Line {number} {cause}: {shown!r}. Mend the line, or export it again.")

    def numbers(self, columns: Sequence[int] | Integers) -> Floats:
        """(lines, columns). Each line may have its own row of columns."""
        positions = np.asarray(columns)
        self.refuse(self.widths <= positions.max(-1), "has too few values")
        numbers: Floats = self.values.take(self.starts[:, None] + positions)
        self.refuse(numbers == WORD, "has something else where a number belongs")
        return numbers

    def optional(self, column: int) -> Floats:
        """A column's numbers, with NaN where a line has none."""
        values = self.values.take(self.starts + column, mode="clip")
        return np.where((self.widths > column) & (values != WORD), values, np.nan)

    def rejoined(self, start: int, count: int, width: int) -> "Lines":
        """With each of `count` rows of `width` values from `start` on rejoined into one line."""
        if start >= len(self) or self.widths[start] >= width or count > len(self):
            return self
        firsts = self.starts[start] + width * np.arange(count + 1)
        bounds = np.append(self.starts, self.starts[-1] + self.widths[-1])
        rows = np.searchsorted(bounds, firsts).clip(max=len(self))
        if (bounds[rows] != firsts).any():
            return self
        joined = self[np.r_[:start, rows[:-1], rows[-1] : len(self)]]
        joined.widths[start : start + count] = width
        return joined

    def list_lengths(self, column: int | Integers) -> Integers:
        """The lengths of the lists that follow the counts in this column."""
        lengths = self.numbers(np.reshape(column, (-1, 1)))[:, 0]
        self.refuse(unknown_vertices(lengths, 2**31), "does not say how many values follow")
        self.refuse(column + lengths >= self.widths, "has too few values")
        return lengths.astype(np.int64)

    def triangles(self, column: int | Integers, corners: Integers, vertices: int) -> Integers:
        """Of polygons whose `corners` vertices, counted from 0, are listed from `column` on."""
        positions = fans(self.starts + column, corners)
        rows = self.values.take(positions)
        if (unknown := unknown_vertices(rows, vertices)).any():
            line = np.searchsorted(self.starts, positions[unknown][0], "right") - 1
            cause = f"names a vertex that is not among the {vertices:,}"
            self.refuse(np.arange(len(self)) == line, cause)
        return rows.astype(np.int64)


def read_text(path: Path) -> bytes:
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if b"\0" in text[:1024]:
        raise PcxError("It is not plain text. If it is UTF-16, save it as UTF-8.")
    return text


def blocks(
    text: bytes, start: int = 0, separator: str = " ", decimal: str = ".", tail: str = ""
) -> Iterator[Lines]:
    """The lines from byte `start` on, about a megabyte at a time, and at least once."""
    marks = ord(separator), ord(decimal), ord(tail) if tail else -1
    while True:
        stop = _line_end(text, start + _BLOCK)
        block = np.frombuffer(text[start:stop] + b"\n", np.uint8)
        values = np.empty(len(block) + 1)
        starts, offsets = np.empty((2, len(block) // 2 + 2), np.int64)
        count = scan_lines(block, *marks, values, starts, offsets)
        bounds = starts[: count + 1].copy()
        values = values[: bounds[-1]].copy()
        yield Lines(text, values, bounds[:-1], np.diff(bounds), offsets[:count] + start)
        if (start := stop) >= len(text):
            return


def scan(text: bytes, start: int = 0, tail: str = "") -> Lines:
    """All lines from byte `start` on, with blanks between their fields."""
    found = list(blocks(text, start, tail=tail))
    if len(found) == 1:
        return found[0]
    values, widths, offsets = (
        np.concatenate([getattr(block, name) for block in found])
        for name in ("values", "widths", "offsets")
    )
    return Lines(text, values, np.cumsum(widths) - widths, widths, offsets)


def _line_end(text: bytes, start: int) -> int:
    found = _LINE_END.search(text, start)
    return found.start() if found else len(text)
