"""The kinds of explanation: for a class, and of a layer's features alone.

All give `arrays["values"]`, one row for each of `arrays["objects"]` and one column for each point,
and all have `explain`, through which `faithfulness` asks about other clouds.
"""

from collections.abc import Mapping, Set
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt
from torch import Tensor

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.interpreters.attribution.passes import pass_size
from pcx_plugins.interpreters.by_class import class_names
from pcx_plugins.interpreters.feature_maps import LayerOptions, one_layer
from pcx_plugins.interpreters.targets import Target, TargetOptions

SAMPLE = 40


class SampleOptions(TargetOptions):
    objects: PositiveInt = SAMPLE
    """How many objects to explain: a seeded sample across classes."""


def concentration(values: NDArray[Any]) -> float:
    """The mean over (M, N) maps. One that is 0 everywhere counts as even."""
    sizes, top = np.sort(np.abs(values), axis=1), max(1, values.shape[1] // 10)
    sizes[sizes[:, -1] == 0] = 1
    return float(np.mean(sizes[:, -top:].sum(1) / sizes.sum(1)))


def sample_statement(run: pcx.Run, count: int, option: str) -> str:
    if count == len(run.data):
        return f"all {count:,} objects" if count > 1 else "the object"
    return f"a seeded sample of {count:,} of the {len(run.data):,} objects ({option})"


class Explanation:
    title: ClassVar[str]
    quantity: ClassVar[str]
    """What a point's value is, for the colour bar."""
    reading: ClassVar[str]
    """How to read the map."""
    scale: ClassVar[Literal["sequential", "diverging"]] = "sequential"
    sparse: ClassVar[bool] = False
    """Whether few points carry the map, so that they need larger markers."""

    def __init__(self, run: pcx.Run, count: int) -> None:
        self.run, self.rows, self.objects = run, pcx.Rows(), run.data.sample(count, run.seed)

    def measures(self) -> Mapping[str, tuple[float, str]]:
        """The method's own metrics, with their meanings."""
        return {}

    def _result(self, statement: str, captions: list[str] | None = None) -> pcx.Result:
        values = self.rows["values"]
        # Samples of one seed are nested, so these are the examples or all that were explained.
        shown = np.flatnonzero(np.isin(self.objects, self.run.examples))
        view = View(
            name=self.title,
            points=self.run.points(self.objects[shown]),
            values=values[shown],
            quantity=self.quantity,
            scale=self.scale,
            emphasis=self.sparse,
            captions=tuple(captions[row] for row in shown) if captions else (),
        )
        figure = Clouds(
            title=self.title, caption=self.reading, objects=self.objects[shown], views=(view,)
        )
        findings = [self.reading, statement]
        if blank := int((np.ptp(values, axis=1) == 0).sum()):
            findings.append(f"{blank:,} of the maps are constant, and so say nothing.")
        measures = {
            "concentration": (
                concentration(values),
                "share of a map's absolute values that its top tenth of points holds",
            ),
            **self.measures(),
        }
        return pcx.Result(
            metrics={name: value for name, (value, _) in measures.items()},
            meanings={name: meaning for name, (_, meaning) in measures.items()},
            findings=tuple(findings),
            figures=(figure,),
            arrays={"objects": self.objects, **self.rows},
        )


class ClassExplanation(Explanation):
    """Makes passes of its own, once the stream has given every object its target."""

    needs: Set[str] = frozenset({"scores"})
    merges = ("stream",)
    scope = ""
    """What else a reader must know, to follow the class in a sentence."""

    def __init__(self, options: TargetOptions, run: pcx.Run) -> None:
        super().__init__(run, getattr(options, "objects", len(run.data)))
        self.target, self.stream = Target(options, run), pcx.Rows()

    def columns(self, inputs: Tensor, targets: Tensor) -> Mapping[str, Tensor]:
        """One batch's (B, N) `values`, and any other arrays with a row for each object."""
        raise NotImplementedError

    def explain(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.columns(inputs, targets)["values"]

    def update(self, trace: pcx.Trace) -> None:
        self.stream.add(target=self.target.of(trace.scores, trace.batch))

    def result(self) -> pcx.Result:
        run, total = self.run, len(self.objects)
        size = pass_size(run.inputs(self.objects[:1]))
        for start in range(0, total, size):
            run.progress(self.title, start, total)
            some = self.objects[start : start + size]
            targets = torch.from_numpy(self.stream["target"][some]).to(run.device)
            self.rows.add(target=targets, **self.columns(run.inputs(some), targets))
        run.progress(self.title, total, total)
        sample = sample_statement(run, total, "the option `objects`")
        return self._result(
            f"It explains {sample} for {self.target}{self.scope}.",
            [f"for {name}" for name in class_names(run)[self.rows["target"]]],
        )


class LayerExplanation(ClassExplanation):
    """For a class, at one layer."""

    needs: Set[str] = frozenset({"scores", "features"})

    class Options(LayerOptions, TargetOptions):
        pass

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        self.layer = one_layer(run, options)
        self.scope = f", at the layer {self.layer}"
        self.needs = {"scores"}  # The layer is read in its own passes.


class FeatureExplanation(Explanation):
    """Reads one layer in the shared pass. It is the same for every class."""

    needs: Set[str] = frozenset({"features"})
    merges: tuple[str, ...] = ("rows",)
    Options = LayerOptions

    def __init__(self, options: LayerOptions, run: pcx.Run) -> None:
        super().__init__(run, len(run.data))
        self.layer = one_layer(run, options)
        self.needs = {f"features:{self.layer}"}

    def values(self, features: Tensor, points: Tensor) -> Tensor:
        """(B, N, C) features of (B, N, 3) points → (B, N)."""
        raise NotImplementedError

    def explain(self, inputs: Tensor, targets: Tensor) -> Tensor:
        features = self.run.signals(inputs, self.needs).features
        return self.values(features[self.layer], inputs[..., :3])

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(values=self.values(trace.features[self.layer], trace.batch.points))

    def result(self) -> pcx.Result:
        return self._result(f"It reads the layer {self.layer}, and is the same for every class.")
