"""`pcx.carry_back`: from the points that a model saw to all the points of their files."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from scipy.spatial import KDTree

from pcx.base.errors import PcxError, unknown
from pcx.base.progress import Progress, silent
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Dataset
from pcx.contracts.fields import UNNAMED, Field
from pcx.contracts.reader import Floats
from pcx.contracts.source import DataRequest
from pcx.data.loading import find_source, open_data
from pcx.data.origin import whole_object
from pcx.data.preparation import prepare
from pcx.data.sampling import at_count
from pcx.plugins.registry import Registry
from pcx.results.results import Results


@dataclass(frozen=True)
class Carried:
    index: int
    """The object's position in the run."""
    id: str
    points: Floats
    """(n, 3): all the object's finite points or vertices, in its own order and coordinates."""
    values: dict[str, Array]
    """(n,) arrays, named as in `cam.values`: those of the nearest point that the model saw."""
    fields: Mapping[str, Array]
    """The object's own, as `read_cloud` gives them."""


def carry_back(
    results: Results,
    data: Any = None,
    objects: Iterable[str] | str | None = None,
    *,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Iterator[Carried]:
    """The per-point results on the whole of each explained object, or of those with these ids.

    The data is found by the results' provenance, and checked against their hash. Pass it if it
    has moved or was no path.
    """
    record, ids = results.provenance.data, results.objects.ids.tolist()
    if not (values := _per_point(results)):
        raise PcxError("These results have no value for each point. Run cam or saliency, say.")
    explained = [ids[row] for row in sorted(values)]
    wanted = (
        {objects} if isinstance(objects, str) else set(explained if objects is None else objects)
    )
    for absent in sorted(wanted - set(explained))[:1]:
        raise unknown("explained object", absent, explained)
    seen = _as_seen(
        results, (record.location or record.name) if data is None else data, registry, progress
    )
    rows = [row for row in sorted(values) if ids[row] in wanted]

    def carried() -> Iterator[Carried]:
        for done, row in enumerate(rows, 1):
            whole = whole_object(seen, row, fields=True)
            points = whole.points
            _, nearest = KDTree(seen.clouds[row]).query(points, workers=_workers(len(points)))
            spread = {name: own[nearest] for name, own in values[row].items()}
            yield Carried(row, ids[row], points, spread, whole.fields)
            progress("Carrying back", done, len(rows))

    return carried()


def _per_point(results: Results) -> dict[int, dict[str, Array]]:
    """Each object's values in each map."""
    found = defaultdict[int, dict[str, Array]](dict)
    for interpreter, result in results.items():
        for name, own in result.maps.items():
            for row, values in zip(own.objects.tolist(), own.values, strict=True):
                found[row][f"{interpreter}.{name}"] = values
    return found


def _workers(points: int) -> int:
    return torch.get_num_threads() if points > 50_000 else 1


def _as_seen(
    results: Results, source: Any, registry: Registry | None, progress: Progress
) -> Dataset:
    """The run's objects with the points that the model got, in their own coordinates."""
    provenance, record = results.provenance, results.provenance.data
    options = None
    if isinstance(source, str | os.PathLike):
        try:
            options = {find_source(source, registry or Registry())[0].name: record.options}
        except PcxError as error:
            raise PcxError(f"{error} Say where the run's data is now (--data).") from error
    seed = provenance.seed if record.seed is None else record.seed
    request = DataRequest(None, record.points, seed, progress, registry)
    opened = open_data(source, request, options)
    data = opened.load(record.split if opened.splits else None)
    changed = PcxError(
        f"{data.name} is not the data that these results were made from, or has changed since. "
        "Give the original (--data), or run again."
    )
    ids, rows = results.objects.ids.tolist(), {name: row for row, name in enumerate(data.ids)}
    if list(data.ids) != ids:
        if not rows.keys() >= set(ids):
            raise changed
        data = data.take([rows[name] for name in ids])
    data = at_count(replace(data, labels=None, up=record.up), record.points, seed, progress)
    for card in _ways_of_feeding(provenance.model):
        with suppress(PcxError):
            prepared = prepare(data, card, record.points, allow_unusual=True)
            if replace(prepared, labels=results.objects.labels).digest() == record.sha256:
                return data
    raise changed


def _ways_of_feeding(card: ModelCard) -> Iterator[ModelCard]:
    yield card
    if [field.name for field in card.fields] == [UNNAMED]:
        # A result of format 1 does not say whether its extra channels were turned as normals.
        width, rest = card.extra_channels, partial(Field, name="rest")
        yield card.replace(fields=[rest(channels=width)])
        others = [rest(channels=width - 3)] if width > 3 else []
        yield card.replace(fields=[Field.parse("normal"), *others])
