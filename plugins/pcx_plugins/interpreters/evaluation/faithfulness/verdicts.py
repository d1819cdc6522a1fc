"""Turns the measurements into a ranking, plain verdicts and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
    "randomization": "ρ with random weights; 0 is good",
    "stability": "ρ under jitter; 1 is good",
}


@dataclass(frozen=True)
class Evidence:
    objects: NDArray[np.int64]
    deletion: Mapping[str, NDArray[Any]]
    """(objects, steps + 1) for each method and baseline."""
    insertion: Mapping[str, NDArray[Any]]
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
            "randomization": self.randomization,
            "stability": self.stability,
        }
        pairs = [(kind, name) for kind in measures for name in ranked if name in measures[kind]]
        curves = {"deletion": self.deletion, "insertion": self.insertion}
        return pcx.Result(
            metrics={f"{kind}.{name}": measures[kind][name] for kind, name in pairs},
            meanings={f"{kind}.{name}": _MEANINGS[kind] for kind, name in pairs},
            findings=(*self._findings(ranked), *remarks),
            figures=tuple(self._figures(ranked, measures)),
            arrays={"objects": self.objects}
            | {f"{kind}.{name}": curves[kind][name] for kind in curves for name in ranked},
        )

    def _verdict(self, name: str) -> str:
        own = areas(self.deletion[name])
        if name in BASELINES:
            return "baseline"
        if len(own) < 2:
            return "one object cannot tell"
        level = [base for base in BASELINES if not clearly_below(own, areas(self.deletion[base]))]
        if not level:
            return "better than both baselines"
        ahead = all(own.mean() < areas(self.deletion[base]).mean() for base in level)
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
        for name in methods:
            groups.setdefault(self._verdict(name).capitalize(), []).append(name)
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
            caption="A method beats a baseline if its deletion area is lower in a paired t-test "
            "over the objects, at 95% confidence.",
            columns={
                "method": ranked,
                "deletion area": list(measures["deletion_auc"].values()),
                "insertion area": list(measures["insertion_auc"].values()),
                "verdict": [self._verdict(name) for name in ranked],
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
