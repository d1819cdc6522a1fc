"""The DGCNN that gives each point a class (Wang et al. 2019, section 4.4)."""

from collections.abc import Set
from itertools import pairwise
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

import pcx
from pcx import ops
from pcx.nn import SharedLayer
from pcx_plugins.models.dgcnn.backbone import Backbone
from pcx_plugins.models.dgcnn.heads import SharedLinear
from pcx_plugins.models.dgcnn.options import SegmenterOptions
from pcx_plugins.models.dgcnn.presets import SEGMENTER_PRESETS


class Segmenter(Backbone):
    """Each point's class follows from its own features and the maximum over all points."""

    Options = SegmenterOptions
    presets = SEGMENTER_PRESETS
    classifies = False
    default_data = "cars"
    weights_prefix = "segmentation-"
    offers = frozenset({"features", "latent", "segmentation"})
    remedies = {"scores": "It is a segmenter. The interpreter `segmentation` scores it."}

    def __init__(self, card: pcx.ModelCard, options: SegmenterOptions, kernel: pcx.Kernel) -> None:
        super().__init__(card, options, kernel)
        widths = (sum(options.widths), *options.head_widths)
        self._head = {f"head{n}": width for n, width in enumerate(options.head_widths, 1)}
        for name, sizes in zip(self._head, pairwise(widths), strict=True):
            self.add_module(name, SharedLayer(*sizes, options.slope))
        # The global feature is the same for every point, so it enters as one offset.
        self.context = nn.Linear(options.embedding, widths[1], bias=False)
        self.dropout = nn.Dropout(options.dropout)
        self.scores = SharedLinear(widths[-1], card.classes or 1)
        self.layers, self.pooled_layers = {**self.layers, **self._head}, [self.embedding_layer]

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        features, x = self.encode(points)
        maxima, _ = ops.max_and_mean(features[self.embedding_layer]).chunk(2, dim=1)
        offset = self.context(self.dropout(maxima)).unsqueeze(1)
        for name in self._head:
            features[name] = x = self.get_submodule(name)(x, offset)
            offset = None
        return {"features": features, "latent": maxima, "segmentation": self.scores(x)}

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        assert labels is not None
        scores = self.signals(points, {"segmentation"})["segmentation"].flatten(0, 1)
        total = F.cross_entropy(
            scores, labels.flatten().clamp(min=-1), ignore_index=-1, reduction="sum"
        )
        return total / (labels >= 0).sum().clamp(min=1)
