"""Clouds that each lie in a file: read in parallel, sampled, and cached."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import torch

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Computed, Fields
from pcx.contracts.reader import Cloud, Columns, Floats, ReadRequest
from pcx.contracts.source import DataRequest
from pcx.data.cache import Entry, SampleCache
from pcx.data.meshes import points_on_mesh
from pcx.data.reading import Readers, reading
from pcx.data.sample import DEFAULT_POINTS, Facts, content_id, rows_of_cloud
from pcx.data.valid_points import finite_rows

_FILES_AHEAD = 64
_MOST_BYTES_AT_ONCE = 1 << 28


class FileClouds:
    """Clouds that each lie in a file, for the `clouds` of a `Dataset`.

    They are read in parallel, sampled down to the point count that is asked for, and cached.

    Args:
        paths: A file for each object.
        request: What the data-set plugin was given.
        first: Whether to take a cloud's leading points, for files that are ordered to that end.
        columns: The files' columns, as for `read_cloud`.
        with_fields: Whether to read the fields along with the points. Otherwise the files are read
            again if `fields` are ever asked for.
        label_files: For each object, a file with a label for each point. They become the field
            `label`.
        read_labels: Reads one of those files.

    Examples:
        >>> from pathlib import Path
        >>> np.savetxt("scan.xyz", np.random.default_rng(0).random((500, 3)))
        >>> pcx.FileClouds([Path("scan.xyz")], pcx.DataRequest(points=64))[0].shape
        (64, 3)
    """

    def __init__(
        self,
        paths: Sequence[Path],
        request: DataRequest,
        *,
        first: bool = False,
        columns: Columns | None = None,
        with_fields: bool = False,
        label_files: Sequence[Path] | None = None,
        read_labels: Callable[[Path], Floats] | None = None,
    ) -> None:
        self.paths, self._folder, self._readers = paths, Path.cwd(), Readers(request.registry)
        self._count, self._seed, self._first = request.points or DEFAULT_POINTS, request.seed, first
        self._request = ReadRequest(with_fields or label_files is not None, columns)
        self._label_files, self._read_labels = label_files, read_labels
        self.cache = SampleCache(
            (self._count, self._seed, first, self._request, self._readers.origins())
        )
        self._latest: tuple[int, Entry] | None = None
        self._reopen = partial(FileClouds, request=request, first=first, columns=columns)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Floats:
        return self._entry(index)[0].points

    @property
    def fields(self) -> Fields:
        """For the `Dataset`'s `fields`."""
        return Fields(Computed(len(self), lambda index: self._with_fields._entry(index)[0].fields))

    @cached_property
    def _with_fields(self) -> "FileClouds":
        if self._request.fields:
            return self
        return self._reopen([self._folder / path for path in self.paths], with_fields=True)

    def facts(self, index: int) -> Facts:
        """Tell what became of a file's points.

        Args:
            index: The object's position.

        Returns:
            How many points it has, how many were dropped, and what its reader assumed.
        """
        return self._entry(index)[1]

    def path(self, index: int) -> Path:
        """Find an object's file.

        Args:
            index: The object's position.

        Returns:
            The full path.
        """
        return self._files(index)[0]

    def whole(self, index: int, *, fields: bool) -> Cloud:
        """Read all of one file, without sampling it.

        Args:
            index: The object's position.
            fields: Whether to read the fields too.

        Returns:
            The file's cloud or mesh.
        """
        path, *beside = self._files(index)
        cloud = self._readers.read(path, replace(self._request, fields=fields))
        if not (fields and beside and self._read_labels):
            return cloud
        try:
            with reading(beside[0]):
                labels = self._read_labels(beside[0])
            if len(labels) != len(cloud.points):
                raise PcxError(f"It has {len(labels):,} lines for {len(cloud.points):,} points.")
        except PcxError as error:
            raise PcxError(f"{beside[0].name} belongs to it. {error}") from error
        return replace(cloud, fields={**cloud.fields, "label": labels})

    def read_ahead(self, rows: Sequence[int]) -> Iterator[PcxError | None]:
        """Go through objects in turn, while threads read those to come.

        Args:
            rows: The objects' positions.

        Returns:
            For each, None once it is ready to be indexed, or else its error.
        """
        waiting: deque[tuple[int, Entry | Future[Entry]]] = deque()
        running: deque[tuple[int, Future[Entry]]] = deque()
        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            for row in rows:
                if (entry := self.cache.find(self._files(row))) is None:
                    _wait_for_room(running, size := _size(self._files(row)[0]))
                    running.append((size, pool.submit(self._cached, row)))
                waiting.append((row, entry or running[-1][1]))
                if len(waiting) > _FILES_AHEAD:
                    yield self._arrive(*waiting.popleft())
            while waiting:
                yield self._arrive(*waiting.popleft())
        finally:
            pool.shutdown(cancel_futures=True)
            self.cache.tidy()

    def _arrive(self, row: int, entry: Entry | Future[Entry]) -> PcxError | None:
        try:
            self._latest = row, entry.result() if isinstance(entry, Future) else entry
        except PcxError as error:
            return error
        return None

    def _files(self, index: int) -> list[Path]:
        files = [self.paths[index], *([self._label_files[index]] if self._label_files else [])]
        files = [file if file.is_absolute() else self._folder / file for file in files]
        return [*files, *self._readers.companions(files[0])]

    def _entry(self, index: int) -> Entry:
        if (latest := self._latest) is None or latest[0] != index:
            self._latest = latest = (
                index,
                self.cache.find(self._files(index)) or self._cached(index),
            )
        return latest[1]

    def _cached(self, index: int) -> Entry:
        try:
            return self.cache.find_or_make(self._files(index), lambda: self._sample(index))
        except PcxError as error:
            raise PcxError(f"{self.paths[index]}: {error}") from error

    def _sample(self, index: int) -> Entry:
        whole = self.whole(index, fields=self._request.fields)
        if whole.clouds > 1:
            raise PcxError(f"It holds {whole.clouds:,} clouds. Give this file alone as the data.")
        points = whole.points
        if whole.triangles is not None and len(whole.triangles):
            facts = Facts(None, len(points) - len(points[finite_rows(points)]))
            sample = points_on_mesh(whole, self._count, self._seed, normals=self._request.fields)
        else:
            rows, facts = rows_of_cloud(points, self._count, self._seed, first=self._first)
            fields = {name: own[rows][: facts.available] for name, own in whole.fields.items()}
            sample = Cloud(points[rows][: facts.available], fields=fields)
        return sample, replace(facts, notes=whole.notes, content=content_id(points))


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _wait_for_room(running: deque[tuple[int, Future[Entry]]], size: int) -> None:
    """Keep many threads from holding many huge files at once."""
    while running and (
        running[0][1].done() or size + sum(other for other, _ in running) > _MOST_BYTES_AT_ONCE
    ):
        running.popleft()[1].exception()
