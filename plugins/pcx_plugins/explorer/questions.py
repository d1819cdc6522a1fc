"""What the page may ask. Names and bounded numbers, and never a path, code or an option."""

from typing import Annotated

import pydantic
import torch
from pydantic import Field
from torch import Tensor

import pcx
from pcx.explain import neutral_inputs
from pcx_plugins.interpreters.shared.rotation import rotation

MOST_POINTS = 200_000
Name = Annotated[str, Field(max_length=500)]
Points = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=MOST_POINTS)], ...], Field(max_length=MOST_POINTS)
]


class _Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Edits(_Strict):
    """Changes to an object, which apply to it as the model gets it."""

    removed: Points = ()
    turn: float = Field(default=0, ge=-360, le=360)
    """In degrees, about the up axis."""
    scale: float = Field(default=1, ge=0.01, le=100)
    noise: float = Field(default=0, ge=0, le=1)
    """Its deviation, as a share of the object's radius."""
    dropped: tuple[Name, ...] = Field(default=(), max_length=1024)
    """The fields that get neutral values."""

    def applied_to(self, cloud: Tensor, card: pcx.ModelCard, up: str) -> Tensor:
        """The (N, C) cloud with every change but the removal. It turns about its centroid."""
        if self.dropped:
            neutral, cloud = neutral_inputs(cloud[None], card)[0], cloud.clone()
            fields = {field.name for field in card.fields}
            for name in self.dropped:
                if name not in fields:
                    raise pcx.unknown("field", name, fields)
                cloud[:, card.input_columns[name]] = neutral[:, card.input_columns[name]]
        if (self.turn, self.scale, self.noise) == (0, 1, 0):
            return cloud
        matrix, center = rotation(self.turn, "xyz".index(up)).to(cloud), cloud[:, :3].mean(0)
        offsets = (cloud[:, :3] - center) @ matrix * self.scale
        noise = torch.randn(offsets.shape, generator=torch.Generator().manual_seed(0)).to(cloud)
        points = center + offsets + noise * self.noise * offsets.norm(dim=1).max()
        return pcx.turned_inputs(cloud, card.fields, points, lambda vectors: vectors @ matrix)


class Question(_Strict):
    method: Name
    """An interpreter, or one of the explorer's own views."""
    object: int = Field(ge=0)
    edits: Edits = Edits()
    target: Name = ""
    region: Points = ()
    layer: Name = ""
    filter: int = Field(default=0, ge=0)
    latent: dict[int, Annotated[float, Field(ge=-1e9, le=1e9)]] = Field(
        default={}, max_length=65_536
    )
    """New values for some latent variables."""
