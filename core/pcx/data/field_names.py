"""Brings the many names that files give to colours, normals, intensity and labels to pcx's four."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

_COLORS = ("red", "green", "blue")
_TRIPLES = {
    "color": [
        *(tuple(prefix + name for name in _COLORS) for prefix in ("", "diffuse", "color")),
        *(tuple(prefix + letter for letter in "rgb") for prefix in ("", "color")),
        *(tuple(prefix + number for number in "012") for prefix in ("rgb", "colors")),
        ("rf", "gf", "bf"),
    ],
    "normal": [
        *(tuple(prefix + axis for axis in "xyz") for prefix in ("n", "normal", "normals")),
        ("normals0", "normals1", "normals2"),
    ],
}
_WHOLE = {
    "color": ("color", "colors", "colour", "colours", "rgb", "rgba", "vertexcolors"),
    "normal": ("normal", "normals", "norm", "vertexnormals"),
    "intensity": ("intensity", "intensities", "reflectance", "remission"),
    "label": ("label", "labels", "classification", "class", "semantic", "segment", "seg"),
}


def standard_fields(stored: Mapping[str, Any]) -> Arrays:
    """Any other field keeps its own name."""
    rest = {name: np.asarray(values) for name, values in stored.items()}
    names = {_plain(name): name for name in reversed(rest)}
    found: Arrays = {}
    for field, spellings in _WHOLE.items():
        triples = (t for t in _TRIPLES.get(field, ()) if names.keys() >= set(t))
        choices = [*triples, *((spelling,) for spelling in spellings if spelling in names)]
        for columns in ([names[part] for part in choice] for choice in choices):
            values = _as_field(field, np.column_stack([rest[name] for name in columns]))
            if values is not None:
                found[field] = values
                rest = {name: rest[name] for name in rest if name not in columns}
                break
    return found | {name: values for name, values in rest.items() if name not in found}


def unit_colors(colors: NDArray[Any]) -> NDArray[np.float32] | None:
    """From 0 to 1, out of that range, 8 bits or 16 bits. None if they are in none of these."""
    finite = colors if colors.dtype.kind != "f" else colors[np.isfinite(colors)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    if low < -1e-3 or high > 65535:
        return None
    is_unit = high <= 1.001 and colors.dtype.kind == "f"
    return colors.astype(np.float32) / np.float32(1 if is_unit else 255 if high <= 255 else 65535)


def _as_field(field: str, values: NDArray[Any]) -> NDArray[Any] | None:
    width = values.shape[1]
    if field == "color":
        return unit_colors(values[:, :3]) if width in (3, 4) else None
    if field == "normal":
        return values if width == 3 else None
    if width != 1:
        return None
    is_whole = field == "label" and values.dtype.kind == "f" and (values % 1 == 0).all()
    return values[:, 0].astype(np.int64) if is_whole else values[:, 0]


def _plain(name: str) -> str:
    """CloudCompare puts `scalar_` before each name."""
    return re.sub(r"[\W_]+", "", name.lower()).removeprefix("scalar")
