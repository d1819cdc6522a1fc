"""The chunked path against the same kernel on the whole edge tensor, in float64."""

import copy
import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import pcx
from helpers import scramble_norms
from kernels import Normed, TextbookConvolution, distance
from pcx.nn import PointConvolution, SharedLayer
from pcx.nn.convolution import general


def geometric(x_j, p, p_j):
    return (x_j * (p_j - p[:, None]).square().sum(-1, keepdim=True).neg().exp()).sum(-2)


class ThreeNorms(nn.Module):
    """Norms on points, on edges as images, and on the aggregate, with a cloud-wide term."""

    def __init__(self, inputs, outputs, hidden=8):
        super().__init__()
        self.on_points = SharedLayer(inputs, hidden)
        self.on_edges = nn.Sequential(
            nn.Conv2d(hidden + 3, hidden, 1, bias=False),
            nn.BatchNorm2d(hidden, momentum=None, affine=False),
            nn.Tanh(),
        )
        self.more = SharedLayer(hidden, 16)
        self.last = nn.BatchNorm1d(16)

    def per_point(self, x, p):
        own = self.on_points(x)
        return {"f": own - own.mean(1, keepdim=True)}

    def forward(self, f_j, p_i, p_j):
        image = torch.cat([f_j, p_j - p_i], dim=-1).permute(2, 0, 1)[None]
        return self.last(self.more(self.on_edges(image)[0].permute(1, 2, 0)).mean(-2))


@pytest.fixture(params=[1 << 12, 1 << 24], ids=["chunks", "whole"])
def chunking(request, monkeypatch):
    monkeypatch.setattr(general, "CHUNK_NUMBERS", request.param)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(general, "CHUNK_NUMBERS", 1 << 12)


def outcome(layer, x, points, upstream):
    x, points = x.clone().requires_grad_(), points.clone().requires_grad_()
    out = layer(x, 7, points)
    leaves = [x, points, *layer.parameters()]
    gradients = torch.autograd.grad(out, leaves, upstream, materialize_grads=True)
    return [out, *gradients, *layer.buffers()]


@pytest.mark.usefixtures("chunking")
@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("outputs", [32, 7], ids=["compiled", "torch"])
@pytest.mark.parametrize("kernel", [distance, geometric, Normed, ThreeNorms])
def test_values_gradients_and_statistics(kernel, outputs, training):
    layer = PointConvolution(kernel, 5, outputs).train(training)
    scramble_norms(layer.norm)
    oracle = TextbookConvolution(copy.deepcopy(layer).double())
    inputs = torch.randn(3, 67, 5), torch.randn(3, 67, 3), torch.randn(3, 67, outputs)
    expected = outcome(oracle, *(tensor.double() for tensor in inputs))
    for ours, theirs in zip(outcome(layer, *inputs), expected, strict=True):
        tolerance = 2e-4 * max(1, theirs.abs().max().item())
        torch.testing.assert_close(ours.double(), theirs.double(), rtol=0, atol=tolerance)


@pytest.mark.usefixtures("small_chunks")
def test_dropout_is_replayed_in_the_backward_pass():
    class Dropping(nn.Module):
        def forward(self, x_j):
            return F.dropout(x_j, 0.5, self.training)

    layer = PointConvolution(Dropping, 4, 16).double()
    x, direction = torch.randn(2, 2, 120, 4, dtype=torch.float64)

    def value(x):
        torch.manual_seed(1)
        return layer(x, 6).square().sum()

    slope = (value(x + 1e-7 * direction) - value(x - 1e-7 * direction)) / 2e-7
    total = value(x.requires_grad_())
    state = torch.get_rng_state()
    layer.eval()
    total.backward()
    assert (x.grad * direction).sum().item() == pytest.approx(slope.item(), rel=1e-5)
    assert torch.equal(torch.get_rng_state(), state)
    assert not layer.kernel.formula.training


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("kernel", [distance, Normed])
def test_no_tensor_grows_with_the_edges(kernel):
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args, kwargs=None):
            out = operator(*args, **kwargs or {})
            sizes.append(out.numel() if torch.is_tensor(out) and not out.is_meta else 0)
            return out

    layer, x = PointConvolution(kernel, 32, 32), torch.randn(4, 60, 32, requires_grad=True)
    with Watch():
        layer(x, 20).sum().backward()
    assert max(sizes) <= 4 * x.numel()  # Two terms of 64 channels for each point, at most.


@pytest.mark.usefixtures("small_chunks")
def test_variance_survives_a_large_mean():
    layer = PointConvolution(distance, 3, 16)
    x = torch.randn(2, 200, 3) + 300
    oracle = TextbookConvolution(copy.deepcopy(layer).double())
    layer(x, 8), oracle(x.double(), 8, x)
    expected = oracle.norm.running_var.float()
    torch.testing.assert_close(layer.norm.running_var, expected, rtol=1e-4, atol=0)


def test_a_nan_on_one_edge_is_not_lost_in_the_maximum():
    layer = PointConvolution(lambda x_j: (50 - x_j).log(), 3, 16).eval()
    x = torch.randn(1, 9, 3)
    x[0, 4] = 60
    assert layer(x, 9).isnan().all()


def test_arguments_go_by_name_or_else_by_position():
    kernels = [lambda x_i, x_j: x_j * x_i.exp(), lambda x_j, x: x_j * x[:, None].exp()]
    kernels += [lambda a, b, unused=1: b * a.exp()]
    x, outputs = torch.randn(2, 30, 3), []
    for kernel in kernels:
        torch.manual_seed(0)
        outputs.append(PointConvolution(kernel, 3, 16)(x, 5))
    torch.testing.assert_close(outputs[1:], outputs[:1] * 2)


def test_a_partial_sets_a_kernels_own_arguments():
    model = pcx.load_model(kernel=functools.partial(ThreeNorms, hidden=5), preset="tiny", classes=2)
    assert model.card.kernel == "threenorms"
    assert model.conv1.kernel.formula.on_points.linear.out_features == 5


def test_coordinates_are_never_guessed():
    with pytest.raises(pcx.PcxError, match="needs coordinates"):
        PointConvolution(geometric, 8, 16)(torch.randn(1, 30, 8), 5)


@pytest.mark.usefixtures("small_chunks")
def test_host_modes():
    with torch.inference_mode():
        layer, x = PointConvolution(Normed, 3, 16).eval(), torch.randn(2, 90, 3)
        expected = layer(x, 6)
        with torch.autocast("cpu"):
            torch.testing.assert_close(layer(x, 6).float(), expected, atol=0.05, rtol=0.05)
    layer = PointConvolution(Normed, 3, 16)
    with torch.autocast("cpu"):
        out = layer(torch.randn(2, 90, 3), 6)
    out.float().square().sum().backward()
    assert layer.kernel.formula.linear.weight.grad.abs().sum() > 0
