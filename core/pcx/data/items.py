"""Takes apart what a list or a torch data set yields: clouds, tuples, dicts and graph batches."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Array, refusal
from pcx.data.arrays import channels_last

_POINT_KEYS = ("points", "pos", "xyz", "coord", "pointcloud", "point_cloud")
_LABEL_KEYS = ("label", "labels", "y", "category", "target", "segment")
_FIELD_KEYS = ("normal", "normals", "norm", "color", "colors", "rgb", "intensity", "x", "feat")


def as_array(values: Any) -> Array:
    if torch.is_tensor(values):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    is_named_table = {*"xyz"} <= {*getattr(values, "columns", ())}
    return np.asarray(values[list("xyz")] if is_named_table else values)


def as_points(values: Any, who: str) -> Array:
    try:
        return channels_last(as_array(values))
    except (PcxError, TypeError, ValueError) as error:
        raise PcxError(f"{who} cannot be read as points. {error}") from error


class Items:
    """Iterating gives each cloud once, and fills the lists with what came beside the clouds."""

    def __init__(self, source: Any, name: str) -> None:
        self._items, self._name = _each_item(source), name
        self.labels: list[Any] = []
        """Or numbers to predict, if they are not whole."""
        self.parts: list[Array] = []
        self.fields: list[dict[str, Array]] = []

    def __iter__(self) -> Iterator[Array]:
        problems = []
        for index, item in enumerate(self._items):
            try:
                yield from self._clouds_of(item, f"Item {index} of {self._name}")
            except PcxError as error:
                problems.append(str(error))
        if problems:
            raise refusal(problems, most=10)

    def _clouds_of(self, item: Any, who: str) -> list[Array]:
        if isinstance(item, list | tuple) and item and getattr(item[0], "ndim", 0) >= 2:
            (points, *others), fields, owners = item, {}, None
        elif found := _entries(item, _POINT_KEYS):
            points, others = next(iter(found.values())), [*_entries(item, _LABEL_KEYS).values()]
            fields, owners = _entries(item, _FIELD_KEYS), _owners(item)
        else:
            points, others, fields, owners = item, [], {}, None
        stacked = as_points(points, who)
        shape = stacked.shape[:-1]

        def split(values: Array) -> list[Array]:
            if owners is not None:
                return [values[owners == owner] for owner in np.unique(owners)]
            return list(values) if stacked.ndim == 3 else [values]

        clouds, per_point = split(stacked), dict[str, list[Array]]()
        for name, values in fields.items():
            if (array := as_array(values)).shape[: len(shape)] == shape:
                per_point[name] = split(array.copy())
        self.fields += [{k: v[i] for k, v in per_point.items()} for i in range(len(clouds))]
        arrays = [as_array(other) for other in others]
        for own in [array for array in arrays if array.size == len(clouds)][:1]:
            self.labels += own.reshape(-1).tolist()
        for own in [a for a in arrays if a.shape == shape and a.dtype.kind in "iu"][:1]:
            self.parts += split(own.copy())
        return clouds


def _each_item(source: Any) -> Iterable[Any]:
    if not isinstance(source, Mapping | bytes):
        if isinstance(source, Iterable):
            return source
        if isinstance(source, _Indexed):
            return (source[index] for index in range(len(source)))
    raise PcxError("Data must be a path, an array, a list of clouds or a torch data set.")


@runtime_checkable
class _Indexed(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


def _entries(item: Any, keys: Iterable[str]) -> dict[str, Any]:
    """A dict's entries, or an object's attributes."""
    get: Any = item.get if isinstance(item, Mapping) else lambda key: getattr(item, key, None)
    return {key: value for key in keys if (value := get(key)) is not None}


def _owners(item: Any) -> Array | None:
    """Each point's cloud, in a batch whose clouds lie end to end as in PyG and Pointcept."""
    found = _entries(item, ("batch", "offset"))
    if "batch" in found:
        return as_array(found["batch"])
    if "offset" in found and (ends := as_array(found["offset"])).dtype.kind in "iu":
        return np.repeat(np.arange(ends.size), np.diff(ends.reshape(-1), prepend=0))
    return None
