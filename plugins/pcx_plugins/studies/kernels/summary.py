"""Turns a figure of single runs into one for each kernel, with its interval over the seeds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import Result, Results
from pcx.figures import Figure, Series
from pcx_plugins.interpreters.shared.significance import CONFIDENCE, margin
from pcx_plugins.studies.kernels.runs import Outcome

Reading = Callable[[Results], Any]
"""Takes a number or an array from one run."""


def metric(interpreter: str, name: str) -> Reading:
    return lambda run: run[interpreter].metrics[name]


def array(interpreter: str, name: str) -> Reading:
    return lambda run: run[interpreter].arrays[name]


@dataclass(frozen=True)
class Summary:
    outcomes: Mapping[str, Outcome]

    @property
    def kernels(self) -> list[str]:
        return list(self.outcomes)

    @property
    def any_run(self) -> Results:
        return next(iter(self.outcomes.values())).runs[0]

    @property
    def seeds(self) -> int:
        return len(next(iter(self.outcomes.values())).runs)

    @property
    def legend(self) -> str:
        if self.seeds == 1:
            return "One seed, so there are no intervals."
        return f"Means over {self.seeds} seeds, with {CONFIDENCE:.0%} intervals."

    def over_seeds(self, read: Reading) -> dict[str, NDArray[np.float64]]:
        """For each kernel, the readings with the seeds on the first axis."""
        return {
            kernel: np.array([read(run) for run in outcome.runs], np.float64)
            for kernel, outcome in self.outcomes.items()
        }

    def result(self, figures: Iterable[Figure], **named: tuple[Reading, str]) -> Result:
        """With the metric NAME.KERNEL for each named reading and its meaning."""
        metrics, meanings = {}, {}
        for name, (read, meaning) in named.items():
            for kernel, values in self.over_seeds(read).items():
                metrics[f"{name}.{kernel}"], meanings[f"{name}.{kernel}"] = values.mean(), meaning
        return Result(metrics=metrics, meanings=meanings, figures=tuple(figures))

    def column(self, read: Reading, *, percent: bool = False) -> list[str]:
        """Each kernel's "mean ± margin"."""
        scale, digits = (100, 1) if percent else (1, 3)
        return [
            f"{scale * values.mean():.{digits}f}"
            + (f" ± {scale * margin(values):.{digits}f}" if self.seeds > 1 else "")
            for values in self.over_seeds(read).values()
        ]

    def mean_column(self, read: Reading) -> list[str]:
        """The same in percent, for the mean of a reading with a value for each object."""
        return self.column(lambda run: read(run).mean(), percent=True)

    def by_kernel(self, name: str, read: Reading) -> Series:
        """One series, with the kernels along x."""
        return self._series(name, self.kernels, np.array([*self.over_seeds(read).values()]).T)

    def per_kernel(self, x: Any, read: Reading) -> tuple[Series, ...]:
        """One series for each kernel."""
        return tuple(self._series(kernel, x, v) for kernel, v in self.over_seeds(read).items())

    def _series(self, name: str, x: Any, values: NDArray[np.float64]) -> Series:
        error = margin(values) if self.seeds > 1 else None
        return Series(name=name, x=x, y=values.mean(0), error=error)
