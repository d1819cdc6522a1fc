"""The reader contract: a function `read(path, request)` that gives one file's `Cloud`.

It raises `PcxError` with the cause, and leaves naming the file to pcx.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Columns = int | Sequence[str]
"""For a file that does not describe its columns: how many there are, or their names."""


@dataclass(frozen=True)
class Cloud:
    """A file's points or vertices, in its own order and coordinates.

    Attributes:
        points: The coordinates, shaped (N, 3). A reader may leave in points that are NaN or
            infinite.
        triangles: For a mesh, the three rows of `points` that make up each face.
        fields: Arrays by name, shaped (N,) or (N, C). A reader uses the file's names, such as `red`
            or `nx`, and pcx turns the usual ones into `color` (from 0 to 1), `normal`, `intensity`
            and `label`.
        clouds: How many equally large clouds `points` holds, one after the other.
        notes: What the reader assumed.
        label_names: What the format's standard calls the numbers in `label`. None stands for no
            label.

    Examples:
        >>> cloud = pcx.Cloud(np.zeros((5, 3)), fields={"heat": np.arange(5)})
        >>> list(cloud.fields)
        ['heat']
    """

    points: Floats
    triangles: Integers | None = None
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    clouds: int = 1
    notes: tuple[str, ...] = ()
    label_names: Mapping[int, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadRequest:
    """What a reader of files is asked for. It is a reader's second argument.

    Attributes:
        fields: Whether the fields are wanted. If not, a reader may save the time.
        columns: For a file that does not describe its columns, their number or their names.

    Examples:
        >>> pcx.ReadRequest(columns=4).fields
        True
    """

    fields: bool = True
    columns: Columns | None = None


Reader = Callable[[Path, ReadRequest], Cloud]


@runtime_checkable
class ReadsCompanions(Protocol):
    """A reader that also reads files beside the one it is given, such as that of its labels."""

    def companions(self, path: Path) -> Sequence[Path]:
        """Those that exist. They are no objects themselves, and the cache notices their changes."""
