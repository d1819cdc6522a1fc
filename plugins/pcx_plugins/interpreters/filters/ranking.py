"""The few features that matter, among many."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import pcx
from pcx.explain import LayerOptions, one_layer
from pcx.figures import Chart, Clouds, Figure, Series, Table
from pcx_plugins.interpreters.shared.codes import require_several, variable_name
from pcx_plugins.interpreters.shared.feature_maps import Feature, feature_views
from pcx_plugins.interpreters.shared.importance import (
    SAMPLE,
    Ablation,
    is_decoded,
    layer_importance,
)

_MOST = 0.9
_DRAWN = 5
_BARS = 30
_CURVE_POINTS = 20
_MEANINGS = {
    "features": "features in the layer",
    "leading": "the fewest features that hold 90% of the summed importance",
    "needed": "the first this many latent variables give 90% of what all give over the mean code",
    "constant": "features whose maximum is the same on every object",
}


class Ranking:
    """Orders a layer's features, or the latent variables, by how much the model relies on them."""

    title = "Ranking of the features"
    about = "How much the model's output changes when one feature is held at its mean."
    yardstick = (
        "If a few features hold most of the importance, the layer is wider than it needs to be."
    )
    many_objects = True
    needs = frozenset({"features"})
    merges = ("rows",)

    class Options(LayerOptions):
        objects: int = Field(default=SAMPLE, ge=2)
        """How many objects are sampled to measure the importance on."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        require_several(run, "The ranking")
        self.run, self.rows, self.layer = run, pcx.Rows(), one_layer(run, options)
        self.objects = min(options.objects, len(run.data))

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(maxima=trace.features[self.layer].amax(1))

    def result(self) -> pcx.Result:
        importance = layer_importance(self.run, self.layer, self.objects)
        order, maxima = importance.order, self.rows["maxima"]
        features = [Feature(self.layer, channel) for channel in order.tolist()]
        decodes, values = is_decoded(self.run, self.layer), importance.values[order]
        names = [variable_name(f.channel) if decodes else str(f) for f in features]
        summed = np.cumsum([0, *values.clip(min=0)])
        metrics: dict[str, float] = {
            "features": len(order),
            "leading": int(np.searchsorted(summed, _MOST * summed[-1])),
            "constant": int((np.ptp(maxima, axis=0) < 1e-6).sum()),
        }
        findings = [
            f"Of the {len(order):,} features of {self.layer}, these matter most: "
            f"{pcx.listing(names[:_DRAWN])}.",
            f"A feature's importance is the {importance.measure}, on {self.objects} objects.",
        ]
        figures: list[Figure] = [
            Chart(
                title="The most important features",
                kind="bar",
                series=(Series(name="importance", x=names[:_BARS], y=values[:_BARS]),),
                caption=f"The {importance.measure}.",
                y_label="importance",
            )
        ]
        if decodes:
            metrics["needed"], curve = self._keeping_the_first(order)
            figures.append(curve)
            findings.append(
                f"The first {metrics['needed']} give {_MOST:.0%} of the fall in Chamfer from the "
                "mean code to the whole code, once the others are predicted from them."
            )
        views = feature_views(self.run, self.run.examples, features[:_DRAWN], names[:_DRAWN])
        columns = {"rank": np.arange(1, len(order) + 1), "feature": names, "importance": values}
        spread = {"mean maximum": maxima.mean(0)[order], "deviation": maxima.std(0)[order]}
        figures += [
            Clouds(title="The leading features", objects=self.run.examples, views=tuple(views)),
            Table(title="Features", columns=columns | spread),
        ]
        return pcx.Result(
            metrics=metrics,
            meanings={name: _MEANINGS[name] for name in metrics},
            findings=tuple(findings),
            figures=tuple(figures),
            arrays={"importance": importance.values, "order": order},
        )

    def _keeping_the_first(self, order: NDArray[np.int64]) -> tuple[int, Chart]:
        """Variables that repeat each other all rank low alone, and this curve shows it."""
        ablation = Ablation(self.run, self.objects)
        steps = np.geomspace(1, len(order), _CURVE_POINTS).round()
        kept = np.union1d(np.arange(min(len(order), _CURVE_POINTS)), steps).astype(int)
        held = [ablation.loss(order[count:].tolist()) for count in kept]
        losses = np.array([ablation.predicted_loss(order[:count].tolist()) for count in kept])
        enough = losses[-1] + (1 - _MOST) * max(held[0] - losses[-1], 0)
        chart = Chart(
            title="Reconstruction from the first variables alone",
            caption="A wide gap between the curves means that the other variables mostly repeat "
            "the first ones.",
            kind="line",
            series=(
                Series(name="the others predicted from them", x=kept, y=losses),
                Series(name="the others held at their mean", x=kept, y=held),
            ),
            x_label="latent variables kept",
            y_label="Chamfer distance",
            levels={f"{_MOST:.0%} of the fall": enough},
        )
        return int(kept[np.argmax(losses <= enough)]), chart
