"""Draws other objects of saved results, from the values that were saved for them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pcx.base.errors import PcxError, unknown
from pcx.base.progress import Progress, silent
from pcx.contracts.dataset import Array, Dataset
from pcx.contracts.result import PointMap, Result
from pcx.data.feeding import fed_to
from pcx.data.reopening import check_fed, reopened, seed_of
from pcx.figures import Clouds, Figure, Table, View
from pcx.plugins.registry import Registry
from pcx.results.results import Results

_MOST_OBJECTS = 5000


def with_objects_drawn(
    results: Results,
    objects: str | Iterable[str],
    data: Any = None,
    *,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Results:
    """The same results, with their maps drawn on other objects. It needs the data, but no model.

    Args:
        results: From `interpret` or `load_results`.
        objects: Ids, `"mistakes"` or `"worst:N"`.
        data: The run's data, if it has moved or was no path.
        registry: Where to find data-set plugins and readers.
        progress: Called with a task's name, the amount done and the total.

    Returns:
        Results to pass to `render`.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), "shapes", ["cam"], examples=2)
        >>> redrawn = pcx.with_objects_drawn(results, "chair_test_008")
        >>> len(redrawn["cam"].figures[0].objects)
        1
    """
    wanted, ids = _positions(results, objects), results.objects.ids
    saved = [own.objects for result in results.values() for own in result.maps.values()]
    if len(unsaved := np.setdiff1d(wanted, np.concatenate([[], *saved]))):
        raise PcxError(
            f"No values were saved for {ids[unsaved[0]]}. Run again, and name it among the objects."
        )
    record, card = results.provenance.data, results.provenance.model
    opened = reopened(results, data, registry, progress)
    fed = fed_to(card, opened, record.points, seed_of(results), progress, allow_unusual=True)
    check_fed(results, fed, progress)
    redrawn = {name: _redrawn(own, wanted, fed.prepared) for name, own in results.items()}
    return replace(results, results=redrawn)


def _positions(results: Results, wanted: str | Iterable[str]) -> Array:
    objects, ids = results.objects, {name: n for n, name in enumerate(results.objects.ids.tolist())}
    text = wanted if isinstance(wanted, str) and wanted not in ids else ""
    tables = (own for one in results.values() for own in one.figures if isinstance(own, Table))
    ranking = next((own.objects for own in tables if own.worst_first), None)
    if text == "mistakes" and objects.labels is not None and objects.predicted is not None:
        found = np.flatnonzero(objects.labels != objects.predicted)
    elif (worst := re.fullmatch(r"worst:(\d+)", text)) and ranking is not None:
        found = ranking[: int(worst[1])]
    elif text == "mistakes" or worst:
        raise PcxError(f"These results do not say which objects are {text!r}. Name them by id.")
    else:
        names = text.split(",") if text else [wanted] if isinstance(wanted, str) else list(wanted)
        for absent in (name for name in names if name.strip() not in ids):
            raise unknown("object", absent, ids)
        found = np.array([ids[name.strip()] for name in names])
    if not 0 < len(found) <= _MOST_OBJECTS:
        raise PcxError(f"That is {len(found):,} objects. From 1 to {_MOST_OBJECTS:,} can be drawn.")
    return np.unique(found)


def _redrawn(result: Result, wanted: Array, data: Dataset) -> Result:
    if not result.maps:
        return result
    first = next(iter(result.maps.values()))
    if not len(shown := np.intersect1d(wanted, first.objects)):
        return result
    figures: list[Figure] = []
    for figure in result.figures:
        views = []
        if isinstance(figure, Clouds) and figure.objects is not None and not figure.names:
            views = _views(figure, result, first, shown, data.batch(shown).points.numpy())
        if views:
            own = {"objects": shown, "views": tuple(views), "caption": figure.caption}
            figures.append(figure.model_copy(update=own))
        if not views or len(views) < len(getattr(figure, "views", ())):
            title = f"{figure.title}: the run's examples" if views else figure.title
            figures.append(figure.model_copy(update={"title": title}))
    return result.model_copy(update={"figures": tuple(figures)})


def _views(
    figure: Clouds, result: Result, first: PointMap, shown: Array, points: Array
) -> list[View]:
    """Those of the figure's views that show a saved array, which is recognised by its values."""
    order = first.objects.argsort()
    drawn = np.asarray(figure.objects)
    if not np.isin(drawn, first.objects).all():
        return []
    old, new = (order[first.objects.searchsorted(own, sorter=order)] for own in (drawn, shown))
    arrays = [*(own.values for own in result.maps.values()), *result.arrays.values()]
    arrays = [own for own in arrays if own.shape == first.values.shape]

    def as_shown(view: View, values: Array) -> Array:
        return values.astype(int) % len(view.categories) if view.categories else values

    views = []
    for view in figure.views:
        if view.values is None or view.values.shape[1] != first.values.shape[1]:
            continue
        same = [np.mean(as_shown(view, own[old]) == view.values) for own in arrays]
        # The copies that fill a cloud up are drawn with the values of their originals.
        if max(same) > (0.5 if view is figure.views[0] else 0.999):
            values = as_shown(view, arrays[int(np.argmax(same))][new])
            captions = (f"for {first.target}",) * len(new) if first.target else ()
            changes = {"points": points, "values": values, "captions": captions}
            views.append(view.model_copy(update=changes))
    return views
