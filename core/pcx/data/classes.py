"""Matches the data's classes to a model's."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pcx.base.errors import PcxError, listing
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Computed, Dataset


def match_classes(data: Dataset, card: ModelCard) -> Dataset:
    """Relabel the data with the model's classes. For a segmenter, those are the parts."""
    if card.classes is None:
        return data
    if card.task == "segmentation":
        return _match_parts(data, card, card.classes)
    if data.labels is None:
        return replace(data, class_names=_names(card, data.class_names))
    labels = _new_labels(data.name, data.class_names, np.unique(data.labels), card, card.classes)
    names = _names(card, None if _are_numbers(data.class_names) else data.class_names)
    return replace(data, labels=labels[data.labels], class_names=names)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Class names by their number if all are numbers, and else as text."""
    ordered = sorted(names)
    return sorted(ordered, key=int) if _are_numbers(tuple(ordered)) else ordered


def is_matched_by_position(data: Dataset, card: ModelCard) -> bool:
    if card.task == "segmentation":
        return data.parts is not None and not (card.class_names and data.part_names)
    is_labelled = bool(card.classes) and data.labels is not None
    return is_labelled and not (card.class_names and data.class_names)


def _match_parts(data: Dataset, card: ModelCard, classes: int) -> Dataset:
    names, parts = _names(card, data.part_names), data.parts
    if parts is None:
        return replace(data, part_names=names)
    stored = np.concatenate([np.unique(parts[row]) for row in range(len(data))])
    if not len(present := np.unique(stored[stored >= 0]).astype(np.int64)):
        return replace(data, parts=None, part_names=names)
    labels = _new_labels(data.name, data.part_names, present, card, classes)
    if (labels[present] == present).all():
        return replace(data, part_names=names)

    def relabelled(row: int) -> Array:
        own = np.asarray(parts[row], np.int64)
        return np.where(own < 0, own, labels[own.clip(min=0)])

    return replace(data, parts=Computed(len(data), relabelled), part_names=names)


def _names(card: ModelCard, own: tuple[str, ...] | None) -> tuple[str, ...]:
    numbered = tuple(f"class {label}" for label in range(card.classes or 0))
    return card.class_names or (own if own and len(own) == card.classes else numbered)


def _new_labels(
    source: str, names: tuple[str, ...] | None, present: Array, card: ModelCard, classes: int
) -> Array:
    """The model's class for each of the data's labels."""
    if names and _are_numbers(names) and not set(names) & set(card.class_names or ()):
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
    known = {_plain(name): label for label, name in enumerate(own)}
    known |= {name: label for label, name in enumerate(own)}
    labels = np.array([known.get(name, known.get(_plain(name), -1)) for name in names])
    if unknown_classes := [names[label] for label in present if labels[label] < 0]:
        raise PcxError(
            f"The model does not know these classes of {source}: {listing(unknown_classes)}. "
            f"It knows: {listing(own)}. Train one on this data (pcx train) and pass "
            "it as --weights, or run without labels (--ignore-labels)."
        )
    return labels


def _are_numbers(names: tuple[str, ...] | None) -> bool:
    return bool(names) and all(name.isdecimal() and len(name) < 18 for name in names or ())


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()
