"""What the generated data sets share: seeded, disjoint splits of objects made of parts."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

import pcx
from pcx_plugins.datasets.shapes.surfaces import Parts, Sample, sample

_CACHED_POINTS = 1 << 22


class Generated:
    """A subclass gives a builder for each class, and says how an object's points are placed."""

    splits = ("train", "test")
    name: ClassVar[str]
    builders: ClassVar[Mapping[str, Callable[[Generator], Parts]]]
    part_names: ClassVar[tuple[str, ...]]

    class Options(pcx.Options):
        train: int = Field(default=150, gt=0, le=1_000_000)
        """How many training objects each class has."""
        test: int = Field(default=30, gt=0, le=1_000_000)
        """How many test objects each class has."""
        seed: NonNegativeInt = 0
        """The seed from which the objects are made. Another gives other objects."""

    def __init__(self, options: Options, request: pcx.DataRequest) -> None:
        self.options, self.points = options, request.points or 1024

    def load(self, split: str) -> pcx.Dataset:
        names, (labels, numbers) = tuple(self.builders), self.keys(split).T

        @lru_cache(max(1, _CACHED_POINTS // self.points))
        def make(index: int) -> tuple[NDArray[Any], NDArray[Any]]:
            points, present, owners = self.sampled(
                *self.built(split, labels[index], numbers[index])
            )
            positions = np.array(list(map(self.part_names.index, present)), np.uint8)
            return points.astype(np.float32), positions[owners]

        return pcx.Dataset(
            name=self.name,
            clouds=pcx.Computed(len(labels), lambda index: make(index)[0]),
            ids=[f"{names[c]}_{split}_{n:03}" for c, n in zip(labels, numbers, strict=True)],
            labels=labels,
            class_names=names,
            parts=pcx.Computed(len(labels), lambda index: make(index)[1]),
            part_names=self.part_names,
            up="y",
        )

    def keys(self, split: str) -> NDArray[np.int64]:
        """A row for each object: its class, and its number within the class."""
        size = getattr(self.options, split)
        return np.column_stack(np.divmod(np.arange(len(self.builders) * size), size))

    def built(self, split: str, label: int, number: int) -> tuple[Parts, Generator]:
        """Each object has its own random stream, so the splits are disjoint at any size."""
        random = np.random.default_rng((self.options.seed, self.splits.index(split), label, number))
        return [*self.builders.values()][label](random), random

    def sampled(self, parts: Parts, random: Generator) -> Sample:
        return sample(parts, self.points, random)
