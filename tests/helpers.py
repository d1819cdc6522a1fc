"""Small models and data for tests."""

import numpy as np
import torch
from torch import nn

import pcx


class Scripted(pcx.Model):
    """Gives fixed signals, so that an interpreter's answer can be worked out on paper."""

    def __init__(self, classes=None, **signals):
        super().__init__()
        self.card = pcx.ModelCard(
            model="scripted", classes=classes and len(classes), class_names=classes
        )
        self.script, self.offers = signals, set(signals)
        self.layers = {name: maps.shape[2] for name, maps in signals.get("features", {}).items()}

    def signals(self, points, needs):
        rows = points[:, 0, 0].long()
        return {
            name: {k: v[rows] for k, v in value.items()} if isinstance(value, dict) else value[rows]
            for name, value in self.script.items()
        }


def numbered_clouds(objects, points, **labelling):
    """Data for `Scripted`: each cloud's x is its object's number."""
    clouds = np.random.default_rng(0).random((objects, points, 3))
    clouds[:, :, 0] = np.arange(objects)[:, None]
    return pcx.load_data(clouds, **labelling)


def scramble_norms(model):
    """Give every batch norm statistics of its own, and scales of both signs."""
    with torch.no_grad():
        for norm in model.modules():
            if isinstance(norm, nn.modules.batchnorm._BatchNorm):
                norm.weight.normal_()
                norm.bias.normal_(std=0.3)
                norm.running_mean.normal_(std=0.1)
                norm.running_var.uniform_(0.5, 1.5)
    return model


def figure(result, title):
    (found,) = (figure for figure in result.figures if figure.title == title)
    return found


def bundled(kind):
    """pcx's own parts of a kind, by name, whatever else is installed."""
    parts = pcx.Registry().parts(kind)
    return {part.name: part for part in parts if part.distribution == "pcx-interpret"}
