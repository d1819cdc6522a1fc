"""Gives a model the fields that its card names: in its order, its ranges and its axes."""

from collections.abc import Mapping

import numpy as np

from pcx.base.errors import PcxError, listing
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Computed, Dataset, Fields
from pcx.contracts.fields import CATEGORY, PADDING, UNNAMED, Field
from pcx.data.axes import Turn
from pcx.data.class_names import are_numbers, class_numbers
from pcx.data.field_names import unit_colors
from pcx.data.origin import own_sizes

_SLACK = 0.25
"""As a share of a field's range: how far beyond it values may lie, as after colour jitter."""
_HOW_TO_NAME = "--set wrap.inputs={0} (in Python, the argument `inputs` of pcx.wrap)"


def fields_for_model(data: Dataset, card: ModelCard, turn: Turn) -> Fields:
    if turn.applies and any(field.name == UNNAMED for field in card.fields):
        raise PcxError(
            f"The points must be turned, and pcx cannot know whether the model's other "
            f"{card.extra_channels} channels turn with them. Name them, as in "
            f"{_HOW_TO_NAME.format('xyz,color,normal')}."
        )

    sizes = own_sizes(data) if PADDING in card.input_columns else None
    is_categorised = CATEGORY in card.input_columns and CATEGORY not in data.fields
    categories = _categories(data, card) if is_categorised else None

    def of_object(index: int) -> dict[str, Array]:
        stored = dict(data.field_table.at(index))
        if sizes is not None:
            stored[PADDING] = np.arange(len(data.clouds[index])) >= sizes[index]
        if categories is not None:
            stored[CATEGORY] = np.full(len(data.clouds[index]), categories[index])
        try:
            given = _from_unnamed(stored, card.fields)
            return {
                field.name: _fed(field, stored, given.get(field.name), turn)
                for field in card.fields
            }
        except PcxError as error:
            raise PcxError(f"Object {data.ids[index]!r} of {data.name}: {error}") from error

    of_object(0)  # If the data has no such fields at all, one message is enough.
    return Fields(Computed(len(data), of_object))


def _categories(data: Dataset, card: ModelCard) -> Array:
    """Each object's class, as the model counts its categories."""
    own, names, labels = card.categories, data.class_names, data.labels
    if labels is not None and names and not are_numbers(own) and own:
        found = np.array(class_numbers(names, own))[labels]
        if found.min() >= 0:
            return np.asarray(found)
    elif labels is not None and (
        not own or (len(names) == len(own) if names else labels.max() < len(own))
    ):
        return labels
    has = "no classes" if labels is None else f"the classes {listing(names or np.unique(labels))}"
    raise PcxError(
        f"The model is told each object's category, out of {listing(own)}, and {data.name} has "
        f"{has}. Give the category of all its objects as --set wrap.category=NUMBER, or name the "
        "model's in order as wrap.categories=airplane,bag,... (in Python, arguments of pcx.wrap)."
    )


def _from_unnamed(stored: Mapping[str, Array], fields: tuple[Field, ...]) -> dict[str, Array]:
    """Channels without names fill the missing fields in order, if they are exactly as many."""
    missing = [field for field in fields if field.name not in stored or field.name == UNNAMED]
    if not missing:
        return {}
    widths = [field.channels for field in missing]
    if UNNAMED in stored and _columns(stored[UNNAMED]).shape[1] == sum(widths):
        pieces = np.split(_columns(stored[UNNAMED]), np.cumsum(widths)[:-1], axis=1)
        return {field.name: piece for field, piece in zip(missing, pieces, strict=True)}
    present = listing(f"{name} ({_columns(own).shape[1]} wide)" for name, own in stored.items())
    if missing[0].name == UNNAMED:
        usual = [name for name in stored if name != "label"][:1] or ["normal"]
        raise PcxError(
            f"The model takes {widths[0]} channels after x, y and z, and does not say which. The "
            f"object's fields are: {present}. Name those that the model takes, as in "
            f"{_HOW_TO_NAME.format(f'xyz,{usual[0]}')}. Or say how to fill them: "
            "--set wrap.extra=normals (estimated from the points), zeros or ones."
        )
    raise PcxError(
        f"The model takes {listing(field.name for field in missing)}, which it lacks. Its fields "
        f"are: {present}. Give data that has them. Name a table's columns as in "
        "--set files.columns=x,y,z,red,green,blue."
    )


def _fed(field: Field, stored: Mapping[str, Array], unnamed: Array | None, turn: Turn) -> Array:
    values = _columns(stored[field.name]) if unnamed is None else unnamed
    if values.shape[1] != field.channels:
        raise PcxError(
            f"Its {field.name} has {values.shape[1]} channels, and the model takes "
            f"{field.channels}. Give the width with the input's name, as in "
            f"{field.name}:{values.shape[1]}, or give other data."
        )
    if not np.isfinite(values).all():
        raise PcxError(f"Its {field.name} has NaN or infinite values. Mend or remove those points.")
    if field.kind == "color" and unnamed is None:
        if (colors := unit_colors(values)) is None:
            raise PcxError(f"Its {field.name} must run from 0 to 1, to 255 or to 65,535.")
        black, white = field.range or (0, 1)
        values = black + (white - black) * colors
    elif field.range:
        _check_range(field, values, *field.range)
    return np.asarray(turn(values) if field.kind == "direction" else values, np.float32)


def _check_range(field: Field, values: Array, low: float, high: float) -> None:
    least, most, slack = float(values.min()), float(values.max()), _SLACK * (high - low)
    is_too_dark = field.kind == "color" and 0 < most <= 1 and high >= 255
    if least < low - slack or most > high + slack or is_too_dark:
        raise PcxError(
            f"Its values for {field.name} run from {least:g} to {most:g}, and the model takes "
            f"{low:g} to {high:g}. Scale them so. pcx scales colours that have a name, as with "
            "fields={'color': ...} or --set files.columns=x,y,z,red,green,blue."
        )


def _columns(values: Array) -> Array:
    return np.reshape(values, (len(values), -1))
