"""Layers as rows with positions."""

import numpy as np
import pytest
import torch
from torch import nn

import networks
import pcx
from networks import classifier, clouds

POINTS = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [2, 0, 0], [3, 0, 0], [9, 0, 0]]])
MEMBERS = torch.tensor([[[0, 1], [1, 2]]])


class Tokens(pcx.Model):
    """Two overlapping patches beside a class token. Its output is the sum of the tokens."""

    offers, layers = frozenset({"features", "outputs", "attention"}), {"tokens": 1}

    def __init__(self):
        super().__init__()
        self.card = pcx.ModelCard(model="tokens", task="regression", outputs=("sum",))

    def signals(self, points, needs):
        patches = points[torch.arange(len(points))[:, None, None], MEMBERS]
        rows = patches[..., :1].sum(2)
        layer = pcx.Layer(rows, points, patches.mean(2), MEMBERS, class_token=rows.mean(1))
        return {"features": {"tokens": layer}, "outputs": rows.sum(1), "attention": rows.mT}


def test_tokens_are_mapped_to_the_points_that_they_cover():
    results = pcx.interpret(Tokens(), POINTS, ["gradcam", "feature-norm", "critical-points"])
    for name in ("gradcam", "feature-norm"):  # The tokens are 1 and 3.
        assert results[name].arrays["values"].tolist() == [[1, 2, 3, 3, 3]]
    assert results["critical-points"].arrays["values"].tolist() == [[0, 0.5, 0.5, 0, 0]]


def test_a_model_may_offer_signals_of_its_own():
    class Reader:
        needs = frozenset({"attention", "features"})

        def __init__(self, options, run):
            self.rows = pcx.Rows()

        def update(self, trace):
            self.rows.add(seen=trace["attention"], spread=trace.features["tokens"])

        def result(self):
            return pcx.Result(arrays=dict(self.rows))

    arrays = pcx.interpret(Tokens(), POINTS, Reader)["reader"].arrays
    assert arrays["seen"].tolist() == [[[1, 3]]]
    assert arrays["spread"].ravel().tolist() == [1, 2, 3, 3, 3]


def test_a_sampled_layer_gives_its_own_rows_and_their_places():
    net, points, seen = networks.pointnet2(), clouds(2, 100), {}
    model = classifier(net)
    net.sa1.register_forward_hook(lambda _, __, out: seen.update(centers=out[0], rows=out[1]))
    layer = model.signals(points, {"layers", "layers:sa1.convs.2"})["layers"]["sa1.convs.2"]
    assert torch.equal(layer.rows, seen["rows"].mT)
    assert torch.equal(layer.positions, seen["centers"].mT)
    amounts = torch.rand(layer.rows.shape[:2])
    torch.testing.assert_close(layer.shared_among_points(amounts).sum(1), amounts.sum(1))


class Segmenter(nn.Module):
    def __init__(self, pool):
        super().__init__()
        self.wide, self.after, self.head = nn.Linear(3, 12), nn.Linear(24, 6), nn.Linear(6, 4)
        self.pool = pool

    def forward(self, points):
        wide = self.wide(points).relu()
        joined = torch.cat([wide, self.pool(wide).expand_as(wide)], dim=2)
        return self.head(self.after(joined).relu()).log_softmax(2)


def test_critical_points_are_those_of_the_layer_that_is_pooled():
    net, points = Segmenter(lambda x: x.amax(1, keepdim=True)), clouds()
    values = pcx.interpret(pcx.wrap(net), points, "critical-points")["critical-points"].arrays[
        "values"
    ]
    holders = net.wide(points).argmax(1)
    np.testing.assert_array_equal(values, [own.bincount(minlength=64) for own in holders])
    with pytest.raises(pcx.PcxError, match="no layer's maximum"):
        pcx.interpret(
            pcx.wrap(Segmenter(lambda x: x.mean(1, keepdim=True))), points, "critical-points"
        )
