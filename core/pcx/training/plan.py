"""What several trainings can share: the recipe, and the data split and prepared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.paths import public_name, without_paths
from pcx.base.progress import Progress
from pcx.base.seeding import mixed, seeded
from pcx.contracts.card import ModelCard, Up
from pcx.contracts.dataset import Dataset, Fields
from pcx.contracts.model import Trainable
from pcx.contracts.recipe import Recipe
from pcx.contracts.source import DataRequest
from pcx.data.loading import OpenData, limited, open_data, train_and_test, with_up
from pcx.data.preparation import prepare
from pcx.data.sampling import at_one_count
from pcx.data.seen import content_ids
from pcx.models.loading import find_model, find_preset, input_fields, untrained_model
from pcx.plugins.options import Settings, parse
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry

_MOST_BYTES_HELD = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Plan:
    model: Part
    options: Settings
    """The model's own."""
    preset: str
    recipe: Recipe
    card: ModelCard
    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    """Not prepared, unlike the other two."""
    registry: Registry

    def build(self, kernel: Any, seed: int) -> Trainable:
        """A network at the start of its training."""
        with seeded(mixed(seed)):
            network = untrained_model(
                self.model, self.card, kernel, self.preset, self.options, self.registry
            )
            with self.model.guard():
                network.initialize(self.train)
        return network


def make_plan(
    model: Any,
    data: Any,
    *,
    preset: str,
    epochs: int | None,
    limit: int | None,
    points: int | None,
    up: Up | None,
    seed: int,
    options: Settings | None,
    registry: Registry,
    progress: Progress,
    inputs: Sequence[str] = (),
    kernels: Sequence[Part] = (),
) -> Plan:
    """The arguments are `pcx.train`'s. A kernel that asks for normals makes them an input."""
    part, settings = find_model(model, None, registry), dict(options or {})
    fields = input_fields(part, inputs, kernels)
    asked = {"epochs": epochs, "points": points, **settings.pop("train", {})}
    asked = {key: value for key, value in asked.items() if value is not None}
    recipe = parse(Recipe, "train", dict(find_preset(part, preset).recipe) | asked)
    own = settings.pop(part.name, {})
    parse(part.load().Options, part.name, {**find_preset(part, preset).options, **own})
    opened = open_data(data, DataRequest(None, recipe.points, seed, progress, registry), settings)
    splits = _splits(opened, recipe, up, limit, seed)
    if recipe.turn and splits["train"].up is None:
        raise PcxError(
            f"The {preset} recipe turns each cloud about its up axis, and {splits['train'].name} "
            "does not say which that is. Give --up y or --up z, or --set train.turn=0."
        )
    splits = at_one_count(splits, recipe.points, seed, progress, exact="points" in asked)
    card = _card(part, splits["train"]).replace(fields=fields)
    prepared = {name: prepare(split, card, seed=seed) for name, split in splits.items()}
    train = _held(prepared["train"])
    digests = {
        f"{name}_sha256": split.digest() for name, split in (prepared | {"train": train}).items()
    }
    training = digests | {
        "preset": preset,
        "recipe": recipe.model_dump(mode="json"),
        "data": public_name(train.name),
        "objects": {name: len(split) for name, split in splits.items()},
        "notes": [without_paths(note, train.name) for note in train.notes],
        "seen": sorted(set(content_ids(splits["train"]))),
    }
    return Plan(
        model=part,
        options={part.name: own},
        preset=preset,
        recipe=recipe,
        card=card.replace(training=training),
        train=train,
        validation=prepared.get("validation"),
        test=splits.get("test"),
        registry=registry,
    )


def _splits(
    opened: OpenData, recipe: Recipe, up: Up | None, limit: int | None, seed: int
) -> dict[str, Dataset]:
    splits: dict[str, Dataset]
    if "train" in opened.splits:
        splits = {"train": opened.load("train")}
        if held_out := next((name for name in ("test", "val") if name in opened.splits), None):
            splits["test"] = opened.load(held_out)
    elif (whole := opened.load(None)).split == "train":
        splits = {"train": whole}
    else:
        splits = dict(zip(("train", "test"), train_and_test(whole), strict=True))
    splits = {name: limited(with_up(split, up), limit, seed) for name, split in splits.items()}
    if recipe.validation:
        splits["train"], splits["validation"] = splits["train"].hold_out(recipe.validation)
    if len(splits["train"]) < 2:
        raise PcxError(f"Training needs at least 2 objects, and {splits['train'].name} leaves 1.")
    return splits


def _card(part: Part, data: Dataset) -> ModelCard:
    card = ModelCard(
        model=part.name,
        points=len(data.clouds[0]),
        up=data.up,
        normalization=part.load().normalization(data),
    )
    if not part.load().classifies:
        return card
    if data.labels is None or len(np.unique(data.labels)) < 2:
        raise PcxError(
            f"{part.name} is a classifier, and {data.name} has fewer than two classes. "
            "Give it labelled data."
        )
    classes = len(data.class_names) if data.class_names else int(data.labels.max()) + 1
    return card.replace(classes=classes, class_names=data.class_names)


def _held(data: Dataset) -> Dataset:
    """Prepare each cloud once instead of once an epoch, unless the data is large."""
    data = replace(data, parts=None)
    if len(data) * data.clouds[0].nbytes > _MOST_BYTES_HELD:
        return data
    rows = range(len(data))
    fields = Fields([data.field_table.at(row) for row in rows] if data.fields else None)
    return replace(data, clouds=[data.clouds[row] for row in rows], fields=fields)
