"""Small networks with the habits of real ones, for `pcx.wrap`."""

import torch
import torch.nn.functional as F
from torch import nn

import pcx
from helpers import scramble_norms
from pointnets import PointNet, PointNet2
from textbook import TextbookDgcnn


def classifier(net, **options):
    return pcx.wrap(net, **{"task": "classification"} | options)


def pointnet(channels=3, embedding=32):
    return scramble_norms(PointNet(5, (channels, 16, embedding), (16, 8))).eval()


def pointnet2():
    """Its second level has as many points as channels and as the first has neighbours."""
    return scramble_norms(PointNet2(5, counts=(32, 16), k=(16, 8), width=4)).eval()


def dgcnn():
    return scramble_norms(TextbookDgcnn(5, k=4, widths=(8, 8, 8, 16), embedding=32)).eval()


def clouds(objects=3, points=64, channels=3):
    return torch.randn(objects, points, channels, generator=torch.Generator().manual_seed(1))


class Small(nn.Module):
    """Takes (B, N, 3). `before` and `after` give it whatever habit a test needs."""

    def __init__(self, before=lambda x: x, after=lambda scores, pooled: scores, pool=None):
        super().__init__()
        self.before, self.after, self.pool = before, after, pool or (lambda x: x.amax(1))
        self.embed = nn.Sequential(nn.Linear(3, 16), nn.ReLU(inplace=True))
        self.head = nn.Sequential(nn.Linear(16, 8), nn.LeakyReLU(inplace=True), nn.Linear(8, 5))

    def forward(self, points):
        pooled = self.pool(self.embed(self.before(points)))
        return self.after(self.head(pooled), pooled)


class Recurrent(nn.Module):
    """Calls one convolution twice, and then adds to its first result in place."""

    def __init__(self):
        super().__init__()
        self.lift, self.step, self.head = nn.Conv1d(3, 8, 1), nn.Conv1d(8, 8, 1), nn.Linear(8, 5)

    def forward(self, x):
        first = F.leaky_relu(self.step(self.lift(x)))
        second = self.step(2 * first).tanh()
        first += second
        return self.head(first.mean(2))


class Transformed(nn.Module):
    """PointNet with an input transform and a pool of a fixed size, which squeezes its batch."""

    def __init__(self, points=512):
        super().__init__()
        self.look, self.matrix = nn.Conv1d(3, 8, 1), nn.Linear(8, 9)
        self.conv, self.pool = nn.Conv1d(3, points, 1), nn.MaxPool1d(points)
        self.head = nn.Sequential(nn.Linear(points, 8), nn.BatchNorm1d(8), nn.Linear(8, 5))

    def forward(self, x):
        matrix = self.matrix(F.relu(self.look(x)).amax(2)).view(-1, 3, 3) + torch.eye(3)
        pooled = self.pool(F.relu(self.conv(matrix @ x))).squeeze()
        return F.log_softmax(self.head(pooled), dim=1), matrix


class Counter(nn.Module):
    """Class 1's log-odds are a sum over the points of `weight · x`, plus 0.5."""

    def __init__(self, weight=(1.0, -2.0, 0.5)):
        super().__init__()
        self.vote = nn.Linear(3, 2, bias=False)
        self.vote.weight.data = torch.tensor([[0.0, 0, 0], weight])

    def forward(self, points):
        return self.vote(points).sum(1) + torch.tensor([0, 0.5])
