"""The branches on the backbone, and the input transform before it."""

from itertools import pairwise

from torch import Tensor, nn

from pcx import ops
from pcx.nn import PointConvolution, SharedLayer, TwoLayerEdgeConvolution
from pcx_plugins.kernels.zhao import edge
from pcx_plugins.models.dgcnn.options import BackboneOptions, DgcnnOptions


class InternalBranch(nn.Module):
    """A pooled feature (B, C) → scores (B, outputs)."""

    def __init__(self, widths: tuple[int, ...], outputs: int, dropout: float, slope: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Linear(*sizes, bias=False),
                    nn.BatchNorm1d(sizes[1]),
                    nn.LeakyReLU(slope),
                    nn.Dropout(dropout),
                )
                for sizes in pairwise(widths)
            )
        )
        self.scores = nn.Linear(widths[-1], outputs)

    def forward(self, pooled: Tensor) -> Tensor:
        scores: Tensor = self.scores(self.hidden(pooled))
        return scores


class ExternalBranch(nn.Module):
    """Point features (B, N, C) → the class activation map (B, N, classes) of eq. 10."""

    def __init__(self, options: DgcnnOptions, classes: int) -> None:
        super().__init__()
        inputs, widths, slope = options.embedding, options.external_widths, options.slope
        self.first = SharedLayer(inputs, widths[0], slope)
        self.context = nn.Linear(inputs, widths[0], bias=False) if options.global_context else None
        self.hidden = nn.Sequential(*(SharedLayer(*sizes, slope) for sizes in pairwise(widths)))
        self.scores = (
            SharedLayer(widths[-1], classes, slope=0)
            if options.rectified_map
            else SharedLinear(widths[-1], classes)
        )

    def forward(self, features: Tensor, maxima: Tensor | None) -> Tensor:
        context = self.context and self.context(maxima).unsqueeze(1)
        class_map: Tensor = self.scores(self.hidden(self.first(features, context)))
        return class_map


class SharedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return ops.pointwise(input, self.weight, self.bias)


class InputTransform(nn.Module):
    """Predicts a 3×3 matrix for each cloud, as its offset from the identity, which starts at 0."""

    def __init__(self, options: BackboneOptions) -> None:
        super().__init__()
        width, embedding, slope = options.widths[0], options.embedding, options.slope
        self.edges: nn.Module
        if options.transform_edge_layers == 2:
            self.edges, widening = TwoLayerEdgeConvolution(3, width, 2 * width, slope), []
        else:
            self.edges = PointConvolution(edge, 3, width, slope)
            widening = [SharedLayer(width, 2 * width, slope)]
        self.points = nn.Sequential(*widening, SharedLayer(2 * width, embedding, slope))
        self.matrix = InternalBranch((embedding, 8 * width, 4 * width), 9, 0, slope)
        for parameter in self.matrix.scores.parameters():
            nn.init.zeros_(parameter)

    def forward(self, points: Tensor, k: int, centers: int | None) -> Tensor:
        features = self.points(self.edges(points, k, centers=centers))
        maxima, _ = ops.max_and_mean(features).chunk(2, dim=1)
        offset: Tensor = self.matrix(maxima).view(-1, 3, 3)
        return offset
