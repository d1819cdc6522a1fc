"""Several HDF5 files with the same arrays, read as if they were one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx_plugins.datasets.layout import MOST_BYTES_HELD, field_names, first_of, mapped

_CLOUDS = ("data", "points", "point_clouds", "pointclouds")
_MOST_OBJECTS = 10_000_000
_MOST_VALUES_IN_A_ROW = 100_000_000


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, MemoryError) as error:
        raise pcx.PcxError(
            f"{path} is cut short, damaged or no HDF5 file ({error}). Copy it again."
        ) from error


def _open(path: Path) -> Any:
    import h5py  # Only data that has such files pays for the import.

    with _reading(path):
        return h5py.File(path, "r")


def _is_stack(file: Any) -> bool:
    return getattr(first_of(file, *_CLOUDS), "ndim", 0) == 3


def holds_stack(path: Path) -> bool:
    try:
        with _open(path) as file, _reading(path):
            return _is_stack(file)
    except pcx.PcxError:
        return False


class Shards:
    """An array is read whole when first used, or row by row if it is large."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths, self.files, self.sizes, problems = paths, [], [], []
        for path in paths:
            try:
                self.files.append(file := _open(path))
                with _reading(path):
                    self.sizes.append(_objects_in(file, path))
            except pcx.PcxError as error:
                problems.append(str(error))
        if problems:
            raise pcx.PcxError("\n".join(problems))
        self.starts = np.cumsum([0, *self.sizes])

    def clouds(self, kept: int | None) -> pcx.Computed | None:
        return self.rows(*_CLOUDS, kept=kept)

    def field_names(self, reserved: Iterable[str]) -> list[str]:
        with _reading(self.paths[0]):
            first = self.files[0]
            return field_names(first, first_of(first, *_CLOUDS), (*_CLOUDS, *reserved))

    def whole(self, *names: str) -> NDArray[Any] | None:
        """For an array with one value for each object."""
        if (arrays := self._arrays(names)) is None or any(a.size != len(a) for a in arrays):
            return None
        with _reading(pcx.listing(self.paths, 3)):
            return np.concatenate([array[()].reshape(-1) for array in arrays])

    def rows(self, *names: str, kept: int | None = None) -> pcx.Computed | None:
        """Each object's first `kept` points of the array under one of these names."""
        if (arrays := self._arrays(names)) is None:
            return None
        is_small = sum(array.nbytes for array in arrays) <= MOST_BYTES_HELD

        def row(index: int) -> NDArray[Any]:
            shard = int(np.searchsorted(self.starts, index, "right")) - 1
            with _reading(self.paths[shard]):
                if not isinstance(arrays[shard], np.ndarray):
                    arrays[shard] = arrays[shard][()] if is_small else _by_rows(arrays[shard])
                return np.asarray(arrays[shard][index - self.starts[shard]])[:kept]

        return pcx.Computed(int(self.starts[-1]), row)

    def _arrays(self, names: tuple[str, ...]) -> list[Any] | None:
        with _reading(pcx.listing(self.paths, 3)):
            arrays = [first_of(file, *names) for file in self.files]
        if all(array is None for array in arrays):
            return None
        for array, path, size in zip(arrays, self.paths, self.sizes, strict=True):
            if getattr(array, "shape", ())[:1] != (size,):
                raise pcx.PcxError(f"{path} has {size:,} clouds, but not as many of {names[0]!r}.")
        return arrays


def _by_rows(array: Any) -> Any:
    """A chunk spans many objects, so reading each alone would unpack it again and again."""
    if not array.chunks or array.chunks[0] == 1:
        return array
    step = array.chunks[0]
    bands = (array[start : start + step] for start in range(0, len(array), step))
    return mapped(bands, array.dtype, array.shape)


def _objects_in(file: Any, path: Path) -> int:
    if not _is_stack(file):
        raise pcx.PcxError(f"{path} has no array 'data' that is shaped (objects, points, 3).")
    objects, *row = shape = first_of(file, *_CLOUDS).shape
    if objects > _MOST_OBJECTS or row[0] * row[1] > _MOST_VALUES_IN_A_ROW:
        raise pcx.PcxError(
            f"{path} claims the shape {shape}, and pcx reads up to {_MOST_OBJECTS:,} objects of "
            f"{_MOST_VALUES_IN_A_ROW:,} values. If that shape is right, split the file."
        )
    return int(objects)
