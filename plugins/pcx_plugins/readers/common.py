"""What the readers share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import Cloud, PcxError, ReadRequest

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MOST_STORED_POINTS = 500_000_000


def stacked(axes: Sequence[NDArray[Any]]) -> Floats:
    """The points from their x, y and z."""
    return np.stack(axes, axis=-1, dtype=np.float64).reshape(-1, 3)


def concatenated(pieces: Sequence[Cloud]) -> Cloud:
    """One cloud of several scans or meshes, with the fields that all of them have."""
    starts = np.cumsum([0, *(len(piece.points) for piece in pieces)])
    faces = [
        p.triangles + at for p, at in zip(pieces, starts, strict=False) if p.triangles is not None
    ]
    return Cloud(
        np.concatenate([piece.points for piece in pieces]),
        np.concatenate(faces) if faces else None,
        {
            name: np.concatenate([piece.fields[name] for piece in pieces])
            for name in pieces[0].fields
            if all(name in piece.fields for piece in pieces)
        },
    )


def given_names(request: ReadRequest) -> list[str]:
    """The names that the user gave to a file's columns, if any."""
    names = [] if isinstance(request.columns, int | None) else list(request.columns)
    if names and any([name.lower() for name in names].count(axis) != 1 for axis in "xyz"):
        raise PcxError(f"The columns must name x, y and z once each, not: {', '.join(names)}.")
    return names


def optional(module: str, extra: str) -> Any:
    """A library that pcx installs only with one of its extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PcxError(
            f"Reading this format needs {module}, which comes with pcx's extra `{extra}`. "
            f"Install it: pip install {module}"
        ) from error


def fans(firsts: Integers, corners: Integers, step: int = 1) -> Integers:
    """Where the (T, 3) corners of the triangles lie, for polygons whose own lie `step` apart."""
    if (corners == 3).all():
        return firsts[:, None] + step * np.arange(3)
    triangles = np.maximum(corners - 2, 0)
    hubs = np.repeat(firsts, triangles)
    turns = np.arange(len(hubs)) - np.repeat(np.cumsum(triangles) - triangles, triangles)
    return np.stack([hubs, hubs + step * (turns + 1), hubs + step * (turns + 2)], axis=1)


def unknown_vertices(corners: NDArray[Any], vertices: int) -> NDArray[np.bool_]:
    """Which of the faces' corners name no vertex."""
    known: NDArray[np.bool_] = (corners >= 0) & (corners < vertices) & (corners == corners.round())
    return ~known


def miscounted(promised: int, found: int, what: str) -> PcxError:
    cause = "cut short" if found < promised else "damaged"
    return PcxError(
        f"It is {cause}: the header promises {promised:,} {what}, and it holds {found:,}. "
        "Copy or export it again."
    )


def check_size(points: int) -> None:
    """For compressed formats, where the file's size does not bound what its header may claim."""
    if points > MOST_STORED_POINTS:
        raise PcxError(
            f"The header claims {points:,} points, and pcx reads up to {MOST_STORED_POINTS:,} "
            "from one file. If that count is right, split the file."
        )


@contextmanager
def read_by_library(format_name: str) -> Iterator[None]:
    """Libraries raise all kinds of error on a bad file. Rust's panics are not even `Exception`s."""
    try:
        yield
    except (PcxError, PermissionError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise PcxError(
            f"It is cut short, damaged or not {format_name} ({str(error)[:200] or repr(error)}). "
            "Copy or export it again."
        ) from error
