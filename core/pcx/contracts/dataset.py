"""A data set is a sequence of clouds with ids, and perhaps labels, parts, targets and fields."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pcx.base.devices import clouds_per_pass
from pcx.base.errors import PcxError
from pcx.contracts.card import Task, Up

Array = NDArray[Any]

TEST_SHARE = 0.1
"""Of data without splits, this share is held out as the test split."""


class PerObject(Protocol):
    """One array for each object: a list, a stacked array, or a `Computed`."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


@dataclass(frozen=True)
class Computed:
    """Arrays that are made or read when asked for, so that a data set need not fit in memory."""

    length: int
    make: Callable[[int], Any]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        return self.make(range(self.length)[index])


@runtime_checkable
class _KeepsItsOrigin(Protocol):
    def subset(self, rows: NDArray[np.int64]) -> PerObject: ...


def subset(column: PerObject, rows: NDArray[np.int64]) -> PerObject:
    """A view of these rows."""
    if isinstance(column, _KeepsItsOrigin):
        return column.subset(rows)
    return Computed(len(rows), lambda index: column[int(rows[index])])


@dataclass(frozen=True, eq=False)
class Fields(Mapping[str, PerObject]):
    """Each field's arrays by its name. The names are the first object's, read only when asked."""

    by_object: PerObject | None = None
    """A dict of arrays for each object."""

    @classmethod
    def of(cls, columns: Mapping[str, PerObject], objects: int) -> "Fields":
        if isinstance(columns, Fields):
            return columns
        for name, column in columns.items():
            if len(column) != objects:
                raise PcxError(f"There are {objects} objects but {len(column)} arrays of {name!r}.")
        by_object = Computed(objects, lambda i: {name: own[i] for name, own in columns.items()})
        return cls(by_object if columns else None)

    def at(self, index: int) -> Mapping[str, Array]:
        """One object's fields."""
        return {} if self.by_object is None else self.by_object[index]

    def __getitem__(self, name: str) -> PerObject:
        if self.by_object is None or name not in self.at(0):
            raise KeyError(name)
        return Computed(len(self.by_object), lambda index: self.at(index)[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.at(0))

    def __len__(self) -> int:
        return len(self.at(0))


@dataclass(frozen=True)
class PointLabels:
    """Where the labels of the points are, and what they stand for."""

    field: str | None = "label"
    """The field that holds them, if the data has no `parts`. None to use none."""
    mapping: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The class or `ignore` for a label's number or name. `*` is any label without a class."""
    standard_names: Mapping[int, str | None] = dataclasses.field(default_factory=dict)
    """Those that the files' format gives to the numbers."""


def refusal(problems: Sequence[str], most: int = 200) -> PcxError:
    """One error for all the objects that cannot be used."""
    if len(problems) == 1:
        return PcxError(problems[0])
    rest = [f"... and {len(problems) - most:,} more."] if len(problems) > most else []
    heading = f"{len(problems):,} objects cannot be used. Mend or remove them:"
    return PcxError("\n  ".join([heading, *problems[:most], *rest]))


@dataclass(frozen=True)
class Batch:
    """Some objects of a data set, as tensors on one device."""

    points: Tensor
    """(B, N, 3), float32."""
    indices: NDArray[np.int64]
    """Each object's position in its data set."""
    ids: tuple[str, ...]
    labels: Tensor | None = None
    """(B,) positions in `class_names`."""
    parts: Tensor | None = None
    """(B, N) positions in `part_names`, and −1 for a point that is ignored."""
    targets: Tensor | None = None
    """(B, K) numbers to predict, NaN where an object has none."""
    fields: Mapping[str, Tensor] = field(default_factory=dict)
    """(B, N, C) float32 by name. In a run they are those that the model takes, in its order."""

    @property
    def inputs(self) -> Tensor:
        """What the model takes: the points, then the fields."""
        return torch.cat([self.points, *self.fields.values()], 2) if self.fields else self.points

    def truth(self, task: Task | None) -> Tensor | None:
        """What a model with that task should answer."""
        return {"segmentation": self.parts, "regression": self.targets}.get(task or "", self.labels)

    def rows_of(self, objects: ArrayLike) -> NDArray[np.int64]:
        """The rows that hold any of the objects at these positions of the data set."""
        return np.flatnonzero(np.isin(self.indices, objects))


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Point clouds with ids, and perhaps labels, parts, targets and fields.

    `load_data` makes one. Iterating over it gives batches, any number of times.
    """

    name: str
    clouds: PerObject = field(repr=False)
    """An (n, 3) array for each object, in its own coordinates. Sizes may differ."""
    ids: Sequence[str] = field(repr=False)
    labels: NDArray[np.int64] | None = field(default=None, repr=False)
    class_names: tuple[str, ...] | None = None
    parts: PerObject | None = field(default=None, repr=False)
    """An (n,) array of integers for each object."""
    part_names: tuple[str, ...] | None = None
    point_labels: PointLabels = field(default=PointLabels(), repr=False)
    targets: NDArray[np.float64] | None = field(default=None, repr=False)
    """(objects, K) numbers for a regressor to predict, NaN where an object has none."""
    target_names: tuple[str, ...] | None = None
    fields: Mapping[str, PerObject] = field(default_factory=dict, repr=False)
    """By name, an (n,) or (n, C) array for each object: `color` from 0 to 1, `normal`, …"""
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
        object.__setattr__(self, "fields", Fields.of(self.fields, len(self)))
        for what in ("ids", "labels", "parts", "targets"):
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

    @property
    def field_table(self) -> Fields:
        return Fields.of(self.fields, len(self))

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

        fields = [self.field_table.at(row) for row in rows.tolist()]

        def stacked(column: PerObject, dtype: type) -> Tensor:
            return joined([column[row] for row in rows.tolist()], dtype)

        def joined(arrays: list[Array], dtype: type) -> Tensor:
            if len({np.shape(array) for array in arrays}) > 1:
                raise PcxError(f"The clouds of {self.name} differ in size. Give `points`.")
            return torch.from_numpy(np.array(arrays, dtype)).to(device)

        return Batch(
            points=stacked(self.clouds, np.float32),
            indices=rows,
            ids=tuple(self.ids[row] for row in rows),
            labels=None if self.labels is None else stacked(self.labels, np.int64),
            parts=None if self.parts is None else stacked(self.parts, np.int64),
            targets=None if self.targets is None else stacked(self.targets, np.float32),
            fields={
                name: joined([own[name].reshape(len(own[name]), -1) for own in fields], np.float32)
                for name in (fields[0] if fields else ())
                if all(name in own for own in fields)
            },
        )

    def take(self, indices: ArrayLike) -> "Dataset":
        """The objects at these positions, as a data set. No cloud is read."""
        rows, fields = np.asarray(indices, np.int64), self.field_table.by_object
        return replace(
            self,
            clouds=subset(self.clouds, rows),
            ids=[self.ids[row] for row in rows],
            labels=None if self.labels is None else self.labels[rows],
            parts=None if self.parts is None else subset(self.parts, rows),
            targets=None if self.targets is None else self.targets[rows],
            fields=Fields(None if fields is None else subset(fields, rows)),
        )

    def sample(self, count: int, seed: int = 0) -> NDArray[np.int64]:
        """The positions, in order, of a seeded sample with the classes in proportion to their size.

        Each object is as likely to be in it as any other, so its means estimate the whole data's.
        """
        order, turn, class_size = self._shuffled_by_class(seed)
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels[order]
        classes = np.unique(labels, return_inverse=True)[1]
        starts = np.random.default_rng([seed, 1]).random(classes.max() + 1)[classes]
        return np.sort(order[np.argsort((turn + starts) / class_size, kind="stable")[:count]])

    def classes_in_turn(self, seed: int = 0) -> NDArray[np.int64]:
        """All positions, shuffled so that the first few show as many classes as they can."""
        order, turn, _ = self._shuffled_by_class(seed)
        return np.asarray(order[np.argsort(turn, kind="stable")])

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
        fields = self.field_table
        joined = fields.by_object and Computed(
            len(self), lambda row: np.column_stack(list(fields.at(row).values()))
        )
        for column in (self.clouds, self.labels, self.parts, joined):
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
