"""Finds layers whose filters have died: too high a rate can push a ReLU below zero for good."""

import torch

from pcx.base.devices import device_of
from pcx.contracts.dataset import Dataset
from pcx.contracts.model import Model, evaluating
from pcx.contracts.needs import read_signals

_OBJECTS = 16
_DEAD_SHARE = 0.5


def dead_layers(model: Model, data: Dataset) -> dict[str, float]:
    """The share of constant filters, in each layer where that is more than half."""
    if "features" not in model.offers:
        return {}
    sample, device = data.take(data.sample(_OBJECTS)), device_of(model)
    varies = {layer: torch.zeros((), dtype=torch.bool, device=device) for layer in model.layers}
    with evaluating(model):
        for batch in sample.batches(sample.pass_size(device), device):
            for layer, maps in read_signals(model, batch.inputs, {"features"})["features"].items():
                varies[layer] = varies[layer] | (maps.amax(1) > maps.amin(1)).any(0)
    shares = {layer: 1 - float(living.float().mean()) for layer, living in varies.items()}
    return {layer: share for layer, share in shares.items() if share > _DEAD_SHARE}


def dead_layer_notes(shares: dict[str, float]) -> tuple[str, ...]:
    return tuple(
        f"The layer {layer} died in training: {share:.0%} of its filters are constant. Train "
        "again with a lower train.learning_rate or train.weight_decay."
        for layer, share in shares.items()
    )
