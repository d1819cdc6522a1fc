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
    """The options that every explanation has. By default it explains all objects.

    Examples:
        >>> pcx.explain.ExplanationOptions(target="chair:table").objects is None
        True
    """

    objects: PositiveInt | None = None
    """How many objects to explain, unless --objects names them. By default all."""


class SampleOptions(ExplanationOptions):
    """The options of a costly explanation, which by default explains a sample of the objects.

    Examples:
        >>> pcx.explain.SampleOptions().objects
        40
    """

    objects: PositiveInt | None = SAMPLE
    """How many objects to explain, unless --objects names them. Up to half are mistakes."""


@runtime_checkable
class Attributes(Protocol):
    """An interpreter that can explain any clouds for any target, as every `Explanation` can.

    It gets all the checks of `faithfulness`.

    Examples:
        >>> issubclass(pcx.explain.Explanation, pcx.explain.Attributes)
        True
    """

    def attribute(self, inputs: Tensor, target: Target) -> Tensor | Mapping[str, Tensor]:
        """Give each point of some clouds a value, as `Explanation.attribute` does.

        Args:
            inputs: The clouds, shaped (B, N, C).
            target: What to explain about each.

        Returns:
            The (B, N) values, or a dict that has them as `values`.
        """


def concentration(values: NDArray[Any]) -> float:
    """Measure how much of a map lies in its top tenth of points.

    Args:
        values: The maps, shaped (M, N). One of only zeros counts as even.

    Returns:
        The mean share of the absolute values. It is 0.1 for even maps, and at most 1.

    Examples:
        >>> pcx.explain.concentration(np.eye(10))
        1.0
    """
    sizes, top = np.sort(np.abs(values), axis=1), max(1, values.shape[1] // 10)
    sizes[sizes[:, -1] == 0] = 1
    return float(np.mean(sizes[:, -top:].sum(1) / sizes.sum(1)))


class _Map:
    """What both kinds of explanation make of their values. `Explanation` describes the members.

    Attributes:
        quantity: What a point's value is, for the colour bar. By default the title.
        reading: How to read the map.
        scale: By default diverging if a value is negative.
        sparse: Whether few points carry the map, so that they need larger markers.
    """

    title = "Explanation"
    yardstick = (
        "`faithfulness` tests whether a map points to what the model really uses. Run it before "
        "you rely on one."
    )
    quantity = ""
    reading = "The higher a point's value, the more it matters."
    scale: Literal["sequential", "diverging"] | None = None
    sparse = False

    def __init__(self, run: Run, draws: int) -> None:
        self.run, self.rows, self._draws = run, Rows(), draws
        self.objects: Positions = np.arange(len(run.data))
        """Those that `rows` is about, once `result` has begun."""

    def attribute(self, inputs: Tensor, target: Target) -> Tensor | Mapping[str, Tensor]:
        """Give each point of some clouds a value.

        Args:
            inputs: The clouds, shaped (B, N, C): x, y, z, and then the model's fields.
            target: What to explain about each.

        Returns:
            The values, shaped (B, N). Or a dict that has them as `values`, whose other entries
            become arrays of the result.
        """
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
    """The base of methods that give each point its part in a target.

    A subclass sets `title` and writes `attribute`. It then serves every task, target and region,
    and is drawn, exported, and ranked by `faithfulness`.

    Args:
        options: An instance of its `Options` class.
        run: The run, which it keeps as `self.run`.

    Attributes:
        title: The method's name in words.
        quantity: What a point's value is, for the colour bar. By default it is the title.
        reading: How to read the map, in a sentence.
        scale: `sequential` or `diverging`. By default it is diverging if a value is negative.
        sparse: Whether few points carry the map, so that they need larger markers.
        scope: What else a reader must know, to follow the target in a sentence.

    Examples:
        >>> class Slope(pcx.explain.Explanation):
        ...     def attribute(self, inputs, target):
        ...         with pcx.explain.differentiating(inputs) as live:
        ...             output = pcx.explain.measure(self.run, live, target)
        ...             return pcx.explain.gradient(output, live).norm(dim=2)
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), Slope)
        >>> results["slope"].arrays["values"].shape
        (2, 1024)
    """

    needs: Set[str] = frozenset({"answer"})
    merges: tuple[str, ...] = ("stream",)
    Options: type[ExplanationOptions] = ExplanationOptions
    scope = ""

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(run, options.draws)
        self.options, self.choice, self.stream = options, TargetChoice(options, run), Rows()
        self.needs = {self.choice.signal}

    def update(self, trace: Trace) -> None:
        """Settle the target of each object in a batch.

        Args:
            trace: The batch, with the model's answer.
        """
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
            statement += f" That question does not apply to {unusable:,} of the objects."
        captions = choice.captions(stream, self.objects)
        return self._result(
            statement, captions, target=str(choice), outputs=self.rows.get("target")
        )


class LayerExplanation(Explanation):
    """An `Explanation` that also reads one layer, whose name it has as `self.layer`.

    Args:
        options: An instance of its `Options` class, which has the option `layer`.
        run: The run.

    Examples:
        >>> class Strength(pcx.explain.LayerExplanation):
        ...     def attribute(self, inputs, target):
        ...         return self.run.signals(inputs, {"features"}).features[self.layer].sum(2)
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), Strength)
        >>> results["strength"].arrays["values"].shape
        (2, 1024)
    """

    needs: Set[str] = frozenset({"answer", "features"})

    class Options(LayerOptions, ExplanationOptions):
        pass

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(options, run)
        self.layer = one_layer(run, options)
        self.scope = f", at the layer {self.layer}"


class GradientExplanation(LayerExplanation):
    """An `Explanation` that needs one gradient at one layer. A subclass writes `from_graph`.

    Where it can, it takes the graph of the shared pass, and so saves a pass of its own.

    Args:
        options: An instance of its `Options` class, which has the option `layer`.
        run: The run.

    Examples:
        >>> class Product(pcx.explain.GradientExplanation):
        ...     def from_graph(self, signals, target):
        ...         layer, output = signals.layers[self.layer], target.value(signals[target.signal])
        ...         slopes = pcx.explain.gradient(output, layer.rows, again=True)
        ...         return layer.on_points((layer.rows * slopes).sum(2))
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), Product)
        >>> results["product"].arrays["values"].shape
        (2, 1024)
    """

    merges = ("stream", "early")

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(options, run)
        self.graph_needs, self.early = {self.choice.signal, f"layers:{self.layer}"}, Rows()
        self.wants_graph = not (options.objects or run.selection.is_named or run.model.is_random)
        self.needs = self.graph_needs if self.wants_graph else self.needs

    def from_graph(self, signals: Signals, target: Target) -> Tensor | Mapping[str, Tensor]:
        """Give each point a value. Keep the graph, since other methods may need it afterwards.

        Args:
            signals: The model's answer and the layer, with their graph.
            target: What to explain about each cloud.

        Returns:
            The same as `attribute` returns.
        """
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
    """The base of maps that read one layer, and are the same for every target.

    A subclass writes `values`. It needs no pass besides the shared one.

    Args:
        options: An instance of its `Options` class, which has the option `layer`.
        run: The run.

    Examples:
        >>> class Peak(pcx.explain.FeatureExplanation):
        ...     def values(self, layer):
        ...         return layer.on_points(layer.rows.amax(2))
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), Peak)
        >>> results["peak"].arrays["values"].shape
        (2, 1024)
    """

    needs: Set[str] = frozenset({"features"})
    merges: tuple[str, ...] = ("rows",)

    class Options(LayerOptions, DrawOptions):
        pass

    def __init__(self, options: Any, run: Run) -> None:
        super().__init__(run, options.draws)
        self.layer = one_layer(run, options)
        self.needs = {f"layers:{self.layer}"}

    def values(self, layer: Layer) -> Tensor:
        """Give each point a value.

        Args:
            layer: The layer's rows for a batch.

        Returns:
            The values, shaped (B, N).
        """
        raise NotImplementedError

    def attribute(self, inputs: Tensor, target: Target | None) -> Tensor:
        return self.values(self.run.signals(inputs, self.needs).layers[self.layer])

    def update(self, trace: Trace) -> None:
        """Keep the values of one batch.

        Args:
            trace: The batch, with the layer.
        """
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
