"""Patches, class tokens and attention."""

import numpy as np
import pytest
import torch

import pcx
from helpers import figure
from library_networks import PatchTransformer
from networks import clouds, pointnet2
from pointnets import PointNet2

POINTS = clouds(3, 60)
WAYS = ["fused", "written out", "transposed", "module"]


def on_points(net, values):
    """Each point's mean over the patches that hold it, or else the nearest patch's value."""
    centers, members = net.members(POINTS)
    holds = (members[..., None] == torch.arange(60)).any(2).float()
    nearest = values.gather(1, torch.cdist(POINTS, centers).argmin(2))
    return torch.where(holds.any(1), (values[:, None] @ holds)[:, 0] / holds.sum(1), nearest)


def test_patches_and_tokens_cover_their_points():
    net = PatchTransformer().eval()
    layers = pcx.wrap(net).signals(POINTS, {"layers"})["layers"]
    assert [*layers] == [
        "encoder",
        *(f"blocks.{n}.{part}" for n in "01" for part in ("attn", "mlp")),
    ]
    tokens = net.blocks[0](net.tokens(POINTS))
    torch.testing.assert_close(layers["blocks.0.mlp"].rows, tokens[:, 1:])
    torch.testing.assert_close(layers["blocks.0.mlp"].class_token, tokens[:, 0])
    for layer in layers.values():
        assert torch.equal(layer.members, net.members(POINTS)[1])


@pytest.mark.parametrize("way", WAYS)
def test_the_default_layer_is_the_last_whose_rows_reach_the_answer(way):
    net = PatchTransformer(way).eval()
    assert pcx.wrap(net).default_layer == "blocks.0.mlp"
    found = pcx.interpret(pcx.wrap(net), POINTS, "feature-norm")["feature-norm"].arrays["values"]
    norms = net.blocks[0](net.tokens(POINTS))[:, 1:].abs().sum(2).detach()
    np.testing.assert_allclose(found, on_points(net, norms), rtol=1e-4)


def test_the_default_layer_has_enough_rows():
    coarse = PointNet2(5, counts=(32, 4), k=(16, 4), width=4).eval()
    assert pcx.wrap(coarse, classes=5).default_layer == "sa1.convs.2"
    assert pcx.wrap(pointnet2(), classes=5).default_layer == "sa3.convs.2"


def test_a_side_branch_is_never_the_default():
    class Hidden(PatchTransformer):
        def forward(self, points):
            centers, _ = self.members(points)
            x = self.encoder((2 * points)[:, ::2].mT).mean(2, keepdim=True).mT.repeat(1, 5, 1)
            return self.head(self.blocks(x).mean(1) + self.position(centers).mean(1))

    with pytest.raises(pcx.PcxError, match="main path"):
        pcx.interpret(pcx.wrap(Hidden().eval(), classes=5), POINTS, "feature-norm")


@pytest.mark.parametrize("way", WAYS)
def test_heads_and_rollout(way):
    net = PatchTransformer(way).eval()
    with torch.no_grad():
        tokens = net.tokens(POINTS)
        first, last = net.blocks[0].weights(tokens), net.blocks[1].weights(net.blocks[0](tokens))
    rollout = (last.mean(1) + torch.eye(13)) / 2 @ (first.mean(1) + torch.eye(13)) / 2
    model = pcx.wrap(net)
    result = pcx.interpret(model, POINTS, "attention")["attention"]
    np.testing.assert_allclose(
        result.arrays["values"], on_points(net, rollout[:, 0, 1:]), rtol=1e-4
    )
    np.testing.assert_allclose(
        result.arrays["heads"][:, 1], on_points(net, last[:, 1, 0, 1:]), rtol=1e-4
    )
    assert len(figure(result, "The heads of blocks.1.attn").views) == 2
    own = 1 + torch.cdist(POINTS[:, 9:10], net.members(POINTS)[0]).argmin(2)[:, 0]
    chosen = pcx.interpret(model, POINTS, "attention", region="point:9")["attention"]
    np.testing.assert_allclose(
        chosen.arrays["values"], on_points(net, rollout[range(3), own, 1:]), rtol=1e-4
    )


def test_torchs_own_encoder_on_all_points():
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = torch.nn.Linear(3, 8), torch.nn.Linear(8, 5)
            layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
            self.encoder = torch.nn.TransformerEncoder(layer, 1)

        def forward(self, x):
            return self.head(self.encoder(self.embed(x)).mean(1)).log_softmax(1)

    net = Net().eval()
    results = pcx.interpret(pcx.wrap(net), POINTS, ["attention", "gradcam", "faithfulness"])
    x = net.embed(POINTS)
    weights = net.encoder.layers[0].self_attn(x, x, x)[1].detach()
    np.testing.assert_allclose(
        results["attention"].arrays["values"], (weights.mean(1) + 1 / 60) / 2, rtol=1e-4
    )
    assert "deletion_auc.attention" in results["faithfulness"].metrics


def test_a_network_without_attention_is_refused():
    with pytest.raises(pcx.PcxError, match="saw no attention"):
        pcx.interpret(pcx.wrap(pointnet2(), classes=5), POINTS, "attention")
