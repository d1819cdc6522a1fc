"""Tests Zhao et al.'s proposal that entropy tells which filters to keep."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

import pcx
from pcx.explain import chosen_layers, pass_size
from pcx.figures import Chart, Series
from pcx_plugins.interpreters.filters.entropy.formula import filter_statistics
from pcx_plugins.interpreters.shared.significance import clearly_below, sample_statement

Ranks = Mapping[str, Tensor]
"""A number for each filter of each layer. The lowest are removed first."""
ByOrder = Mapping[str, NDArray[Any]]

_ORDERS = {
    "low_entropy": "the lowest entropy first",
    "high_entropy": "the highest entropy first",
    "weight": "the smallest weights first",
    "random": "filters at random",
}


def lowest_ranked(ranks: Tensor, share: float) -> Tensor:
    """True for that share of the filters that ranks lowest. One filter always stays."""
    removed = min(round(share * len(ranks)), len(ranks) - 1)
    return ranks.argsort(stable=True).argsort() < removed


def weight_sizes(model: pcx.Model, layer: str) -> Tensor:
    """The L1 norm of each filter's weights (Li et al. 2017)."""
    weights = model.layer_module(layer).parameters()
    banks = [bank for bank in weights if bank.ndim >= 2 and len(bank) == model.layers[layer]]
    if not banks:
        raise pcx.PcxError(
            f"The layer {layer} has no weights with a row for each filter. Leave it out of "
            "pruning.layers."
        )
    return banks[-1].detach().abs().flatten(1).sum(1)


