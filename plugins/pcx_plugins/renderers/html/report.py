"""The `html` renderer: fills the page's template, and packs the data and the scripts into it."""

import base64
import json
import zlib
from importlib.resources import files
from typing import Any

import jinja2
from pydantic import PositiveFloat

import pcx
from pcx.figures import Chart, Figure, Table
from pcx_plugins.renderers.colours import MISSING, PLAIN, Palette, distinct_colours, ramp
from pcx_plugins.renderers.html.clouds import pack_clouds
from pcx_plugins.renderers.html.payload import (
    command_for_objects,
    pack_chart,
    pack_objects,
    pack_table,
    plain,
    saved_maps,
)

_PAGE = files("pcx_plugins.renderers.html") / "page"
_SCRIPTS = (
    *("dom", "data", "painter", "colouring", "legend", "viewer", "snapshot", "pane", "chooser"),
    *("jobs", "question", "address", "explorer"),
    *("galleries", "tables", "traces", "charts", "main"),
)


class HtmlReport:
    """One self-contained page, report.html, to explore offline or to mail."""

    files = ("report.html",)

    class Options(pcx.Options):
        megabytes: PositiveFloat = 8
        """How much room the clouds may take. Past it the page holds fewer objects, and says so."""
        sketches: bool = True
        """Whether the page holds a few points of every object, to show those that are not drawn."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def render(self, results: pcx.Results) -> dict[str, bytes]:
        return {"report.html": self.page(results, Palette(results))}

    def page(
        self, results: pcx.Results, palette: Palette, live: dict[str, Any] | None = None
    ) -> bytes:
        """`live` says what a server behind the page can be asked."""
        # Base64 makes four bytes of three.
        clouds, store = pack_clouds(results, palette, self.options.megabytes * 1e6 * 3 / 4)
        figures = [(name, figure) for name, result in results.items() for figure in result.figures]

        def pack(figure: Figure) -> dict[str, Any]:
            if isinstance(figure, Table):
                return pack_table(figure)
            return pack_chart(figure, palette) if isinstance(figure, Chart) else clouds[id(figure)]

        data = {
            "objects": pack_objects(results.objects, palette),
            "figures": [
                {
                    "owner": name,
                    **figure.model_dump(include={"kind", "title", "caption"}),
                    **pack(figure),
                }
                for name, figure in figures
            ],
            "arrays": store.arrays,
            "ramps": {scale: ramp(scale).tolist() for scale in ("sequential", "diverging")},
            "live": live,
            "predictions": {
                name: {"classes": plain(result.predicted), "by": result.predictor}
                for name, result in results.items()
                if result.predicted is not None
            },
            "savedMaps": saved_maps(results),
            "command": command_for_objects(results.provenance.command),
            "clearColours": distinct_colours()[:10],
            "plain": PLAIN,
            "missing": MISSING,
        }
        sketches = results.objects.sketches if self.options.sketches else None
        has_charts = any(isinstance(figure, Chart) for _, figure in figures)
        packed = {
            "data": json.dumps(data, allow_nan=False, separators=(",", ":")).encode(),
            "codes": store.codes,
            "sketches": b"" if sketches is None else sketches.tobytes(),
            "plotly": _plotly() if has_charts else b"",
        }
        page = _template().render(
            results=results,
            provenance=results.provenance,
            has_explorer=live or any(figure["rows"] for figure in clouds.values()),
            is_live=live is not None,
            style=_read("report.css"),
            script="\n".join(_read(f"{name}.js") for name in _SCRIPTS),
            packed={name: _deflate(content) for name, content in packed.items()},
        )
        return page.encode(errors="replace")


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = _number
    return environment.get_template("report.html")


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _plotly() -> bytes:
    """Read as a file: `plotly.offline` takes longer to import than the page takes to make."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


def _deflate(content: bytes | bytearray) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()
