"""Each learned kernel against its published formula, written out one point at a time."""

import pytest
import torch
import torch.nn.functional as F

import pcx
from helpers import scramble_norms
from pcx.nn import PointConvolution
from pcx_plugins.kernels.kpconv import kernel_points


def max_relative(kernel, weight, x_i, x_j, p_i, p_j):
    return weight @ torch.cat([x_i, (x_j - x_i).max(0).values])


def rsconv_plain(kernel, weight, x_i, x_j, p_i, p_j):
    terms = [
        kernel.mapping(torch.cat([torch.dist(p_i, p)[None], p_i - p, p_i, p])) * kernel.lift(x)
        for x, p in zip(x_j, p_j, strict=True)
    ]
    return weight @ torch.stack(terms).max(0).values.relu()


def rsconv(kernel, weight, x_i, x_j, p_i, p_j):
    def normalized(layer, values):
        return layer.norm(layer.linear(values)).relu()

    offsets = p_i - p_j
    relations = torch.cat([offsets.norm(dim=1, keepdim=True), offsets, p_i.expand_as(p_j), p_j], 1)
    filters = kernel.mapping[1](normalized(kernel.mapping[0], relations))
    features = normalized(kernel.lift, x_j) if len(x_i) == 3 else x_j
    return weight @ kernel.norm(filters * features).relu().max(0).values


def adaptconv(kernel, weight, x_i, x_j, p_i, p_j):
    first = torch.cat([kernel.center.weight, kernel.offset.weight], dim=1)
    edges = []
    for x, p in zip(x_j, p_j, strict=True):
        hidden = F.leaky_relu(first @ torch.cat([x_i, x - x_i]) + kernel.center.bias, 0.2)
        filters = weight.view(len(weight), 6, -1) @ hidden
        edges.append(filters @ torch.cat([p_i, p - p_i]))
    return torch.stack(edges)


def kpconv(kernel, weight, x_i, x_j, p_i, p_j):
    sigma = max(torch.dist(p, p_i) for p in p_j) / 2.5
    matrices = weight.view(len(weight), 15, -1).unbind(1)
    return sum(
        max(0, 1 - torch.dist(p - p_i, anchor * sigma) / sigma) * matrix @ x
        for x, p in zip(x_j, p_j, strict=True)
        for anchor, matrix in zip(kernel_points(), matrices, strict=True)
    ) / len(x_j)


def vector_attention(kernel, weight, x_i, x_j, p_i, p_j):
    delta = kernel.theta(p_i - p_j)
    shares = kernel.gamma(kernel.phi(x_i) - kernel.psi(x_j) + delta).exp()
    return weight @ (shares / shares.sum(0) * (kernel.alpha(x_j) + delta)).sum(0)


@pytest.mark.parametrize("inputs", [3, 20])
@pytest.mark.parametrize(
    "formula", [max_relative, rsconv, rsconv_plain, adaptconv, kpconv, vector_attention]
)
@torch.no_grad()
def test_published_formula(formula, inputs):
    part = pcx.Registry().find("kernel", formula.__name__.replace("_", "-"))
    layer = scramble_norms(PointConvolution(part, inputs, 16)).eval()
    x, p, expected = torch.randn(12, inputs), torch.randn(12, 3), []
    for i, near in enumerate(torch.cdist(x, x).topk(5, largest=False).indices):
        values = formula(layer.kernel.formula, layer.linear.weight, x[i], x[near], p[i], p[near])
        expected.append(F.leaky_relu(layer.norm(values.view(-1, 16)), 0.2).amax(0))
    got = layer(x[None], 5, p[None])[0]
    torch.testing.assert_close(got, torch.stack(expected), atol=1e-4, rtol=1e-4)


def test_kernel_points_have_the_least_energy_of_14_charges():
    center, shell = kernel_points().double().split([1, 14])
    assert not center.any()
    torch.testing.assert_close(shell.norm(dim=1), torch.full((14,), 1.5).double())
    # The known solution of the Thomson problem.
    assert (1.5 / torch.pdist(shell)).sum().item() == pytest.approx(69.306363, abs=1e-4)
