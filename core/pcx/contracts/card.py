"""What pcx must know about a model to feed it correctly and to say where it came from."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pydantic

from pcx.base.errors import PcxError
from pcx.base.paths import public_name
from pcx.contracts.blocks import Blocks
from pcx.contracts.fields import UNNAMED, XYZ, Field, columns_of
from pcx.contracts.normalization import Normalization

Up = Literal["y", "z"]
Task = Literal["classification", "segmentation", "regression", "autoencoder", "embedding"]


class ModelCard(pydantic.BaseModel):
    """What a model is, and how data must be prepared for it.

    Every checkpoint and result stores one. An entry that is None is unknown, and the data then
    passes unchanged in that respect.

    Attributes:
        model: The name of the model plugin, or of a wrapped network's class.
        task: What the model does, such as `classification`.
        kernel: The name of its kernel, if it takes one.
        kernel_distribution: The package that the kernel came from.
        kernel_signature: The kernel's response to a fixed input, which tells it from another of the
            same name.
        options: The values of the model's options.
        classes: How many classes it has.
        class_names: Their names, in the order of its scores.
        multilabel: Whether each class has a sigmoid of its own, in place of one softmax over all.
        outputs: The names of the numbers that a regressor predicts.
        categories: What the field `category` counts, for a model that is told each object's class.
        points: How many points it takes in each cloud.
        fields: What the data must supply after x, y and z, in order.
        up: The vertical axis of its training data.
        normalization: How each cloud is centred and scaled for it.
        blocks: How scenes are cut for it, if it was trained on blocks.
        training: The recipe, the seed, the data's hash and the figures of the run that made the
            weights.
        weights: The file that the weights were read from.
        notes: What a reader of any result from this model should be told.

    Examples:
        >>> card = pcx.load_model().card
        >>> card.task, card.classes, card.up
        ('classification', 10, 'y')
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    model: str
    task: Task | None = None
    kernel: str | None = None
    kernel_distribution: str | None = None
    kernel_signature: tuple[float, ...] = ()
    options: dict[str, Any] = {}
    classes: pydantic.PositiveInt | None = None
    class_names: tuple[str, ...] | None = None
    multilabel: bool = False
    outputs: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    points: pydantic.PositiveInt | None = None
    fields: tuple[Field, ...] = ()
    up: Up | None = None
    normalization: Normalization = Normalization()
    blocks: Blocks | None = None
    training: dict[str, Any] = {}
    weights: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def extra_channels(self) -> int:
        """The input's channels after x, y and z."""
        return sum(field.channels for field in self.fields)

    @property
    def input_columns(self) -> dict[str, slice]:
        """Where `xyz` and each field lie along the input's last axis."""
        return {XYZ: slice(0, 3)} | {field.name: span for field, span in columns_of(self.fields)}

    def replace(self, **changes: Any) -> "ModelCard":
        """Make a copy with some entries changed.

        Args:
            **changes: The new values, by name.

        Returns:
            The validated copy.
        """
        return ModelCard(**{**dict(self), **changes})


def card_from_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Its models were classifiers if they had classes, and their extra channels had no names."""
    card = dict(stored)
    channels, training = card.pop("extra_channels", 0), dict(card.get("training", {}))
    if "seen" in training:
        training["seen_ids"] = training.pop("seen")
    if "data" in training:
        training["data"] = public_name(training["data"])
    return card | {
        "task": "classification" if card.get("classes") else None,
        "fields": [{"name": UNNAMED, "channels": channels}] if channels else [],
        "training": training,
    }


def class_fields(classes: int | Sequence[str] | None) -> dict[str, Any]:
    """A card's entries for a number of classes, or for their names."""
    if classes is None:
        return {}
    if isinstance(classes, int) and classes > 0:
        return {"classes": classes}
    if isinstance(classes, int | str) or not 0 < len(classes) == len(set(classes)):
        raise PcxError("The classes must be a positive number, or a list of distinct names.")
    return {"classes": len(classes), "class_names": tuple(classes)}
