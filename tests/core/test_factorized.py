"""Kernels that run on stand-ins for their edges must give what the plain formula gives."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import pcx.nn.convolution.general
from kernels import Normed, distance
from pcx import ops
from pcx.nn import PointConvolution, SharedLayer
from pcx_plugins.kernels.max_relative import MaxRelative


def linear(x_i, x_j):
    return torch.cat([-x_i, (x_j - x_i) / 3 + 1, 2 * x_j], dim=2)


def gaussian(x_i, x_j):
    offset = x_j - x_i
    squares = (offset**2).sum(-1, keepdim=True), (offset * offset).mean(-1).unsqueeze(-1)
    return torch.cat([(-squares[0] / 9).exp(), x_i, squares[1], offset], dim=-1)


def angles(x_i, x_j):
    cosine = F.cosine_similarity(x_i, x_j, dim=-1)[..., None]
    return torch.cat([x_j, cosine, (x_i - x_j).abs().sum(-1, keepdim=True)], dim=-1)


def geometric(x, x_j, p_i, p_j):
    offset = p_j - p_i
    length = torch.linalg.vector_norm(offset, dim=-1, keepdim=True)
    return torch.cat([x_j - x.unsqueeze(1), offset, offset / length.clamp(min=0.1), length], dim=-1)


def averaged(x, x_j):
    return torch.cat([x, x_j.mean(-2) - x], dim=-1)


class Scaled(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.scale, self.score = nn.Parameter(torch.rand(inputs)), nn.Linear(inputs, 2)

    def forward(self, x_i, x_j):
        return torch.cat([self.scale * x_j, self.score((x_i - x_j).tanh())], dim=-1)


class Deep(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        first = nn.Conv1d(2 * inputs, 32, 1), nn.BatchNorm1d(32), nn.LeakyReLU(0.1, inplace=True)
        self.layers = nn.Sequential(*first, nn.Conv1d(32, 24, 1))

    def forward(self, x_i, x_j):
        return self.layers(torch.cat([x_i, x_j - x_i], dim=-1).transpose(1, 2)).mT


class Shared(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.layer = SharedLayer(inputs, 32)

    def forward(self, x_i, x_j):
        return self.layer(x_j - x_i)


class OtherInTraining(Normed):
    """It leaves the stand-ins only in training, and after its norm has seen the batch."""

    def forward(self, x_i, x_j):
        hidden = super().forward(x_i, x_j)
        return hidden.tanh() if self.training else hidden


def aliased(x_i, x_j):
    offset = same = x_i - x_j
    offset += x_i
    return torch.cat([same, x_j], dim=-1)


def wide(x_i, x_j):
    return torch.cat([x_i, (x_i - x_j).abs()], dim=-1)


FACTORIZED = (linear, distance, gaussian, angles, geometric, averaged, MaxRelative, Scaled)
FACTORIZED += (Normed, Deep, Shared, OtherInTraining)


def plain(layer, x, points, k, centers):
    rows, clouds = ops.nearest_neighbors(x, k, centers), torch.arange(len(x))[:, None, None]
    arguments = []
    for name in layer.kernel.names:
        table = {"x": x, "p": points}[name[0]]
        own = table[:, :centers].flatten(0, 1)
        roles = {
            "": own,
            "_i": own[:, None].expand(-1, k, -1),
            "_j": table[clouds, rows].flatten(0, 1),
        }
        arguments.append(roles[name[1:]])
    values = layer.linear(layer.kernel.formula(*arguments))
    values = F.leaky_relu(layer.norm(values.flatten(0, -2)), layer.slope).view_as(values)
    return (values.max(1).values if values.ndim == 3 else values).view(*rows.shape[:2], -1)


@pytest.mark.parametrize(("inputs", "centers"), [(3, None), (32, 25)])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("kernel", [*FACTORIZED, aliased, wide], ids=lambda own: own.__name__)
def test_outputs_gradients_and_statistics(kernel, training, inputs, centers, monkeypatch):
    monkeypatch.setattr(pcx.nn.convolution.general, "CHUNK_NUMBERS", 2000)
    layer = PointConvolution(kernel, inputs, 32).train(training)
    assert inputs == 3 or layer.factorizes == (kernel in FACTORIZED)
    for norm in (own for own in layer.modules() if isinstance(own, nn.BatchNorm1d)):
        for tensor in (norm.weight, norm.bias, norm.running_mean):
            nn.init.normal_(tensor)
    if layer.factorizes and kernel is not OtherInTraining:
        monkeypatch.setattr("pcx.nn.layers.convolve", None)
    twin, given = copy.deepcopy(layer), (torch.randn(3, 60, inputs), torch.randn(3, 60, 3))
    ours, theirs = ([own.clone().requires_grad_() for own in given] for _ in range(2))
    outputs = layer(ours[0], 7, ours[1], centers), plain(twin, *theirs, 7, centers)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(outputs[0])
    gradients = (
        torch.autograd.grad(output, [*leaves, *own.parameters()], upstream, materialize_grads=True)
        for output, leaves, own in zip(outputs, (ours, theirs), (layer, twin), strict=True)
    )
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=2e-3)
    torch.testing.assert_close(layer.state_dict(), twin.state_dict(), atol=1e-5, rtol=1e-4)
