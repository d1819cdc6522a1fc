"""A `pcx.Model` around someone else's network."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from pcx.card import ModelCard
from pcx.data.dataset import Dataset
from pcx.errors import PcxError
from pcx.model import HeldFilters, Model
from pcx.wrapping.inputs import filled, in_axes
from pcx.wrapping.options import WrapOptions, ask
from pcx.wrapping.plan import Plan
from pcx.wrapping.reading import Reading
from pcx.wrapping.up_axis import check_up_axis


class Wrapped(Model):
    """Shares the network, and attaches hooks to it only for the length of a pass."""

    remedies = {
        "scores": "None of its outputs is one row of scores for each cloud. If a single number is "
        "the log-odds of one of two classes, name both classes (--classes).",
        "features": "pcx found no module whose output has a row for each point. `pcx layers` "
        f"shows what it saw; name one with {ask('layers', 'NAME')}.",
        "latent": f"Name the module whose input is the global feature: {ask('latent', 'NAME')}.",
        "point_scores": "The interpreters `decomposition` and `gradcam` give per-point class "
        "scores and maps without a branch made for them.",
    }

    def __init__(self, plan: Plan, card: ModelCard, options: WrapOptions) -> None:
        super().__init__()
        self.net, self.plan, self.card, self._options = plan.feed.net, plan, card, options
        self.training, self.fewest_points = self.net.training, plan.fewest_points
        self.layers = {name: layer.channels for name, layer in plan.layers.items()}
        found = {"features": plan.layers or None, "scores": plan.scores, "latent": plan.latent}
        self.offers = {name for name, signal in found.items() if signal is not None}
        choices = "; ".join(f"{option}: {choice}" for option, choice in plan.choices().items())
        self.description = f"Wrapped, with {choices}."
        self._held: Mapping[str, HeldFilters] = {}

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) points, with any extra channels after them → class scores."""
        if "scores" not in self.offers:
            raise PcxError(f"{self.card.model} is no classifier. {self.remedies['scores']}")
        scores: Tensor = self.signals(points, {"scores"})["scores"]
        return scores

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        self.check_shape(points)
        if self._options.axes:
            points = in_axes(points, self._options.axes)
        if points.shape[2] < self.plan.feed.channels:
            points = filled(points, self.plan.feed.channels, self._options.extra)
        return Reading(self.plan, points, needs).signals(self._held)

    def layer_module(self, layer: str) -> nn.Module:
        return self.plan.layers[layer].site.module

    @contextmanager
    def pruned(self, held: Mapping[str, HeldFilters]) -> Iterator[None]:
        before, self._held = self._held, held
        try:
            yield
        finally:
            self._held = before

    def check_predictions(self, data: Dataset, predicted: NDArray[np.int64]) -> None:
        if not (self.card.up or self._options.axes):
            check_up_axis(self, data, predicted)
