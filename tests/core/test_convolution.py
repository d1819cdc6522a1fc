"""Both factorised paths against the plain formula over the whole edge tensor."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import pcx
from helpers import scramble_norms
from pcx import ops
from pcx.nn import PointConvolution, SharedLayer
from pcx_plugins.kernels.zhao import center, edge, full, neighbor


def distance(x_i, x_j):
    return torch.cat([x_i, x_i - x_j, (x_i - x_j).square().sum(-1, keepdim=True)], dim=-1)


@pytest.fixture(params=["compiled", "torch"])
def path(request, monkeypatch):
    if request.param == "torch":
        for module in (ops, ops.activation, ops.neighbors, ops.pooling):
            monkeypatch.setattr(module, "on_cpu_path", lambda *_: False)


def plain_convolution(layer, kernel, x, k, centers=None):
    rows = torch.cdist(x[:, :centers], x).topk(k, largest=False).indices
    x_j = x[torch.arange(len(x))[:, None, None], rows]
    values = layer.linear(kernel(x[:, :centers, None].expand_as(x_j), x_j))
    return F.leaky_relu(layer.norm(values.flatten(0, 2)).view_as(values), 0.2).max(2).values


def assert_same(layer, fast, plain, x, twins=None):
    """Compare outputs, gradients and statistics. The oracle runs in float64."""
    oracle, x64 = copy.deepcopy(layer).double(), x.double().requires_grad_()
    got, expected = fast(layer, x.requires_grad_()), plain(oracle, x64)
    upstream = torch.randn_like(got)
    got.backward(upstream)
    expected.backward(upstream.double())
    pairs = [(got, expected), *zip(layer.norm.buffers(), oracle.norm.buffers(), strict=True)]
    pairs += [
        (a.grad, b.grad) for a, b in zip(layer.parameters(), oracle.parameters(), strict=True)
    ]
    # Either of two equal points may claim a gradient, so only their sum is defined.
    twins = torch.arange(x.shape[1]) if twins is None else twins
    pairs.append([torch.zeros_like(g).index_add(1, twins, g) for g in (x.grad, x64.grad)])
    for ours, theirs in pairs:
        tolerance = 1e-4 * max(1, theirs.abs().max().item())
        torch.testing.assert_close(ours.double(), theirs.double(), rtol=0, atol=tolerance)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("kernel", [center, neighbor, edge, full, distance])
@pytest.mark.parametrize(
    ("clouds", "count", "distinct", "inputs", "outputs", "k"),
    [
        (3, 67, 67, 3, 32, 7),
        (1, 101, 101, 13, 48, 20),
        (2, 53, 31, 5, 16, 6),
        (2, 11, 11, 4, 7, 11),
    ],
    ids=["odd", "one cloud", "duplicates", "all neighbours"],
)
def test_convolution(kernel, training, clouds, count, distinct, inputs, outputs, k):
    layer = scramble_norms(PointConvolution(kernel, inputs, outputs)).train(training)
    assert (layer.norm.weight < 0).any()
    twins = torch.arange(count) % distinct
    assert_same(
        layer,
        lambda layer, x: layer(x, k),
        lambda layer, x: plain_convolution(layer, kernel, x, k),
        torch.randn(clouds, distinct, inputs)[:, twins],
        twins,
    )


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("centers", [2, 37, 90, 200])
@pytest.mark.parametrize("kernel", [center, edge, distance])
def test_some_centers_with_neighbours_among_all_points(kernel, centers):
    assert_same(
        scramble_norms(PointConvolution(kernel, 3, 32)),
        lambda layer, x: layer(x, 6, centers=centers),
        lambda layer, x: plain_convolution(layer, kernel, x, 6, centers),
        torch.randn(3, 90, 3),
    )


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("inputs", [5, 700], ids=["small product", "large product"])
def test_shared_layer_and_pooling(training, inputs):
    def plain(layer, x):
        y = F.leaky_relu(layer.norm(layer.linear(x).mT).mT, 0.2)
        return torch.cat([y.max(1).values, y.mean(1)], dim=1)

    layer, twins = scramble_norms(SharedLayer(inputs, 48)).train(training), torch.arange(59) % 40
    x = torch.randn(3, 40, inputs)[:, twins]
    assert_same(layer, lambda layer, x: ops.max_and_mean(layer(x)), plain, x, twins)


@pytest.mark.usefixtures("path")
def test_variance_survives_a_large_mean():
    layer = PointConvolution(edge, 3, 16)
    oracle, x = copy.deepcopy(layer).double(), torch.randn(2, 200, 3) + 300
    layer(x, 8)
    plain_convolution(oracle, edge, x.double(), 8)
    torch.testing.assert_close(
        layer.norm.running_var, oracle.norm.running_var.float(), rtol=1e-4, atol=0
    )


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("kernel", [center, neighbor, edge, full])
def test_no_edge_tensor_is_made(kernel):
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args, kwargs=None):
            out = operator(*args, **kwargs or {})
            sizes.extend(
                t.numel() for t in torch.utils._pytree.tree_leaves(out) if torch.is_tensor(t)
            )
            return out

    layer, x = PointConvolution(kernel, 32, 32), torch.randn(4, 60, 32, requires_grad=True)
    with Watch():
        layer(x, 20).sum().backward()
    assert max(sizes) <= 4 * 60 * 2 * 32


@pytest.mark.parametrize(
    "kernel",
    [
        lambda a, b: (a - b).abs(),
        lambda a, b: a + 1,
        lambda a, b: a * b,
        lambda a, b: b.clamp(-9, 9),
    ],
)
def test_a_false_claim_of_linearity_is_refused(kernel):
    with pytest.raises(pcx.PcxError, match="declared linear"):
        PointConvolution(pcx.linear(kernel), 3, 16)
