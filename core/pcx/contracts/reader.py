"""The reader contract: a function `read(path, request)` that gives one file's `Cloud`.

It raises `PcxError` with the cause, and leaves naming the file to pcx.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Columns = int | Sequence[str]
"""For a file that does not describe its columns: how many there are, or their names."""


@dataclass(frozen=True)
class Cloud:
    """A file's points or vertices, in its own order and coordinates."""

    points: Floats
    """(N, 3). A reader may leave in points that are NaN or infinite."""
    triangles: Integers | None = None
    """(T, 3) rows of `points`, if it is a mesh."""
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """(N,) or (N, C) values by name. A reader uses the file's names, such as `red` or `nx`, and
    pcx turns the usual ones into `color` (from 0 to 1), `normal`, `intensity` and `label`."""
    clouds: int = 1
    """How many equally large clouds `points` holds, one after the other."""
    notes: tuple[str, ...] = ()
    """What the reader assumed."""


@dataclass(frozen=True)
class ReadRequest:
    fields: bool = True
    """Whether the fields are wanted. If not, a reader may save the time."""
    columns: Columns | None = None


Reader = Callable[[Path, ReadRequest], Cloud]
