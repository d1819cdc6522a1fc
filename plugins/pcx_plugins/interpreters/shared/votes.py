"""The class that each point votes for (Zhao et al., eqs. 9 and 11)."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

import pcx
from pcx.figures import View

NO_VOTE = -1
EXTERNAL = "the external branch"
"""What gives the points' scores. Its answer may differ from the model's."""


def class_scores(point_scores: Tensor) -> Tensor:
    """Eq. 9: a class's score is the mean of its map."""
    return point_scores.mean(1)


def point_classes(point_scores: Tensor) -> Tensor:
    """Eq. 11, which writes max and means argmax. A point that favours no class has `NO_VOTE`."""
    best, classes = point_scores.max(2)
    return classes.masked_fill(best == point_scores.amin(2), NO_VOTE)


def classes_view(run: pcx.Run, points: Tensor, classes: Any, captions: Iterable[str] = ()) -> View:
    names = (*(run.data.class_names or ()), "no vote")
    return View(
        name="Each point's class",
        points=points,
        values=classes % len(names),
        quantity="class",
        scale="categorical",
        categories=names,
        muted=names[-1:],
        captions=tuple(captions),
    )
