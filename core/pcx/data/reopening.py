"""Finds the data of earlier results again, and makes sure that it is the same."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pcx.base.errors import PcxError
from pcx.base.progress import Progress
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Dataset
from pcx.contracts.fields import UNNAMED, Field
from pcx.contracts.source import DataRequest
from pcx.data.feeding import Fed
from pcx.data.loading import Annotations, find_source, open_data
from pcx.data.origin import Origin, SampledColumn, remembered
from pcx.data.preparation import prepare
from pcx.data.sample import points_digest
from pcx.data.sampling import at_count
from pcx.plugins.registry import Registry
from pcx.results.results import Results


def whole_ids(results: Results) -> list[str]:
    """The ids of the run's scenes, or of its objects if there are none."""
    return list(results.provenance.data.scenes) or results.objects.ids.tolist()


def seed_of(results: Results) -> int:
    """The one by which the points were chosen."""
    own = results.provenance.data.seed
    return results.provenance.seed if own is None else own


def changed(data: Dataset) -> PcxError:
    return PcxError(
        f"{data.name} is not the data that these results were made from, or has changed since. "
        "Give the original (--data), or run again."
    )


def reopened(
    results: Results, source: Any, registry: Registry | None, progress: Progress
) -> Dataset:
    """The run's objects or scenes, in order. By default they are sought where they were."""
    record, options = results.provenance.data, None
    source = (record.location or record.name) if source is None else source
    if isinstance(source, str | os.PathLike):
        try:
            options = {find_source(source, registry or Registry())[0].name: record.options}
        except PcxError as error:
            raise PcxError(f"{error} Say where the run's data is now (--data).") from error
    request = DataRequest(None, record.points, seed_of(results), progress, registry)
    opened = open_data(source, request, options)
    data = opened.load(record.split if opened.splits else None)
    field = None if record.label_field == data.point_labels.field else record.label_field
    data = Annotations(label_field=field, label_map=record.label_map or None).added_to(data)
    if record.label_field is None:
        data = replace(data, parts=None, point_labels=replace(data.point_labels, field=None))
    ids, rows = whole_ids(results), {name: row for row, name in enumerate(data.ids)}
    if list(data.ids) != ids:
        if not rows.keys() >= set(ids):
            raise changed(data)
        if not isinstance(data.clouds, SampledColumn):  # A block must find the rest of its scene.
            data = remembered(Origin(data, seed_of(results)))
        data = data.take([rows[name] for name in ids])
    labels = None if results.objects.labels is None else data.labels
    return replace(data, labels=labels, up=record.up)


def as_seen(results: Results, data: Dataset, progress: Progress) -> Dataset:
    """With the points that the model got, in their own coordinates."""
    record = results.provenance.data
    data = at_count(replace(data, labels=None), record.points, seed_of(results), progress)
    if record.points_sha256 == points_digest(data.clouds):
        return data
    # A result of format 1 has only the hash of all that the model got.
    for card in () if record.points_sha256 else _ways_of_feeding(results.provenance.model):
        with suppress(PcxError):
            prepared = prepare(data, card, record.points, allow_unusual=True)
            if replace(prepared, labels=results.objects.labels).digest() == record.sha256:
                return data
    raise changed(data)


def check_fed(results: Results, fed: Fed, progress: Progress) -> None:
    """Raise unless these are the objects or the blocks of the results."""
    scenes = {scene.id: points_digest([scene.points]) for scene in fed.scenes or ()}
    if scenes != results.provenance.data.scenes or [*fed.source.ids] != [*results.objects.ids]:
        raise changed(fed.source)
    if not scenes:
        as_seen(results, fed.source, progress)


def _ways_of_feeding(card: ModelCard) -> Iterator[ModelCard]:
    yield card
    if [field.name for field in card.fields] == [UNNAMED]:
        # A result of format 1 does not say whether its extra channels were turned as normals.
        width, rest = card.extra_channels, partial(Field, name="rest")
        yield card.replace(fields=[rest(channels=width)])
        others = [rest(channels=width - 3)] if width > 3 else []
        yield card.replace(fields=[Field.parse("normal"), *others])
