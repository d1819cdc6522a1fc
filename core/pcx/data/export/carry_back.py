"""`pcx.carry_back`: from the points that a model saw to all the points of their files."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from pcx.base.errors import PcxError, unknown
from pcx.base.progress import Progress, silent
from pcx.contracts.dataset import Array, Dataset
from pcx.contracts.reader import Floats
from pcx.contracts.scenes import Scene
from pcx.data.axes import Turn
from pcx.data.block_inputs import up_of_blocks
from pcx.data.grid import cut
from pcx.data.origin import file_of, own_sizes, whole_object
from pcx.data.reopening import as_seen, changed, reopened, seed_of, whole_ids
from pcx.data.sample import points_digest
from pcx.plugins.registry import Registry
from pcx.results.results import Results


@dataclass(frozen=True)
class Carried:
    """One object or scene with all its points and the results' values, as `carry_back` gives it.

    Attributes:
        index: The object's position in the run, or the scene's among the run's scenes.
        id: Its name.
        points: All its finite points or vertices, shaped (n, 3), in its own order and coordinates.
        values: An (n,) array for each map, named as in `cam.values`. A point has the value of the
            nearest one that the model saw. In a scene it has its own, and NaN or −1 if none of its
            blocks was explained.
        path: The file that holds just this object, if there is one.
        read_fields: Reads the object's own fields. The property `fields` calls it once.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=1), "gradcam")
        >>> [list(carried.values) for carried in pcx.carry_back(results)]
        [['gradcam.values']]
    """

    index: int
    id: str
    points: Floats
    values: dict[str, Array]
    path: Path | None
    read_fields: Callable[[], Mapping[str, Array]] = field(repr=False)

    @cached_property
    def fields(self) -> Mapping[str, Array]:
        """The object's own, as `read_cloud` gives them."""
        return self.read_fields()


def carry_back(
    results: Results,
    data: Any = None,
    objects: Iterable[str] | str | None = None,
    *,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Iterator[Carried]:
    """The per-point results on all of each explained object or scene, or of those with these ids.

    The data is found by the results' provenance, and checked against their hash. Pass it if it
    has moved or was no path.

    Args:
        results: From `interpret` or `load_results`.
        data: The run's data, if it has moved or was no path.
        objects: The ids of the objects or scenes to carry. By default all that were explained.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.

    Returns:
        Each object with all its points, and the results' values on them.

    Examples:
        >>> data = pcx.load_data("shapes", limit=4)
        >>> results = pcx.interpret(pcx.load_model(), data, ["cam"])
        >>> first = next(pcx.carry_back(results))
        >>> first.values["cam.values"].shape
        (1024,)
    """
    record, ids = results.provenance.data, whole_ids(results)
    maps = {f"{who}.{name}": own for who in results for name, own in results[who].maps.items()}
    if not maps:
        raise PcxError("These results have no value for each point. Run cam or saliency, say.")
    owners = _owners(results)
    explained = np.unique(owners[np.concatenate([own.objects for own in maps.values()])]).tolist()
    names = [ids[row] for row in explained]
    wanted = {objects} if isinstance(objects, str) else set(names if objects is None else objects)
    for absent in sorted(wanted - set(names))[:1]:
        raise unknown("explained object", absent, names)
    opened = reopened(results, data, registry, progress)
    seen = opened if record.scenes else as_seen(results, opened, progress)
    sizes = np.zeros(0, np.int64) if record.scenes else own_sizes(seen)
    rows = [row for row in explained if ids[row] in wanted]

    def carried() -> Iterator[Carried]:
        for done, row in enumerate(rows, 1):
            points = whole_object(seen, row, fields=False).points
            if record.scenes:
                scene = _cut_again(results, seen, row, points, int(owners.searchsorted(row)))
                values = {
                    name: scene.stitched(own.values, own.objects)
                    for name, own in maps.items()
                    if row in owners[own.objects]
                }
            else:
                _, nearest = KDTree(seen.clouds[row][: sizes[row]]).query(
                    points, workers=_workers(len(points))
                )
                values = {
                    name: own.values[position][nearest]
                    for name, own in maps.items()
                    for position in np.flatnonzero(own.objects == row)
                }
            yield Carried(
                row, ids[row], points, values, file_of(seen, row), partial(_fields, seen, row)
            )
            progress("Carrying back", done, len(rows))

    return carried()


def _owners(results: Results) -> Array:
    """For each of the run's objects, its position in `whole_ids`."""
    positions, ids = {name: n for n, name in enumerate(whole_ids(results))}, results.objects.ids
    return np.array([positions.get(own, positions.get(own.rpartition("/")[0])) for own in ids])


def _fields(data: Dataset, row: int) -> Mapping[str, Array]:
    return whole_object(data, row, fields=True).fields


def _cut_again(results: Results, data: Dataset, row: int, points: Floats, first: int) -> Scene:
    record, card, name = results.provenance.data, results.provenance.model, data.ids[row]
    if points_digest([points]) != record.scenes[name] or card.blocks is None:
        raise changed(data)
    upright, up = Turn.between(data, card)(points), up_of_blocks(data.up, card)
    return Scene(
        name, points, cut(upright, card.blocks, record.points, up, seed_of(results)).rows, first
    )


def _workers(points: int) -> int:
    return torch.get_num_threads() if points > 50_000 else 1
