"""Two layers on each edge, against the same layers with every edge held."""

import copy

import pytest
import torch
import torch.nn.functional as F

from helpers import scramble_norms
from pcx.nn import TwoLayerEdgeConvolution


def plain(layer, x, k, centers):
    rows = torch.cdist(x[:, :centers], x).topk(k, largest=False).indices
    x_j = x[torch.arange(len(x))[:, None, None], rows]
    x_i = x[:, :centers, None].expand_as(x_j)
    values = torch.cat([x_i, x_i - x_j], dim=-1).flatten(0, 2)
    for shared in (layer.first, layer.second):
        values = F.leaky_relu(shared.norm(shared.linear(values)), layer.slope)
    return values.view(*rows.shape, -1).max(2).values


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("widths", "slope", "k", "centers"),
    [((3, 16, 48), 0, 7, 30), ((9, 32, 16), 0.2, 20, 50), ((3, 5, 7), 0.2, 4, 11)],
)
def test_outputs_gradients_and_statistics(widths, slope, k, centers, training):
    ours = scramble_norms(TwoLayerEdgeConvolution(*widths, slope)).train(training)
    theirs, x = copy.deepcopy(ours).double(), torch.randn(3, 50, widths[0], requires_grad=True)
    outputs = ours(x, k, centers), plain(theirs, x.double(), k, centers).float()
    upstream = torch.randn_like(outputs[0])
    gradients = [
        torch.autograd.grad(output, [x, *layer.parameters()], upstream)
        for output, layer in zip(outputs, (ours, theirs), strict=True)
    ]
    close = {"atol": 3e-4, "rtol": 1e-3, "check_dtype": False}
    torch.testing.assert_close(*outputs, **close)
    torch.testing.assert_close(*gradients, **close)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), **close)
