"""The base of explanations: a subclass gives each point a value, and the rest is done for it."""

from collections.abc import Mapping, Set
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

from pcx.contracts.interpreter import Positions, Run, Trace
from pcx.contracts.layer import Layer
from pcx.contracts.result import PointMap, Result
from pcx.contracts.signals import Signals
from pcx.explain.layers import LayerOptions, one_layer
from pcx.explain.noise import MOST_DRAWS, averaged
from pcx.explain.passes import differentiating, pass_size, without_padding
from pcx.explain.regions import region_view
from pcx.explain.target import Target
from pcx.explain.target_choice import TargetChoice, TargetOptions
from pcx.explain.whole_scenes import scene_figures
from pcx.figures import Clouds, View
from pcx.plugins.options import Options
from pcx.run.accumulators import Rows

SAMPLE = 40


class DrawOptions(Options):
    draws: int = Field(default=MOST_DRAWS, ge=2, le=10_000)
    """For a network that is random in evaluation mode: the most draws to average a map over."""


class ExplanationOptions(TargetOptions, DrawOptions):
    objects: PositiveInt | None = None
    """How many objects to explain, unless --objects names them. By default all."""


class SampleOptions(ExplanationOptions):
    objects: PositiveInt | None = SAMPLE
    """How many objects to explain, unless --objects names them. Up to half are mistakes."""


@runtime_checkable
class Attributes(Protocol):
    """It can explain any clouds for any target, and so gets all the checks of `faithfulness`."""

    def attribute(self, inputs: Tensor, target: Target) -> Tensor | Mapping[str, Tensor]: ...


