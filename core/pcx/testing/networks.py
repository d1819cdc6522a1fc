"""The checks on a whole network, which serve both models and kernels."""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pcx.base.seeding import seeded
from pcx.contracts.layer import Layer
from pcx.contracts.model import Model, Trainable, evaluating
from pcx.data.preparation import prepare
from pcx.models.loading import load_model, save_model
from pcx.nn.convolution.rules import same
from pcx.plugins.parts import Part
from pcx.testing.suite import Suite, blobs, essential
from pcx.training.trainer import train

CLOUDS, POINTS = 5, 64


class NetworkChecks(Suite):
    @property
    def parts(self) -> tuple[Part, Part | None]:
        """The model and its kernel."""
        raise NotImplementedError

    @cached_property
    def network(self) -> Trainable:
        model, kernel = self.parts
        presets = model.load().presets
        preset = min(presets, key=lambda name: presets[name].recipe.epochs)
        data = blobs(8, POINTS)
        return train(model, data, kernel=kernel, preset=preset, epochs=2, points=POINTS)

    @cached_property
    def points(self) -> Tensor:
        return next(iter(prepare(blobs(CLOUDS, POINTS), self.network.card))).inputs

    def signals(self, points: Tensor, network: Model | None = None) -> dict[str, Tensor]:
        """All that is offered, with each layer's features under `features.LAYER`."""
        network = network or self.network
        needs = set(network.offers) - {"decoder"}
        with evaluating(network):
            given: dict[str, Any] = dict(network.signals(points.clone(), needs))
        for name in sorted(needs):
            self.require(name in given, f"offers {name!r}, and `signals` leaves it out. Return it.")
        layers = {
            f"features.{name}": own.on_points(own.rows) if isinstance(own, Layer) else own
            for name, own in given.pop("features", {}).items()
        }
        return layers | {name: given[name] for name in needs - {"features"}}

    def require_alike(
        self, ours: dict[str, Tensor], theirs: dict[str, Tensor], advice: str
    ) -> None:
        for name in ours:
            # Rounding can change which point is a neighbour, in the odd cloud.
            alike = sum(map(same, ours[name], theirs[name]))
            self.require(alike > CLOUDS / 2, f"changes {name!r} {advice}")

    @essential
    def check_training(self) -> None:
        """Trains."""
        spoilt = [name for name, p in self.network.named_parameters() if not p.isfinite().all()]
        self.require(not spoilt, f"makes {spoilt[:1]} NaN in training. Clamp what it divides by.")

    @essential
    def check_signals(self) -> None:
        """Gives the signals that are offered, in the right shapes."""
        network, signals = self.network, self.signals(self.points)
        layers = network.layers if "features" in network.offers else {}
        shapes: dict[str, tuple[int | None, ...]] = {
            **{f"features.{name}": (CLOUDS, POINTS, width) for name, width in layers.items()},
            "scores": (CLOUDS, network.card.classes),
            "point_scores": (CLOUDS, POINTS, network.card.classes),
            "latent": (CLOUDS, None),
            "reconstruction": (CLOUDS, None, 3),
        }
        named = [name.removeprefix("features.") for name in signals if "." in name]
        self.require(named == list(layers), f"gives features for {named}. List those in `layers`.")
        for name, values in signals.items():
            shape = tuple(values.shape)
            wanted = shapes.get(name, (CLOUDS, *[None] * (len(shape) - 1)))
            fits = len(shape) == len(wanted) and all(map(_fits, shape, wanted))
            self.require(fits, f"gives {name!r} as {shape}. Make it {wanted}, channels last.")
            self.require(values.isfinite().all(), f"gives NaN in {name!r}. Clamp its divisors.")

    def check_point_order(self) -> None:
        """Is indifferent to the order of the points."""
        order = torch.randperm(POINTS)
        expected = {
            name: values[:, order] if name.startswith(("features.", "point_")) else values
            for name, values in self.signals(self.points).items()
        }
        self.require_alike(
            self.signals(self.points[:, order]),
            expected,
            "when the points are shuffled. Treat all points alike, and pool them with a maximum, "
            "mean or sum. Distinct points with equal features also leave the neighbours to chance.",
        )

    def check_separate_clouds(self) -> None:
        """Keeps the clouds of a batch apart."""
        alone = [self.signals(cloud) for cloud in self.points.split(1)]
        self.require_alike(
            {name: torch.cat([signals[name] for signals in alone]) for name in alone[0]},
            self.signals(self.points),
            "with the other clouds in the batch. In evaluation mode, reduce over one cloud's "
            "points (dim=1), never over the batch, and draw no random numbers.",
        )

    def check_duplicate_points(self) -> None:
        """Has finite gradients where points coincide."""
        points = self.points.clone()
        points[:, POINTS // 2 :] = points[:, :1]
        labels = torch.arange(CLOUDS) % 2 if self.network.classifies else None
        leaves = [
            p for p in (points.requires_grad_(), *self.network.parameters()) if p.requires_grad
        ]
        with evaluating(self.network), torch.enable_grad():
            loss = self.network.loss(points, labels)
            gradients = torch.autograd.grad(loss, leaves, allow_unused=True)
        self.require(
            all(gradient is None or gradient.isfinite().all() for gradient in gradients),
            "has NaN or infinite gradients where points coincide, as they do in scans. Take "
            "lengths with .norm(), not as the root of a sum, and clamp whatever you divide by.",
        )

    def check_checkpoint(self) -> None:
        """Is the same after a checkpoint is saved and loaded."""
        model, kernel = self.parts
        with tempfile.TemporaryDirectory() as folder, seeded(1):  # Not the training's seed.
            save_model(self.network, path := Path(folder, "model.safetensors"))
            loaded = load_model(model, weights=path, kernel=kernel)
        self.require_alike(
            self.signals(self.points, loaded),
            self.signals(self.points),
            "when it is saved and loaded. Hold every tensor that is random or learned as an "
            "nn.Parameter, or with self.register_buffer.",
        )


def _fits(size: int, wanted: int | None) -> bool:
    return wanted in (size, None)
