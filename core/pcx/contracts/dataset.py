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
    """Arrays that are made or read when asked for, so that a data set need not fit in memory.

    Attributes:
        length: How many arrays there are.
        make: Is given a position, and returns the array there.

    Examples:
        >>> clouds = pcx.Computed(1000, lambda index: np.full((64, 3), index))
        >>> len(clouds), clouds[7].shape
        (1000, (64, 3))
    """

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
    """Where a data set keeps the labels of its points, and what they stand for.

    Attributes:
        field: The field that holds them, if the data has no `parts`. With None, none is used.
        mapping: The class or `ignore` for a label's number or name. `*` is any label without a
            class.
        standard_names: The names that the files' format gives to the labels' numbers.

    Examples:
        >>> pcx.load_data("cars", label_map={"wheel": "ignore"}).point_labels.mapping
        {'wheel': 'ignore'}
    """

    field: str | None = "label"
    mapping: Mapping[str, str] = dataclasses.field(default_factory=dict)
    standard_names: Mapping[int, str | None] = dataclasses.field(default_factory=dict)


def refusal(problems: Sequence[str], most: int = 200) -> PcxError:
    """One error for all the objects that cannot be used."""
    if len(problems) == 1:
        return PcxError(problems[0])
    rest = [f"... and {len(problems) - most:,} more."] if len(problems) > most else []
    heading = f"{len(problems):,} objects cannot be used. Mend or remove them:"
    return PcxError("\n  ".join([heading, *problems[:most], *rest]))


@dataclass(frozen=True)
class Batch:
    """Some objects of a data set, as tensors on one device.

    Attributes:
        points: The clouds, as float32 shaped (B, N, 3).
        indices: Each object's position in its data set.
        ids: Each object's name.
        labels: Each object's class, as its position in the data's `class_names`.
        parts: Each point's part, shaped (B, N), as its position in `part_names`. It is −1 for a
            point that is ignored.
        targets: The numbers to predict, shaped (B, K). They are NaN where an object has none.
        fields: Float32 values by name, each shaped (B, N, C). In a run they are those that the
            model takes, in its order.

    Examples:
        >>> batch = pcx.load_data("shapes", points=64).batch([0, 5])
        >>> batch.points.shape, batch.indices.tolist()
        (torch.Size([2, 64, 3]), [0, 5])
    """

    points: Tensor
    indices: NDArray[np.int64]
    ids: tuple[str, ...]
    labels: Tensor | None = None
    parts: Tensor | None = None
    targets: Tensor | None = None
    fields: Mapping[str, Tensor] = field(default_factory=dict)

    @property
    def inputs(self) -> Tensor:
        """What the model takes: the points, then the fields."""
        return torch.cat([self.points, *self.fields.values()], 2) if self.fields else self.points

    def truth(self, task: Task | None) -> Tensor | None:
        """Pick what a model should answer for these objects.

        Args:
            task: The model's task.

        Returns:
            The parts for a segmenter, the targets for a regressor, and else the labels. None if the
            data lacks them.
        """
        return {"segmentation": self.parts, "regression": self.targets}.get(task or "", self.labels)

    def rows_of(self, objects: ArrayLike) -> NDArray[np.int64]:
        """Find objects of the data set in this batch.

        Args:
            objects: Their positions in the data set.

        Returns:
            The batch's rows that hold any of them.
        """
        return np.flatnonzero(np.isin(self.indices, objects))


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Point clouds with ids, and perhaps labels, parts, targets and fields.

    `load_data` makes one. Iterating over it gives batches, any number of times.

    Attributes:
        name: What messages and reports call the data.
        clouds: An (n, 3) array for each object, in its own coordinates. Sizes may differ.
        ids: A unique name for each object.
        labels: Each object's class, as its position in `class_names`.
        class_names: The names of the objects' classes.
        parts: An (n,) array for each object, with each point's position in `part_names`.
        part_names: The names of the points' parts or classes.
        point_labels: Where the labels of the points are, if there are no `parts`.
        targets: The numbers for a regressor to predict, shaped (objects, K). They are NaN where an
            object has none.
        target_names: The names of those K columns.
        fields: By name, an (n,) or (n, C) array for each object, such as `normal`, or `color` from
            0 to 1.
        up: The vertical axis, if it is known.
        split: Which split it is, such as `test`.
        seed: The seed by which its points were sampled, once they have been.
        options: The options that its plugin was opened with.
        notes: What was assumed or changed, for the reader of any result on this data.

    Examples:
        >>> data = pcx.Dataset(name="two", clouds=np.ones((2, 64, 3)), ids=["a", "b"])
        >>> [batch.ids for batch in data]
        [('a', 'b')]
    """

    name: str
    clouds: PerObject = field(repr=False)
    ids: Sequence[str] = field(repr=False)
    labels: NDArray[np.int64] | None = field(default=None, repr=False)
    class_names: tuple[str, ...] | None = None
    parts: PerObject | None = field(default=None, repr=False)
    part_names: tuple[str, ...] | None = None
    point_labels: PointLabels = field(default=PointLabels(), repr=False)
    targets: NDArray[np.float64] | None = field(default=None, repr=False)
    target_names: tuple[str, ...] | None = None
    fields: Mapping[str, PerObject] = field(default_factory=dict, repr=False)
    up: Up | None = None
    split: str | None = None
    seed: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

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
        """Tell how many of these clouds to give a model at once.

        Args:
            device: Where the model runs.

        Returns:
            The batch size.
        """
        return clouds_per_pass(len(self.clouds[0]), device)

    def batches(self, size: int, device: torch.device | str = "cpu") -> Iterator[Batch]:
        """Go through all the objects in order.

        Args:
            size: How many objects a batch holds.
            device: Where to put the tensors.

        Returns:
            The batches, each read when it is reached.
        """
        for start in range(0, len(self), size):
            yield self.batch(range(start, min(start + size, len(self))), device)

    def batch(self, indices: ArrayLike, device: torch.device | str = "cpu") -> Batch:
        """Read some objects, which must have equally many points.

        Args:
            indices: Their positions.
            device: Where to put the tensors.

        Returns:
            Those objects, in that order.
        """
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
        """Pick some objects, without reading any cloud.

        Args:
            indices: Their positions.

        Returns:
            A data set of those objects.
        """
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
        """Draw a sample that has the classes in proportion to their size.

        Each object is as likely to be drawn as any other, so the sample's means estimate those of
        the whole data.

        Args:
            count: How many objects to draw.
            seed: The seed for the draw.

        Returns:
            Their positions, in rising order.
        """
        order, turn, class_size = self._shuffled_by_class(seed)
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels[order]
        classes = np.unique(labels, return_inverse=True)[1]
        starts = np.random.default_rng([seed, 1]).random(classes.max() + 1)[classes]
        return np.sort(order[np.argsort((turn + starts) / class_size, kind="stable")[:count]])

    def classes_in_turn(self, seed: int = 0) -> NDArray[np.int64]:
        """Shuffle the objects so that the first few show as many classes as they can.

        Args:
            seed: The seed for the shuffle.

        Returns:
            The positions of all the objects.
        """
        order, turn, _ = self._shuffled_by_class(seed)
        return np.asarray(order[np.argsort(turn, kind="stable")])

    def hold_out(self, share: float, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """Split the data in two, each with the classes in proportion.

        Args:
            share: The share of the objects to hold out.
            seed: The seed for choosing them.

        Returns:
            The rest, and then those that are held out.
        """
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
