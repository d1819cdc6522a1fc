"""Per-object values, averaged within each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx.figures import Series


@dataclass(frozen=True)
class ByClass:
    """Covers the classes that occur in `labels`, in order."""

    labels: NDArray[np.int64]
    run: pcx.Run

    @property
    def names(self) -> NDArray[np.str_]:
        return class_names(self.run)[np.unique(self.labels)]

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.unique(self.labels, return_counts=True)[1]

    def mean(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(self.labels, values)[np.unique(self.labels)] / self.sizes

    def bars(self, name: str, values: NDArray[Any]) -> Series:
        """The means, highest first."""
        order = np.argsort(-self.mean(values), kind="stable")
        return Series(name=name, x=self.names[order], y=self.mean(values)[order])


def probabilities(run: pcx.Run, scores: Tensor) -> Tensor:
    """Of the classes along the last axis, as the model means its scores."""
    return scores.sigmoid() if run.model.card.multilabel else scores.softmax(-1)


def class_names(run: pcx.Run) -> NDArray[np.str_]:
    """The model's classes, as an array that labels can index."""
    return np.array(run.data.class_names or ())
