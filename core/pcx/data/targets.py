"""The numbers that a regressor should predict: from arrays, or from a table of ids."""

import csv
import math
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from pcx.base.errors import PcxError, listing, unknown
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Dataset
from pcx.data.items import as_array

_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}


def with_targets(data: Dataset, targets: Any) -> Dataset:
    names = None
    if isinstance(targets, str | os.PathLike):
        names, values = _from_table(os.fspath(targets), list(data.ids))
    else:
        if isinstance(targets, Mapping):
            names, targets = tuple(targets), np.column_stack(list(map(as_array, targets.values())))
        try:
            values = np.atleast_1d(as_array(targets).astype(np.float64))
        except (TypeError, ValueError) as error:
            raise PcxError(f"The targets must be numbers: {error}.") from error
    return replace(data, targets=values.reshape(len(values), -1), target_names=names)


def match_targets(data: Dataset, card: ModelCard) -> Dataset:
    """A column for each of a regressor's outputs, by name or else by position."""
    if data.targets is None or not card.outputs:
        return data
    names = data.target_names or ()
    if set(names) & set(card.outputs):
        unknown_values = np.full(len(data), np.nan)
        columns = dict(zip(names, data.targets.T, strict=True))
        targets = np.column_stack([columns.get(name, unknown_values) for name in card.outputs])
        return replace(data, targets=targets, target_names=card.outputs)
    if data.targets.shape[1] != len(card.outputs):
        raise PcxError(
            f"The model predicts {listing(card.outputs)}, and the targets have "
            f"{data.targets.shape[1]} columns: {listing(names)}. Pick one as FILE.csv:COLUMN, or "
            "give the outputs the columns' names (wrap.outputs)."
        )
    return data


def _from_table(text: str, ids: list[str]) -> tuple[tuple[str, ...], Array]:
    """The columns of numbers, or the one that is named after a colon, in the order of `ids`."""
    file, _, column = (text, "", "") if Path(text).exists() else text.rpartition(":")
    path = Path(file or text).expanduser()
    rows, known = _rows(path), {_stem(name): position for position, name in enumerate(ids)}
    known |= {name: position for position, name in enumerate(ids)}
    found = [[known.get(cell, known.get(_stem(cell))) for cell in row] for _, row in rows]
    width = max((len(row) for row in found), default=0)
    hits = [len({row[c] for row in found if c < len(row)} - {None}) for c in range(width)]
    if not any(hits):
        raise PcxError(f"No column of {path} holds the objects' ids, such as {listing(ids, 3)}.")
    key = hits.index(max(hits))
    matched = [
        (line, row, position)
        for (line, row), own in zip(rows, found, strict=True)
        if key < len(own) and (position := own[key]) is not None
    ]
    above = [row for line, row in rows if line < matched[0][0] and len(row) > 1]
    header = next((row for row in above if all(row[1:width])), [])
    names = {name: c for c, name in enumerate(header) if c != key and name}
    if not names or len(header) < len(matched[0][1]) or _is_number(header[-1]):
        names = {f"column {c + 1}": c for c in range(len(matched[0][1])) if c != key}
    if file and column:
        if column not in names:
            raise unknown(f"column of {path.name} named", column, names)
        names = {column: names[column]}
    else:
        names = {
            name: c
            for name, c in names.items()
            if any(c < len(row) and _is_number(row[c]) for _, row, _ in matched)
        }
    if not names:
        raise PcxError(f"{path} has no column of numbers beside the ids.")
    values, lines = np.full((len(ids), len(names)), np.nan), dict[int, int]()
    for line, row, position in matched:
        if lines.setdefault(position, line) != line:
            raise PcxError(f"{path} names {ids[position]!r} on lines {lines[position]} and {line}.")
        if len(row) > len(header) > 0:
            raise PcxError(f"Line {line} of {path} has more values than the header has names.")
        cells = [row[c] if c < len(row) else "" for c in names.values()]
        values[position] = [_number(cell, line, path) for cell in cells]
    return tuple(names), values


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """The lines that hold anything, with their numbers and without empty cells at the end."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        delimiter = max(";\t,|", key=lambda mark: sum(mark in line for line in lines))
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    except (OSError, ValueError, csv.Error) as error:
        raise PcxError(f"Cannot read {path} as a UTF-8 table: {error}.") from error
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return [(line, row) for line, row in enumerate(rows, 1) if row]


def _stem(name: str) -> str:
    return (
        PurePosixPath(name).stem if re.search(r"\.[A-Za-z]\w{1,4}$", name) else name.split("/")[-1]
    )


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", cell))


def _number(cell: str, line: int, path: Path) -> float:
    if cell.lower() in _MISSING:
        return math.nan
    if not _is_number(cell) or re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell):
        raise PcxError(
            f"Line {line} of {path} has {cell!r} where a number belongs. Write it with a decimal "
            "point, and without units or thousands separators."
        )
    return float(cell.replace(",", "."))
