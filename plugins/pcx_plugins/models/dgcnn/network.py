"""The interpretation network of Zhao et al., Fig. 2: one backbone and two branches."""

from collections.abc import Mapping, Set
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import pcx
from pcx import ops
from pcx_plugins.models.dgcnn.backbone import Backbone
from pcx_plugins.models.dgcnn.heads import ExternalBranch, InternalBranch
from pcx_plugins.models.dgcnn.options import DgcnnOptions
from pcx_plugins.models.dgcnn.presets import PRESETS
from pcx_plugins.models.dgcnn.public import convert_classifier, convert_scene_segmenter
from pcx_plugins.models.dgcnn.regressor import Regressor
from pcx_plugins.models.dgcnn.segmenter import Segmenter


class Dgcnn(Backbone):
    """DGCNN with any kernel: a classifier (Zhao et al. 2020), a segmenter or a regressor."""

    Options = DgcnnOptions
    presets = PRESETS
    variants = {"segmentation": Segmenter, "regression": Regressor}
    remedies = {
        "point_scores": "These weights have no external branch, as the public checkpoints have "
        "none. `pcx train` makes weights that have one.",
        "segmentation": "It is a classifier. `pcx train --task segmentation` makes a segmenter.",
        "outputs": "It is a classifier. `pcx train --task regression` makes a regressor.",
    }
    options: DgcnnOptions

    def __init__(self, card: pcx.ModelCard, options: DgcnnOptions, kernel: pcx.Kernel) -> None:
        super().__init__(card, options, kernel)
        classes = card.classes or 1
        self.internal = self.external = None
        self.offers = {"features", "latent", "scores"}
        if options.branches != "external":
            self.pooled_layers = [self.embedding_layer] if options.pooling == "max" else None
            sizes = (options.pooled_width, *options.internal_widths)
            self.internal = InternalBranch(sizes, classes, options.dropout, options.slope)
        if options.branches != "internal":
            self.external = ExternalBranch(options, classes)
            self.offers |= {"point_scores"}

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        features = self.encode(points)[0]
        embedded = features[self.embedding_layer]
        signals: dict[str, Any] = {"features": features}
        if not needs & {"latent", "scores", "point_scores"}:
            return signals
        signals["latent"] = pooled = ops.max_and_mean(embedded)[:, : self.options.pooled_width]
        if self.external and ("point_scores" in needs or not self.internal):
            signals["point_scores"] = self.external(embedded, pooled[:, : embedded.shape[2]])
        if "scores" in needs:
            # The mean over points is eq. 9.
            own = self.internal
            signals["scores"] = own(pooled) if own else signals["point_scores"].mean(1)
        return signals

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        assert labels is not None
        signals = self.signals(points, self.offers)
        outputs = [signals["scores"]] if self.internal else []
        if self.external:
            per_point = signals["point_scores"]
            outputs.append(per_point.mT if self.options.point_loss else per_point.mean(1))
        return torch.stack([self._cross_entropy(scores, labels) for scores in outputs]).sum()

    def _cross_entropy(self, scores: Tensor, labels: Tensor) -> Tensor:
        # The recipe spreads its share over the wrong classes only; torch spreads it over all.
        classes = scores.shape[1]
        smoothing = min(1, self.options.label_smoothing * classes / max(classes - 1, 1))
        targets = labels if scores.ndim == 2 else labels[:, None].expand(-1, scores.shape[2])
        return F.cross_entropy(scores, targets, label_smoothing=smoothing)

    def evaluate(self, points: Tensor, labels: Tensor | None) -> dict[str, Tensor]:
        signals = self.signals(points, self.offers)
        figures = {"accuracy": signals["scores"].argmax(1) == labels}
        if self.internal and self.external:
            figures["external_accuracy"] = signals["point_scores"].mean(1).argmax(1) == labels
        return figures

    @classmethod
    def convert(cls, tensors: Mapping[str, Tensor]) -> pcx.ImportedWeights | None:
        return convert_classifier(tensors) or convert_scene_segmenter(tensors)
