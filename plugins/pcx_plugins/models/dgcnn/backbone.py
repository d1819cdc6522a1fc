"""What the DGCNN has for every task: the kernel's convolutions, and one layer on all of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

import pcx
from pcx.nn import PointConvolution, SharedLayer, TwoLayerEdgeConvolution
from pcx_plugins.models.dgcnn.heads import InputTransform
from pcx_plugins.models.dgcnn.options import BackboneOptions

_FEWEST_NEIGHBORS = 5


class Backbone(pcx.Trainable):
    default_kernel = "edge"
    takes_fields = True
    adjustable = frozenset({"k"})
    weights_prefix = ""
    """Before the kernel's name, in the names of its demonstration weights."""

    def __init__(self, card: pcx.ModelCard, options: BackboneOptions, kernel: pcx.Kernel) -> None:
        super().__init__(card, options, kernel)
        self.options, self.fewest_points = options, options.k
        self._centers: int | None = None
        self.description = f"Kernel {card.kernel}, {options.describe()}."
        widths, slope = options.widths, options.slope
        self.layers = {f"conv{n}": width for n, width in enumerate((*widths, options.embedding), 1)}
        *self._convolutions, self.embedding_layer = self.layers
        if options.neighbors_by not in card.input_columns:
            raise pcx.unknown("input", options.neighbors_by, card.input_columns)
        if options.two_layer_convolutions and card.kernel != "edge":
            raise pcx.PcxError("dgcnn.two_layer_convolutions works with the kernel edge only.")
        self.transform = InputTransform(options) if options.input_transform else None
        for number, inputs in enumerate((3 + card.extra_channels, *widths[:-1])):
            convolution: nn.Module
            if number < options.two_layer_convolutions:
                convolution = TwoLayerEdgeConvolution(inputs, widths[number], widths[number], slope)
            else:
                convolution = PointConvolution(kernel, inputs, widths[number], slope)
            self.add_module(self._convolutions[number], convolution)
        self.add_module(self.embedding_layer, SharedLayer(sum(widths), options.embedding, slope))

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, C) inputs → the answer of its task."""
        self.check_shape(points)
        # Training needs the whole batch for its statistics.
        size = len(points) if self.training else pcx.clouds_per_pass(points.shape[1], points.device)
        name = str(self.answer)
        return torch.cat([self.signals(some, {name})[name] for some in points.split(size)])

    def encode(self, inputs: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Each layer's features, and those of the convolutions side by side."""
        k, centers, widths = self.options.k, self._centers, self.options.widths
        x = self._transformed(inputs) if self.transform else inputs
        points, columns = x[..., :3], self.card.input_columns
        normals = x[..., columns["normal"]] if "normal" in columns else None
        space: Tensor | None = x[..., columns[self.options.neighbors_by]]
        # Without gradients the layers' outputs move into one buffer, and the last layer takes over
        # their memory. That saves a quarter of it, and the page faults of claiming more.
        joined = (
            None if torch.is_grad_enabled() else x.new_empty(*x[:, :centers].shape[:2], sum(widths))
        )
        features = {}
        for name in self._convolutions:
            if isinstance(layer := self.get_submodule(name), TwoLayerEdgeConvolution):
                features[name] = x = layer(x, k, centers, space=space)
            else:
                features[name] = x = layer(x, k, points, centers, normals=normals, space=space)
            # Among fewer points, fewer neighbours cover the same patch of surface.
            k = min(k, max(_FEWEST_NEIGHBORS, round(k * x.shape[1] / points.shape[1])))
            points, space = points[:, :centers], None
            normals = None if normals is None else normals[:, :centers]
        x = torch.cat(list(features.values()), dim=-1, out=joined)
        if joined is not None:
            features = dict(zip(features, joined.split(list(widths), dim=-1), strict=True))
        return features | {self.embedding_layer: self.get_submodule(self.embedding_layer)(x)}, x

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

    @classmethod
    def demonstration(cls, kernel: str | None) -> Path | None:
        files = (Path(__file__).parent / "weights").glob("*.safetensors")
        return next((path for path in files if path.stem == f"{cls.weights_prefix}{kernel}"), None)
