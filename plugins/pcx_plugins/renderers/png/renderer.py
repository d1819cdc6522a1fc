"""The `png` renderer."""

import io
from collections.abc import Iterator
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from pydantic import Field, PositiveInt

import pcx
from pcx.figures import Chart, Clouds
from pcx_plugins.renderers.colours import Palette
from pcx_plugins.renderers.naming import Paths, figures_with_paths, row_name
from pcx_plugins.renderers.png.charts import draw_chart
from pcx_plugins.renderers.png.fonts import fallback_fonts
from pcx_plugins.renderers.png.pictures import Studio, open_studio
from pcx_plugins.renderers.png.sheets import PICTURE, Cell, draw_sheet
from pcx_plugins.renderers.scales import shared_limits
from pcx_plugins.renderers.scene import SceneOptions
from pcx_plugins.renderers.selection import ordered_rows

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.formatter.limits": (-3, 6),
    "legend.frameon": False,
    "text.parse_math": False,  # A name may hold dollar signs.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pcx",
}
_MOST_COLUMNS = {"choice": 4, "together": 9, "steps": 7}


class Png:
    """Pictures and contact sheets of the clouds, and charts as PNG and SVG, in the folder png."""

    class Options(SceneOptions):
        objects: tuple[str, ...] = ()
        """The ids of the objects to draw. By default it takes a few, of different classes."""
        rows: PositiveInt = 4
        """How many objects a sheet shows. One with a single view or named rows shows twice that."""
        views: PositiveInt = 12
        """How many of a figure's views are drawn: the first ones, or evenly spaced steps."""
        dpi: int = Field(default=300, ge=50, le=1200)
        """The resolution, in dots per inch. A cloud's picture is 1.75 inches wide."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def render(self, results: pcx.Results) -> dict[str, bytes]:
        palette, rows, files = Palette(results), self._rows(results), dict[str, bytes]()
        figures = list(figures_with_paths(results))
        with matplotlib.rc_context(_STYLE), fallback_fonts():
            if clouds := [(p, f) for p, f in figures if isinstance(f, Clouds) and rows[id(f)]]:
                with open_studio(
                    round(PICTURE * self.options.dpi), self.options, results
                ) as studio:
                    for path, figure in clouds:
                        files.update(self._sheets(path, figure, rows[id(figure)], studio, results))
            for path, chart in figures:
                if isinstance(chart, Chart):
                    canvas = draw_chart(chart, palette)
                    files[f"{path}.png"] = self._encode(canvas, "png")
                    canvas.set_layout_engine("none")  # Once is enough.
                    files[f"{path}.svg"] = self._encode(canvas, "svg")
        return {f"png/{path}": content for path, content in files.items()}

    def _rows(self, results: pcx.Results) -> dict[int, list[int]]:
        """The rows to draw of each figure of clouds, by its `id`."""
        wanted, chosen, drawn = self.options.objects, {}, set[str]()
        for figure, rows in ordered_rows(results):
            kept = rows[: self.options.rows * (2 if len(figure.views) == 1 or figure.names else 1)]
            if wanted and figure.objects is not None:
                ids = results.objects.ids[figure.objects.astype(int)].astype(str)
                kept = [int(row) for name in wanted for row in np.flatnonzero(ids == name)]
                drawn.update(ids.tolist())
            chosen[id(figure)] = kept
        for name in set(wanted) - drawn:
            raise pcx.unknown("drawn object", name, sorted(drawn))
        return chosen

    def _sheets(
        self, path: str, figure: Clouds, rows: list[int], studio: Studio, results: pcx.Results
    ) -> Iterator[tuple[str, bytes]]:
        limits, paths = shared_limits(figure, rows), Paths()
        names = {row: row_name(figure, row, results.objects) for row in rows}
        for number, views in enumerate(self._pages(figure), 1):
            cells = [
                Cell(row, view, names[row], studio.picture(figure, row, view, limits[view]))
                for row in rows
                for view in views
            ]
            sheet = draw_sheet(figure, cells, limits, studio.scene.palette)
            yield f"{path}{f'.{number}' if number > 1 else ''}.png", self._encode(sheet, "png")
            for cell in cells:
                cell.picture.save(content := io.BytesIO(), "png", compress_level=3)
                stem = paths.new(f"{cell.name} {figure.views[cell.view].name}")
                yield f"{path}/{stem}.png", content.getvalue()

    def _pages(self, figure: Clouds) -> list[list[int]]:
        count, columns = min(len(figure.views), self.options.views), _MOST_COLUMNS[figure.layout]
        if figure.layout == "steps":
            steps = np.linspace(0, len(figure.views) - 1, min(count, columns))
            return [steps.round().astype(int).tolist()]
        return [list(range(count)[start : start + columns]) for start in range(0, count, columns)]

    def _encode(self, canvas: matplotlib.figure.Figure, kind: str) -> bytes:
        extras: dict[str, Any] = (
            {"metadata": {"Date": None}} if kind == "svg" else {"pil_kwargs": {"compress_level": 3}}
        )
        canvas.savefig(content := io.BytesIO(), format=kind, dpi=self.options.dpi, **extras)
        return content.getvalue()
