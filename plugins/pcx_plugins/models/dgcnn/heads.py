"""The two branches on the shared backbone, and the input transform before it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pcx import ops
from pcx.nn import SLOPE, PointConvolution, SharedLayer
from pcx_plugins.kernels.zhao import edge


class InternalBranch(nn.Module):
    """A pooled feature (B, C) → scores (B, outputs)."""

    def __init__(self, widths: tuple[int, ...], outputs: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Linear(*sizes, bias=False),
                    nn.BatchNorm1d(sizes[1]),
                    nn.LeakyReLU(SLOPE),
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

    def __init__(self, widths: tuple[int, ...], classes: int, global_context: bool) -> None:
        super().__init__()
        self.first = SharedLayer(*widths[:2])
        self.context = nn.Linear(widths[0], widths[1], bias=False) if global_context else None
        self.hidden = nn.Sequential(*(SharedLayer(*sizes) for sizes in pairwise(widths[1:])))
        self.scores = nn.Linear(widths[-1], classes)

    def forward(self, features: Tensor, maxima: Tensor | None) -> Tensor:
        context = self.context and self.context(maxima).unsqueeze(1)
        hidden = self.hidden(self.first(features, context))
        return ops.pointwise(hidden, self.scores.weight, self.scores.bias)


class InputTransform(nn.Module):
    """Multiplies a cloud by a 3×3 matrix predicted from it, which starts as the identity."""

    def __init__(self, width: int, embedding: int) -> None:
        super().__init__()
        self.edges = PointConvolution(edge, 3, width)
        self.points = nn.Sequential(
            SharedLayer(width, 2 * width), SharedLayer(2 * width, embedding)
        )
        self.matrix = InternalBranch((embedding, 8 * width, 4 * width), 9, dropout=0)
        for parameter in self.matrix.scores.parameters():
            nn.init.zeros_(parameter)

    def forward(self, points: Tensor, k: int, centers: int | None) -> Tensor:
        features = self.points(self.edges(points, k, points, centers))
        maxima, _ = ops.max_and_mean(features).chunk(2, dim=1)
        return torch.baddbmm(points, points, self.matrix(maxima).view(-1, 3, 3))
