"""Packs clouds for the page: 16 bits a number, each array once, and no more than a budget."""

import heapq
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.renderers.colours import Palette
from pcx_plugins.renderers.naming import row_name
from pcx_plugins.renderers.scales import own_limits, scale_groups
from pcx_plugins.renderers.selection import ordered_rows

_MOST_POINTS, _FEWEST_POINTS = 40_000, 64
_NOT_FINITE = 65535
_BYTES_TO_DESCRIBE_A_CLOUD = 40


class Store:
    """Holds each number as `(code + base) * step`."""

    def __init__(self) -> None:
        self.codes = bytearray()
        self.arrays: list[dict[str, Any]] = []
        self._numbers: dict[tuple[str, bytes], int] = {}

    def add(self, array: NDArray[Any]) -> int:
        """The number under which the page finds this (N,) or (N, 3) array."""
        key = (array.dtype.str, array.tobytes())
        if key not in self._numbers:
            self._numbers[key] = len(self.arrays)
            self._append(np.array(array.T, float, order="C", ndmin=2))
        return self._numbers[key]

    def _append(self, axes: NDArray[np.float64]) -> None:
        known = np.isfinite(axes)
        low = np.where(known.any(1), axes.min(1, initial=np.inf, where=known), 0)[:, None]
        span = float((axes - low).max(initial=0, where=known)) or float(np.abs(low).max()) or 1.0
        # With a power of two as the step, zero and whole numbers come back exactly.
        step = 2.0 ** math.ceil(math.log2(span / (_NOT_FINITE - 2)))
        base = np.floor(low / step)
        codes = np.where(known, np.rint(axes / step - base), _NOT_FINITE).astype("<u2")
        self.arrays.append(
            {"at": len(self.codes), "size": codes.size, "base": base[:, 0].tolist(), "step": step}
        )
        self.codes += codes.T.tobytes()


@dataclass
class _Held:
    figure: Clouds
    waiting: list[int]
    rows: dict[int, list[dict[str, Any]]] = field(default_factory=dict)


def pack_clouds(
    results: pcx.Results, palette: Palette, budget: float
) -> tuple[dict[int, dict[str, Any]], Store]:
    """Each figure of clouds by its `id`. They share the budget of bytes, one row at a time."""
    held = [_Held(figure, rows[::-1]) for figure, rows in ordered_rows(results)]
    store, most = Store(), _points_that_fit([one for one in held if one.waiting], budget)
    queue = [(0, index) for index, one in enumerate(held) if one.waiting]
    total = 0
    while queue:
        spent, index = heapq.heappop(queue)
        one, before = held[index], len(store.codes)
        if one.rows and total + spent / len(one.rows) > budget:
            continue
        row = one.waiting.pop()
        one.rows[row] = [pack_cloud(view, row, most, store) for view in one.figure.views]
        cost = len(store.codes) - before + _BYTES_TO_DESCRIBE_A_CLOUD * len(one.figure.views)
        total += cost
        if one.waiting:
            heapq.heappush(queue, (spent + cost, index))
    return {id(one.figure): _describe(one, results.objects, palette) for one in held}, store


def _points_that_fit(held: list[_Held], budget: float) -> int:
    """The most points in a cloud with which every figure can show at least one row."""
    arrays: list[tuple[int, int]] = []
    for one in held:
        views, row = one.figure.views, one.waiting[-1]
        arrays += {view.points[row].tobytes(): view.points[row].shape for view in views}.values()
        arrays += [(view.values.shape[1], 1) for view in views if view.values is not None]
    most = _MOST_POINTS
    while most > _FEWEST_POINTS and sum(2 * min(n, most) * axes for n, axes in arrays) > budget:
        most = most * 3 // 4
    return most


def pack_cloud(view: View, row: int, most: int, store: Store) -> dict[str, Any]:
    points, cloud = view.points[row], dict[str, Any]()
    values = None if view.values is None else view.values[row]
    kept: Any = slice(None)
    if len(points) > most:
        kept = np.random.default_rng(0).choice(len(points), most, replace=False)
        if view.emphasis and values is not None:
            kept[0] = np.nan_to_num(values, nan=-np.inf).argmax()
        cloud["thinnedFrom"] = len(points)
    cloud["points"] = store.add(points[kept])
    if values is not None:
        cloud["values"] = store.add(values[kept])
        if view.scale != "categorical":
            cloud["limits"] = [float(f"{end:.6g}") for end in own_limits(values, view.scale)]
    if view.captions:
        cloud["caption"] = view.captions[row]
    return cloud


def pack_views(figure: Clouds, palette: Palette) -> list[dict[str, Any]]:
    return [
        view.model_dump(include={"name", "quantity", "scale", "categories", "emphasis"})
        | {"colours": palette.of(view.categories), "group": group}
        for view, group in zip(figure.views, scale_groups(figure), strict=True)
    ]


def _describe(one: _Held, objects: pcx.Objects, palette: Palette) -> dict[str, Any]:
    figure = one.figure
    return {
        "layout": figure.layout,
        "total": len(figure.views[0].points),
        "views": pack_views(figure, palette),
        "rows": [
            {
                "object": None if figure.objects is None else int(figure.objects[row]),
                "name": figure.names[row] if figure.names else "",
                "title": row_name(figure, row, objects),
                "clouds": one.rows[row],
            }
            for row in sorted(one.rows)
        ],
    }
