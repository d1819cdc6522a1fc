"""Matches the classes of the data's objects to a model's."""

from dataclasses import replace

import numpy as np

from pcx.base.errors import PcxError, listing
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Dataset
from pcx.data.class_names import are_numbers, class_numbers, numbered_names
from pcx.data.point_labels import match_parts


def match_classes(data: Dataset, card: ModelCard) -> Dataset:
    """Relabel the data with the model's classes. For a segmenter, those are the parts."""
    if card.classes is None:
        return data
    if card.task == "segmentation":
        return match_parts(data, card)
    if data.labels is None:
        return replace(data, class_names=_names(card, data.class_names))
    labels = _new_labels(data.name, data.class_names, np.unique(data.labels), card, card.classes)
    names = _names(card, None if are_numbers(data.class_names) else data.class_names)
    return replace(data, labels=labels[data.labels], class_names=names)


def is_matched_by_position(data: Dataset, card: ModelCard) -> bool:
    is_labelled = bool(card.classes) and card.task != "segmentation" and data.labels is not None
    return is_labelled and not (card.class_names and data.class_names)


def _names(card: ModelCard, own: tuple[str, ...] | None) -> tuple[str, ...]:
    fits = own and len(own) == card.classes
    return card.class_names or (own if own and fits else numbered_names(card.classes or 0))


def _new_labels(
    source: str, names: tuple[str, ...] | None, present: Array, card: ModelCard, classes: int
) -> Array:
    """The model's class for each of the data's labels."""
    if names and are_numbers(names) and not set(names) & set(card.class_names or ()):
        numbers = np.array([int(name) for name in names])
        if numbers.max() < classes:
            return numbers
        if len(numbers) == classes:  # They count from 1, say.
            return numbers.argsort().argsort()
    if names and card.class_names:
        return _by_name(source, names, present, card.class_names)
    if (found := len(names) if names else max(classes, present.max() + 1)) != classes:
        raise PcxError(
            f"{source} has {found} classes and the model {classes}, and they cannot be matched "
            "by name. Name the model's classes (--classes), or drop the labels (--ignore-labels)."
        )
    return np.arange(classes)


def _by_name(source: str, names: tuple[str, ...], present: Array, own: tuple[str, ...]) -> Array:
    labels = np.array(class_numbers(names, own))
    if unknown_classes := [names[label] for label in present if labels[label] < 0]:
        raise PcxError(
            f"The model does not know these classes of {source}: {listing(unknown_classes)}. "
            f"It knows: {listing(own)}. Train one on this data (pcx train) and pass "
            "it as --weights, or run without labels (--ignore-labels)."
        )
    return labels
