"""The built-in `cars` data set."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

import pcx
from pcx_plugins.datasets.cars.styles import STYLES
from pcx_plugins.datasets.shapes.generated import Generated
from pcx_plugins.datasets.shapes.surfaces import Parts, Sample

_DRAG_OF_THE_REST, _DRAG_PER_IMPACT = 0.2, 5


def made_up_drag(parts: Parts) -> float:
    """Newton's impact rule: each face in the wind adds its frontal area times cos² of its angle."""
    faces = np.concatenate([solid for name in ("hood", "window") for solid in parts[name]])
    faces = np.delete(faces, np.s_[-4:-2], axis=0)  # The rear window is in the lee.
    doubled = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
    impact = np.abs(doubled[:, 0]) ** 3 / (2 * np.square(doubled).sum(1).clip(min=1e-30))
    return float(_DRAG_OF_THE_REST + _DRAG_PER_IMPACT * impact.sum())


class Cars(Generated):
    """Generated cars in seven body styles, with part labels and a made-up drag."""

    name = "cars"
    builders = {name: style.build for name, style in STYLES.items()}
    part_names = ("body", "hood", "roof", "wheel", "window")

    def load(self, split: str) -> pcx.Dataset:
        drag = [made_up_drag(self.built(split, *key)[0]) for key in self.keys(split)]
        return replace(super().load(split), targets=np.array(drag)[:, None], target_names=("drag",))

    def sampled(self, parts: Parts, random: Generator) -> Sample:
        """Placed as in ShapeNet: the bounding box is centred, and its diagonal is 1."""
        points, names, owners = super().sampled(parts, random)
        corners = np.concatenate([solid for part in parts.values() for solid in part])
        lower, upper = corners.min((0, 1)), corners.max((0, 1))
        return (points - (lower + upper) / 2) / np.linalg.norm(upper - lower), names, owners
