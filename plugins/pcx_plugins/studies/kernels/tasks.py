"""What a comparison measures for each task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import Results

ObjectScores = Callable[[Results], NDArray[Any]]
"""One for each test object, from one run. Higher is better."""


@dataclass(frozen=True)
class Judging:
    interpreters: tuple[str, ...]
    scores: Mapping[str, ObjectScores]
    built_in_data: str


def _correct(interpreter: str) -> ObjectScores:
    return lambda run: np.asarray(run[interpreter].arrays["predicted"] == run.objects.labels)


def _known(interpreter: str, name: str) -> ObjectScores:
    return lambda run: np.ma.masked_invalid(run[interpreter].arrays[name]).compressed()


def _explained(run: Results) -> NDArray[Any]:
    """Each object's part in R², which is their mean."""
    arrays = run["regression"].arrays
    true = np.ma.masked_invalid(arrays["true"])
    return np.asarray((1 - (arrays["predicted"] - true) ** 2 / true.var(0)).mean(1).filled(0))


JUDGING = {
    "classification": Judging(
        ("accuracy", "eca", "entropy"),
        {
            "accuracy": _correct("accuracy"),
            "external accuracy": _correct("eca"),
            "ECA": _known("eca", "eca"),
        },
        "shapes",
    ),
    "segmentation": Judging(
        ("segmentation", "entropy"),
        {
            "accuracy": _known("segmentation", "accuracy"),
            "instance mIoU": _known("segmentation", "instance_iou"),
        },
        "cars",
    ),
    "regression": Judging(("regression", "entropy"), {"R²": _explained}, "cars"),
}


def judging(task: str | None, targets: Any = None) -> Judging:
    return JUDGING[task or ("classification" if targets is None else "regression")]
