"""What the training data says a new model must answer: its classes, or its outputs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pcx.base.errors import PcxError
from pcx.contracts.blocks import Blocks
from pcx.contracts.card import ModelCard, Task
from pcx.contracts.dataset import Computed, Dataset
from pcx.contracts.fields import Field
from pcx.contracts.recipe import Recipe
from pcx.data.origin import whole_object
from pcx.data.point_labels import as_codes, label_field, named_parts
from pcx.plugins.parts import Part


def card_for(
    model: Part,
    task: Task | None,
    fields: tuple[Field, ...],
    recipe: Recipe,
    splits: Mapping[str, Dataset],
) -> ModelCard:
    data = splits["train"]
    card = ModelCard(
        model=model.name, task=task, points=len(data.clouds[0]), fields=fields, up=data.up
    )
    if recipe.block_size:
        card = card.replace(blocks=Blocks(size=recipe.block_size), up=data.up or "z")
    else:
        card = card.replace(normalization=model.load().normalization(data))
    if task == "segmentation":
        return _with_classes_of_points(card, splits)
    if task == "regression":
        assert data.targets is not None
        numbered = [f"output {number}" for number in range(data.targets.shape[1])]
        return card.replace(outputs=data.target_names or numbered)
    if not model.load().classifies:
        return card
    if data.labels is None or len(np.unique(data.labels)) < 2:
        raise PcxError(
            f"{model.name} is a classifier, and {data.name} has fewer than two classes. "
            "Give it labelled data."
        )
    classes = len(data.class_names) if data.class_names else int(data.labels.max()) + 1
    return card.replace(classes=classes, class_names=data.class_names)


def with_known_targets(splits: Mapping[str, Dataset]) -> dict[str, Dataset]:
    """Without the objects that have no target. A held-out split may go with them."""
    kept = {}
    for name, data in splits.items():
        known = np.isfinite(np.zeros((0, 1)) if data.targets is None else data.targets).any(1)
        if known.any():
            missing = len(data) - np.count_nonzero(known)
            note = f"{missing:,} of the {len(data):,} objects have no target, and are left out."
            notes = data.notes + (note,) * bool(missing)
            kept[name] = replace(data.take(np.flatnonzero(known)), notes=notes)
        elif name == "train":
            raise PcxError(
                f"Regression needs the numbers to predict, and {data.name} has none. Give them as "
                "--targets FILE.csv[:COLUMN] (in Python, the argument `targets`)."
            )
    return kept


def _with_classes_of_points(card: ModelCard, splits: Mapping[str, Dataset]) -> ModelCard:
    """A class that is only in held-out data counts too, or that data could not be scored."""
    data, codes, standard_names = splits["train"], set[int](), {}
    if data.part_names and not data.point_labels.mapping and data.parts is not None:
        return card.replace(classes=len(data.part_names), class_names=data.part_names)
    for split in splits.values():
        for row in range(len(split) if (field := label_field(split)) else 0):
            whole = whole_object(split, row, fields=True)
            if field and field in whole.fields:
                codes.update(np.unique(as_codes(whole.fields[field], field)).tolist())
                standard_names = dict(whole.label_names)
    named = named_parts(
        replace(
            data.take([0]),
            parts=Computed(1, lambda _: np.array(sorted(codes))),
            point_labels=replace(data.point_labels, standard_names=standard_names),
        )
    )
    classes = len(named.part_names) if named.part_names else max(codes, default=0) + 1
    if named.parts is None or classes < 2:
        raise PcxError(
            f"Segmentation needs points of at least two classes, and {data.name} has fewer. Give "
            "data with a label for each point, and name an unusual field as --label-field."
        )
    return card.replace(classes=classes, class_names=named.part_names)
