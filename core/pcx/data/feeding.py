"""The whole way from loaded data to what a model gets: sampled objects, or the blocks of scenes."""

from dataclasses import dataclass

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.progress import Progress, silent
from pcx.contracts.blocks import BlockInputs
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Dataset
from pcx.contracts.scenes import Scenes
from pcx.data.origin import sampled_clouds
from pcx.data.point_labels import named_parts, with_parts
from pcx.data.preparation import prepare
from pcx.data.sampling import at_count
from pcx.data.scenes import cut_into_blocks

_SMALLEST_SCENE = 20_000
_MOST_THINNING = 8


@dataclass(frozen=True)
class Fed:
    source: Dataset
    """The objects that the model gets, in their own coordinates."""
    prepared: Dataset
    scenes: Scenes | None = None


def fed_to(
    card: ModelCard,
    data: Dataset,
    points: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    *,
    function: BlockInputs | None = None,
    needs_parts: bool = False,
    allow_unusual: bool = False,
) -> Fed:
    """`needs_parts` has the points' labels read, also for a model that is no segmenter."""
    count = points or card.points
    if card.blocks and count:
        seed = seed if data.seed is None else data.seed
        blocked = cut_into_blocks(
            data, card, count, seed, progress, function=function, allow_unusual=allow_unusual
        )
        source, given, scenes = blocked.source, blocked.placed, blocked.scenes
    else:
        source, scenes = at_count(data, count, seed, progress), None
        given = source = (
            with_parts(source) if needs_parts or card.task == "segmentation" else source
        )
    if needs_parts and card.task != "segmentation":
        given = named_parts(given)
    return Fed(source, prepare(given, card, count, seed, allow_unusual=allow_unusual), scenes)


def largest_size(data: Dataset) -> int | None:
    """For a model that keeps each cloud's size. None if the clouds must be sampled after all."""
    drawn = sampled_clouds(data)
    if drawn.was_asked_for or drawn.available is None or not drawn.available.all():
        return None
    return int(drawn.available.max()) if drawn.available.max() <= _SMALLEST_SCENE else None


def count_for_each_point(data: Dataset, wanted: int | None, remedy: str) -> int | None:
    """The point count for a model that answers for each point, and takes no blocks.

    Thinning an object does no harm. Thinning a scene gives answers that mean nothing.
    """
    drawn = sampled_clouds(data)
    available = 0 if drawn.available is None else int(np.median(drawn.available))
    count = wanted or drawn.count or 1
    if available > max(_SMALLEST_SCENE, _MOST_THINNING * count):
        raise PcxError(
            f"The clouds of {data.name} have about {available:,} points, and the model would get "
            f"only {count:,} of each. If they are scenes, cut them into blocks: {remedy}. If they "
            f"are single objects, say that they may be thinned: --points {count} (in Python, the "
            "argument `points`)."
        )
    is_thinned_unasked = not (wanted or drawn.was_asked_for) and count < available
    return available if is_thinned_unasked else wanted
