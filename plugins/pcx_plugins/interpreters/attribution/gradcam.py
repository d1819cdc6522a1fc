"""Grad-CAM (Selvaraju et al. 2017) on a layer's rows."""

from torch import Tensor

import pcx
from pcx.explain import GradientExplanation, Target, gradient


def gradcam(rows: Tensor, gradients: Tensor) -> Tensor:
    """ReLU(A w), where w is the mean over the rows of ∂target/∂A."""
    return (rows @ gradients.mean(1)[..., None])[..., 0].relu()


class Gradcam(GradientExplanation):
    """Grad-CAM: a layer's features, weighted by how much each filter raises the target."""

    title = "Grad-CAM"
    about = (
        "A layer's filters are weighted by how much each raises the target, and added up at each "
        "point."
    )
    reading = "A point is high where the filters that raise the target are active."

    def from_graph(self, signals: pcx.Signals, target: Target) -> Tensor:
        layer, value = signals.layers[self.layer], target.value(signals[target.signal])
        gradients = gradient(value, layer.rows, self.layer, again=True)
        return layer.on_points(gradcam(layer.rows.detach(), gradients))
