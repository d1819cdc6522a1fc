"""What several trainings can share: the recipe, and the data split and prepared."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.paths import public_name, without_paths
from pcx.base.progress import Progress, silent
from pcx.base.seeding import mixed, seeded
from pcx.contracts.card import ModelCard, Task, Up
from pcx.contracts.dataset import Dataset
from pcx.contracts.model import Trainable
from pcx.contracts.recipe import Recipe
from pcx.contracts.source import DataRequest
from pcx.data.feeding import count_for_each_point, fed_to
from pcx.data.loading import Annotations, OpenData, limited, open_data, train_and_test
from pcx.data.origin import point_columns, with_columns
from pcx.data.sampling import at_one_count
from pcx.data.seen import content_ids
from pcx.models.loading import (
    DEFAULT_PRESET,
    find_model,
    find_preset,
    for_task,
    input_fields,
    untrained_model,
)
from pcx.plugins.options import Settings, parse
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry
from pcx.training.augmentation import symmetric_axes
from pcx.training.truth import card_for, with_known_targets

_MOST_BYTES_HELD = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What several trainings can share: the recipe, and the data split and prepared.

    Attributes:
        model: The model plugin.
        options: The values that were given for its options.
        preset: The name of the preset.
        recipe: How it is trained.
        card: The card of the networks to be built.
        train: The training data, prepared for them.
        validation: The prepared data that is scored after each epoch, if any is held out.
        test: The test data, which is not yet prepared.
        registry: Where to find the parts.

    Examples:
        >>> plan = pcx.training.make_plan("dgcnn", "shapes", preset="tiny", limit=20, points=64)
        >>> plan.build("center", seed=0).card.kernel
        'center'
    """

    model: Part
    options: Settings
    preset: str
    recipe: Recipe
    card: ModelCard
    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    registry: Registry

    def build(self, kernel: Any, seed: int) -> Trainable:
        """Build a network at the start of its training.

        Args:
            kernel: Its kernel, or None for the model's own.
            seed: The seed for its starting weights.

        Returns:
            The network.
        """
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
    preset: str = DEFAULT_PRESET,
    epochs: int | None = None,
    limit: int | None = None,
    points: int | None = None,
    up: Up | None = None,
    seed: int = 0,
    options: Settings | None = None,
    registry: Registry | None = None,
    progress: Progress = silent,
    inputs: Sequence[str] = (),
    kernels: Sequence[Part] = (),
    task: Task | None = None,
    targets: Any = None,
    label_field: str | None = None,
    label_map: Any = None,
) -> Plan:
    """Read and prepare the data once, for a study that trains several networks.

    Args:
        model: A model plugin's name or class.
        data: Anything that `load_data` takes.
        preset: The network's size and recipe.
        epochs: In place of the preset's.
        limit: Use a seeded sample of this many objects of each split.
        points: In place of the preset's point count.
        up: The data's vertical axis, if it does not say.
        seed: For the choice of objects and of points.
        options: Those of the model, of the data-set plugin and of `train`, the recipe.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.
        inputs: The fields that the networks take, such as `["xyz", "color"]`.
        kernels: Those that will be trained. One that asks for normals makes them an input.
        task: `segmentation` or `regression`, in place of the model's usual one.
        targets: The numbers to predict, as for `load_data`.
        label_field: The field that holds each point's label, as for `load_data`.
        label_map: The class for each of the points' labels, as for `load_data`.

    Returns:
        The plan, which builds the networks.

    Examples:
        >>> len(pcx.training.make_plan("dgcnn", "shapes", limit=20, points=64).train)
        20
    """
    registry = registry or Registry()
    task = task or ("regression" if targets is not None else None)
    part, settings = for_task(find_model(model, None, registry), task), dict(options or {})
    if task != "regression" and targets is not None:
        raise PcxError(f"--targets are for regression, and the task is {task}. Leave one out.")
    fields = input_fields(part, inputs, kernels)
    asked = {"epochs": epochs, "points": points, **settings.pop("train", {})}
    asked = {key: value for key, value in asked.items() if value is not None}
    recipe = parse(Recipe, "train", dict(find_preset(part, preset).recipe) | asked)
    own = settings.pop(part.name, {})
    parse(part.load().Options, part.name, {**find_preset(part, preset).options, **own})
    opened = open_data(data, DataRequest(None, recipe.points, seed, progress, registry), settings)
    said = Annotations(up, targets, label_field, label_map)
    splits = _splits(opened, recipe, said, task, limit, seed)
    if recipe.turn and splits["train"].up is None:
        raise PcxError(
            f"The {preset} recipe turns each cloud about its up axis, and {splits['train'].name} "
            "does not say which that is. Give --up y or --up z, or --set train.turn=0."
        )
    if recipe.block_size and task != "segmentation":
        raise PcxError("train.block_size cuts scenes for a segmenter. Give --task segmentation.")
    is_exact = "points" in asked
    splits = at_one_count(splits, recipe.points, seed, progress, exact=is_exact)
    if task == "segmentation" and not (recipe.block_size or is_exact):
        count_for_each_point(splits["train"], recipe.points, "--set train.block_size=SIDE")
    card = card_for(part, task, fields, recipe, splits)
    prepared = {
        name: fed_to(card, split, seed=seed, progress=progress, allow_unusual=True).prepared
        for name, split in splits.items()
    }
    train = _held(prepared["train"], with_parts=task == "segmentation")
    digests = {
        f"{name}_sha256": split.digest() for name, split in (prepared | {"train": train}).items()
    }
    training: dict[str, Any] = digests | {
        "preset": preset,
        "recipe": recipe.model_dump(mode="json"),
        "data": public_name(train.name),
        "objects": {name: len(split) for name, split in splits.items()},
        "notes": [without_paths(note, train.name) for note in train.notes],
        "seen": sorted(set(content_ids(splits["train"]))),
    }
    if task == "regression":
        training["targets_sha256"] = hashlib.sha256(np.array(train.targets).tobytes()).hexdigest()
    if recipe.mirror and not fields:
        training["mirrored_axes"] = symmetric_axes(train)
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
    opened: OpenData,
    recipe: Recipe,
    said: Annotations,
    task: Task | None,
    limit: int | None,
    seed: int,
) -> dict[str, Dataset]:
    splits: dict[str, Dataset]
    if "train" in opened.splits:
        splits = {"train": opened.load("train")}
        if held_out := next((name for name in ("test", "val") if name in opened.splits), None):
            splits["test"] = opened.load(held_out)
        if len(splits) > 1 and not isinstance(said.targets, str | os.PathLike | None):
            raise PcxError("For data with splits, give the targets as a table of ids: FILE.csv.")
        splits = {name: said.added_to(split) for name, split in splits.items()}
    else:
        whole = said.added_to(opened.load(None))
        is_one_scene = recipe.block_size and len(whole) == 1
        halves = (whole,) if whole.split == "train" or is_one_scene else train_and_test(whole)
        splits = dict(zip(("train", "test"), halves, strict=False))
    if task == "regression":
        splits = with_known_targets(splits)
    splits = {name: limited(split, limit, seed) for name, split in splits.items()}
    if recipe.validation:
        splits["train"], splits["validation"] = splits["train"].hold_out(recipe.validation)
    if len(splits["train"]) < 2 and not recipe.block_size:
        raise PcxError(f"Training needs at least 2 objects, and {splits['train'].name} leaves 1.")
    return splits


def _held(data: Dataset, *, with_parts: bool) -> Dataset:
    """Prepare each cloud once instead of once an epoch, unless the data is large."""
    data = data if with_parts else replace(data, parts=None)
    if len(data) * data.batch([0]).inputs.nbytes > _MOST_BYTES_HELD:
        return data
    columns = point_columns(data).items()
    return with_columns(data, {name: [own[n] for n in range(len(data))] for name, own in columns})
