"""The colours of every renderer, chosen to stay apart for colour-blind readers."""

from collections.abc import Iterable
from functools import cache
from itertools import count, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Chart

PLAIN, MUTED, MISSING = "#6384ad", "#9aa0a8", "#d5d8dd"
"""For what needs no colour of its own, for a baseline or noise, and for a missing value."""

# Samples of viridis, and of Moreland's cool to warm, whose middle shows on white paper.
_STOPS = {
    "sequential": "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725",
    "diverging": "#3b4cc0 #6282ea #8db0fe #b9d0f9 #dddddd #f5c4ac #f4987a #dd5f4b #b40426",
}
_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7")
_DISTINCT, _CLEAR = 64, 12
# Normal sight, then protanopia and deuteranopia (Machado et al. 2009), on linear RGB.
_SIGHTS: Any = (
    np.eye(3),
    [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
)
# Oklab (Ottosson 2020), in which distance is perceived difference.
_CONES = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
_OPPONENTS = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]


def rgb(colours: Iterable[str]) -> NDArray[np.uint8]:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)


def ramp(scale: str) -> NDArray[np.uint8]:
    """(256, 3), from the lowest value's colour to the highest's."""
    stops = rgb(_STOPS[scale].split())
    places = np.linspace(0, len(stops) - 1, 256)
    channels = [np.interp(places, np.arange(len(stops)), channel) for channel in stops.T]
    return np.asarray(np.rint(np.stack(channels, 1)), np.uint8)


def _as_seen(colours: NDArray[Any]) -> NDArray[Any]:
    """(sights, colours, 3) in Oklab."""
    seen = np.clip((colours / 255) ** 2.2 @ np.transpose(_SIGHTS, (0, 2, 1)), 0, 1)
    return np.asarray(np.cbrt(seen @ np.transpose(_CONES)) @ np.transpose(_OPPONENTS))


@cache
def distinct_colours() -> tuple[str, ...]:
    """Okabe and Ito's, then each time the farthest from all before it for any kind of sight."""
    candidates = np.array(list(product(range(17, 256, 17), repeat=3)), np.uint8)
    lightness, *hue = _as_seen(candidates)[0].T
    # Neither near black, white or grey, nor glaring.
    candidates = candidates[(abs(lightness - 0.63) < 0.24) & (abs(np.hypot(*hue) - 0.125) < 0.06)]
    seen, chosen = _as_seen(candidates), [MUTED, *_OKABE_ITO]
    gaps = np.full(len(candidates), np.inf)
    for index in range(_DISTINCT):
        apart = np.linalg.norm(seen - _as_seen(rgb([chosen[index]])), axis=2)
        gaps = np.minimum(gaps, apart.min(0))
        if index == len(chosen) - 1:
            chosen.append("#" + candidates[gaps.argmax()].tobytes().hex())
    return tuple(chosen[1:])


class Palette:
    """Gives a name, be it a class, a part or a series, one colour throughout a run's figures."""

    def __init__(self, results: pcx.Results) -> None:
        self._classes, self._places = results.objects.class_names, dict[str, int]()
        figures = [figure for result in results.values() for figure in result.figures]
        charts = [figure for figure in figures if isinstance(figure, Chart)]
        self._muted = {series.name for chart in charts for series in chart.series if series.muted}
        views = [view for figure in figures for view in getattr(figure, "views", ())]
        self._muted.update(*(view.muted for view in views))
        self._muted -= set(self._classes)
        # Handed out now, so that they do not depend on which figures a renderer draws.
        self.of(self._classes)
        for figure in figures:
            if isinstance(figure, Chart):
                self.of_series(figure)
            for view in getattr(figure, "views", ()):
                self.of(view.categories)

    def of(self, names: Iterable[str]) -> list[str]:
        """A new name takes a colour of its own while clear ones last, then one unlike these."""
        names, colours = list(names), distinct_colours()
        has_room = len({*self._places, *names} - self._muted) <= _CLEAR
        taken = {self._places.get(name) for name in (self._places if has_room else names)}
        free = (place for place in count() if place not in taken)
        for name in names:
            if name not in self._places and name not in self._muted:
                self._places[name] = next(free)
        return [
            MUTED if name in self._muted else colours[self._places[name] % len(colours)]
            for name in names
        ]

    def of_series(self, chart: Chart) -> list[str]:
        names = [series.name for series in chart.series]
        needs_telling_apart = len(names) > 1 and chart.kind != "box"
        if needs_telling_apart or set(names) <= self._places.keys():
            return self.of(names)
        return [MUTED if series.muted else PLAIN for series in chart.series]

    def of_bars(self, chart: Chart) -> list[str] | None:
        """A colour for each bar of a lone series, if each is named after something that has one."""
        first, *others = chart.series
        if chart.kind != "bar" or others or first.x is None:
            return None
        names = first.x.tolist()
        return self.of(names) if set(names) <= self._places.keys() | self._muted else None
