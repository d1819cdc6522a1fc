"""A transformer's attention, head by head and rolled out (Abnar and Zuidema 2020)."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt
from torch import Tensor

import pcx
from pcx.explain import Region, Target, averaged, region_view, scene_figures
from pcx.figures import Chart, Clouds, Figure, Series, View

_DRAWS = 16
_MOST_HEADS_DRAWN = 16


def rollout(query: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """(B, T): what a (B, T) mix of the last layer's tokens holds of the first one's.

    Each layer's heads are averaged, and half of every token passes by on the residual path.
    """
    for own in reversed(weights):
        mixing = own.mean(1)
        query = (query + (query[:, None] @ (mixing / mixing.sum(2, keepdim=True)))[:, 0]) / 2
    return query


def query_of(attention: pcx.Attention, region: Tensor | None) -> Tensor:
    """(B, T): the tokens nearest to the region, or else the class token, or else all alike."""
    layer, query = attention.layer, torch.zeros_like(attention.weights[:, 0, 0])
    rows = layer.rows.shape[1]
    if region is not None and layer.centers is None:
        query[:, :rows] = region
    elif region is not None:
        query.scatter_add_(1, layer.nearest_rows, region.to(query.dtype))
    else:
        query[:, slice(rows) if layer.class_token is None else rows] = 1
    return query / query.sum(1, keepdim=True)


class Attention:
    """Where a transformer's heads look from the class token or a point, and the rollout of all."""

    title = "Attention"
    about = (
        "How much a transformer's class token, or a chosen point, takes from each patch. Rollout "
        "follows that through all the layers."
    )
    yardstick = (
        "Attention shows where the model looks, which need not be what decides. `faithfulness` "
        "tests that."
    )
    needs = frozenset({"attention"})
    merges = ("stream",)

    class Options(pcx.Options):
        objects: PositiveInt = 40
        """How many objects to show, unless --objects names them."""
        layer: str | None = None
        """The layer whose heads are shown. By default it is the last."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.stream = options, run, pcx.Rows()
        uses = run.signals(run.inputs([0]), {"attention"}).attention
        self.layer = options.layer or list(uses)[-1]
        if self.layer not in uses:
            raise pcx.unknown("layer of attention", self.layer, uses)
        self.names, self.rolled = list(uses), _last_stage(uses)
        self.has_class_token = uses[self.layer].layer.class_token is not None
        self.region = None if run.region is None else Region(run.region, run)
        self.needs = frozenset({"segmentation"} & run.model.offers if self.region else ())

    def update(self, trace: pcx.Trace) -> None:
        if self.region:
            answer = trace.segmentation if self.needs else trace.batch.points
            self.stream.add(region=self.region.mask(answer, trace.batch))

    def attribute(self, inputs: Tensor, target: Target) -> Mapping[str, Tensor]:
        return self._maps(inputs, target.region)

    def _maps(self, inputs: Tensor, region: Tensor | None) -> dict[str, Tensor]:
        uses = self.run.signals(inputs, {"attention"}).attention

        def on_points(use: pcx.Attention, values: Tensor) -> Tensor:
            """(B, T, ·) → (B, ·, N)."""
            return use.layer.on_points(values[:, : use.layer.rows.shape[1]]).mT

        by_head = {
            name: on_points(use, torch.einsum("bq,bhqk->bkh", query_of(use, region), use.weights))
            for name, use in uses.items()
        }
        first, last = uses[self.rolled[0]], uses[self.rolled[-1]]
        held = rollout(query_of(last, region), [uses[name].weights for name in self.rolled])
        return {
            "values": on_points(first, held[..., None])[:, 0],
            "heads": by_head[self.layer],
            "layers": torch.stack([own.mean(1) for own in by_head.values()], dim=1),
            "spread": torch.stack([_spread(use.weights) for use in uses.values()], dim=1),
        }

    def result(self) -> pcx.Result:
        run, rows, regions = self.run, pcx.Rows(), self.stream.get("region")
        usable = np.ones(len(run.data), bool) if regions is None else np.asarray(regions.any(1))
        if not len(objects := run.selection.choose_among(usable, self.options.objects)):
            raise pcx.PcxError(f"No object has any of {self.region}. Choose another region.")
        for start in range(0, len(objects), run.batch_size):
            some = objects[start : start + run.batch_size]
            region = None if regions is None else torch.as_tensor(regions[some], device=run.device)
            rows.add(
                **averaged(run, partial(self._maps, run.inputs(some), region), _DRAWS, strict=False)
            )
            run.progress("Attention", start + len(some), len(objects))
        source = self.region or ("the class token" if self.has_class_token else "all tokens alike")
        through = f"{len(self.rolled)} of the " * (self.rolled != self.names)
        meaning = "entropy of a token's attention: 0 if it looks at one token, 1 if at all alike"
        return pcx.Result(
            metrics={"spread": rows["spread"].mean()},
            meanings={"spread": meaning},
            findings=(
                f"It shows where {source} looks, on {run.selection.describe(objects)}. The rollout "
                f"passes through {through}{len(self.names)} layers of attention.",
                "Attention shows what is mixed in, and not whether it raises or lowers an output. "
                "`faithfulness` tests how far it can be trusted.",
            ),
            figures=self._figures(objects, rows, None if regions is None else regions[objects]),
            maps={
                "values": pcx.PointMap(values=rows["values"], objects=objects, is_attribution=True)
            },
            arrays={**rows, "layer_names": self.names},
        )

    def _figures(
        self, objects: NDArray[Any], rows: pcx.Rows, regions: NDArray[Any] | None
    ) -> tuple[Figure, ...]:
        points = self.run.points(objects)

        def view(name: str, values: NDArray[Any], quantity: str = "attention") -> View:
            return View(name=name, points=points, values=values, quantity=quantity)

        whole = view("Rollout", rows["values"], "attention, rolled out")
        beside = () if regions is None else (region_view(points, regions),)
        heads = rows["heads"].swapaxes(0, 1)[:_MOST_HEADS_DRAWN]
        return (
            Clouds(
                title="Attention rollout",
                objects=objects,
                views=(whole, *beside),
                layout="together",
            ),
            *scene_figures(self.run, "Attention rollout", objects, [(whole, rows["values"])]),
            Clouds(
                title=f"The heads of {self.layer}",
                objects=objects,
                views=tuple(view(f"head {number}", own) for number, own in enumerate(heads)),
            ),
            Clouds(
                title="Layer by layer",
                caption="The mean over each layer's heads.",
                objects=objects,
                views=tuple(map(view, self.names, rows["layers"].swapaxes(0, 1))),
                layout="steps",
            ),
            Chart(
                title="How widely each layer attends",
                caption="0 is attention to one token, and 1 to all tokens alike.",
                kind="line",
                series=(Series(name="spread", x=self.names, y=rows["spread"].mean(0)),),
                y_label="entropy of the attention",
            ),
        )


def _last_stage(uses: Mapping[str, pcx.Attention]) -> list[str]:
    """The last layers that share their tokens. A rollout cannot pass from one sample to another."""
    names = list(uses)
    sizes = [use.weights.shape[2] for use in uses.values()]
    return names[max((n + 1 for n, size in enumerate(sizes) if size != sizes[-1]), default=0) :]


def _spread(weights: Tensor) -> Tensor:
    shares = weights / weights.sum(3, keepdim=True)
    return -shares.xlogy(shares).sum(3).mean((1, 2)) / float(np.log(weights.shape[3]))
