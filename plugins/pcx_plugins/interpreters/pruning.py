"""Tests Zhao et al.'s proposal that entropy tells which filters to keep."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

import pcx
from pcx.figures import Chart, Series
from pcx_plugins.interpreters.attribution.explanation import sample_statement
from pcx_plugins.interpreters.attribution.passes import pass_size
from pcx_plugins.interpreters.attribution.significance import clearly_below
from pcx_plugins.interpreters.entropy.formula import filter_statistics
from pcx_plugins.interpreters.layers import chosen_layers

Ranks = Mapping[str, Tensor]
"""A number for each filter of each layer. The lowest are removed first."""

_ORDERS = {
    "low_entropy": "the lowest entropy first",
    "high_entropy": "the highest entropy first",
    "weight": "the smallest weights first",
    "random": "filters at random",
}


def filter_mask(ranks: Tensor, share: float) -> Tensor:
    """0 for that share of the filters that ranks lowest, and 1 for the rest. One always stays."""
    removed = min(round(share * len(ranks)), len(ranks) - 1)
    return (ranks.argsort(stable=True).argsort() >= removed).float()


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

    needs = frozenset({"scores", "features", "labels"})

    class Options(pcx.Options):
        layers: tuple[str, ...] = ()
        """The layers that lose filters; by default all."""
        shares: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
            default=(0.05, 0.1, 0.25, 0.5), min_length=1
        )
        """Of each layer's filters, to remove."""
        objects: PositiveInt = 200
        """How many objects to measure on: a seeded sample across classes."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.run, self.shares = run, sorted(set(options.shares))
        self.objects, self.rows = run.data.sample(options.objects, run.seed), pcx.Rows()
        self.sizes = {
            name: weight_sizes(run.model, name) for name in chosen_layers(run, options.layers)
        }

    def update(self, trace: pcx.Trace) -> None:
        if chosen := trace.batch.rows_of(self.objects).tolist():
            self.rows.add(predicted=trace.scores.argmax(1)[chosen])
            for layer in self.sizes:
                entropy = filter_statistics(trace.features[layer]).entropy
                self.rows.add(**{f"entropy.{layer}": entropy[chosen]})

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
        labels = np.asarray(self.run.data.labels)[self.objects]
        correct = {
            order: self._predicted(order, ranks) == labels[:, None]
            for order, ranks in rankings.items()
        }
        whole = np.mean(self.rows["predicted"] == labels)
        curves = {order: np.append(whole, hits.mean(0)) for order, hits in correct.items()}
        chart = Chart(
            title="Accuracy as filters are removed",
            caption="Every chosen layer loses the same share of its filters. Nothing is retrained.",
            kind="line",
            series=tuple(
                Series(name=_ORDERS[order], x=[0, *self.shares], y=curve, muted=order == "random")
                for order, curve in curves.items()
            ),
            x_label="share of filters removed",
            y_label="accuracy",
        )
        return pcx.Result(
            metrics={"accuracy": whole}
            | {f"accuracy.{order}": hits.mean() for order, hits in correct.items()},
            meanings={"accuracy": "with all filters"}
            | {
                f"accuracy.{key}": f"mean over the shares, removing {text}"
                for key, text in _ORDERS.items()
            },
            findings=self._findings({order: hits.mean(1) for order, hits in correct.items()}),
            figures=(chart,),
            arrays={"objects": self.objects, "shares": [0, *self.shares], **curves}
            | {f"entropy.{layer}": values for layer, values in entropy.items()},
        )

    def _predicted(self, order: str, ranks: Callable[[], Ranks]) -> NDArray[np.int64]:
        """(objects, shares)."""
        run, rows, total = self.run, pcx.Rows(), len(self.objects)
        size = min(pass_size(run.inputs([0])), 8)
        for start in range(0, total, size):
            inputs, drawn, classes = run.inputs(self.objects[start : start + size]), ranks(), []
            for share in self.shares:
                masks = {name: filter_mask(drawn[name], share).to(run.device) for name in drawn}
                with run.model.pruned(masks):
                    classes.append(run.signals(inputs, {"scores"}).scores.argmax(1))
            rows.add(classes=torch.stack(classes, dim=1))
            run.progress(f"Pruning {_ORDERS[order]}", min(start + size, total), total)
        return rows["classes"]

    def _findings(self, kept: Mapping[str, NDArray[Any]]) -> tuple[str, ...]:
        best, second, *_ = sorted(kept, key=lambda order: -kept[order].mean())
        lead = (
            "clearly more than"
            if clearly_below(kept[second], kept[best])
            else "but not measurably more than"
        )
        entropy, random = kept["low_entropy"], kept["random"]
        sample = sample_statement(self.run, len(self.objects), "pruning.objects")
        verdict = "no better than"
        if clearly_below(random, entropy) or clearly_below(entropy, random):
            verdict = "better than" if entropy.mean() > random.mean() else "worse than"
        return (
            f"Removing {_ORDERS[best]} keeps the most accuracy, {lead} {_ORDERS[second]}.",
            f"Keeping the filters of high entropy (Zhao et al.) is {verdict} a random choice.",
            f"It is measured on {sample}.",
        )
