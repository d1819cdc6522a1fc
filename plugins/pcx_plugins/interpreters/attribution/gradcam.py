"""Grad-CAM (Selvaraju et al. 2017) on a layer's rows."""

from torch import Tensor

from pcx.explain import LayerExplanation, Target, differentiating, gradient


def gradcam(rows: Tensor, gradients: Tensor) -> Tensor:
    """ReLU(A w), where w is the mean over the rows of ∂target/∂A."""
    return (rows @ gradients.mean(1)[..., None])[..., 0].relu()


class Gradcam(LayerExplanation):
    """Grad-CAM: a layer's features, weighted by how much each filter raises the target."""

    title = "Grad-CAM"
    about = (
        "A layer's filters are weighted by how much each raises the target, and added up at each "
        "point."
    )
    reading = "A point is high where the filters that raise the target are active."

    def attribute(self, inputs: Tensor, target: Target) -> Tensor:
        with differentiating(inputs) as live:
            signals = self.run.signals(live, {target.signal, f"layers:{self.layer}"})
            layer = signals.layers[self.layer]
            gradients = gradient(target.value(signals[target.signal]), layer.rows, self.layer)
        return layer.on_points(gradcam(layer.rows.detach(), gradients))
