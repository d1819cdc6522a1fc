"""Turns the measurements into a ranking, plain verdicts and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Chart, Figure, Series, Table
from pcx_plugins.interpreters.evaluation.faithfulness.curves import areas
from pcx_plugins.interpreters.shared.significance import clearly_below

BASELINES = ("random", "radius")
MODEL_BLIND = 0.5
"""A map whose rank correlation is at least this with random weights says little of the model."""
UNSTABLE = 0.5

_MEANINGS = {
    "deletion_auc": "area as points leave; low is good",
    "insertion_auc": "area as points arrive; high is good",
    "patch_deletion_auc": "area as whole patches leave; low is good",
    "localization": "share of a map's highest points that lie in the true part; high is good",
    "randomization": "ρ with random weights; 0 is good",
    "stability": "ρ under jitter; 1 is good",
}


@dataclass(frozen=True)
class Evidence:
    objects: NDArray[np.int64]
    deletion: Mapping[str, NDArray[Any]]
    """(objects, steps + 1) for each method and baseline."""
    insertion: Mapping[str, NDArray[Any]]
    patch_deletion: Mapping[str, NDArray[Any]]
    localization: Mapping[str, float]
    randomization: Mapping[str, float]
    stability: Mapping[str, float]
    quantity: str
    """What the curves show."""
    origin: str
    """What `radius` is the distance from."""

    def result(self, remarks: Sequence[str]) -> pcx.Result:
        ranked = sorted(self.deletion, key=lambda name: areas(self.deletion[name]).mean())
        measures = {
            "deletion_auc": {name: areas(self.deletion[name]).mean() for name in ranked},
            "insertion_auc": {name: areas(self.insertion[name]).mean() for name in ranked},
            "patch_deletion_auc": {n: areas(self.patch_deletion[n]).mean() for n in ranked},
            "localization": self.localization,
            "randomization": self.randomization,
            "stability": self.stability,
        }
        pairs = [(kind, name) for kind in measures for name in ranked if name in measures[kind]]
        curves = {"deletion": self.deletion, "insertion": self.insertion}
        curves["patch_deletion"] = self.patch_deletion
        return pcx.Result(
            metrics={f"{kind}.{name}": measures[kind][name] for kind, name in pairs},
            meanings={f"{kind}.{name}": _MEANINGS[kind] for kind, name in pairs},
            findings=(*self._findings(ranked), *remarks),
            figures=tuple(self._figures(ranked, measures)),
            arrays={"objects": self.objects}
            | {f"{kind}.{name}": curves[kind][name] for kind in curves for name in ranked},
        )

    @cached_property
    def _costs(self) -> dict[str, dict[str, NDArray[Any]]]:
        """For each test and method, a number for each object that is low if the method is good."""
        return {
            "deletion": {name: areas(own) for name, own in self.deletion.items()},
            "deletion by patches": {name: areas(own) for name, own in self.patch_deletion.items()},
            "insertion": {name: -areas(own) for name, own in self.insertion.items()},
        }

    def _verdict(self, name: str, test: str = "deletion") -> str:
        costs = self._costs[test]
        own = costs[name]
        if name in BASELINES:
            return "baseline"
        if len(own) < 2:
            return "one object cannot tell"
        level = [base for base in BASELINES if not clearly_below(own, costs[base])]
        if not level:
            return "better than both baselines"
        ahead = all(own.mean() < costs[base].mean() for base in level)
        return f"no better than {' or '.join(level)}" + (
            " (its lead is within the noise)" if ahead else ""
        )

    def _findings(self, ranked: Sequence[str]) -> list[str]:
        methods = [name for name in ranked if name not in BASELINES]
        if not methods:
            return [
                "There are only the baselines: no other interpreter of this run gives a value for "
                "each point. Add some, such as gradcam and lime."
            ]
        best, *baselines = (areas(self.deletion[name]).mean() for name in (methods[0], *BASELINES))
        findings = [
            f"{methods[0]} has the lowest deletion area of the explanations: {best:.3f}, against "
            f"{baselines[0]:.3f} for random and {baselines[1]:.3f} for radius, the plain distance "
            f"from the {self.origin}."
        ]
        groups: dict[str, list[str]] = {}
        for test in self._costs:
            for name in methods:
                groups.setdefault(f"In {test}, {self._verdict(name, test)}", []).append(name)
        if self.localization:
            first = max(methods, key=self.localization.__getitem__)
            findings.append(
                f"{first} finds the true part best: {self.localization[first]:.0%} of its highest "
                f"points lie in it, against {self.localization['random']:.0%} by chance."
            )
        groups["Much the same with random weights, so it shows the shape more than the model"] = [
            name for name in methods if self.randomization.get(name, 0) >= MODEL_BLIND
        ]
        groups["Unstable under jitter"] = [
            name for name in methods if self.stability.get(name, 1) < UNSTABLE
        ]
        return findings + [
            f"{text}: {', '.join(names)}." for text, names in groups.items() if names
        ]

    def _figures(
        self, ranked: Sequence[str], measures: Mapping[str, Mapping[str, float]]
    ) -> list[Figure]:
        table = Table(
            title="Explanations, best first",
            caption="A method beats a baseline if its area is better in a paired t-test "
            "over the objects, at 95% confidence. The verdict is on deletion.",
            columns={
                "method": ranked,
                "deletion area": list(measures["deletion_auc"].values()),
                "insertion area": list(measures["insertion_auc"].values()),
                "area by patches": list(measures["patch_deletion_auc"].values()),
                **(
                    {"localization": [self.localization[n] for n in ranked]}
                    if self.localization
                    else {}
                ),
                "verdict": [self._verdict(name) for name in ranked],
                "in insertion": [self._verdict(name, "insertion") for name in ranked],
            },
        )
        figures: list[Figure] = [
            table,
            _chart(
                "Deletion",
                self.quantity,
                "removed",
                "falls early",
                {n: self.deletion[n] for n in ranked},
            ),
            _chart(
                "Insertion",
                self.quantity,
                "present",
                "rises early",
                {n: self.insertion[n] for n in ranked},
            ),
        ]
        if checked := [name for name in ranked if name in self.stability]:
            series = {"with random weights": self.randomization, "under jitter": self.stability}
            chart = Chart(
                title="How much each map stays the same",
                caption="A good map changes with the weights, and stays under jitter.",
                kind="bar",
                series=tuple(
                    Series(name=text, x=checked, y=[values[name] for name in checked])
                    for text, values in series.items()
                ),
                y_label="rank correlation",
            )
            figures.append(chart)
        return figures


def _chart(
    title: str, quantity: str, state: str, good: str, curves: Mapping[str, NDArray[Any]]
) -> Chart:
    return Chart(
        title=title,
        caption=f"Points go in each method's order, highest first. A faithful curve {good}.",
        kind="line",
        series=tuple(
            Series(
                name=name,
                x=np.linspace(0, 1, values.shape[1]),
                y=values.mean(0),
                muted=name in BASELINES,
            )
            for name, values in curves.items()
        ),
        x_label=f"share of points {state}",
        y_label=quantity,
    )
