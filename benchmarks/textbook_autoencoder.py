"""The autoencoder and the Chamfer distance as they are usually written."""

import torch
from scipy.spatial import KDTree
from torch import nn


def cdist_chamfer(first, second):
    squares = torch.cdist(first, second).square()
    return squares.min(2).values.mean(1) + squares.min(1).values.mean(1)


def tree_chamfer(first, second):
    def one_way(points, other):
        _, rows = KDTree(other.detach()).query(points.detach(), workers=torch.get_num_threads())
        return (points - other[rows]).square().sum(1).mean()

    return torch.stack([one_way(a, b) + one_way(b, a) for a, b in zip(first, second, strict=True)])


class TextbookAutoencoder(nn.Module):
    def __init__(self, latent=10, points=2048):
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.Conv1d(3, 64, 1), nn.ReLU(), nn.Conv1d(64, 128, 1), nn.ReLU()),
            *(nn.Conv1d(128, 128, 1), nn.ReLU(), nn.Conv1d(128, 256, 1), nn.ReLU()),
            *(nn.Conv1d(256, latent, 1), nn.Tanh()),
        )
        sizes = [(256, latent), (256, 256), (points, 256)]
        self.weights = nn.ParameterList(0.1 * torch.randn(size) for size in sizes)
        self.biases = nn.ParameterList(0.1 * torch.randn(rows, 3) for rows, _ in sizes)

    @torch.no_grad()
    def start_from(self, cloud):
        """Decode to about this shape, as when trained: a search between unlike clouds is slower."""
        self.weights[-1].mul_(0.02)
        self.biases[-1].copy_(cloud.logit(eps=1e-3))
        return self

    def forward(self, points):
        return self.decode(self.encoder(points.mT).max(2).values)

    def decode(self, codes):
        values = codes[..., None].expand(-1, -1, 3)
        activations = (torch.relu, torch.relu, torch.sigmoid)
        for weight, bias, activation in zip(self.weights, self.biases, activations, strict=True):
            values = activation(weight @ values + bias)
        return values
