"""The receptive field of a point, and the effective one within it (Luo et al. 2016)."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from scipy.spatial import KDTree
from torch import Tensor

import pcx
from pcx.explain import (
    Region,
    chosen_layers,
    differentiating,
    gradient,
    passing_all_gradients,
    region_view,
)
from pcx.figures import Chart, Clouds, Figure, Series, Table, View

OUTPUT = "output"
_SHARE = 0.9
_FAINTEST = 1e-12
"""Of the strongest effect: the value of a point that can reach the output but has no effect now."""
_DECADES_DRAWN = 4


def radius_holding(share: float, effects: NDArray[Any], distances: NDArray[Any]) -> float:
    """The least distance within which that share of all the effect lies."""
    order = distances.argsort()
    held = effects[order].cumsum(dtype=np.float64)
    return float(distances[order][held.searchsorted(share * held[-1])])


class ReceptiveField:
    """Which points can reach a point's output and its features in each layer, and how strongly."""

    title = "Receptive field"
    about = "How strongly each point can change the output at a chosen point, layer by layer."
    yardstick = (
        "Compare the radius with the size of the things to be told apart: a layer cannot "
        "recognise what is larger."
    )
    needs = frozenset[str]()
    merges = ("stream",)
    task = "segmentation"

    class Options(pcx.Options):
        objects: PositiveInt = 8
        """How many objects to measure on, unless --objects names them."""
        layers: tuple[str, ...] = ()
        """The layers to measure. By default all are."""
        probes: int = Field(default=3, ge=1, le=64)
        """How many random mixes of a layer's channels are measured. More give smoother maps."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.stream = options, run, pcx.Rows()
        is_per_point = run.model.answer in ("segmentation", "point_outputs")
        self.answer = str(run.model.answer) if is_per_point else None
        run.require({self.answer or "features"}, "The receptive field")
        self.layers = chosen_layers(run, options.layers)
        self.region = None if run.region is None else Region(run.region, run)
        self.needs = frozenset({self.answer} if self.answer and self.region else ())

    def update(self, trace: pcx.Trace) -> None:
        if self.region:
            answer = trace[self.answer] if self.answer else trace.batch.points
            self.stream.add(region=self.region.mask(answer, trace.batch))

    def result(self) -> pcx.Result:
        run, rows, (objects, regions) = self.run, pcx.Rows(), self._regions()
        for done, (position, region) in enumerate(zip(objects, regions, strict=True), 1):
            effects, reached = self._measured(position, torch.from_numpy(region).to(run.device))
            points = np.asarray(run.source.clouds[position], np.float64)
            distances = KDTree(points[region]).query(points)[0]
            rows.add(
                effects=[effects],
                reached=[reached.mean(1)],
                radius=[[radius_holding(_SHARE, own, distances) for own in effects]],
                reach=[[distances[own].max(initial=0) for own in reached]],
            )
            run.progress("Receptive field", done, len(objects))
        stages = [*self.layers, *[OUTPUT] * bool(self.answer)]
        radii, reached, effects = (
            np.median(rows["radius"], 0),
            rows["reached"].mean(0),
            rows["effects"],
        )
        meaning = f"median distance that holds {_SHARE:.0%} of the effect, in the data's units"
        measures = {
            "radius": (radii[-1], meaning),
            "reached": (reached[-1], "mean share of the points that can have any effect"),
            **{
                f"radius.{n}": (r, "the same radius for that layer")
                for n, r in zip(self.layers, radii, strict=False)
            },
        }
        what = "the output" if self.answer else f"the layer {stages[-1]}"
        where = self.region or "one random point of each"
        maps = {f"point_{name}": effects[:, stage] for stage, name in enumerate(self.layers)}
        return pcx.Result(
            metrics={name: value for name, (value, _) in measures.items()},
            meanings={name: text for name, (_, text) in measures.items()},
            findings=(
                f"{reached[-1]:.0%} of the points can reach {what}, and {_SHARE:.0%} of their "
                f"effect comes from within a distance of {radii[-1]:.3g}.",
                f"It is measured on {run.selection.describe(objects)}, at {where}. An effect is "
                "the size of the gradient, with each point's neighbours held as they are.",
            ),
            figures=self._figures(objects, regions, stages, rows),
            maps={
                "values": pcx.PointMap(values=effects[:, -1], objects=objects, is_attribution=True),
                **{name: pcx.PointMap(values=own, objects=objects) for name, own in maps.items()},
            },
            arrays={"stages": stages, "region": regions}
            | {name: rows[name] for name in ("radius", "reach", "reached")},
        )

    def _regions(self) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        run, count = self.run, len(self.run.data.clouds[0])
        if self.region is None:
            objects = run.selection.choose(self.options.objects)
            points = [np.random.default_rng([run.seed, own]).integers(count) for own in objects]
            return objects, np.arange(count) == np.array(points)[:, None]
        masks = self.stream["region"]
        objects = run.selection.choose_among(np.asarray(masks.any(1)), self.options.objects)
        if not len(objects):
            raise pcx.PcxError(f"No object has any of {self.region}. Choose another region.")
        return objects, masks[objects]

    def _measured(self, position: int, region: Tensor) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """(stages, N): each point's effect, and whether it can have one."""
        inputs = self.run.inputs([position])
        effects = self._gradient_sizes(inputs, region, self.options.probes)
        with passing_all_gradients():
            reached = (self._gradient_sizes(inputs, region, 1) > 0) | (effects > 0)
        faintest = (_FAINTEST * effects.amax(1, keepdim=True)).clamp(min=torch.finfo().tiny)
        return effects.maximum(faintest * reached).numpy(force=True), reached.numpy(force=True)

    def _gradient_sizes(self, inputs: Tensor, region: Tensor, probes: int) -> Tensor:
        """Estimates the norm of the Jacobian of the region's channels by each input point."""
        needs = {f"features:{name}" for name in self.layers} | {*filter(None, [self.answer])}
        generator, sizes = torch.Generator().manual_seed(self.run.seed), []
        with differentiating(inputs) as live:
            signals = self.run.signals(live, needs)
            stages = [signals.features[name] for name in self.layers]
            for stage in stages + ([signals[self.answer]] if self.answer else []):
                own = stage[0, region]
                directions = torch.randn(probes, *own.shape, generator=generator).to(own)
                directions *= own.numel() ** 0.5 / directions.norm(dim=(1, 2), keepdim=True)
                along = torch.stack([gradient(own * d, live, again=True)[0] for d in directions])
                sizes.append(along.cpu().double().square().sum(2).mean(0).sqrt().to(along))
        return torch.stack(sizes)

    def _figures(
        self, objects: NDArray[Any], regions: NDArray[Any], stages: list[str], rows: pcx.Rows
    ) -> tuple[Figure, ...]:
        points, effects = self.run.points(objects), rows["effects"]
        with np.errstate(divide="ignore", invalid="ignore"):
            decades = np.log10(effects / effects.max(2, keepdims=True)).clip(min=-_DECADES_DRAWN)
        decades[effects == 0] = np.nan
        views = [
            View(
                name=name,
                points=points,
                values=decades[:, stage],
                quantity="log₁₀ of the effect",
                emphasis=True,
                captions=tuple(f"{_SHARE:.0%} within {r:.3g}" for r in rows["radius"][:, stage]),
            )
            for stage, name in enumerate(stages)
        ]
        medians = {
            f"radius of {_SHARE:.0%} of the effect": np.median(rows["radius"], 0),
            "farthest point that can reach it": np.median(rows["reach"], 0),
        }
        return (
            Clouds(
                title="Receptive field",
                caption="0 is the strongest effect. Grey points cannot reach the explained ones.",
                objects=objects,
                views=(views[-1], region_view(points, regions)),
                layout="together",
            ),
            Clouds(title="Layer by layer", objects=objects, views=tuple(views), layout="steps"),
            Chart(
                title="How far each layer sees",
                caption="Medians over the objects, in the data's units.",
                kind="line",
                series=tuple(Series(name=name, x=stages, y=own) for name, own in medians.items()),
                y_label="distance",
            ),
            Table(
                title="Layers",
                columns={
                    "layer": stages,
                    **medians,
                    "share of points that can": rows["reached"].mean(0),
                },
            ),
        )