def concentration(values: NDArray[Any]) -> float:
    """The mean share that the top tenth holds of (M, N) maps. A map of zeros counts as even."""
    sizes, top = np.sort(np.abs(values), axis=1), max(1, values.shape[1] // 10)
    sizes[sizes[:, -1] == 0] = 1
    return float(np.mean(sizes[:, -top:].sum(1) / sizes.sum(1)))


class _Map:
    """What both kinds of explanation make of their values."""

    title = "Explanation"
    yardstick = (
        "`faithfulness` tests whether a map points to what the model really uses. Run it before "
        "you rely on one."
    )
    quantity = ""
    """What a point's value is, for the colour bar. By default the title."""
    reading = "The higher a point's value, the more it matters."
    """How to read the map."""
    scale: Literal["sequential", "diverging"] | None = None
    """By default diverging if a value is negative."""
    sparse = False
    """Whether few points carry the map, so that they need larger markers."""

    def __init__(self, run: Run, draws: int) -> None:
        self.run, self.rows, self._draws = run, Rows(), draws
        self.objects: Positions = np.arange(len(run.data))
        """Those that `rows` is about, once `result` has begun."""

    def attribute(self, inputs: Tensor, target: Target) -> Tensor | Mapping[str, Tensor]:
        """(B, N) values for (B, N, C) inputs, or a dict of columns with those as `values`."""
        raise NotImplementedError

    def measures(self) -> Mapping[str, tuple[float, str]]:
        """The method's own metrics, with their meanings. `rows` holds the columns."""
        return {}

    def _columns(self, inputs: Tensor, target: Any) -> Mapping[str, Tensor]:
        given = self.attribute(inputs, target)
        columns = {"values": given} if isinstance(given, Tensor) else given
        return {name: values.detach() for name, values in columns.items()}

    def _explain_objects(self, target_of: Any) -> None:
        run, total = self.run, len(self.objects)
        size = pass_size(run.inputs(self.objects[:1]))
        for start in range(0, total, size):
            run.progress(self.title, start, total)
            some = self.objects[start : start + size]
            compute = partial(self._columns, run.inputs(some), target_of(some))
            self.rows.add(**averaged(run, compute, self._draws))
        run.progress(self.title, total, total)

    def _result(self, statement: str, captions: list[str], **about: Any) -> Result:
        values, run = self.rows["values"], self.run
        shown = np.flatnonzero(np.isin(self.objects, run.examples))
        shown = shown if len(shown) else np.arange(min(len(self.objects), run.selection.count))
        view = View(
            name=self.title,
            points=run.points(self.objects[shown]),
            values=without_padding(run, self.objects[shown], values[shown]),
            quantity=self.quantity or self.title,
            scale=self.scale or ("diverging" if values.min() < 0 else "sequential"),
            emphasis=self.sparse,
            captions=tuple(captions[row] for row in shown) if captions else (),
        )
        views = [(view, values)]
        if "region" in self.rows:
            views.append(
                (region_view(view.points, self.rows["region"][shown]), self.rows["region"])
            )
        findings = [self.reading, statement]
        if blank := int((np.ptp(values, axis=1) == 0).sum()):
            findings.append(f"{blank:,} of the maps are constant, and so say nothing.")
        meaning = "share of a map's absolute values that its top tenth of points holds"
        measures = {"concentration": (concentration(values), meaning), **self.measures()}
        if "noise" in self.rows:
            meaning = "what is left of the network's randomness, as a share of a map's deviation"
            measures["noise"] = (noise := self.rows["noise"].mean(), meaning)
            findings.append(
                f"The network is random, so each map is the mean of up to "
                f"{self.rows['draws'].max():.0f} draws. The remaining noise is {noise:.0%} of it."
            )
        return Result(
            metrics={name: value for name, (value, _) in measures.items()},
            meanings={name: meaning for name, (_, meaning) in measures.items()},
            findings=tuple(findings),
            figures=(
                Clouds(
                    title=self.title,
                    caption=self.reading,
                    objects=self.objects[shown],
                    views=tuple(own for own, _ in views),
                    layout="together" if len(views) > 1 else "choice",
                ),
                *scene_figures(run, self.title, self.objects, views),
            ),
            maps={
                "values": PointMap(
                    values=values, objects=self.objects, is_attribution=True, **about
                )
            },
            arrays=dict(self.rows),
        )


class Explanation(_Map):
    """Gives each point's part in a target. A subclass sets `title` and writes `attribute`."""

    needs: Set[str] = frozenset({"answer"})
    merges: tuple[str, ...] = ("stream",)
    Options: type[ExplanationOptions] = ExplanationOptions
    scope = ""
    """What else a reader must know, to follow the target in a sentence."""

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(run, options.draws)
        self.options, self.choice, self.stream = options, TargetChoice(options, run), Rows()
        self.needs = {self.choice.signal}

    def update(self, trace: Trace) -> None:
        self.stream.add(**self.choice.resolve(trace[self.choice.signal], trace.batch))

    def _fill_rows(self) -> None:
        self._explain_objects(partial(self.choice.target, self.stream))

    def result(self) -> Result:
        choice, stream = self.choice, self.stream
        self.objects = choice.usable_among(stream, self.options.objects)
        self._fill_rows()
        kept = {"output": "target", "against": "against", "region": "region"}
        self.rows.add(**{kept[key]: stream[key][self.objects] for key in kept if key in stream})
        statement = f"It explains {self.run.selection.describe(self.objects)}, for {choice}"
        statement += f"{self.scope}."
        if unusable := int((~stream["usable"]).sum()):
            statement += f" {unusable:,} objects have nothing to explain for that."
        captions = choice.captions(stream, self.objects)
        return self._result(
            statement, captions, target=str(choice), outputs=self.rows.get("target")
        )


class LayerExplanation(Explanation):
    """For a target, at one layer."""

    needs: Set[str] = frozenset({"answer", "features"})

    class Options(LayerOptions, ExplanationOptions):
        pass

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(options, run)
        self.layer = one_layer(run, options)
        self.scope = f", at the layer {self.layer}"


class GradientExplanation(LayerExplanation):
    """Needs one pass with its graph, and takes the shared one if it can. Write `from_graph`."""

    merges = ("stream", "early")

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(options, run)
        self.graph_needs, self.early = {self.choice.signal, f"layers:{self.layer}"}, Rows()
        self.wants_graph = not (options.objects or run.selection.is_named or run.model.is_random)
        self.needs = self.graph_needs if self.wants_graph else self.needs

    def from_graph(self, signals: Signals, target: Target) -> Tensor | Mapping[str, Tensor]:
        """As `attribute`, from the `graph_needs`. Others may need the graph afterwards."""
        raise NotImplementedError

    def watching(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def attribute(self, inputs: Tensor, target: Target) -> Tensor | Mapping[str, Tensor]:
        with differentiating(inputs) as live:
            with self.watching():
                signals = self.run.signals(live, self.graph_needs)
            return self.from_graph(signals, target)

    def update(self, trace: Trace) -> None:
        super().update(trace)
        if self.wants_graph:
            target, graph = (
                self.choice.of_batch(trace[self.choice.signal], trace.batch),
                trace.graph,
            )
            with torch.enable_grad():
                given = (
                    self.from_graph(graph, target)
                    if graph
                    else self.attribute(trace.batch.inputs, target)
                )
            self.early.add(**({"values": given} if isinstance(given, Tensor) else given))

    def _fill_rows(self) -> None:
        if not self.wants_graph:
            super()._fill_rows()
        elif len(self.objects) == len(self.run.data):
            self.rows = self.early
        else:
            self.rows.add(**{name: values[self.objects] for name, values in self.early.items()})


class FeatureExplanation(_Map):
    """Reads one layer in the shared pass, and is the same for every target. Write `values`."""

    needs: Set[str] = frozenset({"features"})
    merges: tuple[str, ...] = ("rows",)

    class Options(LayerOptions, DrawOptions):
        pass

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(run, options.draws)
        self.layer = one_layer(run, options)
        self.needs = {f"layers:{self.layer}"}

    def values(self, layer: Layer) -> Tensor:
        """(B, N)."""
        raise NotImplementedError

    def attribute(self, inputs: Tensor, target: Target | None) -> Tensor:
        return self.values(self.run.signals(inputs, self.needs).layers[self.layer])

    def update(self, trace: Trace) -> None:
        if not self.run.model.is_random:
            self.rows.add(values=self.values(trace.layers[self.layer]))

    def result(self) -> Result:
        self.objects = self.run.selection.choose(len(self.run.data))
        if self.run.model.is_random:
            self._explain_objects(lambda _: None)
        elif self.run.selection.is_named:
            values, self.rows = self.rows["values"][self.objects], Rows()
            self.rows.add(values=values)
        return self._result(
            f"It reads the layer {self.layer}, and is the same for every target.", []
        )