class Pruning:
    """Accuracy as filters are removed by entropy, by the size of their weights, and at random."""

    title = "Pruning filters"
    about = "Filters are switched off in several orders, and the accuracy is measured."
    yardstick = (
        "An order finds the filters that can be spared only if it keeps more accuracy than the "
        "random one."
    )
    many_objects = True
    needs = frozenset({"scores", "layers", "labels"})

    class Options(pcx.Options):
        layers: tuple[str, ...] = ()
        """The layers that lose filters. By default all do."""
        shares: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
            default=(0.05, 0.1, 0.25, 0.5), min_length=1
        )
        """The shares of the filters to remove, from all the layers at once."""
        layer_share: Annotated[float, Field(gt=0, lt=1)] = 0.5
        """The share of the filters to remove from one layer at a time."""
        objects: PositiveInt = 200
        """How many objects are sampled to measure on."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.run, self.shares = run, sorted(set(options.shares))
        self.layer_share = options.layer_share
        self.objects, self.rows = run.data.sample(options.objects, run.seed), pcx.Rows()
        self.sizes = {
            name: weight_sizes(run.model, name) for name in chosen_layers(run, options.layers)
        }

    def update(self, trace: pcx.Trace) -> None:
        if chosen := trace.batch.rows_of(self.objects).tolist():
            self.rows.add(predicted=trace.scores.argmax(1)[chosen])
            for layer in self.sizes:
                statistics = filter_statistics(rows := trace.layers[layer].rows)
                # A max pool passes on far more than a filter's mean over the points.
                is_pooled = layer in (self.run.model.pooled_layers or ())
                passed_on = rows.amax(1) if is_pooled else statistics.mean
                self.rows.add(**{f"entropy.{layer}": statistics.entropy[chosen]})
                self.rows.add(**{f"mean.{layer}": passed_on[chosen]})

    def result(self) -> pcx.Result:
        entropy = {name: torch.tensor(self.rows[f"entropy.{name}"]).mean(0) for name in self.sizes}
        generator = torch.Generator().manual_seed(self.run.seed)
        rankings: dict[str, Callable[[], Ranks]] = {
            "low_entropy": lambda: entropy,
            "high_entropy": lambda: {layer: -values for layer, values in entropy.items()},
            "weight": lambda: self.sizes,
            # A new draw for each batch, so that no one lucky draw decides.
            "random": lambda: {
                layer: torch.rand(len(sizes), generator=generator)
                for layer, sizes in self.sizes.items()
            },
        }
        labels, steps = np.asarray(self.run.data.labels)[self.objects], len(self.shares)
        correct = {
            order: self._predicted(order, ranks) == labels[:, None]
            for order, ranks in rankings.items()
        }
        together = {order: hits[:, :steps] for order, hits in correct.items()}
        alone = {order: hits[:, steps:] for order, hits in correct.items()}
        whole = np.mean(self.rows["predicted"] == labels)
        curves = {order: np.append(whole, hits.mean(0)) for order, hits in together.items()}
        measures = {"accuracy": (whole, "with all filters")}
        for order, text in _ORDERS.items():
            meaning = f"mean over the shares, removing {text} in all layers"
            measures[f"accuracy.{order}"] = (together[order].mean(), meaning)
        for order, text in _ORDERS.items():
            meaning = f"mean over the layers, removing {text} in that layer alone"
            measures[f"one_layer.{order}"] = (alone[order].mean(), meaning)
        return pcx.Result(
            metrics={name: value for name, (value, _) in measures.items()},
            meanings={name: meaning for name, (_, meaning) in measures.items()},
            findings=self._findings(together, alone),
            figures=self._charts(curves, alone, whole),
            arrays={"objects": self.objects, "shares": [0, *self.shares], **curves}
            | {"layers": list(self.sizes)}
            | {f"one_layer.{order}": hits.mean(0) for order, hits in alone.items()}
            | {f"entropy.{layer}": values for layer, values in entropy.items()},
        )

    def _predicted(self, order: str, ranks: Callable[[], Ranks]) -> NDArray[np.int64]:
        """A row for each object. The columns are the shares, and then the layers one by one."""
        run, rows, total = self.run, pcx.Rows(), len(self.objects)
        means = {
            layer: torch.tensor(self.rows[f"mean.{layer}"]).mean(0).to(run.device)
            for layer in self.sizes
        }
        trials = [dict.fromkeys(self.sizes, share) for share in self.shares]
        trials += [{layer: self.layer_share} for layer in self.sizes]
        size = min(pass_size(run.inputs([0])), 8)
        for start in range(0, total, size):
            inputs, drawn, classes = run.inputs(self.objects[start : start + size]), ranks(), []
            for trial in trials:
                held = {
                    name: pcx.HeldFilters(
                        lowest_ranked(drawn[name], share).to(run.device), means[name]
                    )
                    for name, share in trial.items()
                }
                with run.model.pruned(held):
                    classes.append(run.signals(inputs, {"scores"}).scores.argmax(1))
            rows.add(classes=torch.stack(classes, dim=1))
            run.progress(f"Pruning {_ORDERS[order]}", min(start + size, total), total)
        return rows["classes"]

    def _charts(self, curves: ByOrder, alone: ByOrder, whole: float) -> tuple[Chart, Chart]:
        def series(x: Any, heights: ByOrder) -> tuple[Series, ...]:
            return tuple(
                Series(name=_ORDERS[order], x=x, y=y, muted=order == "random")
                for order, y in heights.items()
            )

        method = "A removed filter gives the mean of what it passed on. Nothing is retrained."
        return (
            Chart(
                title="Accuracy as all layers lose filters",
                caption=f"Every chosen layer loses the same share of its filters. {method}",
                kind="line",
                series=series([0, *self.shares], curves),
                x_label="share of filters removed",
                y_label="accuracy",
            ),
            Chart(
                title=f"Accuracy when one layer loses {self.layer_share:.0%} of its filters",
                caption=method,
                kind="bar",
                series=series(list(self.sizes), {o: hits.mean(0) for o, hits in alone.items()}),
                y_label="accuracy",
                levels={"with all filters": whole},
            ),
        )

    def _findings(self, together: ByOrder, alone: ByOrder) -> tuple[str, ...]:
        kept = {order: hits.mean(1) for order, hits in together.items()}
        best, second, *_ = sorted(kept, key=lambda order: -kept[order].mean())
        lead = (
            "clearly more than"
            if clearly_below(kept[second], kept[best])
            else "but not measurably more than"
        )
        sample = sample_statement(self.run, len(self.objects), "pruning.objects")
        return (
            f"Removing {_ORDERS[best]} keeps the most accuracy, {lead} {_ORDERS[second]}.",
            f"Keeping the filters of high entropy (Zhao et al.) is {_against_random(together)} a "
            f"random choice in all layers at once, and {_against_random(alone)} it in one layer "
            "at a time.",
            f"It is measured on {sample}.",
        )


def _against_random(correct: ByOrder) -> str:
    entropy, random = correct["low_entropy"].mean(1), correct["random"].mean(1)
    if clearly_below(random, entropy):
        return "better than"
    return "worse than" if clearly_below(entropy, random) else "no better than"
