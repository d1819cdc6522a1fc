"""The DGCNN for S3DIS as it is usually written: the peer, and the tests' oracle.

Its state dict has the keys and shapes of the public checkpoint.
"""

import numpy as np
import torch
from torch import nn

WIDTHS = [(18, 64), (64, 64), (128, 64), (64, 64), (128, 64), (192, 1024), (1216, 512), (512, 256)]


def edges(x, space, k=20):
    """(B, C, N) → (B, 2C, N, k), with the neighbours that are nearest in `space`."""
    nearest = (2 * space.mT @ space - space.square().sum(1, keepdim=True)).topk(k).indices
    x_j = x.mT[torch.arange(len(x))[:, None, None], nearest]
    x_i = x.mT.unsqueeze(2).expand_as(x_j)
    return torch.cat([x_j - x_i, x_i], dim=3).permute(0, 3, 1, 2)


class TextbookSegmenter(nn.Module):
    def __init__(self):
        super().__init__()
        for layer, (inputs, outputs) in enumerate(WIDTHS, 1):
            conv, norm = (nn.Conv2d, nn.BatchNorm2d) if layer < 6 else (nn.Conv1d, nn.BatchNorm1d)
            self.add_module(f"bn{layer}", own := norm(outputs))
            block = nn.Sequential(conv(inputs, outputs, 1, bias=False), own, nn.LeakyReLU(0.2))
            self.add_module(f"conv{layer}", block)
        self.conv9 = nn.Conv1d(256, 13, 1, bias=False)

    def forward(self, x):
        first = self.conv2(self.conv1(edges(x, x[:, 6:]))).amax(3)
        second = self.conv4(self.conv3(edges(first, first))).amax(3)
        own = torch.cat([first, second, self.conv5(edges(second, second)).amax(3)], dim=1)
        whole = self.conv6(own).amax(2, keepdim=True).expand(-1, -1, x.shape[2])
        return self.conv9(self.conv8(self.conv7(torch.cat([whole, own], dim=1))))


def blocks_of(points, colours, count=4096):
    """Each block's rows, and its (1, 9, count) input."""
    points = points - points.min(0)
    keys = (points[:, :2] // 1) @ [10_000, 1]
    order = keys.argsort()
    for cell in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        for rows in np.resize(np.random.permutation(cell), (-(-len(cell) // count), count)):
            own = points[rows] - [*(points[rows, :2].min(0) + 0.5), 0]
            inputs = np.c_[own, colours[rows], points[rows] / points.max(0)]
            yield rows, torch.from_numpy(inputs).float().T[None]
