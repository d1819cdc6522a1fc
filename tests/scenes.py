"""Generated rooms, and segmenters whose answer for each point is known."""

import numpy as np
import torch
from torch import nn

import pcx
from zoo import linear

CLASSES = ("floor", "wall", "ceiling")


def room(count=6000, size=(3, 2, 2.5), seed=0, corner=(0, 0, 0)):
    """Points, their colours and their labels. A point's class is its strongest colour."""
    random = np.random.default_rng(seed)
    points, labels = random.random((count, 3)) * size, random.integers(3, size=count)
    points[labels == 0, 2], points[labels == 2, 2] = 0, size[2]
    colours = (0.4 * random.random((count, 3)) + 0.6 * np.eye(3)[labels]).astype(np.float32)
    return points + corner, colours, labels


def room_data(*rooms, **more):
    points, colours, labels = zip(*rooms, strict=True)
    more = {"up": "z", "parts": labels} | more
    return pcx.load_data(list(points), fields={"color": colours}, **more)


class Picks(nn.Module):
    """Each point's outputs are some of its own input channels, times a gain."""

    def __init__(self, width, columns, gain=1):
        super().__init__()
        self.copy = linear(torch.eye(width).tolist())
        self.pick = linear((gain * torch.eye(width)[list(columns)]).tolist())

    def forward(self, points):
        return self.pick(self.copy(points))


def by_colour(**options):
    options = {"block_size": 1, "points": 256, "up": "z", "classes": CLASSES} | options
    return pcx.wrap(Picks(6, [3, 4, 5], 10), task="segmentation", inputs="xyz,color", **options)


class Neighbors(nn.Module):
    """Each layer takes the mean or the maximum of ReLU features over a point's k nearest."""

    def __init__(self, k=4, layers=2, reduce="mean"):
        super().__init__()
        self.k, self.reduce, self.head = k, reduce, nn.Linear(4, 2)
        self.steps = nn.ModuleList(nn.Linear(4 if n else 3, 4) for n in range(layers))

    def forward(self, points):
        nearest = torch.cdist(points, points).topk(self.k, largest=False).indices
        clouds, x = torch.arange(len(points))[:, None, None], points
        for step in self.steps:
            edges = step(x)[clouds, nearest]
            x = edges.mean(2) if self.reduce == "mean" else edges.relu_().max(2)[0]
        return self.head(x)
