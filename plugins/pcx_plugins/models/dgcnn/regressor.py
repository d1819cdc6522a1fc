"""The DGCNN that predicts numbers for a whole object."""

from collections.abc import Set
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

import pcx
from pcx import ops
from pcx_plugins.models.dgcnn.backbone import Backbone
from pcx_plugins.models.dgcnn.heads import InternalBranch
from pcx_plugins.models.dgcnn.options import RegressorOptions
from pcx_plugins.models.dgcnn.presets import REGRESSOR_PRESETS

_TRIMMED_PERCENT = 2
"""Of the targets at each end, so that a few wild ones do not set the scale."""


class Regressor(Backbone):
    """It learns standardised targets, and answers in their own units."""

    Options = RegressorOptions
    presets = REGRESSOR_PRESETS
    classifies = False
    default_data = "cars"
    weights_prefix = "regression-"
    offers = frozenset({"features", "latent", "outputs"})
    remedies = {"scores": "It is a regressor. The interpreter `regression` scores it."}
    target_mean: Tensor
    target_deviation: Tensor

    def __init__(self, card: pcx.ModelCard, options: RegressorOptions, kernel: pcx.Kernel) -> None:
        super().__init__(card, options, kernel)
        widths, outputs = (2 * options.embedding, *options.head_widths), len(card.outputs)
        self.head = InternalBranch(widths, outputs, options.dropout, options.slope)
        self.register_buffer("target_mean", torch.zeros(outputs))
        self.register_buffer("target_deviation", torch.ones(outputs))

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        features, _ = self.encode(points)
        pooled = ops.max_and_mean(features[self.embedding_layer])
        outputs = torch.addcmul(self.target_mean, self.head(pooled), self.target_deviation)
        return {"features": features, "latent": pooled, "outputs": outputs}

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        """Huber's, which a failed simulation's wild value cannot dominate."""
        assert labels is not None
        known = (self._errors(points, labels) / self.target_deviation)[labels.isfinite()]
        return F.huber_loss(known, torch.zeros_like(known))

    def evaluate(self, points: Tensor, labels: Tensor | None) -> dict[str, Tensor]:
        errors = self._errors(points, labels).abs().T
        if len(errors) == 1:
            return {"mae": errors[0]}
        return {f"mae_of_{name}": own for name, own in zip(self.card.outputs, errors, strict=True)}

    def _errors(self, points: Tensor, targets: Tensor | None) -> Tensor:
        errors: Tensor = self.signals(points, {"outputs"})["outputs"] - targets
        return errors

    def initialize(self, data: pcx.Dataset) -> None:
        for output, column in enumerate(np.asarray(data.targets).T):
            if len(known := column[np.isfinite(column)]):
                usual = known.clip(
                    *np.percentile(known, [_TRIMMED_PERCENT, 100 - _TRIMMED_PERCENT])
                )
                self.target_mean[output] = usual.mean()
                self.target_deviation[output] = usual.std() or known.std() or 1

    @classmethod
    def normalization(cls, data: pcx.Dataset) -> pcx.Normalization:
        """A number such as a force or a mass depends on the object's size."""
        return pcx.Normalization.shared_by(data.clouds[row] for row in range(len(data)))
