"""Pictures of whole scenes, stitched together from the values of their blocks."""

from collections.abc import Sequence

import numpy as np

from pcx.contracts.dataset import Array
from pcx.contracts.interpreter import Positions, Run
from pcx.figures import Clouds, View

_MOST_SCENES, _MOST_POINTS = 3, 40_000


def scene_figures(
    run: Run, title: str, objects: Positions, views: Sequence[tuple[View, Array]]
) -> list[Clouds]:
    """Draw whole scenes, stitched together from the values of their blocks.

    Args:
        run: The run.
        title: How the figures' titles begin.
        objects: The positions of the blocks that have values.
        views: Pairs of a view, which gives the style, and its (objects, N) values.

    Returns:
        A figure for each of the first three scenes that have several such blocks. A run without
        scenes gets none.

    Examples:
        >>> pcx.explain.scene_figures(pcx.testing.example_run(), "Height", np.arange(4), [])
        []
    """
    if run.scenes is None:
        return []
    owners, blocks = np.unique(run.scenes.owners[objects], return_counts=True)
    figures = []
    for scene in (run.scenes[owner] for owner in owners[blocks > 1][:_MOST_SCENES]):
        covered = np.zeros(len(scene.points), bool)
        covered[scene.rows[np.intersect1d(objects, scene.blocks) - scene.first_block]] = True
        rows = np.flatnonzero(covered)
        caption = f"{len(rows):,} of its {len(covered):,} points have values."
        if len(rows) > _MOST_POINTS:
            rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_POINTS, replace=False))
            caption += f" {_MOST_POINTS:,} are drawn, and `pcx export` writes them all."
        points = run.scenes.upright(scene.points[rows])
        whole = {"points": (points - points.min(0)).astype(np.float32)[None], "captions": ()}
        stitched = (
            view.model_copy(update=whole | {"values": scene.stitched(values, objects)[rows][None]})
            for view, values in views
        )
        figures.append(
            Clouds(
                title=f"{title}: the scene {scene.id}",
                caption=caption,
                names=(scene.id,),
                views=tuple(stitched),
                layout="together",
            )
        )
    return figures
