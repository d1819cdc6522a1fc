"""What a run gives back."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pydantic

from pcx.base.errors import PluginError
from pcx.base.paths import public_command, public_name, without_paths
from pcx.base.records import Array, Record
from pcx.contracts.card import ModelCard, Up
from pcx.contracts.result import Result
from pcx.results.notebook import notebook_frame


class Objects(Record):
    """The objects of a run, in order."""

    ids: Array
    labels: Array | None = None
    predicted: Array | None = None
    class_names: tuple[str, ...] = ()
    up: Up | None = None
    """The vertical axis of the clouds in the figures."""
    sketches: Array | None = None
    """(objects, few, 3) int8: enough of each object to recognise it. See `pcx.results.sketches`."""
    gram_objects: Array | None = None
    layer_grams: dict[str, Array] = {}
    """For each layer, the products between the mean features of the `gram_objects`."""


class DataRecord(Record):
    name: str
    split: str | None
    objects: int
    points: int
    up: Up | None
    options: dict[str, Any]
    sha256: str
    """Of the points and labels as the model got them."""
    points_sha256: str | None = None
    """Of the chosen points in their own coordinates."""
    label_field: str | None = "label"
    """The field that held the points' labels. None if they were ignored."""
    label_map: dict[str, str] = {}
    scenes: dict[str, str] = {}
    """If the objects are blocks: the SHA-256 of each scene's points, by its id."""
    seed: int | None = None
    """By which the points were chosen."""
    location: str | None = pydantic.Field(default=None, exclude=True, repr=False)
    """Where the data lay. It is kept out of result.json and of all that is drawn."""


class PartRecord(Record):
    distribution: str | None
    options: dict[str, Any]


class Provenance(Record):
    """All that it takes to repeat a run."""

    created: str
    versions: dict[str, str]
    seed: int
    device: str
    model: ModelCard
    model_description: str
    weights_sha256: str
    data: DataRecord
    interpreters: dict[str, PartRecord]
    notes: tuple[str, ...]
    """What was assumed about the model and the data."""
    command: str | None = None
    title: str | None = None
    """For a study that is not one model on one data set."""
    weights_location: str | None = pydantic.Field(default=None, exclude=True, repr=False)
    """Where the weights lay. It is kept out of result.json and of all that is drawn."""

    @property
    def identity(self) -> str:
        """Tells one run from another."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def made_public(self) -> "Provenance":
        """With each path reduced to its last part. The data's is kept aside as its `location`."""
        card, data = self.model, self.data
        paths = (card.weights, data.name)
        notes = tuple(without_paths(note, *paths) for note in card.notes)
        card = card.replace(weights=card.weights and public_name(card.weights), notes=notes)
        place = {"name": public_name(data.name), "location": data.location or data.name}
        changes = {
            "weights_location": self.weights_location or self.model.weights,
            "model": card,
            "data": data.model_copy(update=place),
            "notes": tuple(without_paths(note, *paths) for note in self.notes),
            "command": self.command and public_command(self.command),
        }
        return self.model_copy(update=changes)


class _FailedError(PluginError, KeyError):
    """A `KeyError` too, so that `in` and `get` work."""


@dataclass(frozen=True, eq=False)
class Results(Mapping[str, Result]):
    """A run's results by the name of their interpreter."""

    results: Mapping[str, Result] = field(repr=False)
    objects: Objects = field(repr=False)
    provenance: Provenance = field(repr=False)
    failures: Mapping[str, str] = field(default_factory=dict)
    """Why each interpreter that is missing from the results failed."""

    def __post_init__(self) -> None:
        for name, result in self.results.items():
            result._as_page = partial(_page, name, self.objects, self.provenance)

    def __getitem__(self, name: str) -> Result:
        if name in self.failures:
            raise _FailedError(self.failures[name])
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"Results({ {name: result.metrics for name, result in self.items()} })"

    def _repr_html_(self) -> str:
        """Jupyter shows this."""
        return notebook_frame(self)


def _page(name: str, objects: Objects, provenance: Provenance, result: Result) -> str:
    return notebook_frame(Results({name: result}, objects, provenance))
