"""Writes one object with its values. Large ones are written a piece at a time."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

import numpy as np

from pcx.contracts.dataset import Array
from pcx.data.export.carry_back import Carried
from pcx.data.export.columns import flat_columns
from pcx.results.ply import write_ply


def _ply(one: Carried, file: BinaryIO) -> None:
    colours, normals, columns = _taken_apart(one)
    write_ply(file, one.points, columns, colours, normals, [f"object {one.id}"])


def _csv(one: Carried, file: BinaryIO) -> None:
    colours, normals, columns = _taken_apart(one)
    for names, triples in ((("red", "green", "blue"), colours), (("nx", "ny", "nz"), normals)):
        columns |= {} if triples is None else dict(zip(names, triples.T, strict=True))
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    # A spreadsheet would run a field's name that starts like a formula.
    writer.writerow(["x", "y", "z", *(re.sub(r"^(?=[=+\-@])", "'", name) for name in columns)])
    writer.writerows(zip(*one.points.T, *columns.values(), strict=True))
    text.detach()


def _npz(one: Carried, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:  # np.savez would take some names for its options.
        for name, values in {**one.fields, "points": one.points, **one.values}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


def _las(one: Carried, file: BinaryIO, *, compressed: bool) -> None:
    from pcx.data.export.las import write_las  # It loads laspy.

    write_las(one, file, compressed=compressed)


def _taken_apart(one: Carried) -> tuple[Array | None, Array | None, dict[str, Array]]:
    """Its 8-bit colours, its normals, and the values followed by all other fields."""
    fields = dict(one.fields)
    colours, normals = fields.pop("color", None), fields.pop("normal", None)
    if colours is not None:
        colours = np.rint(np.nan_to_num(colours) * 255).astype(np.uint8)
    return colours, normals, flat_columns({**one.values, **fields})


WRITERS: dict[str, Callable[[Carried, BinaryIO], None]] = {
    "ply": _ply,
    "csv": _csv,
    "npz": _npz,
    "las": partial(_las, compressed=False),
    "laz": partial(_las, compressed=True),
}
