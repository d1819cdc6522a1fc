"""How much each feature matters to a model, by the best measure that the model allows."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

import pcx
from pcx.explain import (
    LayerOptions,
    TargetChoice,
    TargetOptions,
    differentiating,
    gradient,
    one_layer,
)
from pcx.ops import chamfer
from pcx_plugins.interpreters.shared.feature_maps import Feature, checked, pooled_features

SAMPLE = 64
_RIDGE = 1.0


@dataclass(frozen=True)
class Importance:
    values: NDArray[np.float64]
    measure: str

    @property
    def order(self) -> NDArray[np.int64]:
        return np.argsort(-self.values, kind="stable")


class Ablation:
    """Reconstructs a sample of the objects with some latent variables held at their mean."""

    def __init__(self, run: pcx.Run, objects: int = SAMPLE) -> None:
        self.run, sample = run, run.data.sample(objects, run.seed)
        self.points = run.points(sample)
        self.codes = torch.cat([trace.latent for trace in run.traces(sample, {"latent"})])

    def loss(self, held: list[int]) -> float:
        codes = self.codes.clone()
        codes[:, held] = self.codes.mean(0)[held]
        return self._chamfer(codes)

    def predicted_loss(self, kept: list[int]) -> float:
        """The others follow these by a ridge regression, fitted without the object at hand."""
        codes = self.codes.cpu().double()  # Apple's GPUs have no float64.
        known = codes[:, kept] - codes[:, kept].mean(0)
        ridge = _RIDGE * known.square().mean(0).diag()
        hat = known @ torch.linalg.pinv(known.T @ known + ridge) @ known.T + 1 / len(codes)
        guesses = codes - (codes - hat @ codes) / (1 - hat.diagonal()[:, None])
        guesses[:, kept] = codes[:, kept]
        return self._chamfer(guesses.to(self.codes))

    def _chamfer(self, codes: Tensor) -> float:
        return float(chamfer(self.run.model.decode(codes), self.points).mean())

    def importance(self) -> Importance:
        rises = np.array([self.loss([v]) for v in range(self.codes.shape[1])]) - self.loss([])
        return Importance(rises, "rise in Chamfer when it is held at its mean")


def is_decoded(run: pcx.Run, layer: str) -> bool:
    """Whether the layer's features, pooled, are the code that a decoder gets."""
    if "decoder" not in run.model.offers:
        return False
    own = {channel: Feature(layer, channel) for channel in range(run.model.layers[layer])}
    return pooled_features(run) == own


def layer_importance(run: pcx.Run, layer: str, objects: int = SAMPLE) -> Importance:
    if is_decoded(run, layer):
        return Ablation(run, objects).importance()
    sample, rows = run.data.sample(objects, run.seed), pcx.Rows()
    has_target = run.model.answer not in (None, "latent")
    if not has_target:
        for trace in run.traces(sample, {"features"}):
            rows.add(maxima=trace.features[layer].amax(1))
        return Importance(rows["maxima"].std(0, dtype=np.float64), "deviation of its maximum")
    choice = TargetChoice(TargetOptions(), run)
    for start in range(0, len(sample), run.batch_size):
        batch = run.data.batch(sample[start : start + run.batch_size], run.device)
        rows.add(**_first_order_terms(run, batch, layer, choice))
    with np.errstate(invalid="ignore"):
        level = np.nan_to_num(rows["weighted"].sum(0) / rows["weight"].sum(0))
    change = rows["product"] - rows["slope"] * level
    what = f"the log-odds of {choice}" if choice.is_class else choice
    measure = f"first-order change in {what} when it is held at its mean"
    return Importance(abs(change).mean(0, dtype=np.float64), measure)


def _first_order_terms(
    run: pcx.Run, batch: pcx.Batch, layer: str, choice: TargetChoice
) -> dict[str, Tensor]:
    """Sums over rows. A feature's level is taken where it counts: weighted by the gradient."""
    with differentiating(batch.inputs) as live:
        signals = run.signals(live, {f"layers:{layer}", choice.signal})
        maps, answer = signals.layers[layer].rows, signals[choice.signal]
        target = choice.of_batch(answer.detach(), batch)
        slopes = gradient(target.value(answer, "log-odds"), maps, layer)
    weights = slopes.abs()
    return {
        "product": (slopes * maps).sum(1),
        "slope": slopes.sum(1),
        "weighted": (weights * maps).sum(1),
        "weight": weights.sum(1),
    }


class FeatureOptions(LayerOptions):
    features: tuple[NonNegativeInt, ...] = ()
    """The features to draw, by number. By default those that `ranking` puts first."""
    count: PositiveInt = 10
    """How many features are drawn if none is named."""


def chosen_features(run: pcx.Run, options: FeatureOptions) -> list[Feature]:
    layer = one_layer(run, options)
    width = run.model.layers[layer]
    if options.features or width <= options.count:
        channels = checked(options.features or range(width), width, f"{layer} feature")
    else:
        channels = layer_importance(run, layer).order[: options.count].tolist()
    return [Feature(layer, channel) for channel in channels]
