"""Feature-based interpretability (Levi and Gilboa 2024)."""

import torch
from torch import Tensor

import pcx
from pcx.explain import FeatureExplanation
from pcx_plugins.interpreters.attribution.reductions import distance_powers


class FeatureNorm(FeatureExplanation):
    """Feature norm: the L1 norm of each point's features before pooling."""

    title, quantity = "Feature norm", "L1 norm of the features"
    about = "The sum of the sizes of a point's features in one layer, before they are pooled."
    reading = "A point is high where the layer responds strongly."

    def values(self, layer: pcx.Layer) -> Tensor:
        origins = torch.zeros_like(layer.rows[:, 0])
        return layer.on_points(distance_powers(layer.rows, origins, squared=False))
