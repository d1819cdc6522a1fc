"""The points whose outputs are explained, for a model that answers for each point."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcx.base.errors import PcxError, unknown
from pcx.contracts.dataset import Batch
from pcx.contracts.interpreter import Run
from pcx.data.items import as_array
from pcx.data.origin import whole_object
from pcx.figures import View

_FORMS = "point:I, part:NAME, class:NAME, sphere:X,Y,Z,R or mistakes"


class Region:
    """The points whose outputs are explained, for a model that answers for each point.

    Places and point numbers are those of the data as it is stored, before any sampling.

    Args:
        given: The text of `--region`, such as `point:17`, or a mask.
        run: The run.

    Attributes:
        mask: Is given the model's answer and the batch, and returns the region as a (B, N) mask.

    Examples:
        >>> print(pcx.explain.Region("sphere:0,0,0,0.5", pcx.testing.example_run("segmentation")))
        the points within 0.5 of 0, 0, 0
    """

    mask: Callable[[Tensor, Batch], Tensor]

    def __init__(self, given: Any, run: Run) -> None:
        self._run = run
        if not isinstance(given, str):
            self._words = "the given points"
            self.mask = self._for_each_object(self._given_masks(as_array(given)))
            return
        kind, _, detail = given.partition(":")
        if kind in ("class", "mistakes"):
            run.require({"segmentation"}, f"The region {given!r}")
        if kind in ("part", "mistakes"):
            run.require({"parts"}, f"The region {given!r}")
        if kind == "point" and detail.isdecimal():
            self._words = f"point {detail}"
            find = self._nearest_to if run.scenes is None else self._in_scene
            self.mask = self._for_each_object(lambda row: find(int(detail), row))
        elif kind == "sphere":
            *center, radius = _sphere(detail)
            self._words = f"the points within {radius:g} of {', '.join(f'{c:g}' for c in center)}"
            self.mask = self._for_each_object(lambda row: self._distances(center, row) <= radius)
        elif kind == "part":
            self._words, part = f"the part {detail}", self._number(detail)
            self.mask = lambda _, batch: torch.as_tensor(batch.parts) == part
        elif kind == "class":
            self._words, label = f"the points taken for {detail}", self._number(detail)
            self.mask = lambda answer, _: answer.argmax(2) == label
        elif given == "mistakes":
            self._words, self.mask = "the points that it gets wrong", _mistakes
        else:
            raise PcxError(f"Cannot read the region {given!r}. Write {_FORMS}.")

    def __str__(self) -> str:
        return self._words

    def _for_each_object(self, make: Callable[[int], Any]) -> Callable[[Tensor, Batch], Tensor]:
        return lambda answer, batch: torch.as_tensor(
            np.stack([make(row) for row in batch.indices.tolist()]), device=answer.device
        )

    def _given_masks(self, masks: NDArray[Any]) -> Callable[[int], Any]:
        shape, scenes = (len(self._run.data), len(self._run.data.clouds[0])), self._run.scenes
        shapes = [shape, shape[1:]]
        if scenes is not None and len(scenes) == 1:
            shapes.append((len(scenes[0].points),))
        if masks.dtype != bool or masks.shape not in shapes:
            raise PcxError(
                "A region's mask must be true or false for each point, and so shaped "
                f"{' or '.join(map(str, shapes))}. It is {masks.dtype}, shaped {masks.shape}."
            )
        if scenes is not None and masks.shape in shapes[2:]:
            return lambda block: masks[scenes.of_block(block)[1]]
        return np.broadcast_to(masks, shape).__getitem__

    def _number(self, name: str) -> int:
        names = list(self._run.data.part_names or ())
        if name not in names and not name.isdecimal():
            raise unknown("part or class", name, names)
        return names.index(name) if name in names else int(name)

    def _distances(self, place: Any, row: int) -> NDArray[np.float64]:
        points = np.asarray(self._run.source.clouds[row], np.float64)
        return np.asarray(np.linalg.norm(points - place, axis=1))

    def _in_scene(self, point: int, block: int) -> NDArray[np.bool_]:
        assert self._run.scenes is not None
        scene, rows = self._run.scenes.of_block(block)
        if point >= len(scene.points):
            raise PcxError(
                f"Scene {scene.id!r} has no point {point}. It has {len(scene.points):,}."
            )
        return np.asarray(rows == point)

    def _nearest_to(self, point: int, row: int) -> NDArray[np.bool_]:
        whole = whole_object(self._run.source, row, fields=False).points
        if point >= len(whole):
            name = self._run.data.ids[row]
            raise PcxError(f"Object {name!r} has no point {point}. It has {len(whole):,}.")
        distances = self._distances(whole[point], row)
        is_own = point < len(distances) and distances[point] == 0
        return np.asarray(np.arange(len(distances)) == (point if is_own else distances.argmin()))


def region_view(points: Any, masks: NDArray[np.bool_]) -> View:
    """Make the view that shows which points a map is about.

    Args:
        points: The clouds, shaped (M, N, 3).
        masks: Their regions, shaped (M, N).

    Returns:
        A view for a `pcx.figures.Clouds`.

    Examples:
        >>> pcx.explain.region_view(np.zeros((1, 2, 3)), np.array([[True, False]])).name
        'Region'
    """
    return View(
        name="Region",
        points=points,
        values=masks.astype(np.int8),
        quantity="region",
        scale="categorical",
        categories=("other points", "explained points"),
        muted=("other points",),
    )


def _sphere(text: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)) or numbers[3] <= 0:
        raise PcxError(f"A sphere is its centre and radius, as in sphere:1,2,0,0.5, not {text!r}.")
    return numbers


def _mistakes(answer: Tensor, batch: Batch) -> Tensor:
    assert batch.parts is not None
    return (answer.argmax(2) != batch.parts) & (batch.parts >= 0)
