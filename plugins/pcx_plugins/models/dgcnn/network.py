"""The interpretation network of Zhao et al., Fig. 2: one backbone and two branches."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import pcx
from pcx import ops
from pcx.nn import PointConvolution, SharedLayer
from pcx_plugins.models.dgcnn.heads import ExternalBranch, InputTransform, InternalBranch
from pcx_plugins.models.dgcnn.options import DgcnnOptions
from pcx_plugins.models.dgcnn.presets import PRESETS
from pcx_plugins.models.dgcnn.public import convert_public

_FEWEST_NEIGHBORS = 5


class Dgcnn(pcx.Trainable):
    """DGCNN with any kernel, a pooled classifier and a per-point one (Zhao et al. 2020)."""

    Options = DgcnnOptions
    presets = PRESETS
    default_kernel = "edge"
    takes_fields = True
    adjustable = frozenset({"k"})
    remedies = {
        "point_scores": "These weights have no external branch, as the public checkpoints have "
        "none. `pcx train` makes weights that have one."
    }

    def __init__(self, card: pcx.ModelCard, options: DgcnnOptions, kernel: pcx.Kernel) -> None:
        super().__init__(card, options, kernel)
        self.options, self.fewest_points = options, options.k
        self._centers: int | None = None
        self.description = f"Kernel {card.kernel}, {options.describe()}."
        widths, embedding, classes = options.widths, options.embedding, card.classes or 1
        self.layers = {f"conv{n}": width for n, width in enumerate((*widths, embedding), 1)}
        self.transform = InputTransform(options) if options.input_transform else None
        *names, last = self.layers
        for name, inputs, outputs in zip(
            names, (3 + card.extra_channels, *widths[:-1]), widths, strict=True
        ):
            self.add_module(name, PointConvolution(kernel, inputs, outputs, options.slope))
        self.add_module(last, SharedLayer(sum(widths), embedding, options.slope))
        self.internal = self.external = None
        self.offers = {"features", "latent", "scores"}
        if options.branches != "external":
            self.pooled_layers = list(self.layers)[-1:] if options.pooling == "max" else None
            sizes = (options.pooled_width, *options.internal_widths)
            self.internal = InternalBranch(sizes, classes, options.dropout, options.slope)
        if options.branches != "internal":
            self.external = ExternalBranch(options, classes)
            self.offers |= {"point_scores"}

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, C) inputs → the internal branch's scores, or the external's if it is alone."""
        self.check_shape(points)
        # Training needs the whole batch for its statistics.
        size = len(points) if self.training else pcx.clouds_per_pass(points.shape[1], points.device)
        return torch.cat([self.signals(some, {"scores"})["scores"] for some in points.split(size)])

    def signals(self, points: Tensor, needs: Set[str]) -> dict[str, Any]:
        features = self._backbone(points)
        *_, embedded = features.values()
        signals: dict[str, Any] = {"features": features}
        if not needs & {"latent", "scores", "point_scores"}:
            return signals
        signals["latent"] = pooled = ops.max_and_mean(embedded)[:, : self.options.pooled_width]
        if self.external and ("point_scores" in needs or not self.internal):
            signals["point_scores"] = self.external(embedded, pooled[:, : embedded.shape[2]])
        if "scores" in needs:
            # The mean over points is eq. 9.
            own = self.internal
            signals["scores"] = own(pooled) if own else signals["point_scores"].mean(1)
        return signals

    def _backbone(self, inputs: Tensor) -> dict[str, Tensor]:
        k, centers = self.options.k, self._centers
        x = self._transformed(inputs) if self.transform else inputs
        points, columns = x[..., :3], self.card.input_columns.get("normal")
        normals = x[..., columns] if columns else None
        space: Tensor | None = points  # Fields have no say in who the first neighbours are.
        (*names, last), widths = self.layers, self.options.widths
        # Without gradients the layers' outputs move into one buffer, and the last layer takes over
        # their memory. That saves a quarter of it, and the page faults of claiming more.
        joined = (
            None if torch.is_grad_enabled() else x.new_empty(*x[:, :centers].shape[:2], sum(widths))
        )
        features = {}
        for name in names:
            features[name] = x = self.get_submodule(name)(
                x, k, points, centers, normals=normals, space=space
            )
            # Among fewer points, fewer neighbours cover the same patch of surface.
            k = min(k, max(_FEWEST_NEIGHBORS, round(k * x.shape[1] / points.shape[1])))
            points, space = points[:, :centers], None
            normals = None if normals is None else normals[:, :centers]
        x = torch.cat(list(features.values()), dim=-1, out=joined)
        if joined is not None:
            features = dict(zip(names, joined.split(list(widths), dim=-1), strict=True))
        return features | {last: self.get_submodule(last)(x)}

    def _transformed(self, inputs: Tensor) -> Tensor:
        """The input transform's matrix acts on the points and on directions alike."""
        assert self.transform is not None
        offset = self.transform(inputs[..., :3].contiguous(), self.options.k, self._centers)

        def mapped(vectors: Tensor) -> Tensor:
            return torch.baddbmm(vectors, vectors, offset)

        return pcx.turned_inputs(inputs, self.card.fields, mapped(inputs[..., :3]), mapped)

    @contextmanager
    def thinned(self, points: Tensor, kept: int) -> Iterator[Tensor]:
        """The first layer still finds neighbours among all points, so it sees the true surface."""
        self._centers = kept
        try:
            yield points
        finally:
            self._centers = None

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        assert labels is not None
        signals = self.signals(points, self.offers)
        outputs = [signals["scores"]] if self.internal else []
        if self.external:
            per_point = signals["point_scores"]
            outputs.append(per_point.mT if self.options.point_loss else per_point.mean(1))
        return torch.stack([self._cross_entropy(scores, labels) for scores in outputs]).sum()

    def _cross_entropy(self, scores: Tensor, labels: Tensor) -> Tensor:
        # The recipe spreads its share over the wrong classes only; torch spreads it over all.
        classes = scores.shape[1]
        smoothing = min(1, self.options.label_smoothing * classes / max(classes - 1, 1))
        targets = labels if scores.ndim == 2 else labels[:, None].expand(-1, scores.shape[2])
        return F.cross_entropy(scores, targets, label_smoothing=smoothing)

    def evaluate(self, points: Tensor, labels: Tensor | None) -> dict[str, Tensor]:
        signals = self.signals(points, self.offers)
        figures = {"accuracy": signals["scores"].argmax(1) == labels}
        if self.internal and self.external:
            figures["external_accuracy"] = signals["point_scores"].mean(1).argmax(1) == labels
        return figures

    @classmethod
    def demonstration(cls, kernel: str | None) -> Path | None:
        folder = Path(__file__).parent / "weights"
        return next((path for path in folder.glob("*.safetensors") if path.stem == kernel), None)

    @classmethod
    def convert(cls, tensors: Mapping[str, Tensor]) -> pcx.ImportedWeights | None:
        return convert_public(tensors)
