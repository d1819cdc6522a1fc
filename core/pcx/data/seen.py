"""Keeps training objects from passing for test objects. They are known by their content."""

import hashlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pcx.base.progress import Progress
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import TEST_SHARE, Dataset
from pcx.data.file_clouds import FileClouds
from pcx.data.origin import sampled_clouds
from pcx.data.preparation import prepare
from pcx.data.sample import content_id
from pcx.data.sampling import at_count


def content_ids(data: Dataset) -> list[str]:
    """Short hashes, from which a published checkpoint gives away nothing of its data."""
    sampled = sampled_clouds(data)
    clouds, rows = sampled.origin.whole.clouds, sampled.rows.tolist()
    if isinstance(clouds, FileClouds):
        return [clouds.facts(row).content for row in rows]
    return [content_id(np.asarray(clouds[row])) for row in rows]


def seen_objects(data: Dataset, card: ModelCard) -> NDArray[np.bool_]:
    """Which of the objects the model was trained on."""
    if "seen_ids" in card.training:
        return _seen_by_format_1(data, card)
    seen = set(card.training.get("seen", ()))
    return np.array([own in seen for own in content_ids(data)] if seen else [False] * len(data))


def without_seen(
    data: Dataset, card: ModelCard, points: int | None, seed: int, progress: Progress
) -> Dataset:
    """For a model that can be scored, unless that would leave nothing."""
    is_classified = card.classes and data.labels is not None
    is_scored = is_classified or card.task in ("segmentation", "regression")
    if not (is_scored and card.training.keys() & {"seen", "seen_ids"}):
        return data
    seen = seen_objects(at_count(data, points, seed, progress), card)
    if seen.all() or not seen.any():
        return data
    note = (
        f"The model was trained on {seen.sum():,} of the {len(data):,} objects, which are left out."
    )
    return replace(data.take(np.flatnonzero(~seen)), split="test", notes=(*data.notes, note))


def _seen_by_format_1(data: Dataset, card: ModelCard) -> NDArray[np.bool_]:
    """Such a checkpoint has hashes of its objects' ids, and one hash of all their content."""
    training = card.training
    hashes = [hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12] for name in data.ids]
    seen = np.isin(hashes, training["seen_ids"])
    if not data.ids[0].isdecimal():
        return seen
    # Row numbers say nothing about which data they are from.
    if len(data) == sum(training["objects"].values()) and data.labels is not None:
        trained = prepare(data.hold_out(TEST_SHARE)[0], card, seed=training["seed"])
        if replace(trained, parts=None).digest() == training["train_sha256"]:
            return seen
    return np.zeros(len(data), bool)
