"""The `faithfulness` interpreter."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

import pcx
from pcx.explain import (
    Attributes,
    Target,
    TargetChoice,
    TargetOptions,
    averaged,
    measure,
    pass_size,
    patches,
)
from pcx_plugins.interpreters.evaluation.faithfulness.checks import jittered, randomized
from pcx_plugins.interpreters.evaluation.faithfulness.curves import (
    curves_in_orders,
    nearness_to_region,
    patch_order,
    radius,
    ranking,
)
from pcx_plugins.interpreters.evaluation.faithfulness.verdicts import Evidence
from pcx_plugins.interpreters.shared.significance import rank_correlation

Explain = Callable[[Tensor, Target], Tensor | Mapping[str, Tensor]]

_DRAWS = 16
"""The most for a random network. With random weights its maps may be nothing but noise."""


def _share_in_truth(order: Tensor, truth: Tensor) -> float:
    """Of each map's highest points, as many as the truth has: the mean share that lie in it."""
    sizes = truth.sum(1, keepdim=True)
    first = torch.arange(order.shape[1], device=order.device) < sizes
    return float(((truth.take_along_dim(order, dim=1) & first).sum(1) / sizes[:, 0]).mean())


class Faithfulness:
    """Ranks the run's explanations against two baselines, and tests their sanity."""

    title = "Faithfulness of the explanations"
    about = (
        "Points leave (deletion) or arrive (insertion) in the order of each map. If the map is "
        "right, the model's answer soon falls, or soon rises."
    )
    yardstick = (
        "A useful map has a lower deletion area and a higher insertion area than both baselines, "
        "which never look at the model."
    )
    many_objects = True
    needs = frozenset({"answer"})
    merges = ("stream",)
    last = True

    class Options(TargetOptions):
        objects: PositiveInt = 40
        """How many objects the curves are measured on, unless --objects names them."""
        steps: int = Field(default=20, ge=2, le=1000)
        """In how many steps the points leave or arrive."""
        checked: NonNegativeInt = 8
        """How many of the objects are explained again, with random weights and with jitter."""
        jitter: float = Field(default=0.01, gt=0, le=1)
        """How far the points are shaken: the noise's deviation, as a share of a cloud's radius."""
        patches: int = Field(default=32, ge=2, le=1024)
        """How many patches a cloud is cut into, for the deletion by patches."""
        truth: str | None = None
        """A labelled part that is known to decide. The maps are then also scored on finding it."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run = options, run
        self.choice, self.stream = TargetChoice(options, run), pcx.Rows()
        self.needs = frozenset({self.choice.signal})
        if options.truth:
            run.require({"parts"}, "faithfulness.truth")
            if options.truth not in (names := run.data.part_names or ()):
                raise pcx.unknown("part", options.truth, names)
            self.part = names.index(options.truth)

    def update(self, trace: pcx.Trace) -> None:
        columns = self.choice.resolve(trace[self.choice.signal], trace.batch)
        if self.options.truth:
            columns["usable"] &= (torch.as_tensor(trace.batch.parts) == self.part).any(1)
        self.stream.add(**columns)

    def result(self) -> pcx.Result:
        run, objects = self.run, self.choice.usable_among(self.stream, self.options.objects)
        inputs, target = run.inputs(objects), self.choice.target(self.stream, objects)
        if target.region is not None and target.region.all():
            raise pcx.PcxError(
                "The region is the whole cloud, and its points are never removed. Choose a "
                "smaller one, such as --region point:0."
            )
        maps, passed_over = self._maps(objects, inputs, target)
        stable, independent = self._checks(maps, inputs, target)
        plain = (
            radius(inputs) if target.region is None else nearness_to_region(inputs, target.region)
        )
        maps |= {"random": torch.zeros(inputs.shape[:2]), "radius": plain}
        whole = measure(run, inputs, target, "probability").numpy(force=True)[:, None]
        labels = torch.stack([patches(cloud[:, :3], self.options.patches) for cloud in inputs])
        orders, hits = [], {}
        for name, values in maps.items():
            generator = torch.Generator().manual_seed(run.seed)
            order = ranking(values := values.to(run.device), generator)
            # Deleting the first points leaves what inserting from the other end gives.
            orders += [order, order.flip(1), patch_order(values, labels, generator).flip(1)]
            if self.options.truth:
                hits[name] = _share_in_truth(order, self._truth(objects))
        curves = curves_in_orders(run, inputs, target, orders, self.options.steps)
        curves = np.concatenate([curves, np.broadcast_to(whole, (len(orders), *whole.shape))], 2)
        insertion, deletion, by_patches = (
            dict(zip(maps, own, strict=True))
            for own in (curves[::3], curves[1::3, :, ::-1], curves[2::3, :, ::-1])
        )
        remarks = [f"It is measured on {run.selection.describe(objects)}, for {self.choice}."]
        if passed_over:
            remarks.append(f"Not ranked, for other objects or targets: {pcx.listing(passed_over)}.")
        words = self.choice.quantity("probability"), "centre" if target.region is None else "region"
        evidence = Evidence(
            objects, deletion, insertion, by_patches, hits, independent, stable, *words
        )
        return evidence.result(remarks)

    def _truth(self, objects: NDArray[np.int64]) -> Tensor:
        return torch.as_tensor(self.run.data.batch(objects, self.run.device).parts) == self.part

    def _maps(
        self, objects: NDArray[np.int64], inputs: Tensor, target: Target
    ) -> tuple[dict[str, Tensor], list[str]]:
        """Each explanation's values for the objects, and the names of those that have none."""
        maps, passed_over = {}, []
        for name, result in self.run.results.items():
            stored = next((own for own in result.maps.values() if own.is_attribution), None)
            if stored is None:
                continue
            rows = (stored.objects == objects[:, None]).argmax(1)
            usable = (stored.objects[rows] == objects) & (stored.target in (None, str(self.choice)))
            if stored.outputs is not None and "output" in self.stream:
                usable &= stored.outputs[rows] == self.stream["output"][objects]
                usable &= stored.target is not None or target.against is None
            explain = self._explainer(name, target)
            if not usable.all() and explain is None:
                passed_over.append(name)
                continue
            maps[name] = torch.from_numpy(stored.values[rows]).float()
            if explain and (missing := np.flatnonzero(~usable).tolist()):
                maps[name][missing] = self._in_passes(explain, inputs[missing], target[missing])
        return maps, passed_over

    def _explainer(self, name: str, target: Target) -> Explain | None:
        interpreter = self.run.interpreters[name]
        if isinstance(interpreter, Attributes):
            return interpreter.attribute
        if (
            isinstance(interpreter, pcx.Explains)
            and target.signal == "scores"
            and target.against is None
        ):
            return lambda inputs, own: interpreter.explain(inputs, torch.as_tensor(own.output))
        return None

    def _checks(
        self, maps: Mapping[str, Tensor], inputs: Tensor, target: Target
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Each map's rank correlation with itself under jitter, and with random weights."""
        run, stable, independent = self.run, dict[str, float](), dict[str, float]()
        shuffled = np.random.default_rng(run.seed).permutation(len(inputs))
        rows = sorted(shuffled[: self.options.checked].tolist())
        explainers = {name: self._explainer(name, target) for name in maps if rows}

        def likeness(name: str, explain: Explain, clouds: Tensor) -> float:
            again = self._in_passes(explain, clouds, target[rows]).numpy()
            return float(np.mean(list(map(rank_correlation, maps[name][rows].numpy(), again))))

        for done, (name, explain) in enumerate(explainers.items(), 1):
            if explain:
                stable[name] = likeness(
                    name, explain, jittered(inputs[rows], self.options.jitter, run.seed)
                )
                with randomized(run.model, run.seed):
                    independent[name] = likeness(name, explain, inputs[rows])
            run.progress("Jitter and random weights", done, len(explainers))
        return stable, independent

    def _in_passes(self, explain: Explain, inputs: Tensor, target: Target) -> Tensor:
        def values(some: slice) -> dict[str, Tensor]:
            given = explain(inputs[some], target[some])
            return {"values": (given if isinstance(given, Tensor) else given["values"]).detach()}

        size = pass_size(inputs)
        batches = (slice(start, start + size) for start in range(0, len(inputs), size))
        maps = [averaged(self.run, partial(values, some), _DRAWS, strict=False) for some in batches]
        return torch.cat([own["values"] for own in maps]).float().cpu()
