"""The `faithfulness` interpreter."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

import pcx
from pcx_plugins.interpreters.attribution.explanation import SAMPLE, sample_statement
from pcx_plugins.interpreters.attribution.passes import pass_size
from pcx_plugins.interpreters.faithfulness.checks import jittered, randomized, rank_correlation
from pcx_plugins.interpreters.faithfulness.curves import (
    insertion_curves,
    probabilities,
    radius,
    ranking,
)
from pcx_plugins.interpreters.faithfulness.verdicts import Evidence
from pcx_plugins.interpreters.targets import Target, TargetOptions

Explain = Callable[[Tensor, Tensor], Tensor]


class Faithfulness:
    """Ranks the run's explanations against two baselines, and tests their sanity."""

    needs = frozenset({"scores"})
    merges = ("rows",)
    last = True

    class Options(TargetOptions):
        objects: PositiveInt = SAMPLE
        """How many objects the curves are measured on: a seeded sample across classes."""
        steps: int = Field(default=20, ge=2, le=1000)
        """In which the points leave or arrive."""
        checked: NonNegativeInt = 8
        """How many of the objects are explained again, with random weights and with jitter."""
        jitter: float = Field(default=0.01, gt=0, le=1)
        """The noise's deviation, as a share of a cloud's radius."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run = options, run
        self.target, self.rows = Target(options, run), pcx.Rows()
        self.objects = run.data.sample(options.objects, run.seed)

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(target=self.target.of(trace.scores, trace.batch))

    def result(self) -> pcx.Result:
        run, inputs = self.run, self.run.inputs(self.objects)
        targets = torch.from_numpy(self.rows["target"][self.objects]).to(run.device)
        maps, passed_over = self._maps(inputs, targets)
        stable, independent = self._checks(maps, inputs, targets)
        maps |= {"random": torch.zeros(inputs.shape[:2]), "radius": radius(inputs)}
        whole = probabilities(run, inputs, targets).numpy(force=True)[:, None]
        deletion, insertion = {}, {}
        for done, (name, values) in enumerate(maps.items()):
            run.progress("Deletion and insertion", done, len(maps))
            order = ranking(values.to(run.device), torch.Generator().manual_seed(run.seed))
            rising, falling = (
                np.hstack([insertion_curves(run, inputs, targets, rows, self.options.steps), whole])
                for rows in (order, order.flip(1))
            )
            # Deleting the first points leaves what inserting from the other end gives.
            insertion[name], deletion[name] = rising, falling[:, ::-1]
        run.progress("Deletion and insertion", len(maps), len(maps))
        sample = sample_statement(run, len(self.objects), "faithfulness.objects")
        remarks = [f"It is measured on {sample}, for {self.target}."]
        if passed_over:
            remarks.append(f"Not ranked, for other objects or classes: {pcx.listing(passed_over)}.")
        return Evidence(self.objects, deletion, insertion, independent, stable).result(remarks)

    def _maps(self, inputs: Tensor, targets: Tensor) -> tuple[dict[str, Tensor], list[str]]:
        """Each explanation's values for the sample, and the names of those that have none."""
        maps, passed_over = {}, []
        for name, result in self.run.results.items():
            values = result.arrays.get("values")
            if values is None or values.shape[1:] != inputs.shape[1:2]:
                continue
            rows, usable = self._stored(result.arrays)
            explain = self._explainer(name)
            if not usable.all() and explain is None:
                passed_over.append(name)
                continue
            maps[name] = torch.from_numpy(values[rows]).float()
            if explain and (missing := np.flatnonzero(~usable).tolist()):
                maps[name][missing] = _in_passes(explain, inputs[missing], targets[missing])
        return maps, passed_over

    def _stored(self, arrays: Mapping[str, Any]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Each sampled object's row in a result, and whether that is for it and for its target."""
        objects = arrays.get("objects", np.arange(len(arrays["values"])))
        rows = (objects == self.objects[:, None]).argmax(1)
        usable = objects[rows] == self.objects
        if "target" in arrays:
            usable &= arrays["target"][rows] == self.rows["target"][self.objects]
        return rows, usable

    def _explainer(self, name: str) -> Explain | None:
        return getattr(self.run.interpreters[name], "explain", None)

    def _checks(
        self, maps: Mapping[str, Tensor], inputs: Tensor, targets: Tensor
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Each map's rank correlation with itself under jitter, and with random weights."""
        run, stable, independent = self.run, dict[str, float](), dict[str, float]()
        count = min(self.options.checked, self.options.objects)
        rows = np.flatnonzero(np.isin(self.objects, run.data.sample(count, run.seed)))
        inputs, targets = inputs[rows], targets[rows]
        explainers = {name: self._explainer(name) for name in maps if count}

        def likeness(name: str, explain: Explain, clouds: Tensor) -> float:
            again = _in_passes(explain, clouds, targets).numpy()
            return float(np.mean(list(map(rank_correlation, maps[name][rows].numpy(), again))))

        for done, (name, explain) in enumerate(explainers.items(), 1):
            if explain:
                stable[name] = likeness(
                    name, explain, jittered(inputs, self.options.jitter, run.seed)
                )
                with randomized(run.model, run.seed):
                    independent[name] = likeness(name, explain, inputs)
            run.progress("Jitter and random weights", done, len(explainers))
        return stable, independent


def _in_passes(explain: Explain, inputs: Tensor, targets: Tensor) -> Tensor:
    size = pass_size(inputs)
    return torch.cat(list(map(explain, inputs.split(size), targets.split(size)))).float().cpu()
