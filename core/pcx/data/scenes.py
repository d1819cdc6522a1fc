"""A view of scenes as blocks. Each scene is read once, and then waits on disk if it is large."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from pcx.base.errors import PcxError, listing
from pcx.base.geometry import corners
from pcx.base.progress import Progress
from pcx.contracts.blocks import Block, BlockInputs
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Computed, Dataset, Fields
from pcx.contracts.fields import SCENE_XYZ, UNNAMED
from pcx.contracts.scenes import Scene, Scenes
from pcx.data.axes import Turn
from pcx.data.block_inputs import fed_block, up_of_blocks
from pcx.data.grid import Cut, cut, ground_axes
from pcx.data.origin import as_sampled, sampled_clouds, whole_object
from pcx.data.point_labels import as_codes, label_field
from pcx.data.spool import spooled

_READY_CUT = re.compile(r"(.+)\.\d+")
"""The id of an object that is a block already, after the name of its scene."""
_HIGHEST_FLOOR = 10
"""In sides of a block. A lone block that starts below this has its heights above the floor."""


class _Stored(Enum):
    """A scene's arrays besides its fields, whose names these cannot clash with."""

    POINTS = auto()
    BLOCK_ROWS = auto()
    LABELS = auto()


@dataclass(frozen=True)
class Blocked:
    scenes: Scenes
    source: Dataset
    """The blocks in the data's own coordinates."""
    placed: Dataset
    """The same blocks with the model's axis up, its origin and the fields that it derives."""


def cut_into_blocks(
    data: Dataset,
    card: ModelCard,
    count: int,
    seed: int,
    progress: Progress,
    *,
    function: BlockInputs | None = None,
    allow_unusual: bool = False,
) -> Blocked:
    """For a model whose card has `blocks`."""
    store = _Store(data, card, count, seed, progress, all_fields=function is not None)
    scenes, turn = store.scenes, Turn.between(data, card)
    if store.lone and store.must_derive(SCENE_XYZ) and not (function or allow_unusual):
        raise PcxError(
            f"The model takes each point's place in its whole scene, and {listing(store.lone, 3)} "
            f"of {data.name} can be no whole scene: each fits into one block. Give whole scenes, "
            "or give the blocks of a scene the ids SCENE.0, SCENE.1 and so on."
        )

    @lru_cache(1)
    def placed(block: int) -> tuple[Array, Mapping[str, Array]]:
        fields = store.fields(block)
        for name in {"normal", *(f.name for f in card.fields if f.kind == "direction")} & {*fields}:
            fields[name] = turn(fields[name])
        bounds = store.bounds[scenes.owners[block]]
        return fed_block(
            Block(turn(store.points(block)), fields, *bounds), card, store.up, function
        )

    def column(make: Callable[[int], Any]) -> Computed:
        return Computed(len(scenes.owners), make)

    assert card.blocks is not None
    notes = [note for note in data.notes if note not in sampled_clouds(data).notes]
    notes.append(
        f"{sum(len(scene.points) for scene in scenes):,} points are cut into {len(store.ids):,} "
        f"blocks of side {card.blocks.size:g}, which are the objects of this run."
    )
    source = replace(
        data,
        clouds=column(store.points),
        ids=store.ids,
        labels=None,
        class_names=None,
        targets=None,
        parts=column(store.parts) if store.has_parts else None,
        fields=Fields(column(store.fields)),
        point_labels=replace(data.point_labels, standard_names=store.standard_names),
        seed=seed,
        notes=tuple(notes),
    )
    for_model = replace(
        source,
        clouds=column(lambda block: placed(block)[0]),
        fields=Fields(column(lambda block: placed(block)[1])),
        up=data.up and (card.up or data.up),
        notes=(*notes, *([str(turn)] if turn.applies else [])),
    )
    return Blocked(scenes, as_sampled(source, count), as_sampled(for_model, count))


