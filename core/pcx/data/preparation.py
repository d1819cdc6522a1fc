"""Brings data to a model's point count, up axis, normalisation and classes."""

from dataclasses import replace

import numpy as np

from pcx.base.errors import PcxError
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Computed, Dataset, Fields
from pcx.contracts.fields import PADDING
from pcx.data.axes import Turn
from pcx.data.classes import is_matched_by_position, match_classes
from pcx.data.model_fields import fields_for_model
from pcx.data.origin import own_sizes, sampled_clouds
from pcx.data.sample import chosen_rows
from pcx.data.sampling import at_count
from pcx.data.targets import match_targets

_FARTHEST_IN_FLOAT32 = 2**14
"""In a cloud's own sizes. There, float32 resolves a thousandth of it."""


def prepare(
    data: Dataset,
    card: ModelCard,
    points: int | None = None,
    seed: int = 0,
    *,
    allow_unusual: bool = False,
) -> Dataset:
    """A view of `data` whose clouds and fields are ready for the model."""
    source = at_count(data, card.points if points is None else points, seed)
    source = match_targets(match_classes(source, card), card)
    turn, count = Turn.between(data, card), len(source.clouds[0])
    sizes = own_sizes(source) if PADDING in card.input_columns else None
    if sizes is not None:
        source = _with_padding_ignored(source, sizes)

    def upright(index: int) -> Array:
        # float64 until it is centred: survey coordinates lose 10 cm in float32.
        return turn(np.asarray(source.clouds[index], np.float64))

    def cloud(index: int) -> Array:
        own = upright(index)[: count if sizes is None else sizes[index]]
        try:
            with np.errstate(all="ignore"):
                own = _in_float32(card.normalization(own, allow_unusual=allow_unusual))
            return own if len(own) == count else own[chosen_rows(len(own), count, source.seed or 0)]
        except PcxError as error:
            raise PcxError(f"Object {data.ids[index]!r} of {data.name}: {error}") from error

    doubts = card.normalization.doubts(upright(int(row)) for row in source.sample(16))
    return replace(
        source,
        clouds=Computed(len(data), cloud),
        fields=fields_for_model(source, card, turn) if card.fields else Fields(),
        up=card.up or data.up,
        notes=(*source.notes, *_changes(data, card, count), *doubts),
    )


def _with_padding_ignored(data: Dataset, sizes: Array) -> Dataset:
    """The copies that fill a cloud up count in no score."""
    parts, places = data.parts, np.arange(len(data.clouds[0]))
    notes = (
        *(note for note in data.notes if "filled up" not in note),
        f"Each cloud keeps its own size, from {sizes.min():,} to {sizes.max():,} points. Past that "
        "size, its row in an array of results means nothing.",
    )
    if parts is None:
        return replace(data, notes=notes)

    def counted(row: int) -> Array:
        return np.where(places < sizes[row], np.asarray(parts[row], np.int64), -1)

    return replace(
        data, parts=replace(sampled_clouds(data), column=Computed(len(data), counted)), notes=notes
    )


def _in_float32(points: Array) -> Array:
    single = points.astype(np.float32)
    farthest, size = np.abs(single).max(), np.abs(points - points[0]).max()
    # A block at the edge of a scene may hold a single point, and so have no size.
    if not (np.isfinite(farthest) and farthest <= _FARTHEST_IN_FLOAT32 * (size or farthest)):
        raise PcxError(
            f"It is {size:.3g} across and lies {np.abs(points).max():.3g} from the origin, which "
            "the model's float32 cannot hold. Centre and scale it as the model's training data was."
        )
    return single


def _changes(data: Dataset, card: ModelCard, count: int) -> list[str]:
    notes = []
    if card.up and data.up is None:
        notes.append(
            f"The data names no up axis. It is taken as {card.up}, like the model's (--up)."
        )
    elif data.up and not card.up and card.training:
        notes.append(f"The data has {data.up} up. The model's own is not known (--model-up).")
    elif (turn := Turn.between(data, card)).applies:
        notes.append(str(turn))
    if card.points and count != card.points:
        notes.append(f"The model was trained on {card.points} points and is given {count}.")
    if is_matched_by_position(data, card):
        notes.append("Labels are matched to the model's classes by position, for lack of names.")
    return notes
