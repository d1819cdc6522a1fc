"""Where a table's rows begin, and which of its columns are x, y, z and fields."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from pcx import PcxError, listing
from pcx_plugins.readers.common import Floats
from pcx_plugins.readers.lines import Lines
from pcx_plugins.readers.scanning import WORD

# From the surest to the loosest. Each must match exactly one column for each axis.
_AXIS_NAMES = (
    ("x", "y", "z"),
    ("x|e|east(ing)?", "y|n|north(ing)?", "z|h|elev(ation)?|height|alt(itude)?"),
    tuple(f"points ?{axis}" for axis in range(3)),
    tuple(f"(pos(ition)?|p(oint)?|coord(inate)?s?) ?{a}|{a} ?(pos|coord)\\w*" for a in "xyz"),
    tuple(f"(?!.*\\bn(orm\\w*)?\\b)(.* )?{axis}( .*)?" for axis in "xyz"),
)
_UNIT = re.compile(r"\s*(\([^()]{0,20}\)|\[[^\[\]]{0,20}\])")
_MEANT_AS_NUMBER = re.compile(r"[+-]?(nan|inf|\d{1,3}([.,'\s]\d{3})+([.,]\d+)?)\s*", re.I)
_USUAL_COLUMNS = {
    (".xyzrgb", 6): "x y z red green blue",
    (".xyzn", 6): "x y z nx ny nz",
    (".pts", 7): "x y z intensity red green blue",
}
_ROWS_READ_AS_TEXT = 40
_NAME_THEM = (
    "Name the columns, as in --set files.columns=id,x,y,z (in Python, the argument `columns`)."
)
_COUNT = re.compile(rb"(\d{1,18})\s*$")
_COMMENT = re.compile(r"^\s*(#+|//|%)(\s*\w+:)?")


@dataclass(frozen=True)
class Columns:
    start: int
    """The byte at which the first row starts."""
    axes: list[int]
    named: dict[str, int]
    unnamed: list[int]
    """The other columns of numbers."""
    fewest: int
    most: int
    """The numbers of fields that a row may have."""
    promised: int | None
    """The count of points on a line above the rows."""
    notes: tuple[str, ...]


def find_columns(top: Lines, separator: str, given: list[str], suffix: str) -> Columns:
    """`top` is the table's start, with three numbers on some lines. The user gave `given`."""
    numbers = np.add.reduceat(top.values != WORD, top.starts, dtype=np.int64)
    width = int(np.bincount(top.widths[numbers >= 3]).argmax())
    first = next((line for line in range(len(top)) if _is_row(top.fields(line), width)), None)
    if first is None:
        raise PcxError("Its first rows are all but empty. Each needs x, y and z.")
    unnamed_index = top.written(first).startswith(f"{separator}0{separator}1".encode())
    first += _is_numbered_header(top[first:])
    whole = top[first:][top.widths[first:] == width]
    cells = top.values[whole.starts[:, None] + np.arange(width)]
    written = [
        _cells(whole.written(line).decode(errors="replace"), separator)
        for line in range(min(len(whole), _ROWS_READ_AS_TEXT))
    ]
    numeric = _numeric_columns(
        cells, _cells(top.written(first).decode(errors="replace"), separator)
    )
    start = int(top.offsets[first])
    if given and len(given) != width:
        raise PcxError(f"Its rows have {width} values, and {len(given)} columns are named.")
    names = given or _header(top.text[:start], separator, width)
    if not any(names) and (suffix, width) in _USUAL_COLUMNS:
        names = _USUAL_COLUMNS[suffix, width].split()
    if separator == "," and not names and _has_decimal_commas(written):
        raise PcxError(
            "It seems to have decimal commas, and also commas between the values. Export it with "
            f"semicolons between them, or with decimal points. If not: {_NAME_THEM}"
        )
    if axes := _named_axes(names):
        notes: tuple[str, ...] = ()
    else:
        axes, notes = _unnamed_axes(cells, numeric[unnamed_index:], names, written)
    others = [column for column in numeric if column not in axes]
    has_names = any(name and not name.isdigit() for name in names)
    counts = [int(found[1]) for line in range(first) if (found := _COUNT.match(top.written(line)))]
    return Columns(
        start=start,
        axes=axes,
        named={names[column]: column for column in others if has_names and names[column]},
        unnamed=[] if has_names else [column for column in others if column > axes[0]],
        fewest=max(*axes, *np.flatnonzero((cells > WORD).all(0)).tolist()) + 1,
        most=width,
        promised=counts[-1] if counts else None,
        notes=notes,
    )


def _numeric_columns(cells: Floats, first_row: list[str]) -> list[int]:
    """With those that start as NaN or have thousands separators, or the axes would shift."""
    numeric = (cells > WORD).sum(0) > (cells == WORD).sum(0)
    numeric[:3] |= np.isnan(cells[:, :3]).all()
    for column, cell in enumerate(first_row[: len(numeric)]):
        numeric[column] |= bool(_MEANT_AS_NUMBER.fullmatch(cell))
    return np.flatnonzero(numeric).tolist()


def _filled(fields: Floats) -> Floats:
    return fields[~np.isnan(fields)]