class _Store:
    """Every scene's points, labels and fields, and how it is cut."""

    def __init__(
        self,
        data: Dataset,
        card: ModelCard,
        count: int,
        seed: int,
        progress: Progress,
        *,
        all_fields: bool,
    ) -> None:
        assert card.blocks is not None
        self._data, self._card, self._turn = data, card, Turn.between(data, card)
        self._all_fields, self._progress = all_fields, progress
        self.up = up_of_blocks(data.up, card)
        self._cut = partial(cut, blocks=card.blocks, count=count, up=self.up, seed=seed)
        self._size, self._bounds_of_group = card.blocks.size, cache(self._read_group)
        self.ids: list[str] = []
        self.bounds: list[Array] = []
        self.lone: list[str] = []
        """The objects that are single blocks of an unknown scene."""
        self.has_parts = False
        self.standard_names: Mapping[int, str | None] = {}
        self._places: list[dict[_Stored | str, int]] = []
        """For each scene, where its arrays are in the spool."""
        self._distinct: list[int] = []
        self._arrays = spooled(self._read_all())
        scenes, first = [], 0
        for name, places in zip(data.ids, self._places, strict=True):
            points, rows = (
                self._arrays[places[key]] for key in (_Stored.POINTS, _Stored.BLOCK_ROWS)
            )
            scenes.append(Scene(name, points, rows, first))
            first += len(scenes[-1].rows)
        owners = np.repeat(np.arange(len(scenes)), [len(scene.rows) for scene in scenes])
        self.scenes = Scenes(scenes, owners, np.array(self._distinct), self._turn)

    def points(self, block: int) -> Array:
        scene, rows = self.scenes.of_block(block)
        return np.asarray(scene.points.take(rows, 0))

    def parts(self, block: int) -> Array:
        """A scene without labels, among others that have them, counts for nothing."""
        rows = self.scenes.of_block(block)[1]
        place = self._places[self.scenes.owners[block]].get(_Stored.LABELS)
        return np.full(len(rows), -1) if place is None else self._arrays[place][rows]

    def fields(self, block: int) -> dict[str, Array]:
        rows, places = self.scenes.of_block(block)[1], self._places[self.scenes.owners[block]]
        return {
            name: self._arrays[place].take(rows, 0)
            for name, place in places.items()
            if isinstance(name, str)
        }

    def must_derive(self, name: str) -> bool:
        stored = self._places[0]
        is_given = name in stored or (
            UNNAMED in stored and self._arrays[stored[UNNAMED]][0].size == self._card.extra_channels
        )
        return name in self._card.input_columns and not is_given

    def _read_all(self) -> Iterator[Array]:
        written = 0
        for row, name in enumerate(self._data.ids):
            try:
                arrays = self._read(row, name)
            except PcxError as error:
                raise PcxError(f"Object {name!r} of {self._data.name}: {error}") from error
            self._places.append({key: written + n for n, key in enumerate(arrays)})
            written += len(arrays)
            while arrays:
                yield arrays.pop(next(iter(arrays)))
            self._progress("Cutting into blocks", row + 1, len(self._data))

    def _read(self, row: int, name: str) -> dict[_Stored | str, Array]:
        whole, labels = whole_object(self._data, row, fields=True), label_field(self._data)
        wanted = {*self._card.input_columns, UNNAMED}
        arrays: dict[_Stored | str, Array] = {_Stored.POINTS: whole.points}
        arrays |= {k: own for k, own in whole.fields.items() if self._all_fields or k in wanted}
        if labels and labels in whole.fields:
            arrays[_Stored.LABELS], self.has_parts = as_codes(whole.fields[labels], labels), True
            self.standard_names = whole.label_names
        elif labels not in (None, "label"):
            raise PcxError(f"It has no field {labels!r}, only: {listing(whole.fields)}.")
        del whole
        made = self._cut(self._turn(arrays[_Stored.POINTS]))
        self.ids += [f"{name}/{place}" for place in made.names] if len(made.rows) > 1 else [name]
        self._distinct += made.distinct
        self.bounds.append(self._scene_bounds(name, made))
        return arrays | {_Stored.BLOCK_ROWS: made.rows}

    def _scene_bounds(self, name: str, made: Cut) -> Array:
        if not made.is_one_place:
            return made.bounds
        if group := _READY_CUT.fullmatch(name):
            return self._bounds_of_group(group[1])
        self.lone.append(name)
        bounds, (height,) = made.bounds.copy(), {0, 1, 2} - {*ground_axes(self.up)}
        bounds[0, height] *= not 0 <= bounds[0, height] < _HIGHEST_FLOOR * self._size
        return bounds

    def _read_group(self, scene: str) -> Array:
        """From all the scene's blocks, also those that a sample has left out."""
        whole = sampled_clouds(self._data).origin.whole
        groups = (_READY_CUT.fullmatch(name) for name in whole.ids)
        rows = [row for row, group in enumerate(groups) if group and group[1] == scene]
        source = whole if rows else self._data  # The ids may have been given afterwards.
        rows = rows or [n for n, name in enumerate(source.ids) if name.startswith(f"{scene}.")]
        clouds = (whole_object(source, row, fields=False).points for row in rows)
        return corners(np.concatenate([corners(self._turn(cloud)) for cloud in clouds]))
