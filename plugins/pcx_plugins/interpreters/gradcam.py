"""Grad-CAM (Selvaraju et al. 2017) on a layer of per-point features."""

from collections.abc import Mapping

from torch import Tensor

from pcx_plugins.interpreters.attribution.explanation import LayerExplanation
from pcx_plugins.interpreters.attribution.passes import differentiating, gradient, target_scores


def gradcam(features: Tensor, gradients: Tensor) -> Tensor:
    """ReLU(A w), where w is the mean over points of ∂score/∂A."""
    return (features @ gradients.mean(1)[..., None])[..., 0].relu()


class Gradcam(LayerExplanation):
    """Grad-CAM: a layer's features, weighted by how much each filter raises a class's score."""

    title = quantity = "Grad-CAM"
    reading = "A point is high where the filters that raise the class's score are active."

    def columns(self, inputs: Tensor, targets: Tensor) -> Mapping[str, Tensor]:
        with differentiating(inputs) as live:
            signals = self.run.signals(live, {"scores", f"features:{self.layer}"})
            features = signals.features[self.layer]
            gradients = gradient(target_scores(signals.scores, targets), features, self.layer)
        return {"values": gradcam(features.detach(), gradients)}
