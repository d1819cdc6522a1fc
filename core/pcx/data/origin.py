"""Lets data remember where it came from, so that another point count is drawn afresh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Dataset, Fields, PerObject, subset
from pcx.contracts.reader import Cloud, Integers
from pcx.data.field_names import standard_fields
from pcx.data.file_clouds import FileClouds
from pcx.data.reading import finite_part


@dataclass(frozen=True)
class Origin:
    whole: Dataset
    """As its source gave it."""
    seed: int
    points: int | None = None
    """What the source was asked for."""
    reopen: Callable[[int], Dataset] | None = None

    def at(self, count: int | None) -> "Origin":
        if self.reopen is None or count is None or count == self.points:
            return self
        stored = self.whole.clouds
        if self.points is None and not isinstance(stored, FileClouds) and len(stored[0]) == count:
            return self
        whole = self.reopen(count)
        if list(whole.ids) != list(self.whole.ids):
            raise PcxError(f"{self.whole.name} has changed since it was loaded. Load it again.")
        return replace(self, whole=whole, points=count)


@dataclass(frozen=True, eq=False)
class SampledColumn:
    """A column that stands for some objects of an origin."""

    column: PerObject
    origin: Origin
    rows: Integers
    count: int | None = None
    """The points in every cloud, once all have been checked."""
    notes: tuple[str, ...] = ()
    """Those of the data's notes that hold only for this count."""
    available: Integers | None = None
    """How many points each object had to choose from. 0 for a mesh."""
    was_asked_for: bool = False
    """Whether somebody chose the count."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.column[index]

    def subset(self, rows: Integers) -> "SampledColumn":
        available = None if self.available is None else self.available[rows]
        return replace(
            self, column=subset(self.column, rows), rows=self.rows[rows], available=available
        )


def point_columns(data: Dataset) -> dict[str, Any]:
    """Those of its columns that have a row for each point."""
    columns = {"clouds": data.clouds, "parts": data.parts, "fields": data.field_table.by_object}
    return {name: column for name, column in columns.items() if column is not None}


def with_columns(data: Dataset, columns: dict[str, Any], **changes: Any) -> Dataset:
    changes |= {**columns, "fields": Fields(columns.get("fields"))}
    return replace(data, **changes)


def remembered(origin: Origin) -> Dataset:
    rows, columns = np.arange(len(origin.whole)), point_columns(origin.whole).items()
    return with_columns(
        origin.whole, {name: SampledColumn(column, origin, rows) for name, column in columns}
    )


def sampled_clouds(data: Dataset, seed: int = 0) -> SampledColumn:
    """The clouds with their origin. Data with a column that a user put in is its own origin."""
    if isinstance(clouds := data.clouds, SampledColumn) and all(
        isinstance(column, SampledColumn) and column.origin is clouds.origin
        for column in point_columns(data).values()
    ):
        return clouds
    return SampledColumn(clouds, Origin(data, seed), np.arange(len(data)))


def as_sampled(data: Dataset, count: int) -> Dataset:
    """Data whose clouds are known to have that many usable points, and need no further check."""
    origin, rows, columns = Origin(data, data.seed or 0), np.arange(len(data)), point_columns(data)
    return with_columns(
        data, {name: SampledColumn(own, origin, rows, count) for name, own in columns.items()}
    )


def own_sizes(data: Dataset) -> Integers:
    """How many of each sampled cloud's first points are its own, and no copies that fill it up."""
    available, count = sampled_clouds(data).available, len(data.clouds[0])
    return (
        np.full(len(data), count)
        if available is None
        else np.where(available, available, count).clip(max=count)
    )


def file_of(data: Dataset, row: int) -> Path | None:
    """The file that holds just this object, if there is one."""
    clouds = sampled_clouds(data)
    stored = clouds.origin.whole.clouds
    return stored.path(int(clouds.rows[row])) if isinstance(stored, FileClouds) else None


def whole_object(data: Dataset, row: int, *, fields: bool) -> Cloud:
    """All the finite points or vertices that an object was sampled from. Parts become `label`."""
    clouds = sampled_clouds(data)
    whole, index = clouds.origin.whole, int(clouds.rows[row])
    if isinstance(whole.clouds, FileClouds):
        stored = whole.clouds.whole(index, fields=fields)
    else:
        own = standard_fields(whole.field_table.at(index)) if fields else {}
        stored = Cloud(np.asarray(whole.clouds[index], np.float64), fields=own)
    if fields and data.parts is not None and whole.parts is not None:
        parts = np.asarray(whole.parts[index])
        if len(parts) == len(stored.points):  # Those of a file's sample are in its field already.
            stored = replace(stored, fields={**stored.fields, "label": parts})
    return finite_part(stored, normals=fields)
