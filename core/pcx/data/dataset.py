"""A data set is a sequence of clouds with ids, and perhaps labels and parts."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pcx.card import Up
from pcx.devices import clouds_per_pass
from pcx.errors import PcxError

Array = NDArray[Any]


class PerObject(Protocol):
    """One array for each object: a list, a stacked array, or a `Computed`."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


@dataclass(frozen=True)
class Computed:
    """Arrays that are made or read when asked for, so that a data set need not fit in memory."""

    length: int
    make: Callable[[int], Array]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Array:
        return self.make(range(self.length)[index])


def subset(column: PerObject, rows: NDArray[np.int64]) -> PerObject:
    """A view of these rows. A column that knows more than its arrays has its own `subset`."""
    if hasattr(column, "subset"):
        return cast(PerObject, column.subset(rows))
    return Computed(len(rows), lambda index: column[int(rows[index])])


def refusal(problems: Sequence[str], most: int = 200) -> PcxError:
    """One error for all the objects that cannot be used."""
    if len(problems) == 1:
        return PcxError(problems[0])
    rest = [f"... and {len(problems) - most:,} more."] if len(problems) > most else []
    heading = f"{len(problems):,} objects cannot be used. Mend or remove them:"
    return PcxError("\n  ".join([heading, *problems[:most], *rest]))


@dataclass(frozen=True)
class Batch:
    points: Tensor
    """(B, N, 3), float32."""
    indices: NDArray[np.int64]
    """Each object's position in its data set."""
    ids: tuple[str, ...]
    labels: Tensor | None = None
    """(B,) positions in `class_names`."""
    parts: Tensor | None = None
    """(B, N) positions in `part_names`."""
    extras: Tensor | None = None
    """(B, N, E), float32."""

    @property
    def inputs(self) -> Tensor:
        """What the model takes: the points, then any extra channels."""
        return self.points if self.extras is None else torch.cat([self.points, self.extras], dim=2)

    def rows_of(self, objects: ArrayLike) -> NDArray[np.int64]:
        """The rows that hold any of the objects at these positions of the data set."""
        return np.flatnonzero(np.isin(self.indices, objects))


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Iterating gives batches, any number of times."""

    name: str
    clouds: PerObject = field(repr=False)
    """An (n, 3) array for each object, in its own coordinates. Sizes may differ."""
    ids: Sequence[str] = field(repr=False)
    labels: NDArray[np.int64] | None = field(default=None, repr=False)
    class_names: tuple[str, ...] | None = None
    parts: PerObject | None = field(default=None, repr=False)
    """An (n,) array of integers for each object."""
    part_names: tuple[str, ...] | None = None
    extras: PerObject | None = field(default=None, repr=False)
    """An (n, E) array for each object: further channels, such as normals."""
    up: Up | None = None
    split: str | None = None
    seed: int | None = None
    """By which its points were chosen, once they have been."""
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What was assumed or changed, for the reader of any result on this data."""

    def __post_init__(self) -> None:
        if not len(self.clouds):
            raise PcxError(f"{self.name} holds no objects.")
        for what in ("ids", "labels", "parts", "extras"):
            if (column := getattr(self, what)) is not None and len(column) != len(self):
                raise PcxError(f"{self.name} has {len(self)} objects but {len(column)} {what}.")
        if self.labels is not None:
            low, high = self.labels.min(), self.labels.max()
            if low < 0 or (self.class_names is not None and high >= len(self.class_names)):
                raise PcxError(
                    f"The labels of {self.name} run from {low} to {high}. They must count from 0, "
                    "and each must have a class name if any has."
                )

    def __len__(self) -> int:
        return len(self.clouds)

    def __iter__(self) -> Iterator[Batch]:
        return self.batches(32)

    def pass_size(self, device: torch.device) -> int:
        """How many of its clouds to give a model at once."""
        return clouds_per_pass(len(self.clouds[0]), device)

    def batches(self, size: int, device: torch.device | str = "cpu") -> Iterator[Batch]:
        for start in range(0, len(self), size):
            yield self.batch(range(start, min(start + size, len(self))), device)

    def batch(self, indices: ArrayLike, device: torch.device | str = "cpu") -> Batch:
        """The objects at these positions, which must have equally many points."""
        rows = np.asarray(indices, np.int64)

        def stacked(column: PerObject, dtype: type) -> Tensor:
            arrays = [column[row] for row in rows.tolist()]
            if len({np.shape(array) for array in arrays}) > 1:
                raise PcxError(f"The clouds of {self.name} differ in size. Give `points`.")
            return torch.from_numpy(np.array(arrays, dtype)).to(device)

        return Batch(
            points=stacked(self.clouds, np.float32),
            indices=rows,
            ids=tuple(self.ids[row] for row in rows),
            labels=None if self.labels is None else stacked(self.labels, np.int64),
            parts=None if self.parts is None else stacked(self.parts, np.int64),
            extras=None if self.extras is None else stacked(self.extras, np.float32),
        )

    def take(self, indices: ArrayLike) -> "Dataset":
        """The objects at these positions, as a data set. No cloud is read."""
        rows = np.asarray(indices, np.int64)
        return replace(
            self,
            clouds=subset(self.clouds, rows),
            ids=[self.ids[row] for row in rows],
            labels=None if self.labels is None else self.labels[rows],
            parts=None if self.parts is None else subset(self.parts, rows),
            extras=None if self.extras is None else subset(self.extras, rows),
        )

    def sample(self, count: int, seed: int = 0) -> NDArray[np.int64]:
        """The positions, in order, of a seeded sample that draws from the classes in turn."""
        order, turn, _ = self._shuffled_by_class(seed)
        return np.sort(order[np.argsort(turn, kind="stable")[:count]])

    def hold_out(self, share: float, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """The rest, and a seeded share that has the classes in proportion."""
        if len(self) < 2:
            raise PcxError(f"{self.name} has one object, which cannot be split in two.")
        order, turn, class_size = self._shuffled_by_class(seed)
        ranked = order[np.argsort((turn + 1) / class_size, kind="stable")]
        held = int(np.clip(round(share * len(self)), 1, len(self) - 1))
        return self.take(np.sort(ranked[held:])), self.take(np.sort(ranked[:held]))

    def digest(self) -> str:
        """The SHA-256 of all the arrays. It reads every cloud, and names each that fails."""
        digest, problems = hashlib.sha256(), []
        for column in (self.clouds, self.labels, self.parts, self.extras):
            for row in range(0 if column is None else len(self)):
                try:
                    digest.update(np.ascontiguousarray(column[row]).data)  # type: ignore[index]
                except PcxError as error:
                    problems.append(str(error))
            if problems:
                raise refusal(problems, most=10)
        return digest.hexdigest()

    def _shuffled_by_class(self, seed: int) -> tuple[Array, Array, Array]:
        """Shuffled positions, each one's rank within its class, and the size of that class."""
        order = np.random.default_rng(seed).permutation(len(self))
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels[order]
        _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        turn = np.argsort(np.argsort(labels, kind="stable")) - (np.cumsum(sizes) - sizes)[labels]
        return order, turn, sizes[labels]
