"""The explorer's own views: the model's answer, one filter, a decoded code and a whole scan."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.interpreters.shared.by_class import probabilities

_MOST_SCAN_POINTS = 120_000


class _OwnView:
    """An interpreter of one object, which draws it from the shared pass."""

    needs = frozenset[str]()

    def __init__(self, options: Any, run: pcx.Run) -> None:
        self.options, self.run = options, run
        self.views: list[View] = []
        self.arrays: dict[str, Any] = {}

    def result(self) -> pcx.Result:
        figure = Clouds(title="", objects=[0], views=tuple(self.views))
        return pcx.Result(figures=(figure,), arrays=self.arrays)


class Answer(_OwnView):
    """The object as the model gets it, with the model's answer."""

    title = "Input"

    def __init__(self, options: Any, run: pcx.Run) -> None:
        super().__init__(options, run)
        model = run.model
        self.needs = frozenset(
            ["answer"] * bool(model.answer) + ["latent"] * ("decoder" in model.offers)
        )

    def update(self, trace: pcx.Trace) -> None:
        points, signal = trace.batch.points, self.run.model.answer
        self.views = [View(name="Input", points=points)]
        if "latent" in self.needs:
            self.arrays["latent"] = trace.latent[0]
        if signal:
            getattr(self, f"_{signal}")(trace[signal][0], points)

    def _give(self, quantity: str, names: Any, scores: Tensor, *, shares: bool = False) -> None:
        self.arrays |= {"quantity": quantity, "scoreNames": list(names), "scores": scores}
        self.arrays["areShares"] = shares

    def _scores(self, scores: Tensor, _: Tensor) -> None:
        beliefs = probabilities(self.run, scores)
        self._give("Probability", self.run.data.class_names or (), beliefs, shares=True)
        self.arrays["predicted"] = scores.argmax()

    def _segmentation(self, scores: Tensor, points: Tensor) -> None:
        names, classes = self.run.data.part_names or (), scores.argmax(1)
        shares = classes.bincount(minlength=len(names)) / len(classes)
        self._give("Share of the points", names, shares, shares=True)
        self.views.insert(0, _classes_view(points, classes[None], names))

    def _outputs(self, outputs: Tensor, _: Tensor) -> None:
        self._give("Predicted", self.run.model.card.outputs, outputs)

    def _point_outputs(self, outputs: Tensor, points: Tensor) -> None:
        names = self.run.model.card.outputs
        self._give("Mean over the points", names, outputs.mean(0))
        self.views[:0] = [
            View(name=name, points=points, values=values[None], quantity=name)
            for name, values in zip(names, outputs.T, strict=True)
        ]

    def _reconstruction(self, made: Tensor, points: Tensor) -> None:
        from pcx.ops import chamfer  # It loads numba.

        self._give("Lower is better", ["Chamfer distance"], chamfer(made[None], points))

    def _latent(self, code: Tensor, _: Tensor) -> None:
        self._give("The embedding", [f"z{variable}" for variable in range(len(code))], code)


class Filter(_OwnView):
    """How strongly one filter of one layer responds at each point."""

    title = "One filter"
    needs = frozenset({"features"})

    class Options(pcx.Options):
        layer: str | None = None
        filter: int = 0

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        layers = run.model.layers
        self.layer = options.layer or shown_layer(run.model)
        if self.layer not in layers:
            raise pcx.unknown("layer", self.layer, layers)
        if options.filter >= layers[self.layer]:
            raise pcx.PcxError(f"{self.layer} has the filters 0 to {layers[self.layer] - 1}.")
        self.needs = frozenset({f"layers:{self.layer}"})

    def update(self, trace: pcx.Trace) -> None:
        layer, name = trace.layers[self.layer], f"{self.layer}[{self.options.filter}]"
        values = layer.on_points(layer.rows[..., self.options.filter])
        self.views = [
            View(name=name, points=trace.batch.points, values=values, quantity=name, emphasis=True)
        ]


class Decoded(_OwnView):
    """The shape that the decoder makes of the object's code, as the sliders have changed it."""

    title = "Decoded shape"
    needs = frozenset({"latent", "decoder"})

    class Options(pcx.Options):
        latent: dict[int, float] = {}

    def update(self, trace: pcx.Trace) -> None:
        code = trace.latent.clone()
        for variable, value in self.options.latent.items():
            if variable not in range(code.shape[1]):
                raise pcx.PcxError(f"The latent variables are z0 to z{code.shape[1] - 1}.")
            code[0, variable] = value
        before, after = self.run.model.decode(torch.cat([trace.latent, code])).split(1)
        moved = (after - before).norm(dim=2) if self.options.latent else None
        self.views = [View(name="Decoded", points=after, values=moved, quantity="distance moved")]


def shown_layer(model: pcx.Model) -> str:
    """Any layer can be looked at, also where none suits an explanation."""
    return model.main_layer or next(reversed(list(model.layers)), "")


def _classes_view(points: Any, classes: Any, names: tuple[str, ...]) -> View:
    return View(
        name="Prediction",
        points=points,
        values=classes,
        quantity="class",
        scale="categorical",
        categories=names,
    )


def scan_view(
    session: pcx.Session, results: pcx.Results, block: int
) -> tuple[View, NDArray[np.int64], NDArray[np.int64]]:
    """A sample of the block's whole scene, with each point's block and its place in that block."""
    assert session.scenes is not None
    scene = session.scenes.of_block(block)[0]
    distinct = np.arange(scene.rows.shape[1]) < session.scenes.distinct[scene.blocks, None]
    places = np.flatnonzero(distinct)
    if len(places) > _MOST_SCAN_POINTS:
        places = np.random.default_rng(0).choice(places, _MOST_SCAN_POINTS, replace=False)
    own, rows = np.divmod(places, scene.rows.shape[1])
    points = session.scenes.upright(scene.points[scene.rows[own, rows]])
    points, blocks = (points - points.min(0))[None], own + scene.first_block
    caption = f"{len(rows):,} of the {len(scene.points):,} points of {scene.id}. Click one."
    if "segmentation" in results:
        classes = results["segmentation"].maps["point_classes"].values[blocks, rows]
        view = _classes_view(points, classes[None], session.data.part_names or ())
    else:
        heights = points[..., "xyz".index(session.data.up or "z")]
        view = View(name="Height", points=points, values=heights, quantity="height")
    return view.model_copy(update={"captions": (caption,)}), blocks, rows
