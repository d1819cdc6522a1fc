"""The layer that methods read if the user names none."""

import torch

from pcx.contracts.model import evaluating
from pcx.models.wrapping.model import Wrapped

_TOO_COARSE, _FINE = 16, 32
"""A last layer with fewer rows than the one gives way to the last with as many as the other."""


def default_layer(model: Wrapped) -> str | None:
    """The last on the main path that has enough rows, and whose rows affect the answer."""
    plan = model.plan
    if plan.main_path is None or not plan.layers:
        return None
    layers = {name: plan.layers[name] for name in plan.main_path}
    if model.card.task == "autoencoder":
        layers = {name: layer for name, layer in layers.items() if layer.is_pooled} or layers
    if any(any(layer.axes.tokens) for layer in layers.values()):
        layers = {name: layers[name] for name in _affecting(model, list(layers))} or layers
    rows = [layer.rows for layer in layers.values()] or [0]
    enough = 0 if rows[-1] >= _TOO_COARSE else min(_FINE, max(rows))
    return next((name for name in reversed(layers) if layers[name].rows >= enough), "")


def _affecting(model: Wrapped, names: list[str]) -> list[str]:
    """After the last attention, a head that reads only the class token ignores all the rows."""
    feed = model.plan.feed
    inputs = feed.probe()[..., : 3 + model.card.extra_channels]
    inputs = torch.nn.functional.pad(inputs, (0, 3 + model.card.extra_channels - inputs.shape[2]))
    answer = model.answer or "output"
    with evaluating(model), torch.inference_mode(False), torch.enable_grad():
        signals = model.signals(inputs.clone().requires_grad_(), {"layers", answer})
        rows = {name: signals["layers"][name].rows for name in names}
        rows = {name: own for name, own in rows.items() if own.requires_grad}
        if answer not in signals or not (rows and signals[answer].requires_grad):
            return names
        total = signals[answer].square().sum()
        gradients = torch.autograd.grad(total, list(rows.values()), allow_unused=True)
    return [
        name for name, own in zip(rows, gradients, strict=True) if own is not None and own.any()
    ]
