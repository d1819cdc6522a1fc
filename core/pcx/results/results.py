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
    """The objects of a run, in order. Results have them as `results.objects`.

    Attributes:
        ids: Each object's name.
        labels: Each one's true class, as its position in `class_names`.
        predicted: The class that the model gave each.
        class_names: The names of the classes.
        up: The vertical axis of the clouds in the figures.
        sketches: A few int8 points of each object, enough to recognise it.
        gram_objects: The positions of the objects on which `pcx diff` compares layers.
        layer_grams: For each layer, the products between the mean features of the `gram_objects`.

    Examples:
        >>> objects = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), "accuracy").objects
        >>> (objects.predicted == objects.labels).tolist()
        [True, True]
    """

    ids: Array
    labels: Array | None = None
    predicted: Array | None = None
    class_names: tuple[str, ...] = ()
    up: Up | None = None
    sketches: Array | None = None
    gram_objects: Array | None = None
    layer_grams: dict[str, Array] = {}


class DataRecord(Record):
    """Which data a run was made on. Results have it as `results.provenance.data`.

    Attributes:
        name: The data's name, or the last part of its path.
        split: The split that was used.
        objects: How many objects the run had.
        points: How many points the model got of each.
        up: The data's own vertical axis.
        options: The options of its plugin.
        sha256: The hash of the points and labels as the model got them.
        points_sha256: The hash of the chosen points in their own coordinates.
        label_field: The field that held the points' labels. None if they were ignored.
        label_map: The class that each of the points' labels was taken for.
        scenes: If the objects are blocks: the SHA-256 of each scene's points, by its id.
        seed: The seed by which the points were chosen.
        location: Where the data lay. It is kept out of result.json and of all that is drawn.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), "accuracy")
        >>> results.provenance.data.name, results.provenance.data.split
        ('shapes', 'test')
    """

    name: str
    split: str | None
    objects: int
    points: int
    up: Up | None
    options: dict[str, Any]
    sha256: str
    points_sha256: str | None = None
    label_field: str | None = "label"
    label_map: dict[str, str] = {}
    scenes: dict[str, str] = {}
    seed: int | None = None
    location: str | None = pydantic.Field(default=None, exclude=True, repr=False)


class PartRecord(Record):
    """How one interpreter of a run was set up.

    Attributes:
        distribution: The package that it came from.
        options: The values of all its options.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=1), "occlusion")
        >>> results.provenance.interpreters["occlusion"].options["patches"]
        32
    """

    distribution: str | None
    options: dict[str, Any]


class Provenance(Record):
    """All that it takes to repeat a run. Results have it as `results.provenance`.

    Attributes:
        created: When the run was made, in UTC.
        versions: Those of Python, pcx and the main libraries.
        seed: The run's seed.
        device: Where the model ran.
        model: The model's card.
        model_description: The model's main choices, in a sentence.
        weights_sha256: The hash of the weights' names and values.
        data: Which data was used.
        interpreters: How each interpreter was set up, by its name.
        notes: What was assumed about the model and the data.
        command: The command that repeats the run, if a command made it.
        title: The title of a study that is not one model on one data set.
        weights_location: Where the weights lay. It is kept out of result.json and of all that is
            drawn.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), "accuracy", seed=3)
        >>> results.provenance.seed, results.provenance.model.kernel
        (3, 'edge')
    """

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
    command: str | None = None
    title: str | None = None
    weights_location: str | None = pydantic.Field(default=None, exclude=True, repr=False)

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
    """A run's results, as a mapping from each interpreter's name to its `Result`.

    In Jupyter it shows as the whole report.

    Attributes:
        results: That mapping.
        objects: The ids, labels and predictions of the run's objects.
        provenance: How the run was made.
        failures: Why each interpreter that is missing from the results failed.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), ["accuracy", "cam"])
        >>> list(results), results.failures
        (['accuracy', 'cam'], {})
    """

    results: Mapping[str, Result] = field(repr=False)
    objects: Objects = field(repr=False)
    provenance: Provenance = field(repr=False)
    failures: Mapping[str, str] = field(default_factory=dict)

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
