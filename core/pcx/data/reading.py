"""A file's points, faces and fields, through the reader for its suffix. It loads no torch."""

import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcx.base.errors import PcxError, listing
from pcx.base.files import StrPath
from pcx.contracts.reader import Cloud, Columns, Floats, ReadRequest, ReadsCompanions
from pcx.data.field_names import standard_fields
from pcx.data.meshes import vertex_normals
from pcx.data.valid_points import finite_rows
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry, installed_registry


class Readers:
    """The readers of files, by suffix.

    Args:
        registry: A host's own. Its readers come before the installed ones.

    Attributes:
        suffixes: All those that can be read, in lower case and with their dots.

    Examples:
        >>> ".laz" in pcx.Readers().suffixes
        True
    """

    def __init__(self, registry: Registry | None = None) -> None:
        registries = [] if registry and registry.installed else [installed_registry()]
        parts = [part for one in [*registries, registry] if one for part in one.parts("reader")]
        # Another package's reader takes over a suffix from the bundled one.
        parts.sort(key=lambda part: part.distribution != "pcx-interpret")
        self._parts = {f".{part.name.lower().lstrip('.')}": part for part in parts}
        self.suffixes = frozenset(self._parts)

    def part(self, path: Path) -> Part:
        """Find the reader for a file, or raise a `PcxError` that lists the formats.

        Args:
            path: The file.

        Returns:
            The reader.
        """
        if (reader := self._parts.get(path.suffix.lower())) is None:
            known = listing(sorted(self.suffixes), 40)
            raise PcxError(f"Its format is unknown. Convert it to one of: {known}.")
        return reader

    def origins(self) -> list[str]:
        """The readers that are not pcx's own, which a cache must tell apart."""
        return [str(part) for part in self._parts.values() if part.distribution != "pcx-interpret"]

    def companions(self, path: Path) -> Sequence[Path]:
        """List the files that are read along with a file, such as that of its labels.

        Args:
            path: The file.

        Returns:
            Those that exist.
        """
        reader = self._parts.get(path.suffix.lower())
        function = reader and reader.load()
        return function.companions(path) if isinstance(function, ReadsCompanions) else ()

    def read(self, path: Path, request: ReadRequest) -> Cloud:
        """Read all that a file stores. An error gives the cause, and leaves naming the file to you.

        Args:
            path: The file.
            request: What is wanted of it.

        Returns:
            Its cloud or mesh, with the fields under their usual names.
        """
        with reading(path):
            part = self.part(path)
            with part.guard(), reading(path):
                cloud: Cloud = part.load()(path, request)
            fields = standard_fields(cloud.fields) if request.fields else {}
        for name, values in fields.items():
            if len(values) != len(cloud.points):
                raise PcxError(f"It has {len(cloud.points):,} points but {len(values):,} {name}.")
        return replace(cloud, fields=fields)


def read_cloud(
    path: StrPath, *, columns: Columns | None = None, registry: Registry | None = None
) -> Cloud:
    """A file's finite points or vertices with their fields, in its own order and coordinates.

    Args:
        path: A file of points or a mesh.
        columns: For a .bin file or a table that does not describe its columns, how many there
            are, or their names, such as `["x", "y", "z", "red", "green", "blue"]`.
        registry: Where to find further readers.

    Returns:
        `points` as float64 (N, 3), and `fields`: `color` from 0 to 1, `normal`, `intensity`,
        `label`, and any other under the file's own name. A mesh always has normals.

    Examples:
        >>> np.savetxt("scan.csv", np.eye(4), delimiter=",", header="x,y,z,heat", comments="")
        >>> list(pcx.read_cloud("scan.csv").fields)
        ['heat']
    """
    return _read_finite(path, ReadRequest(columns=columns), registry)


def read_points(path: StrPath, *, columns: Columns | None = None) -> Floats:
    """The `points` of `read_cloud`, without the time that the fields take.

    Args:
        path: A file of points or a mesh.
        columns: For a file that does not describe its columns, their number or their names.

    Returns:
        The finite points or vertices, as float64 (N, 3).

    Examples:
        >>> np.savetxt("scan.xyz", np.arange(15).reshape(5, 3))
        >>> pcx.read_points("scan.xyz").shape
        (5, 3)
    """
    return _read_finite(path, ReadRequest(fields=False, columns=columns), None).points


def _read_finite(path: StrPath, request: ReadRequest, registry: Registry | None) -> Cloud:
    file = Path(path).expanduser()
    try:
        return finite_part(Readers(registry).read(file, request), normals=request.fields)
    except PcxError as error:
        raise PcxError(f"{file}: {error}") from error


def finite_part(cloud: Cloud, *, normals: bool) -> Cloud:
    """Without the points that are NaN or infinite, and without their faces."""
    rows, triangles = finite_rows(cloud.points), cloud.triangles
    if triangles is not None and not isinstance(rows, slice):
        renumbered = np.full(len(cloud.points), -1)
        renumbered[rows] = np.arange(len(rows))
        triangles = renumbered[triangles][(renumbered[triangles] >= 0).all(1)]
    points, fields = cloud.points[rows], {name: own[rows] for name, own in cloud.fields.items()}
    if normals and triangles is not None and len(triangles) and "normal" not in fields:
        fields["normal"] = vertex_normals(points, triangles)
    return replace(cloud, points=points, triangles=triangles, fields=fields)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what can go wrong with any file into a `PcxError`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PcxError("It is not a file. pcx.load_data reads folders.")
        if not status.st_size:
            raise PcxError("It is empty. Copy or export it again.")
        with np.errstate(all="ignore"):  # Casting a signalling NaN would warn.
            yield
    except OSError as error:
        raise PcxError(f"It cannot be read: {error.strerror or error}.") from error
    except MemoryError as error:
        raise PcxError("It does not fit in memory. Split it, or thin it out.") from error
