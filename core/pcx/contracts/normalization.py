"""How clouds are centred and scaled before a model sees them."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from pcx.base.errors import PcxError
from pcx.base.geometry import corners

Points = NDArray[np.float64]

# All as shares of the longest side of the training data.
_SMALLEST_TYPICAL = 0.05
_REFUSED_OVERHANG = 0.5
_DOUBTED_OVERHANG = 0.05

_REFUSED_FACTOR = 2
"""By which a cloud may be smaller or larger than all those that set a shared scale."""


class Extent(pydantic.BaseModel):
    """Where the training data lay, in its own coordinates."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lower: tuple[float, float, float]
    upper: tuple[float, float, float]
    smallest: pydantic.NonNegativeFloat
    """The longest side of the smallest cloud."""

    @property
    def side(self) -> float:
        return float(np.subtract(self.upper, self.lower).max())

    def to_unit_cube(self, points: Points) -> Points:
        """By the least and the greatest coordinate, whichever axes they are on."""
        low, high = min(self.lower), max(self.upper)
        if high - low > 2 * self.side:  # The axes lie far apart, and would leave the data a speck.
            return (points - np.add(self.lower, self.upper) / 2) / self.side + 0.5
        return (points - low) / (high - low)

    def misfit(self, points: Points, overhang: float, shrinkage: float) -> str | None:
        """How a cloud is out of place or too small, if it is."""
        lower, upper = corners(points)
        beyond = np.maximum(self.lower - lower, upper - self.upper)
        if beyond[axis := int(beyond.argmax())] > overhang * self.side:
            return (
                f"reaches from {lower[axis]:.4g} to {upper[axis]:.4g} along {'xyz'[axis]}, and the "
                f"model's training data from {self.lower[axis]:.4g} to {self.upper[axis]:.4g}"
            )
        if (side := (upper - lower).max()) < shrinkage * self.smallest:
            return (
                f"is {side:.4g} long, and the model's smallest training cloud {self.smallest:.4g}"
            )
        return None


class Normalization(pydantic.BaseModel):
    """How clouds are centred and scaled before a model sees them. Call it on an (N, 3) cloud.

    `unit_sphere` centres each cloud on its mean, and puts its farthest point at distance 1.

    `shared_scale` centres each cloud's bounding box, and divides all clouds by one number. It keeps
    their sizes, so it refuses a cloud in other units.

    `box` is one map for all clouds, which puts the training data into [0.1, 0.9]³ (Rios et al.). It
    keeps each cloud's size and position, and also refuses one in other units.

    Attributes:
        kind: One of those three, or `none`.
        scale: For `shared_scale`, the typical radius of a training cloud.
        radii: For `shared_scale`, the radii of the smallest and of the largest training cloud.
        extent: For `box`, where the training data lay.

    Examples:
        >>> pcx.Normalization(kind="unit_sphere")(np.array([[0.0, 0, 0], [4, 0, 0]]))[:, 0]
        array([-1.,  1.])
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    BOX: ClassVar[tuple[float, float]] = (0.1, 0.9)

    kind: Literal["none", "unit_sphere", "shared_scale", "box"] = "none"
    scale: pydantic.PositiveFloat | None = None
    radii: tuple[float, float] | None = None
    extent: Extent | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind == "box") != (self.extent is not None and self.extent.side > 0):
            raise ValueError("a box needs an extent, and no other kind takes one")
        if (self.kind == "shared_scale") != (self.scale is not None and self.radii is not None):
            raise ValueError("shared_scale needs a scale and radii, and no other kind takes them")
        return self

    @classmethod
    def shared_by(cls, clouds: Iterable[Any]) -> "Normalization":
        """Fit a normalisation of the kind `shared_scale`.

        Args:
            clouds: The training clouds, each shaped (n, 3).

        Returns:
            The normalisation.
        """
        radii = [_radius(_boxed(np.asarray(cloud, np.float64))) for cloud in clouds]
        scale = float(np.median(radii))
        return cls(kind="shared_scale", scale=scale, radii=(min(radii), max(radii)))

    @classmethod
    def box_around(cls, clouds: Iterable[tuple[str, Any]]) -> "Normalization":
        """Fit a normalisation of the kind `box`.

        Args:
            clouds: The id and the points of each training cloud.

        Returns:
            The normalisation.
        """
        # A malformed cloud is passed over here, and refused by name when it is prepared.
        boxes = {
            (row, name): corners(cloud)
            for row, (name, cloud) in enumerate(clouds)
            if np.shape(cloud)[1:] == (3,) and len(cloud) and np.isfinite(cloud).all()
        }
        lower, upper = np.reshape(list(boxes.values()), (-1, 2, 3)).swapaxes(0, 1)
        if not (sides := (upper - lower).max(1)).any():
            raise PcxError("No training cloud has finite points in more than one place.")
        extent = Extent(lower=lower.min(0), upper=upper.max(0), smallest=sides[sides > 0].min())
        if np.median(sides) < _SMALLEST_TYPICAL * extent.side:
            strays = np.maximum(np.median(lower, 0) - lower, upper - np.median(upper, 0)).max(1)
            raise PcxError(
                f"The training clouds are typically {np.median(sides):.4g} long but spread over "
                f"{extent.side:.4g}; the farthest out is {list(boxes)[strays.argmax()][1]!r}. "
                "This model learns positions: give all clouds the same units and origin."
            )
        return cls(kind="box", extent=extent)

    def __call__(self, points: Points, *, allow_unusual: bool = False) -> Points:
        if self.kind == "none":
            return points
        if self.extent:
            misfit = self.extent.misfit(points, _REFUSED_OVERHANG, shrinkage=0.4)
            if misfit and not allow_unusual:
                raise PcxError(
                    f"A cloud {misfit}. This model learns positions: give the data the units, "
                    "origin and up axis of its training data, or train one on it (pcx train). "
                    "To study such input on purpose, give --allow-unusual-input."
                )
            low, high = self.BOX
            return low + (high - low) * self.extent.to_unit_cube(points)
        if self.scale and self.radii:
            (least, most), radius = self.radii, _radius(centered := _boxed(points))
            if not (allow_unusual or least / _REFUSED_FACTOR < radius < most * _REFUSED_FACTOR):
                raise PcxError(
                    f"A cloud has a radius of {radius:.4g}, and the model's training clouds had "
                    f"{least:.4g} to {most:.4g}. This model learns sizes: give the data the units "
                    "of its training data. To study such input on purpose, give "
                    "--allow-unusual-input."
                )
            return np.asarray(centered / self.scale)
        centered = points - points.mean(0)
        return np.asarray(centered / (_radius(centered) or 1))

    def doubts(self, clouds: Iterable[Points]) -> list[str]:
        """Look for a cloud that is unlike the training data, but not so much as to be refused.

        Args:
            clouds: The clouds, in their own coordinates.

        Returns:
            A note about the first such cloud, or no note.
        """
        if self.extent:
            for cloud in clouds:
                if misfit := self.extent.misfit(cloud, _DOUBTED_OVERHANG, shrinkage=0.8):
                    return [f"A cloud {misfit}. Check the data's units, origin and up axis."]
        return []


def _boxed(points: Points) -> Points:
    """About the centre of their bounding box."""
    lower, upper = corners(points)
    centered: Points = points - (lower + upper) / 2
    return centered


def _radius(centered: Points) -> float:
    return float(np.sqrt(np.einsum("ij,ij->i", centered, centered).max()))
