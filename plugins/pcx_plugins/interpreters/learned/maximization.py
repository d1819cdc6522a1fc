"""What a filter or an output responds to most: real patches, and an exaggerated shape."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

import pcx
from pcx import ops
from pcx.explain import TargetChoice, TargetOptions, differentiating, gradient, one_layer
from pcx.figures import Clouds, Figure, View
from pcx_plugins.interpreters.shared.importance import FeatureOptions, chosen_features

Response = Callable[[Tensor], Tensor]
"""(1, N, C) inputs → the (R,) responses of its rows, or of the whole object."""
_BEST, _PATCH_SHARE, _OUTPUTS = 4, 0.05, 4
_CONTROLS, _NEIGHBORS, _RATE = 32, 6, 0.02
_MOST_STRETCH = 0.2
"""The root mean square change in the distances between neighbours, as a share of them."""


def deformed(cloud: Tensor, response: Response, steps: int, reach: float) -> Tensor:
    """Bends a (1, N, C) cloud smoothly, so that the response rises and the surface stays one.

    A few control points move, and the points follow them by Gaussian weights. No point moves
    farther than `reach` of the radius, and neighbours keep about their distances.
    """
    points = cloud[0, :, :3]
    radius = (points - points.mean(0)).norm(dim=1).max().clamp(min=1e-12)
    controls = points[:: max(1, len(points) // _CONTROLS)]
    weights = (-((torch.cdist(points, controls) / (0.25 * radius)) ** 2)).softmax(1)
    neighbors = ops.nearest_neighbors(points[None], min(_NEIGHBORS, len(points)))[0]
    lengths = (points[neighbors] - points[:, None]).norm(dim=2)
    moves, momentum = torch.zeros_like(controls), torch.zeros_like(controls)
    best, highest = cloud, -torch.inf
    for _ in range(steps + 1):
        with differentiating(moves) as live:
            bent = torch.cat([points + weights @ live, cloud[0, :, 3:]], dim=1)[None]
            values = response(bent)
            slope = gradient(values.topk(max(1, len(values) // 100)).values.mean(), live)
        if float(values.detach().max()) > highest:
            best, highest = bent.detach(), float(values.detach().max())
        momentum = 0.8 * momentum + slope / slope.norm(dim=1).max().clamp(min=1e-20)
        moves = (moves + 0.2 * _RATE * radius * momentum).renorm(2, 0, float(reach * radius))
        moved = points + weights @ moves
        changes = (moved[neighbors] - moved[:, None]).norm(dim=2) - lengths
        allowed = _MOST_STRETCH * lengths.norm() / changes.norm().clamp(min=1e-20)
        moves = moves * allowed.clamp(max=1)
    return best


class Maximization:
    """What a filter or a class responds to most: real patches, and a shape bent to please it."""

    title = "Strongest responses"
    about = (
        "For each filter and output, the objects of the data that excite it most. The best one is "
        "then bent smoothly, in the way that raises the response."
    )
    yardstick = (
        "A filter has a meaning if its patches look alike. What the bending exaggerates is what "
        "the model looks for."
    )
    many_objects = True
    needs = frozenset({"features"})
    merges = ("rows",)

    class Options(FeatureOptions, TargetOptions):
        count: PositiveInt = 6
        """How many filters are shown if none is named."""
        steps: NonNegativeInt = 60
        """How many gradient steps bend each shape."""
        reach: float = Field(default=0.25, gt=0, le=1)
        """The farthest that a point may move, as a share of the cloud's radius."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.rows = options, run, pcx.Rows()
        self.layer, self.features = one_layer(run, options), chosen_features(run, options)
        self.needs, self.signal, self.outputs = frozenset({f"layers:{self.layer}"}), "", {}
        if run.model.answer in ("scores", "outputs"):
            choice, self.signal = TargetChoice(options, run), run.model.answer
            spread = np.linspace(0, len(choice.names) - 1, _OUTPUTS).round().astype(int).tolist()
            is_asked = options.target or run.target
            shown = (choice.named_outputs if is_asked else []) or spread
            self.outputs = {choice.names[number]: number for number in shown}
            self.needs |= {self.signal}

    def update(self, trace: pcx.Trace) -> None:
        layer = trace.layers[self.layer]
        maxima, rows = layer.rows[..., [feature.channel for feature in self.features]].max(1)
        self.rows.add(maxima=maxima, places=layer.positions.take_along_dim(rows[..., None], dim=1))
        if self.outputs:
            self.rows.add(outputs=trace[self.signal][:, list(self.outputs.values())])

    def result(self) -> pcx.Result:
        filters = {str(own): partial(self._of_filter, own.channel) for own in self.features}
        outputs = {name: partial(self._of_output, number) for name, number in self.outputs.items()}
        figures: list[Figure] = [self._patches(list(filters))]
        arrays, gains = dict[str, Any](), []
        for kind, responses, key in (
            ("filters", filters, "maxima"),
            ("outputs", outputs, "outputs"),
        ):
            if responses:
                real = self.rows[key]
                figure, clouds, reached = self._bent(kind, responses, real)
                figures.append(figure)
                gains += list((reached - real.max(0)) / (real.std(0) + (real.std(0) == 0)))
                arrays |= {kind: list(responses), f"{kind}.clouds": clouds}
                arrays |= {f"{kind}.real": real, f"{kind}.reached": reached}
        return pcx.Result(
            metrics={"gain": np.median(gains)},
            meanings={"gain": "median rise over the best real object, in deviations over the data"},
            findings=(
                f"It shows {pcx.listing([*filters, *outputs], 12)}. Choose others with "
                "maximization.features and --target.",
                f"Bending raises the response above that of every real object for "
                f"{np.count_nonzero(np.array(gains) > 1e-3)} of the {len(gains)}.",
            ),
            figures=tuple(figures),
            arrays=arrays,
        )

    def _of_filter(self, channel: int, inputs: Tensor) -> Tensor:
        layers = self.run.signals(inputs, {f"layers:{self.layer}"}).layers
        return layers[self.layer].rows[0, :, channel]

    def _of_output(self, number: int, inputs: Tensor) -> Tensor:
        answer: Tensor = self.run.signals(inputs, {self.signal})[self.signal]
        return answer[:, number]

    def _patches(self, names: list[str]) -> Clouds:
        maxima, every, views = self.rows["maxima"], np.arange(len(names)), []
        for rank, objects in enumerate(np.argsort(-maxima, axis=0, kind="stable")[:_BEST], 1):
            points = self.run.points(objects).numpy(force=True)
            gaps = np.linalg.norm(points - self.rows["places"][objects, every][:, None], axis=2)
            views.append(
                View(
                    name=f"Place {rank}",
                    points=points,
                    values=(gaps <= np.quantile(gaps, _PATCH_SHARE, 1, keepdims=True)).astype(
                        np.int8
                    ),
                    scale="categorical",
                    categories=("other points", "around the maximum"),
                    muted=("other points",),
                    captions=tuple(
                        f"{self.run.data.ids[own]}: {value:.3g}"
                        for own, value in zip(objects, maxima[objects, every], strict=True)
                    ),
                )
            )
        return Clouds(
            title="The real patches that excite each filter most",
            names=tuple(names),
            views=tuple(views),
            layout="together",
        )

    def _bent(
        self, kind: str, responses: dict[str, Any], real: NDArray[Any]
    ) -> tuple[Clouds, Tensor, NDArray[Any]]:
        run, starts, made, reached = self.run, self.run.inputs(real.argmax(0)), [], []
        for start, response in zip(starts.split(1), responses.values(), strict=True):
            made.append(deformed(start, response, self.options.steps, self.options.reach))
            reached.append(float(response(made[-1]).max()))
            run.progress(f"Bending shapes for {kind}", len(made), len(responses))
        before, after = starts[..., :3], torch.cat(made)[..., :3]
        best = zip(real.argmax(0), real.max(0), strict=True)
        views = (
            View(
                name="The best real object",
                points=before,
                captions=tuple(f"{run.data.ids[own]}: {value:.3g}" for own, value in best),
            ),
            View(
                name="Bent",
                points=after,
                values=(after - before).norm(dim=2),
                quantity="distance moved",
                captions=tuple(f"response {value:.3g}" for value in reached),
            ),
        )
        title = f"Shapes that are bent to excite the {kind}"
        figure = Clouds(title=title, names=tuple(responses), views=views[::-1], layout="together")
        return figure, after, np.array(reached)
