"""DGCNN as it is usually written, with the edge tensor in full: the peer, and the tests' oracle.

Its state dict has the keys and shapes of the public checkpoints.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

# What each kernel holds for an edge. `center` needs no neighbours, and gets none.
KERNELS = {
    "center": lambda x_i, x_j: [x_i],
    "neighbor": lambda x_i, x_j: [x_j],
    "edge": lambda x_i, x_j: [x_j - x_i, x_i],
    "full": lambda x_i, x_j: [x_i, x_j, x_i - x_j],
}


def edge_features(x, k, kernel="edge"):
    """(B, C, N) → (B, F, N, k)."""
    if kernel == "center":
        return x.unsqueeze(3)
    squares = x.square().sum(1, keepdim=True)
    closeness = 2 * x.mT @ x - squares - squares.mT
    rows = (
        closeness.topk(k).indices
        + x.shape[2] * torch.arange(len(x), device=x.device)[:, None, None]
    )
    points = x.mT.contiguous()
    x_j = points.flatten(0, 1)[rows]
    x_i = points.unsqueeze(2).expand_as(x_j)
    return torch.cat(KERNELS[kernel](x_i, x_j), dim=3).permute(0, 3, 1, 2).contiguous()


class TextbookDgcnn(nn.Module):
    def __init__(self, classes=40, k=20, widths=(64, 64, 128, 256), embedding=1024, kernel="edge"):
        super().__init__()
        self.k, self.kernel, terms = k, kernel, len(KERNELS[kernel](0, 0))
        for layer, (inputs, outputs) in enumerate(zip((3, *widths), widths, strict=False), 1):
            self._add(
                layer, nn.Conv2d(terms * inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs)
            )
        self._add(5, nn.Conv1d(sum(widths), embedding, 1, bias=False), nn.BatchNorm1d(embedding))
        self.linear1, self.bn6 = nn.Linear(2 * embedding, 512, bias=False), nn.BatchNorm1d(512)
        self.linear2, self.bn7 = nn.Linear(512, 256), nn.BatchNorm1d(256)
        self.linear3 = nn.Linear(256, classes)

    def _add(self, layer, convolution, norm):
        self.add_module(f"bn{layer}", norm)
        self.add_module(f"conv{layer}", nn.Sequential(convolution, norm, nn.LeakyReLU(0.2)))

    def features(self, points):
        """Every layer's (B, C, N)."""
        x, outputs = points.mT, []
        for convolution in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = convolution(edge_features(x, self.k, self.kernel)).max(-1).values
            outputs.append(x)
        return [*outputs, self.conv5(torch.cat(outputs, dim=1))]

    def head(self, pooled):
        x = pooled
        for linear, norm in ((self.linear1, self.bn6), (self.linear2, self.bn7)):
            x = F.dropout(F.leaky_relu(norm(linear(x)), 0.2), 0.5, self.training)
        return self.linear3(x)

    def forward(self, points):
        return self.head(pool(self.features(points)[-1]))


def pool(x):
    return torch.cat([x.max(-1).values, x.mean(-1)], dim=1)


def external_branch(widths, classes=40):
    """(B, C, N) features → (B, classes, N) scores."""
    layers = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Conv1d(inputs, outputs, 1, bias=False), nn.BatchNorm1d(outputs)]
        layers.append(nn.LeakyReLU(0.2))
    return nn.Sequential(*layers, nn.Conv1d(widths[-1], classes, 1))