def _is_row(fields: Floats, width: int) -> bool:
    """A damaged first row counts too, so that it is refused and not passed over as a title."""
    words = int((fields == WORD).sum())
    if not words:
        return len(_filled(fields)) >= 2 or (len(fields) >= 3 and bool(np.isnan(fields[0])))
    numbers = len(_filled(fields)) - words
    return (numbers >= 2 and len(fields) == width) or (len(fields) >= 3 and min(fields[:3]) > WORD)


def _is_numbered_header(rows: Lines) -> bool:
    """pandas names columns 0, 1, 2. Among whole numbers only, that line may as well be a point."""
    has_index = bool(np.isnan(rows.fields(0)[0]))
    names = rows.fields(0)[has_index:]
    counted = np.array_equal(names, np.arange(len(names))) and b"." not in rows.written(0)
    fractions = len(rows) > 1 and (rows.fields(1) % 1 > 0).any()
    return bool(counted and len(rows) > 1 and (fractions or has_index))


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _header(above: bytes, separator: str, width: int) -> list[str]:
    """The names of the columns, from the lines above the rows. Empty if there are none."""
    lines = [line.decode(errors="replace") for line in reversed(above.splitlines())]
    unknown: list[str] = []
    for line in lines:
        text = _UNIT.sub("", _COMMENT.sub("", line))
        for mark in dict.fromkeys([separator, *" ,;"]):
            names = _cells(text, mark)
            if _named_axes(names) and len(names) >= width and not any(names[width:]):
                return names[:width]
            is_header = mark == separator and not _COMMENT.match(line)
            if is_header and _named_axes(names) and width > 3:
                raise PcxError(
                    f"Its header names {len(names)} columns ({listing(names)}), and its rows have "
                    f"{width}. Name every column. Decimal commas need semicolons between values."
                )
            if is_header and len(names) == width and sum(map(bool, names)) >= 3 and not unknown:
                unknown = names
    return unknown


def _named_axes(names: list[str]) -> list[int]:
    plain = [re.sub(r"[\W_]+", " ", name).strip().lower() for name in names]
    for patterns in _AXIS_NAMES:
        found = [[i for i, name in enumerate(plain) if re.fullmatch(p, name)] for p in patterns]
        if all(len(matches) == 1 for matches in found) and len({m[0] for m in found}) == 3:
            return [matches[0] for matches in found]
    return []


def _unnamed_axes(
    cells: Floats, numeric: list[int], names: list[str], written: list[list[str]]
) -> tuple[list[int], tuple[str, ...]]:
    """The first three columns of numbers, after one that counts the rows."""
    if any(re.fullmatch(r"lat(itude)?", name.strip(), re.I) for name in names):
        raise PcxError("Latitude and longitude are not lengths. Project them to x and y first.")
    notes: tuple[str, ...] = ()
    if len(numeric) > 3 and _counts_rows(cells[:, numeric[0]], cells[:, numeric[1]]):
        numeric, notes = numeric[1:], ("The first column of numbers counts the rows, and is no x",)
    elif (
        len(numeric) > 3 and not any(names) and _may_be_ids(cells[:, numeric[:4]], written, numeric)
    ):
        raise PcxError(
            "Its first column has whole numbers and the next three have fractions, so it may hold "
            f"x or an id. {_NAME_THEM}"
        )
    is_named = not all(name.isdigit() or not name for name in names)
    if is_named and (len(numeric) != 3 or {*"xyz"} & {n.strip().lower() for n in names}):
        raise PcxError(f"Its columns are {listing(names)}. Name three of them x, y and z.")
    return numeric[:3] if len(numeric) >= 3 else [0, 1, 2], notes


def _counts_rows(column: Floats, following: Floats) -> bool:
    """It rises throughout, or by one between restarts. So does a grid's x, but beside one y."""
    if not (len(column) > 2 and (column % 1 == 0).all()):
        return False
    steps = np.diff(column)
    return bool(
        (steps > 0).all() or min(np.mean(steps == 1), np.mean(np.diff(following) != 0)) > 0.8
    )


def _may_be_ids(cells: Floats, written: list[list[str]], numeric: list[int]) -> bool:
    firsts = [row[numeric[0]] for row in written if len(row) > numeric[0]]
    varies = len(set(firsts)) > 1 and (cells[:, 0] % 1 == 0).all()
    return bool(varies and all(map(str.isdecimal, firsts)) and (cells[:, 1:] % 1 > 0).any(0).all())


def _has_decimal_commas(rows: list[list[str]]) -> bool:
    """Every second value is digits only, with leading zeros or always equally many."""
    wholes, fractions = ([cell for row in rows for cell in row[start::2]] for start in (0, 1))
    if not (rows and len(rows[0]) >= 6 and all(map(str.isdecimal, fractions))):
        return False
    if not all(cell.lstrip("+-").isdecimal() for cell in wholes):
        return False
    lengths = set(map(len, fractions))
    is_padded = len(rows) >= 5 and len(lengths) == 1 and max(map(len, wholes)) < max(lengths)
    return is_padded or any(len(cell) > 1 and cell[0] == "0" for cell in fractions)
