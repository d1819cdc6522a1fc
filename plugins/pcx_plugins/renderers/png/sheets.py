"""Lays pictures of clouds out on a contact sheet, with their names and their legends."""

import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray
from PIL.Image import Image

from pcx.figures import Clouds, View
from pcx_plugins.renderers.colours import Palette, ramp
from pcx_plugins.renderers.scales import Limits, commonest_categories, scale_groups

PICTURE = 1.75
"""Inches, as are the others. Four fill the width of a page."""
_HEADING, _LINE, _LEGEND = 0.34, 0.12, 0.62
_LETTERS, _KEYS_DOWN = 32, 4


class Cell(NamedTuple):
    row: int
    view: int
    name: str
    """The row's."""
    picture: Image


def draw_sheet(
    figure: Clouds, cells: Sequence[Cell], limits: Sequence[Limits | None], palette: Palette
) -> Figure:
    """A line for each object and a column for each view; with one view, the objects wrap."""
    views = list(dict.fromkeys(cell.view for cell in cells))
    across = len(views) if len(views) > 1 else min(len(cells), 4)
    captions = [_lines(*figure.views[c.view].captions[c.row : c.row + 1]) for c in cells]
    pictures = _trimmed([cell.picture for cell in cells])
    picture = PICTURE * pictures.shape[1] / pictures.shape[2]
    tall = _LINE + picture + _LINE * (1 + max(map(len, captions)))
    top = _HEADING if len(figure.views) > 1 else 0.05
    bottom = _LEGEND if any(figure.views[view].values is not None for view in views) else 0
    width, height = across * PICTURE, top + -(-len(cells) // across) * tall + bottom
    sheet = Figure(figsize=(width, height))
    inches: dict[str, Any] = {"transform": sheet.dpi_scale_trans, "ha": "center"}

    for index, (cell, lines) in enumerate(zip(cells, captions, strict=True)):
        x, y = index % across * PICTURE, height - top - index // across * tall - _LINE - picture
        place = TransformedBbox(Bbox.from_bounds(x, y, PICTURE, picture), sheet.dpi_scale_trans)
        sheet.add_artist(BboxImage(place, data=pictures[index], interpolation="nearest"))
        sheet.text(x + PICTURE / 2, y, "\n".join(lines), va="top", fontsize=6.5, **inches)
        if cell.view == views[0]:
            room = _LETTERS * len(views)
            name = cell.name if len(cell.name) <= room else f"…{cell.name[1 - room :]}"
            style: dict[str, Any] = inches | {"ha": "left", "fontsize": 6.5, "style": "italic"}
            sheet.text(x + 0.08, y + picture + 0.02, name, **style)
        if len(figure.views) > 1 and index < across:
            heading = "\n".join(textwrap.wrap(figure.views[cell.view].name, 26, max_lines=2))
            middle = (x + PICTURE / 2, height - top / 2)
            sheet.text(*middle, heading, va="center", weight="bold", fontsize=7.5, **inches)

    # Neighbouring columns that share a scale share a legend.
    groups, left = scale_groups(figure), 0.0
    for _, group in groupby(views, groups.__getitem__):
        members, rows = list(group), list({cell.row for cell in cells})
        shown = [figure.views[view] for view in members]
        share = len(members) / len(views)
        box = (left, 0, share, _LEGEND / height)
        if (ends := limits[members[0]]) is not None:
            _colour_bar(sheet, box, shown, rows, ends)
        elif shown[0].values is not None:
            _keys(sheet, box, commonest_categories(shown, rows), palette)
        left += share
    return sheet


def _trimmed(pictures: list[Image]) -> NDArray[np.uint8]:
    """(pictures, height, width, 4), without the lines of pixels that are empty in all of them."""
    pixels = np.stack([np.asarray(picture, np.uint8) for picture in pictures])
    used = np.asarray(pixels[..., 3].any((0, 2)))
    cut = max(0, int((used | used[::-1]).argmax()) - pixels.shape[1] // 30)
    return np.asarray(pixels[:, cut : pixels.shape[1] - cut])


def _lines(caption: str = "") -> list[str]:
    return textwrap.wrap(caption, _LETTERS, max_lines=3)


def _colour_bar(
    sheet: Figure, box: tuple[float, ...], views: list[View], rows: list[int], limits: Limits
) -> None:
    (left, _, share, tall), view = box, views[0]
    length = min(0.65 * share, 2.2 / sheet.get_figwidth())
    axes = sheet.add_axes((left + (share - length) / 2, 0.75 * tall, length, 0.12 * tall))
    colours = ScalarMappable(Normalize(*limits), ListedColormap(ramp(view.scale) / 255))
    bar = sheet.colorbar(colours, cax=axes, orientation="horizontal", label=view.quantity)
    low, high = limits
    ticks = [low, 0, high] if view.scale == "diverging" else [low, high]
    labels = [f"{tick:z.3g}" for tick in ticks]
    values = [np.take(np.asarray(one.values), rows, 0) for one in views]
    labels[0] = "≤ " * any((some < low).any() for some in values) + labels[0]
    labels[-1] = "≥ " * any((some > high).any() for some in values) + labels[-1]
    bar.set_ticks(ticks, labels=labels)
    axes.tick_params(labelsize=6.5, length=2)


def _keys(sheet: Figure, box: tuple[float, ...], names: list[str], palette: Palette) -> None:
    longest = max(map(len, names[:24]), default=0)
    across = max(1, int(box[2] * sheet.get_figwidth() / (0.25 + 0.05 * longest)))
    room = across * _KEYS_DOWN
    shown = names if len(names) <= room else names[: room - 1]
    handles = [Line2D([], [], ls="", marker="o", ms=4, color=c) for c in palette.of(shown)]
    if len(shown) < len(names):
        handles.append(Line2D([], [], ls=""))
        shown = [*shown, f"{len(names) - len(shown)} rarer"]
    layout = {"handletextpad": 0, "columnspacing": 0.5, "labelspacing": 0.25, "borderpad": 0}
    sheet.legend(
        handles, shown, ncols=across, loc="upper center", bbox_to_anchor=box, fontsize=6.5, **layout
    )
