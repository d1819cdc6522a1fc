"""Draws a chart with matplotlib."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pcx.figures import Chart
from pcx_plugins.renderers.colours import Palette
from pcx_plugins.renderers.marks import bin_edges, finite, positions

_DASHES, _MARKERS = ("--", ":", "-."), "osD^PX"
_MOST_NAMES, _MOST_VECTOR_MARKS = 60, 5000


def draw_chart(chart: Chart, palette: Palette) -> Figure:
    """It has no title, which in a paper is the caption's job."""
    names, colours = _names(chart), palette.of_series(chart)
    marks = len(names) * (len(chart.series) if chart.kind == "bar" else 1)
    canvas = Figure(figsize=(7 if marks > 16 else 4, 3), layout="constrained")
    axes = canvas.add_subplot(xlabel=chart.x_label, ylabel=chart.y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e4e7eb")
    draw = {"bar": _bars, "box": _boxes, "histogram": _bins}.get(chart.kind, _dots)
    handles = draw(axes, chart, palette.of_bars(chart) or colours, names)
    keys = list(zip(handles, (series.name for series in chart.series), strict=False))
    keys = keys if len(keys) > 1 else []
    mark_level = axes.axvline if chart.kind == "histogram" else axes.axhline
    for (name, level), dashes in zip(chart.levels.items(), cycle(_DASHES)):
        keys.append((mark_level(level, color="#1b2330", linestyle=dashes, linewidth=0.8), name))
    if chart.y_limits:
        axes.set_ylim(*np.clip(axes.get_ylim(), *chart.y_limits))
    if names:
        _label(axes, names, canvas.get_figwidth())
    if keys:
        longest = max(len(name) for _, name in keys)
        across = max(1, int(16 * canvas.get_figwidth() / (longest + 8)))
        canvas.legend(*zip(*keys, strict=True), loc="outside upper center", ncols=across)
        canvas.set_figheight(3 + 0.17 * np.ceil(len(keys) / across))
    return canvas


def _names(chart: Chart) -> list[str]:
    """What the x axis lists, if it is no axis of numbers."""
    if chart.kind == "box":
        return [series.name for series in chart.series]
    places = [positions(series) for series in chart.series]
    if chart.kind == "histogram" or all(x.dtype.kind != "U" for x in places):
        return []
    return list(dict.fromkeys(str(name) for x in places for name in x))


def _places(x: Any, names: list[str]) -> Any:
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[str(name)] for name in x]) if names else x


def _label(axes: Axes, names: list[str], inches: float) -> None:
    stride = -(-len(names) // _MOST_NAMES)
    shown = names[::stride]
    axes.set_xticks(range(0, len(names), stride), shown)
    axes.set_xlim(-0.6, len(names) - 0.4)
    if max(map(len, shown)) * len(shown) > 14 * inches:
        for label in axes.get_xticklabels():
            label.set(rotation=90 if len(shown) > 24 else 40, ha="right", rotation_mode="anchor")
            label.set(va="center" if len(shown) > 24 else "top")


def _bars(axes: Axes, chart: Chart, colours: list[str], names: list[str]) -> list[Any]:
    places = [_places(positions(series), names) for series in chart.series]
    gaps = np.diff(np.unique(np.concatenate(places)))
    width = 0.8 * (gaps.min() if gaps.size else 1) / len(places)
    return [
        axes.bar(
            x + (index - (len(places) - 1) / 2) * width,
            np.where(np.isfinite(series.y), series.y, np.nan),
            width,
            yerr=series.error,
            color=colours if len(places) == 1 else colours[index],
            error_kw={"linewidth": 0.8, "capsize": 1.5},
        )
        for index, (series, x) in enumerate(zip(chart.series, places, strict=True))
    ]


def _dots(axes: Axes, chart: Chart, colours: list[str], names: list[str]) -> list[Any]:
    total, is_line = sum(len(series.y) for series in chart.series), chart.kind == "line"
    size = 3.5 if is_line else np.clip(22 / max(total, 1) ** 0.25, 1.2, 5)
    dashes, markers, handles = cycle(_DASHES), cycle(_MARKERS), []
    for series, colour in zip(chart.series, colours, strict=True):
        style: dict[str, Any] = {"color": colour, "markeredgewidth": 0, "linewidth": 1.3}
        style["linestyle"] = (next(dashes) if series.muted else "-") if is_line else ""
        style["marker"] = "o" if series.muted else next(markers)
        if is_line and len(series.y) > 12:
            style["marker"] = ""
        axes.errorbar(
            _places(positions(series), names),
            series.y,
            series.error,
            markersize=size,
            elinewidth=0.8,
            zorder=2 - series.muted / 10,
            rasterized=total > _MOST_VECTOR_MARKS,
            **style,
        )
        handles.append(Line2D([], [], markersize=5, **style))
    return handles


def _bins(axes: Axes, chart: Chart, colours: list[str], _: list[str]) -> list[Any]:
    edges, alpha = bin_edges(chart).tolist(), 1 if len(colours) == 1 else 0.6
    return [
        axes.hist(finite(series), edges, color=colour, alpha=alpha, ec="white", lw=0.5)[2]
        for series, colour in zip(chart.series, colours, strict=True)
    ]


def _boxes(axes: Axes, chart: Chart, colours: list[str], _: list[str]) -> list[Any]:
    for place, (series, colour) in enumerate(zip(chart.series, colours, strict=True)):
        line = {"color": colour}
        axes.boxplot(
            finite(series),
            positions=[place],
            widths=0.55,
            patch_artist=True,
            boxprops={"facecolor": f"{colour}55", "edgecolor": colour},
            medianprops=line,
            whiskerprops=line,
            capprops=line,
            flierprops={"markersize": 2, "markerfacecolor": colour, "markeredgewidth": 0},
        )
    return []
