"""How close a regressor's numbers are to the true ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.explain import scene_figures
from pcx.figures import Chart, Clouds, Figure, Series, Table, View

_WORST_SHOWN = 12
_MOST_CHARTED_OUTPUTS, _MOST_CHARTED_POINTS = 6, 5000
_MEANINGS = {
    "r2": "share of the targets' variance that is explained: 1 is perfect, 0 is their mean",
    "mae": "mean absolute error, in the output's units",
    "rmse": "root of the mean squared error, in the output's units",
}


def scores(predicted: NDArray[Any], true: NDArray[Any]) -> dict[str, float]:
    """Of one output, over the entries that have a true value."""
    known = np.isfinite(true)
    errors, true = predicted[known] - true[known], true[known]
    if not len(errors):
        return {}
    squared = float(np.mean(errors**2))
    explained = {"r2": 1 - squared / true.var()} if np.ptp(true) else {}
    return explained | {"mae": float(np.abs(errors).mean()), "rmse": squared**0.5}


class Regression:
    """A regressor's predictions, and their R², errors and worst cases where the truth is known."""

    title = "Regression"
    about = (
        "How near the predicted numbers are to the true ones. R² is the share of their variance "
        "that the model explains."
    )
    yardstick = "R² is 1 for a perfect model, and 0 for one that always answers with the mean."
    many_objects = True
    needs = frozenset({"answer"})
    merges = ("rows",)
    task = "regression"

    def __init__(self, options: pcx.Options, run: pcx.Run) -> None:
        self.run, self.rows, self.names = run, pcx.Rows(), run.model.card.outputs
        self.signal = "point_outputs" if run.model.answer == "point_outputs" else "outputs"
        self.needs = frozenset({self.signal})

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(predicted=trace[self.signal])

    def result(self) -> pcx.Result:
        predicted = self.rows["predicted"]
        true = self._truth(predicted.shape)
        by_output = {
            name: found
            for column, name in enumerate(self.names)
            if (found := scores(predicted[..., column].astype(float), true[..., column]))
        }
        metrics, meanings = {}, {}
        for kind, meaning in _MEANINGS.items():
            values = {f"{kind}.{name}": own[kind] for name, own in by_output.items() if kind in own}
            if values:
                metrics[kind] = float(np.mean(list(values.values())))
                meanings[kind] = meaning + "; the mean over the outputs" * (len(values) > 1)
            if len(self.names) > 1:
                metrics |= values
                meanings |= dict.fromkeys(values, "the same for that output")
        is_per_point = predicted.ndim == 3
        maps = self._maps(predicted, true) if is_per_point else {}
        figures = self._point_pictures(maps) if is_per_point else []
        return pcx.Result(
            metrics=metrics,
            meanings=meanings,
            findings=tuple(self._findings(by_output, true)),
            figures=(*figures, *self._charts(predicted, true), *self._objects(predicted, true)),
            maps=maps,
            arrays={"predicted": predicted, **({"true": true} if by_output else {})},
        )

    def _truth(self, shape: tuple[int, ...]) -> NDArray[np.float64]:
        """NaN where it is not known. For each point, it is the field named as the output is."""
        true, source = np.full(shape, np.nan), self.run.source
        if len(shape) == 2:
            return true if self.run.data.targets is None else self.run.data.targets
        for row in range(len(source) if set(self.names) & set(source.fields) else 0):
            fields = source.field_table.at(row)
            for column, name in enumerate(self.names):
                if name in fields:
                    true[row, :, column] = np.ravel(fields[name])
        return true

    def _findings(self, by_output: dict[str, dict[str, float]], true: NDArray[Any]) -> list[str]:
        if not by_output:
            remedy = "--targets FILE.csv" if true.ndim == 2 else "fields named as the outputs are"
            return [f"The data has no true values, so nothing is scored. Give them as {remedy}."]
        findings = [
            f"{name} is off by {own['mae']:.3g} on average"
            + (f", and R² is {own['r2']:.2f}." if "r2" in own else ".")
            for name, own in by_output.items()
        ]
        if missing := int((~np.isfinite(true).reshape(len(true), -1).any(1)).sum()):
            findings.append(
                f"{missing:,} of the {len(true):,} objects have no target, and are left out."
            )
        return findings

    def _charts(self, predicted: NDArray[Any], true: NDArray[Any]) -> list[Figure]:
        charts: list[Figure] = []
        owners = np.arange(len(true)).repeat(true[0, ..., 0].size)
        for column, name in enumerate(self.names[:_MOST_CHARTED_OUTPUTS]):
            found, wanted = predicted[..., column].ravel(), true[..., column].ravel()
            is_scored = bool(np.isfinite(wanted).any())
            rows = np.flatnonzero(np.isfinite(wanted) | (not is_scored))
            if true.ndim == 3:
                rows = np.random.default_rng(0).permutation(rows)[:_MOST_CHARTED_POINTS]
            found, wanted, objects = found[rows], wanted[rows], owners[rows]
            if is_scored:
                diagonal = np.linspace(wanted.min(), wanted.max(), 100)
                charts.append(
                    Chart(
                        title=f"Predicted against true {name}",
                        caption="A perfect model's points would lie on the grey diagonal.",
                        kind="scatter",
                        series=(
                            Series(name="perfect", x=diagonal, y=diagonal, muted=True),
                            Series(name=name, x=wanted, y=found, objects=objects),
                        ),
                        x_label=f"true {name}",
                        y_label=f"predicted {name}",
                    )
                )
            values = found - wanted if is_scored else found
            charts.append(
                Chart(
                    title=f"Errors in {name}" if is_scored else f"Predicted {name}",
                    kind="histogram",
                    series=(Series(name=name, y=values, objects=objects),),
                    x_label="predicted − true" if is_scored else name,
                    y_label="objects" if true.ndim == 2 else "points",
                )
            )
        return charts

    def _objects(self, predicted: NDArray[Any], true: NDArray[Any]) -> list[Figure]:
        """Those with a target, the worst first. Several outputs count by their own deviations."""
        wanted = np.ma.masked_invalid(true)
        deviations = wanted.reshape(-1, len(self.names)).std(0).filled(1)
        scale = np.where(deviations > 0, deviations, 1) if len(self.names) > 1 else 1
        errors = (np.abs(predicted - wanted) / scale).reshape(len(true), -1).mean(1).filled(np.nan)
        is_scored = bool(np.isfinite(errors).any())
        order = np.argsort(-errors, kind="stable")[: np.isfinite(errors).sum() or None]
        columns: dict[str, Any] = {"object": np.array(self.run.data.ids)[order]}
        for column, name in enumerate(self.names if true.ndim == 2 else ()):
            columns[f"predicted {name}"] = predicted[order, column]
            columns |= {f"true {name}": true[order, column]} if is_scored else {}
        if not is_scored:
            return [Table(title="Objects", columns=columns, objects=order)]
        heading = "error" if len(self.names) == 1 else "error, in deviations"
        columns[heading] = errors[order]
        table = Table(title="Objects", columns=columns, objects=order, worst_first=heading)
        if true.ndim == 3:
            return [table]
        shown = self.run.examples if self.run.selection.is_named else order[:_WORST_SHOWN]
        captions = tuple(
            ", ".join(
                f"{name} {found:.3g}, truly {own:.3g}"
                for name, found, own in zip(self.names[:3], predicted[row], true[row], strict=False)
            )
            for row in shown
        )
        view = View(name="Input", points=self.run.points(shown), captions=captions)
        title = "The chosen objects" if self.run.selection.is_named else "The worst objects"
        return [Clouds(title=title, objects=shown, views=(view,)), table]

    def _maps(self, predicted: NDArray[Any], true: NDArray[Any]) -> dict[str, pcx.PointMap]:
        values = {f"point_{name}": predicted[..., n] for n, name in enumerate(self.names)}
        for column, name in enumerate(self.names):
            if np.isfinite(true[..., column]).any():
                values[f"point_error_in_{name}"] = (predicted - true)[..., column].astype(
                    np.float32
                )
        objects = np.arange(len(predicted))
        return {name: pcx.PointMap(values=own, objects=objects) for name, own in values.items()}

    def _point_pictures(self, maps: dict[str, pcx.PointMap]) -> list[Figure]:
        shown, views = self.run.examples, []
        for key, own in list(maps.items())[:_MOST_CHARTED_OUTPUTS]:
            name = key.removeprefix("point_").replace("error_in_", "error in ")
            scale: Any = "diverging" if key.startswith("point_error_in_") else "sequential"
            points, values = self.run.points(shown), own.values[shown]
            view = View(name=name, points=points, values=values, quantity=name, scale=scale)
            views.append((view, own.values))
        return [
            *scene_figures(self.run, "Predictions", np.arange(len(self.run.data)), views),
            Clouds(title="Predictions", objects=shown, views=tuple(view for view, _ in views)),
        ]
