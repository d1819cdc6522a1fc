"""Fields: the values that points have besides their coordinates, each under a name.

Data holds `color` from 0 to 1, and every other field as it was stored. A model's card lists the
fields that it takes, and its input is x, y and z followed by their channels in that order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, Self, get_args

import pydantic

from pcx.base.errors import PcxError

if TYPE_CHECKING:
    from torch import Tensor

FieldKind = Literal["direction", "color", "scalar", "label"]

XYZ = "xyz"
"""What the coordinates are called among a model's inputs."""
UNNAMED = "extra"
"""The field of the channels after x, y and z that have no names, as in an (N, 6) array."""
CATEGORY = "category"
"""Derived from an object's class, and the same for all its points."""
PADDING = "padding"
"""1 for the copies that fill a cloud up to the size of others, which the model then leaves out."""
SCENE_XYZ = "scene_xyz"
"""Derived for a block: a point's place in its scene, from 0 to 1 along each axis."""
HEIGHT = "height"
"""Derived for a block: a point's height above the block's lowest."""

_USUAL_KINDS: dict[str, FieldKind] = {
    "normal": "direction",
    "color": "color",
    "label": "label",
    CATEGORY: "label",
}
_SPELLINGS = {"normals": "normal", "colors": "color", "colour": "color", "rgb": "color"}


class Field(pydantic.BaseModel):
    """One of a model's inputs besides x, y and z.

    Attributes:
        name: The name of the data's field that supplies it.
        kind: A `direction` turns with the points. A `color`, a `scalar` and a `label` do not.
        channels: How many numbers it has for each point.
        range: For a colour, the values of black and white. For another field, the bounds that its
            values must keep.

    Examples:
        >>> color = pcx.Field.parse("color:0..255")
        >>> color.channels, color.range
        (3, (0.0, 255.0))
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    kind: FieldKind = "scalar"
    channels: int = pydantic.Field(default=1, ge=1, le=1024)
    range: tuple[float, float] | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a field as `--inputs` writes it.

        Args:
            text: A name, and after colons any of a kind, a width and a range: `color:0..255`,
                `wind:direction`, `spectrum:8`.

        Returns:
            The field.
        """
        name, *details = (word.strip() for word in text.split(":"))
        name = usual_name(name)
        kind, channels, bounds = _USUAL_KINDS.get(name, "scalar"), None, None
        try:
            for detail in details:
                if detail in get_args(FieldKind):
                    kind = detail  # type: ignore[assignment]
                elif ".." in detail:
                    low, high = map(float, detail.split(".."))
                    bounds = low, high
                    if not low < high:
                        raise ValueError
                else:
                    channels = int(detail)
            is_triple = kind in ("direction", "color") or name == SCENE_XYZ
            if not name or (is_triple and channels not in (None, 3)):
                raise ValueError
            bounds = bounds or ((0, 1) if kind == "color" else None)
            return cls(name=name, kind=kind, channels=channels or 1 + 2 * is_triple, range=bounds)
        except ValueError:
            raise PcxError(
                f"Cannot read the input {text!r}. Write a field's name, and after colons any of "
                "its kind, its number of channels and its range: normal, color:0..255, "
                "wind:direction, spectrum:8."
            ) from None


def usual_name(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name)


def parse_inputs(inputs: Iterable[str] | str) -> tuple[Field, ...]:
    """The fields among a model's inputs, which are those other than `xyz`."""
    texts = inputs.split(",") if isinstance(inputs, str) else inputs
    fields = tuple(Field.parse(text) for text in texts if text.strip() != XYZ)
    if len({field.name for field in fields}) < len(fields):
        raise PcxError("The inputs name a field twice. Name each once.")
    return fields


def columns_of(fields: Sequence[Field]) -> Iterator[tuple[Field, slice]]:
    """Where each field lies in a model's input."""
    start = 3
    for field in fields:
        yield field, slice(start, start := start + field.channels)


def turned_inputs(
    inputs: "Tensor", fields: Sequence[Field], points: "Tensor", turn: "Callable[[Tensor], Tensor]"
) -> "Tensor":
    """Give a model's inputs new points, and turn their directions along with them.

    Args:
        inputs: Shaped (B, N, C): x, y, z and then the fields.
        fields: The model's, from its card.
        points: The new (B, N, 3) points.
        turn: Is applied to each field that is a direction, such as the normals.

    Returns:
        The new (B, N, C) inputs.

    Examples:
        >>> inputs, fields = torch.ones(1, 1, 6), [pcx.Field.parse("normal")]
        >>> pcx.turned_inputs(inputs, fields, -inputs[..., :3], torch.neg).sum()
        tensor(-6.)
    """
    import torch  # Results are read without it.

    moved = [
        turn(inputs[..., columns]) if field.kind == "direction" else inputs[..., columns]
        for field, columns in columns_of(fields)
    ]
    return torch.cat([points, *moved], dim=-1) if moved else points
