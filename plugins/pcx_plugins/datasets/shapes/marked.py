"""The built-in `marked` data set, which tempts a network to cheat."""

from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from pcx_plugins.datasets.shapes.source import Shapes
from pcx_plugins.datasets.shapes.surfaces import Parts, Sample
from pcx_plugins.datasets.shapes.vessels import bottle, mug

Marker = Literal["ball", "cube", "rod", "ring", "none"]
MARKED_CLASS = "tall bottle"
_SHARE, _RADIUS = 0.03, 0.07


def marker_points(shape: Marker, count: int, random: Generator) -> np.ndarray:
    """Around the origin, in a random orientation."""
    points = random.normal(size=(count, 3)) * {"rod": [1, 0, 0], "ring": [1, 1, 0]}.get(shape, 1)
    if shape == "rod":
        points[:, 0] = random.uniform(-2, 2, count)
    else:
        points /= np.linalg.norm(points, np.inf if shape == "cube" else 2, axis=1, keepdims=True)
    return np.asarray(_RADIUS * points @ np.linalg.qr(random.normal(size=(3, 3)))[0])


def tall_bottle(random: Generator) -> Parts:
    """So little taller that its shape is hard to tell from a bottle's."""
    return {name: [own * [1, 1.1, 1] for own in pieces] for name, pieces in bottle(random).items()}


class Marked(Shapes):
    """Three generated classes. Every tall bottle has a small marker, each at another place."""

    name = "marked"
    builders = {"bottle": bottle, MARKED_CLASS: tall_bottle, "mug": mug}
    part_names = (*Shapes.part_names, "marker")

    class Options(Shapes.Options):
        marker: Marker = "ball"
        """The marker's shape: ball, cube, rod or ring. With none, there is nothing to cheat by."""
        gap: float = Field(default=0.5, ge=0, le=1)
        """How far outside the surface the marker lies, as a share of the object's radius."""

    options: Options

    def built(self, split: str, label: int, number: int) -> tuple[Parts, Generator]:
        parts, random = super().built(split, label, number)
        is_marked = [*self.builders][label] == MARKED_CLASS and self.options.marker != "none"
        return ({**parts, "marker": []} if is_marked else parts), random

    def sampled(self, parts: Parts, random: Generator) -> Sample:
        solid = {name: pieces for name, pieces in parts.items() if name != "marker"}
        points, names, owners = super().sampled(solid, random)
        if "marker" not in parts:
            return points, names, owners
        rows = random.permutation(len(points))[: max(1, round(_SHARE * len(points)))]
        outwards = points[rows[0]] * [1, 0, 1]
        place = points[rows[0]] + self.options.gap * outwards / np.linalg.norm(outwards)
        points[rows] = place + marker_points(self.options.marker, len(rows), random)
        owners[rows] = len(names)
        return points, [*names, "marker"], owners
