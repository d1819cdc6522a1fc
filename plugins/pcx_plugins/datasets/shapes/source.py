"""The built-in `shapes` data set."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
from numpy.random import Generator

import pcx
from pcx_plugins.datasets.shapes.furniture import bookcase, chair, lamp, sofa, table
from pcx_plugins.datasets.shapes.generated import Generated
from pcx_plugins.datasets.shapes.surfaces import Parts, Sample
from pcx_plugins.datasets.shapes.vehicles import airplane, car, rocket
from pcx_plugins.datasets.shapes.vessels import bottle, mug

_BUILDERS = (airplane, bookcase, bottle, car, chair, lamp, mug, rocket, sofa, table)
# fmt: off
_PART_NAMES = (
    "arm", "back", "base", "body", "cap", "engine", "fin", "frame", "handle", "leg", "neck", "nose",
    "pole", "roof", "seat", "shade", "shelf", "tail", "top", "wheel", "wing",
)
# fmt: on


class Shapes(Generated):
    """Generated furniture, vehicles and vessels in ten classes, with part labels."""

    name = "shapes"
    builders: ClassVar[Mapping[str, Callable[[Generator], Parts]]] = {
        builder.__name__: builder for builder in _BUILDERS
    }
    part_names: ClassVar[tuple[str, ...]] = _PART_NAMES

    def sampled(self, parts: Parts, random: Generator) -> Sample:
        cos, sin = np.cos(yaw := random.normal(0, 0.15)), np.sin(yaw)
        points, names, owners = super().sampled(parts, random)
        points = points @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        noise = random.normal(0, 0.004, points.shape)
        return pcx.Normalization(kind="unit_sphere")(points) + noise, names, owners
