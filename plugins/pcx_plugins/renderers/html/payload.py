"""The figures as the page's scripts take them: plain data, of bounded size."""

import math
import shlex
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Chart, Series, Table
from pcx_plugins.renderers.colours import Palette
from pcx_plugins.renderers.marks import bin_edges, box, finite, positions

_MOST_CELLS, _MOST_MARKS, _MOST_OUTLIERS = 250_000, 100_000, 100


def plain(array: NDArray[Any] | None) -> list[Any] | None:
    """A list for JSON, with six digits, and null for what is not finite."""
    if array is None:
        return None
    if array.dtype.kind != "f":
        return list(array.tolist())
    return [
        (value if value.is_integer() else float(f"{value:.6g}")) if math.isfinite(value) else None
        for value in array.tolist()
    ]


def pack_objects(objects: pcx.Objects, palette: Palette) -> dict[str, Any]:
    return {
        "ids": objects.ids.astype(str).tolist(),
        "labels": plain(objects.labels),
        "predicted": plain(objects.predicted),
        "classNames": objects.class_names,
        "classColours": palette.of(objects.class_names),
        "up": objects.up or "z",
    }


def saved_maps(results: pcx.Results) -> dict[str, Any]:
    """For each interpreter, the objects whose values `pcx render --objects` could draw."""
    held = {name: own.objects for name in results for own in results[name].maps.values()}
    total = len(results.objects.ids)
    return {name: "all" if len(own) == total else plain(own) for name, own in held.items()}


def command_for_objects(command: str | None) -> str | None:
    """The run's command, ready for another --objects and without replacing its own result."""
    try:
        words = shlex.split(command or "")
    except ValueError:
        return None
    dropped = {
        n + d for n, word in enumerate(words) if word in ("--objects", "--out") for d in (0, 1)
    }
    kept = [word for number, word in enumerate(words) if number not in dropped]
    return shlex.join(kept) if words[:2] == ["pcx", "run"] else None


def pack_table(table: Table) -> dict[str, Any]:
    total = len(next(iter(table.columns.values())))
    kept = slice(_MOST_CELLS // len(table.columns))
    return {
        "columns": [
            {"name": name, "numeric": column.dtype.kind in "iuf", "cells": plain(column[kept])}
            for name, column in table.columns.items()
        ],
        "objects": None if table.objects is None else plain(table.objects[kept]),
        "members": [plain(own) for own in table.members[kept]] or None,
        "worstFirst": table.worst_first,
        "groupedBy": table.grouped_by,
        "total": total,
    }


def pack_chart(chart: Chart, palette: Palette) -> dict[str, Any]:
    total = sum(len(series.y) for series in chart.series)
    stride = max(1, math.ceil(total / _MOST_MARKS))
    edges = bin_edges(chart) if chart.kind == "histogram" else None
    packed = []
    for series, colour in zip(chart.series, palette.of_series(chart), strict=True):
        marks = {"y": series.y.astype(float), "objects": series.objects}
        summary: dict[str, Any] = {}
        if edges is not None:
            summary["counts"] = np.histogram(finite(series), edges)[0].tolist()
        elif chart.kind == "box":
            summary = _box(series)
        else:
            marks |= {"x": positions(series), "error": series.error}
        if summary and series.objects is None:  # A sample serves only to find its objects.
            marks = {}
        summary |= {name: plain(a[::stride]) for name, a in marks.items() if a is not None}
        packed.append({"name": series.name, "colour": colour, "muted": series.muted, **summary})
    return {
        "series": packed,
        "edges": None if edges is None else edges.tolist(),
        "barColours": palette.of_bars(chart),
        "xLabel": chart.x_label,
        "yLabel": chart.y_label,
        "yLimits": chart.y_limits,
        "levels": list(chart.levels.items()),
        "stride": 1 if chart.kind in ("box", "histogram") else stride,
    }


def _box(series: Series) -> dict[str, Any]:
    if (summary := box(series)) is None:
        return {"box": None}
    beyond = np.maximum(summary.low - series.y, series.y - summary.high)
    outliers = np.flatnonzero(np.isfinite(beyond) & (beyond > 0))
    outliers = outliers[np.argsort(-beyond[outliers])[:_MOST_OUTLIERS]]
    return {
        "box": summary._asdict(),
        "outliers": plain(series.y[outliers]),
        "outlierObjects": None if series.objects is None else plain(series.objects[outliers]),
    }
