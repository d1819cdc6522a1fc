"""Data sets from what a program holds: arrays, lists of clouds, and torch data sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Array, Computed, Dataset, Fields, PerObject
from pcx.contracts.fields import UNNAMED
from pcx.data.class_names import in_natural_order
from pcx.data.field_names import standard_fields
from pcx.data.items import Items, as_array, as_points
from pcx.data.spool import spooled


def from_memory(
    source: Any,
    labels: Any = None,
    class_names: Any = None,
    parts: Any = None,
    part_names: Any = None,
    fields: Mapping[str, Any] | None = None,
) -> Dataset:
    targets, own_fields, is_lone = None, None, False
    if isinstance(source, Computed):
        name, clouds = "the array", _converted(source)
    elif _is_one_array(source):
        array = as_points(source, "The array")
        name, is_lone = "the array", array.ndim == 2
        clouds = array[None] if is_lone else array
    else:
        is_list = isinstance(source, list | tuple)
        items = Items(source, name := "the list" if is_list else type(source).__name__)
        # A data set that augments gives another cloud at every reading, so it is copied.
        clouds = list(items) if is_list else spooled(items)
        if any(isinstance(label, float) and not label.is_integer() for label in items.labels):
            targets = np.array(items.labels, np.float64)[:, None]
        elif labels is None:
            labels = items.labels or None
        parts = items.parts or None if parts is None else parts
        own_fields = items.fields
        class_names = _names_in(source) if class_names is None else class_names

    def per_object(column: Any, what: str) -> PerObject:
        if len(column := [column] if is_lone else column) != len(clouds):
            raise PcxError(f"There are {len(clouds)} objects but {len(column)} arrays of {what}.")
        return Computed(len(clouds), lambda index: as_array(column[index]))

    named = {key: per_object(column, repr(key)) for key, column in (fields or {}).items()}

    def fields_of(index: int) -> dict[str, Array]:
        own = dict(own_fields[index]) if own_fields else {}
        if (cloud := clouds[index]).shape[1] > 3:
            own[UNNAMED] = cloud[:, 3:]
        return standard_fields(own | {key: column[index] for key, column in named.items()})

    numbers, names = _labelling(labels, class_names)
    has_fields = named or any(own_fields or ()) or (len(clouds) and clouds[0].shape[-1] > 3)
    return Dataset(
        name=name,
        clouds=_channels(clouds, slice(3)),
        fields=Fields(Computed(len(clouds), fields_of) if has_fields else None),
        ids=[str(index) for index in range(len(clouds))],
        labels=numbers,
        class_names=names,
        parts=None if parts is None else per_object(parts, "parts"),
        part_names=None if part_names is None else tuple(map(str, part_names)),
        targets=targets,
    )


def _is_one_array(source: Any) -> bool:
    if isinstance(source, list | tuple):
        first = source[0] if source else None
        return np.ndim(first[0] if isinstance(first, list | tuple) and first else [0]) == 0 or (
            getattr(first, "shape", None) == (3,)
        )
    return hasattr(source, "__array__")


def _converted(clouds: PerObject) -> PerObject:
    return Computed(len(clouds), lambda index: as_points(clouds[index], f"Object {index}"))


def _channels(clouds: Any, chosen: slice) -> Any:
    if isinstance(clouds, np.ndarray):
        return clouds[..., chosen]
    return Computed(len(clouds), lambda index: clouds[index][:, chosen])


def _names_in(source: Any) -> Any:
    """A torch data set's `classes`: a list of names, or their labels by name."""
    names = getattr(getattr(source, "dataset", source), "classes", None)
    if isinstance(names, Mapping) and set(names.values()) == set(range(len(names))):
        return sorted(names, key=names.__getitem__)
    return names if isinstance(names, list | tuple) else None


def _labelling(labels: Any, class_names: Any) -> tuple[Any, tuple[str, ...] | None]:
    names = None if class_names is None else tuple(map(str, class_names))
    if labels is None:
        return None, names
    try:
        given = as_array(labels).reshape(-1)
    except (TypeError, ValueError) as error:
        raise PcxError(f"The labels are not one for each object: {error}") from error
    if given.dtype.kind in "USO":
        words = given.astype(str).tolist()
        names = names or tuple(in_natural_order(set(words)))
        position = {name: label for label, name in enumerate(names)}
        if unknown_labels := sorted(set(words) - position.keys()):
            raise PcxError(f"The label {unknown_labels[0]!r} is not among the class names.")
        given = np.array([position[word] for word in words])
    if given.dtype.kind not in "biuf" or not (np.isfinite(given).all() and (given % 1 == 0).all()):
        raise PcxError("Labels must be whole numbers or names.")
    return given.astype(np.int64), names
