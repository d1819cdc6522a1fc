"""The autoencoder of Rios et al., Table I."""

from collections.abc import Set
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

import pcx
from pcx.ops import chamfer
from pcx_plugins.models.autoencoder.layers import Decoder, Encoder

_POINTS = 2048
_MOST_POINTS = 200_000
_CALIBRATION_POINTS = 1 << 18
_SATURATION_WEIGHT = 1e-4


def saturation(pooled: Tensor) -> Tensor:
    """Zero for codes within ±tanh 1. Beyond, Chamfer's gradient fades and a variable sticks."""
    return _SATURATION_WEIGHT * (pooled.abs() - 1).relu().square().sum(1).mean()


class Autoencoder(pcx.Trainable):
    """Point autoencoder: shared layers, a max over points, a dense decoder (Rios et al. 2020)."""

    class Options(pcx.Options):
        latent: int = Field(default=10, gt=0, le=4096)
        """How many latent variables the code has."""

    presets = {
        "paper": pcx.Preset(
            pcx.Recipe(
                epochs=700,
                batch_size=50,
                points=_POINTS,
                learning_rate=5e-4,
                final_learning_rate=5e-4,
                target_loss=3e-4,
            )
        ),
        "quick": pcx.Preset(
            pcx.Recipe(
                epochs=60,
                batch_size=16,
                points=_POINTS,
                learning_rate=2e-3,
                weight_decay=0.05,
                warmup=0.05,
                scale=1.08,
            )
        ),
    }
    classifies = False
    default_data = "cars"
    offers = frozenset({"features", "latent", "reconstruction", "decoder"})
    remedies = dict.fromkeys(("scores", "point_scores"), "Use a classifier, such as dgcnn.")

    def __init__(self, card: pcx.ModelCard, options: Options, kernel: None) -> None:
        super().__init__(card.replace(task="autoencoder"), options, kernel)
        if (points := card.points or _POINTS) > _MOST_POINTS:
            raise pcx.PcxError(
                f"The autoencoder decodes up to {_MOST_POINTS:,} points, not {points:,}. "
                "Lower --points."
            )
        self.encoder, self.decoder = Encoder(options.latent), Decoder(options.latent, points)
        widths = (layer.out_features for layer in self.encoder.linears)
        self.layers = dict(zip(self.encoder.layers, widths, strict=True))
        self.description = f"{options.latent} latent variables, decoded into {points:,} points."

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) points → their (B, M, 3) reconstruction, both in the box's coordinates."""
        return self.decode(self.encode(points))

    def encode(self, points: Tensor) -> Tensor:
        """(B, N, 3) points → (B, L) codes."""
        self.check_shape(points)
        return self.encoder.pooled(points).tanh()

    def decode(self, latent: Tensor) -> Tensor:
        points: Tensor = self.decoder(latent)
        return points

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        signals: dict[str, Any] = {}
        if "features" in needs:
            signals["features"] = self.encoder.features(points)
            *_, last = signals["features"].values()
            signals["latent"] = last.max(1).values
        else:
            signals["latent"] = self.encode(points)
        if "reconstruction" in needs:
            signals["reconstruction"] = self.decode(signals["latent"])
        return signals

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        pooled = self.encoder.pooled(points)
        return chamfer(self.decode(pooled.tanh()), points).mean() + saturation(pooled)

    def evaluate(self, points: Tensor, labels: Tensor | None) -> dict[str, Tensor]:
        return {"chamfer": chamfer(self(points), points)}

    @torch.no_grad()
    def initialize(self, data: pcx.Dataset) -> None:
        count = max(8, _CALIBRATION_POINTS // len(data.clouds[0]))
        points = data.batch(data.sample(min(count, 128))).points
        self.encoder.calibrate(points)
        codes = self.encode(points)
        self.decoder.start_from(points[(codes - codes.mean(0)).norm(dim=1).argmin()])

    @classmethod
    def normalization(cls, data: pcx.Dataset) -> pcx.Normalization:
        return pcx.Normalization.box_around((data.ids[i], data.clouds[i]) for i in range(len(data)))

    @classmethod
    def demonstration(cls, kernel: str | None) -> Path:
        return Path(__file__).parent / "weights" / "cars.safetensors"
