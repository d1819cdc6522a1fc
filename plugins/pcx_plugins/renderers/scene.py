"""Clouds in a pyvista plotter: upright, with equal axes, and seen as the report shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyvista
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.renderers.colours import Palette
from pcx_plugins.renderers.scales import Limits, point_colours, shares

_MARGIN = 1.11
# Draws each point's square as a ball that is lit from the upper left.
_BALL = """//VTK::Color::Impl
float away = dot(offsetVCVSOutput.xy, offsetVCVSOutput.xy);
if (away > 1.0) discard;
float light = dot(vec3(offsetVCVSOutput.xy, sqrt(1.0 - away)), vec3(-0.3, 0.42, 0.85));
ambientColor *= min(1.04, 0.7 + 0.35 * light);
"""
_RING = "//VTK::Color::Impl\nif (abs(length(offsetVCVSOutput.xy) - 0.87) > 0.13) discard;\n"


class SceneOptions(pcx.Options):
    azimuth: float = -57
    """How far the camera is turned about the vertical axis, in degrees from +x."""
    elevation: float = Field(default=23, gt=-90, lt=90)
    """How steeply the camera looks down, in degrees."""
    point_size: PositiveFloat = 1
    """The size of the points, as a multiple of a default that suits their number."""


class Scene:
    """Fills the plotter's active renderer, and reuses its actors from one cloud to the next."""

    def __init__(self, plotter: Any, options: SceneOptions, results: pcx.Results) -> None:
        self.options, self.palette = options, Palette(results)
        self.renderer, self._y_up = plotter.renderer, results.objects.up == "y"
        self.cloud, self.ring = (_add_splats(plotter, shader) for shader in (_BALL, _RING))
        self.renderer.enable_parallel_projection()

    def upright(self, points: NDArray[Any]) -> NDArray[np.float64]:
        turned = points[..., [0, 2, 1]] * [1, -1, 1] if self._y_up else points
        return np.asarray(turned, float)

    def frame(self, figure: Clouds, row: int) -> tuple[NDArray[np.float64], float]:
        """The middle of all the row's views, and how far from it they reach on the screen."""
        points = self.upright(np.concatenate([view.points[row] for view in figure.views]))
        points = points[np.isfinite(points).all(1)]
        if not len(points):
            return np.zeros(3), 1.0
        screen = self._axes()[:2]
        middle = (points.min(0) + points.max(0)) / 2
        flat = (points - middle) @ screen.T
        middle += (flat.min(0) + flat.max(0)) / 2 @ screen
        return middle, float(np.ptp(flat, axis=0).max() / 2) or 1.0

    def show(
        self,
        view: View,
        row: int,
        limits: Limits | None,
        frame: tuple[NDArray[np.float64], float],
    ) -> None:
        """The frame is brought to the unit square, so that one camera serves every cloud."""
        middle, reach = frame
        points = (self.upright(view.points[row]) - middle) / reach
        radius = 0.9 * self.options.point_size / np.sqrt(max(len(points), 100))
        radii, marked = np.full(len(points), radius), []
        if view.emphasis and view.values is not None and limits is not None:
            places = shares(view.values[row], limits)
            radii *= 0.6 + 0.9 * (abs(2 * places - 1) if view.scale == "diverging" else places)
            if limits[0] < limits[1]:
                marked = [np.nan_to_num(view.values[row], nan=-np.inf).argmax()]
        _fill(self.cloud, points, point_colours(view, row, limits, self.palette), radii)
        self.ring.visibility = bool(marked)
        if marked:
            _fill(
                self.ring, points[marked], np.array([[208, 2, 27]], np.uint8), [2 * radius + 0.04]
            )

    def aim(self) -> None:
        camera = self.renderer.camera
        camera.position, camera.focal_point, camera.up = 100 * self._axes()[2], (0, 0, 0), (0, 0, 1)
        camera.parallel_scale, camera.clipping_range = _MARGIN, (50, 150)

    def _axes(self) -> NDArray[np.float64]:
        """The directions of the screen's right, its top and the camera."""
        around, above = np.radians([self.options.azimuth, self.options.elevation])
        right = np.array([-np.sin(around), np.cos(around), 0])
        near = np.array([right[1] * np.cos(above), -right[0] * np.cos(above), np.sin(above)])
        return np.stack([right, np.cross(near, right), near])


def _add_splats(plotter: Any, shader: str) -> Any:
    cloud = pyvista.PolyData(np.zeros((1, 3)))
    cloud["colour"] = np.zeros((1, 3), np.uint8)
    actor = plotter.add_mesh(cloud, scalars="colour", rgb=True, style="points_gaussian")
    actor.mapper.SetSplatShaderCode(shader)
    actor.mapper.SetScaleArray("radius")
    actor.mapper.SetScaleFactor(1)
    actor.mapper.SetBoundScale(1)
    actor.mapper.EmissiveOff()
    actor.prop.ambient, actor.prop.diffuse, actor.prop.opacity = 1, 0, 1
    return actor


def _fill(
    actor: Any, points: NDArray[Any], colours: NDArray[Any], radii: Sequence[float] | NDArray[Any]
) -> None:
    known = np.isfinite(points).all(1)
    cloud = pyvista.PolyData(points[known].astype(np.float32))
    cloud["colour"], cloud["radius"] = colours[known], np.asarray(radii, np.float32)[known]
    actor.mapper.SetInputData(cloud)
