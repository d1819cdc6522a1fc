"""Small networks whose answers can be worked out by hand. All take (B, N, C)."""

import torch
from torch import nn


def linear(rows):
    rows = torch.tensor(rows, dtype=torch.float32)
    layer = nn.Linear(rows.shape[1], len(rows), bias=False)
    layer.weight.data = rows
    return layer


class Sums(nn.Module):
    """Output k is the sum over the points of `rows[k] · x`."""

    def __init__(self, rows=((1, 0, 0), (0, 2, 0)), after=lambda x: x):
        super().__init__()
        self.copy, self.head = linear(torch.eye(len(rows[0])).tolist()), linear(rows)
        self.after = after

    def forward(self, points):
        return self.after(self.head(self.copy(points).sum(1)))


class Context(nn.Module):
    """A point's output k is `rows[k]` times the sum of all points and itself once more."""

    def __init__(self, rows=((1, 0, 0), (0, 2, 0)), after=lambda rows, pooled: rows):
        super().__init__()
        self.copy, self.mix = linear(torch.eye(3).tolist()), linear(torch.eye(3).tolist())
        self.head, self.after = linear(rows), after

    def forward(self, points):
        features = self.copy(points)
        pooled = features.sum(1)
        return self.after(self.head(self.mix(features + pooled[:, None])), pooled)


class Autoencoder(nn.Module):
    """Its code is the sum of x and the sum of y. It decodes 32 points."""

    def __init__(self, returns_code=True):
        super().__init__()
        self.encode, self.decode = linear([(1, 0, 0), (0, 1, 0)]), nn.Linear(2, 96)
        self.returns_code = returns_code

    def forward(self, points):
        code = self.encode(points).sum(1)
        cloud = self.decode(code).view(-1, 32, 3)
        return (cloud, code) if self.returns_code else cloud


def patch_sums(values, patches):
    """For each point, the sum of the values in its patch."""
    values, patches = torch.as_tensor(values), torch.as_tensor(patches)
    return ((patches[:, :, None] == patches[:, None]) * values[:, None]).sum(2)
