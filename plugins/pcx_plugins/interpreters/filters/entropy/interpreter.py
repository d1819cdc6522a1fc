"""The `entropy` interpreter (Zhao et al., Table III, Figs. 3–7)."""

from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

import pcx
from pcx.explain import ExampleRows, chosen_layers
from pcx.figures import Chart, Series, Table
from pcx_plugins.interpreters.filters.entropy import examples
from pcx_plugins.interpreters.filters.entropy.formula import (
    FilterStatistics,
    default_gamma,
    filter_statistics,
)
from pcx_plugins.interpreters.filters.entropy.tally import LayerTally, products

_PAPER_CONSTANT = 0.15
_OBJECTS_THINNED = 10
_SIZE = "rows of "


class Entropy:
    """Internal consistency: how evenly each filter's activation spreads over the points."""

    title = "Entropy of the filters"
    about = (
        "How evenly a filter's response is spread over an object's points. It is high for a "
        "filter that responds everywhere, and low for one that picks out a few points."
    )
    yardstick = (
        "It has no good value by itself. Compare layers, or kernels that were trained alike."
    )
    needs = frozenset({"features"})
    merges = ("rows", "sums", "drawn")

    class Options(pcx.Options):
        layers: tuple[str, ...] = ()
        """The layers to measure. By default all are."""
        gamma: PositiveFloat | None = None
        """The constant that the entropy is multiplied by. By default it is 1/ln n for n points,
        so that an even map has entropy 1."""
        thinning: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.75, 0.5, 0.25)
        """Ten objects are measured again on these shares of their points, to show how the entropy
        depends on the point count. Leave it empty to save that time."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.rows, self.sums = options, run, pcx.Rows(), pcx.Sums()
        self.layers = chosen_layers(run, options.layers)
        self.needs = frozenset(f"layers:{layer}" for layer in self.layers)
        self.drawn = ExampleRows(run, self._example_maps)
        self._measured: dict[str, FilterStatistics] = {}
        """Those of the batch at hand, so that the examples need not compute them again."""

    @property
    def tallies(self) -> dict[str, LayerTally]:
        return {layer: LayerTally(self.sums[layer]) for layer in self.layers}

    def update(self, trace: pcx.Trace) -> None:
        measured = {layer: self._statistics(trace, layer) for layer in self.layers}
        for layer, statistics in measured.items():
            self.sums.add(**{layer: products(statistics)})
            self.rows.add(**{layer: statistics.entropy.mean(1)})  # eq. 13
            self.rows.add(**{f"{_SIZE}{layer}": trace.layers[layer].rows.shape[1:2]})
        self._measured = measured
        self.drawn.update(trace)
        self._measured = {}

    def _statistics(self, trace: pcx.Trace, layer: str) -> FilterStatistics:
        return self._measured.get(layer) or filter_statistics(
            trace.layers[layer].rows, self.options.gamma
        )

    def _example_maps(self, trace: pcx.Trace, shown: NDArray[Any]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for name in self.layers:
            layer, statistics = trace.layers[name], self._statistics(trace, name)
            filters = examples.extreme_filters(name, statistics)
            if name == self.layers[-1]:
                filters |= examples.typical_filters(statistics)
            for title, chosen in filters.items():
                maps = layer.on_points(layer.rows.take_along_dim(chosen[:, None, None], dim=2))
                columns[title] = maps[shown, :, 0]
                columns[f"{examples.CAPTION}{title}"] = np.array(
                    examples.captions(chosen, statistics)
                )[shown]
        return columns

    def result(self) -> pcx.Result:
        metrics = {layer: self.rows[layer].mean(dtype=np.float64) for layer in self.layers}
        filters = {layer: tally.means() for layer, tally in self.tallies.items()}
        dead = sum(int((means["dead"] == 1).sum()) for means in filters.values())
        total = sum(len(means["dead"]) for means in filters.values())
        highest, lowest = (
            max(metrics, key=metrics.__getitem__),
            min(metrics, key=metrics.__getitem__),
        )
        gamma = self.options.gamma or "1/ln n, so 1 means a map that is even over all points"
        thinning = self._thinning()
        distribution = Chart(
            title="Entropy by layer",
            caption=f"Each object's mean over the layer's filters. γ = {gamma}.",
            kind="box",
            series=tuple(
                Series(name=layer, y=self.rows[layer], objects=np.arange(len(self.run.data)))
                for layer in self.layers
            ),
            y_label="entropy",
        )
        return pcx.Result(
            metrics=metrics,
            meanings=dict.fromkeys(self.layers, "mean entropy over filters and objects"),
            findings=(
                f"Entropy is highest in {highest} and lowest in {lowest}. γ = {gamma}.",
                f"Dead filters, which are constant on every object: {dead or 'none'} of {total:,}.",
            ),
            figures=(
                distribution,
                self._layer_table(),
                *examples.example_figures(
                    self.run, self.layers, self.drawn.of(self.run.examples, self.needs)
                ),
                *([self._choice_of_gamma(thinning)] if len(thinning["points"]) > 1 else []),
                self._filter_table(),
            ),
            arrays={f"{layer}.objects": self.rows[layer] for layer in self.layers}
            | {f"{layer}.filters": filters[layer]["entropy"] for layer in self.layers}
            | {f"thinning.{name}": values for name, values in thinning.items()}
            | {"correlations": [tally.correlations() for tally in self.tallies.values()]},
        )

    def _layer_table(self) -> Table:
        dead = [tally.means()["dead"] for tally in self.tallies.values()]
        correlations = np.array([tally.correlations() for tally in self.tallies.values()])
        return Table(
            title="Layers",
            caption="R is Pearson's, between a feature map's entropy and its mean or its standard "
            "deviation, over all objects and filters. A constant map has entropy 0.",
            columns={
                "layer": self.layers,
                "filters": [len(shares) for shares in dead],
                "entropy": [self.rows[layer].mean() for layer in self.layers],
                "spread over objects": [self.rows[layer].std() for layer in self.layers],
                "dead filters": [(shares == 1).sum() for shares in dead],
                "constant maps": [shares.mean() for shares in dead],
                "R(mean, entropy)": correlations[:, 0],
                "R(std, entropy)": correlations[:, 1],
            },
        )

    def _filter_table(self) -> Table:
        columns = pcx.Rows()
        for layer, tally in self.tallies.items():
            means = tally.means()
            columns.add(layer=[layer] * len(means["dead"]), filter=np.arange(len(means["dead"])))
            columns.add(entropy=means["entropy"], spread=tally.entropy_spread())
            columns.add(mean=means["mean"], std=means["deviation"], constant=means["dead"])
        return Table(
            title="Filters",
            caption="Means over objects. Spread is the entropy's standard deviation over objects, "
            "and constant is the share of objects on which the filter is constant.",
            columns=dict(columns),
        )

    def _thinning(self) -> dict[str, NDArray[Any]]:
        """A few objects' mean entropy on fewer points, under the paper's γ and a constant one."""
        objects = self.run.data.sample(_OBJECTS_THINNED, self.run.seed)
        points = self.run.inputs(objects)
        full, fewest = points.shape[1], max(2, self.run.model.fewest_points)
        thinned = {round(share * full) for share in self.options.thinning} - {full}
        counts = sorted(count for count in thinned if count >= fewest)
        order = torch.randperm(full, generator=torch.Generator().manual_seed(self.run.seed))
        plain = [self._mean_entropies(points[:, order[:count]]) for count in counts]
        sizes = [self.rows[f"{_SIZE}{layer}"][0] for layer in self.layers]
        gammas = np.array([default_gamma(size) for size in sizes])
        whole = np.array([self.rows[layer][objects].mean() for layer in self.layers])
        whole = whole / (self.options.gamma or np.where(gammas > 0, gammas, 1))
        unscaled, adaptive = np.transpose([*plain, (whole.mean(), (whole * gammas).mean())])
        return {
            "points": np.array([*counts, full]),
            "adaptive": adaptive,
            "constant": unscaled * (self.options.gamma or _PAPER_CONSTANT),
        }

    def _choice_of_gamma(self, thinning: dict[str, NDArray[Any]]) -> Chart:
        """Fig. 7."""
        counts, constant = thinning["points"], self.options.gamma or _PAPER_CONSTANT
        return Chart(
            title="The choice of γ",
            caption="The mean over layers, on a few objects with points left out at random.",
            kind="line",
            series=(
                Series(name="γ = 1/ln n", x=counts, y=thinning["adaptive"]),
                Series(name=f"γ = {constant}", x=counts, y=thinning["constant"]),
            ),
            x_label="points",
            y_label="entropy",
        )

    def _mean_entropies(self, points: torch.Tensor) -> tuple[float, float]:
        """The mean entropy with γ = 1, and with γ = 1/ln n for each layer's own n rows."""
        rows = pcx.Rows()
        for some in points.split(pcx.clouds_per_pass(points.shape[1], points.device)):
            layers = self.run.signals(some, self.needs).layers
            for layer in self.layers:
                entropy = filter_statistics(own := layers[layer].rows, 1).entropy.mean(1)
                rows.add(unscaled=entropy, adaptive=entropy * default_gamma(own.shape[1]))
        return float(rows["unscaled"].mean()), float(rows["adaptive"].mean())
