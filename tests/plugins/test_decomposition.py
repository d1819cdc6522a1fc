import numpy as np
import pytest
import torch
from torch import nn

import networks
import pcx
from helpers import scramble_norms
from networks import Small, Transformed, classifier, clouds
from textbook import TextbookDgcnn


def decompose(model, data, **options):
    results = pcx.interpret(model, data, "decomposition", options={"decomposition": options})
    return results["decomposition"]


def public_dgcnn():
    net = scramble_norms(TextbookDgcnn(5, widths=(16, 16, 16, 32), embedding=64))
    torch.save(nn.DataParallel(net).state_dict(), "model.t7")
    return pcx.load_model("dgcnn", weights="model.t7")


@pytest.mark.parametrize(
    "make",
    [
        lambda: pcx.load_model("dgcnn"),
        public_dgcnn,
        lambda: classifier(networks.pointnet()),
        lambda: classifier(networks.pointnet2()),
        lambda: classifier(networks.dgcnn()),
        lambda: classifier(scramble_norms(Transformed()).eval()),
        lambda: classifier(Small(after=lambda scores, pooled: scores.softmax(1))),
    ],
)
def test_contributions_and_bias_add_up_to_the_score(make):
    model, data = make(), pcx.load_data(clouds(3, 512), labels=[0, 1, 2])
    results = pcx.interpret(
        model, data, ["decomposition", "accuracy"], options={"decomposition": {"target": 3}}
    )
    found, scores = results["decomposition"].arrays, results["accuracy"].arrays["scores"]
    scores = found["scores"] if model.is_random else scores  # It is then a mean over draws.
    np.testing.assert_allclose(
        found["values"].sum(1) + found["bias"][:, 3], scores[:, 3], atol=1e-4
    )


def test_it_is_activation_times_gradient():
    net, points = networks.pointnet(), clouds()
    features = net.feature_model(points.mT).detach().requires_grad_()
    with net.feature_model.register_forward_hook(lambda *_: features):
        (slope,) = torch.autograd.grad(net(points.mT)[:, 4].sum(), features)
    found = decompose(classifier(net), points, target=4).arrays["values"]
    np.testing.assert_allclose(found, (features * slope).sum(1).detach(), atol=1e-5)


def test_only_contributing_points_vote():
    net = Small()
    net.embed, net.head = nn.Linear(3, 3, bias=False), nn.Linear(3, 2)
    net.embed.weight.data = torch.eye(3)
    net.head.weight.data = torch.tensor([[1.0, 1, 0], [0, 0, 1]])
    cloud = [[[1, 0, 0], [0, 2, 0], [0, 0, 5], [0.5, 0.5, 0.5], [0.1, 0.2, 0.3]]]
    result = decompose(classifier(net), pcx.load_data(cloud, labels=[0]))
    assert result.arrays["point_classes"].tolist() == [[0, 0, 1, -1, -1]]
    assert result.metrics["contributing"] == pytest.approx(3 / 5)
    assert result.metrics["consistency"] == pytest.approx(2 / 3)
    assert result.metrics["weighted_consistency"] == pytest.approx(3 / 8)
    assert decompose(classifier(net), cloud).metrics["agreement"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("step", [nn.GELU(), nn.LayerNorm(8), nn.Tanh()])
def test_the_check_refuses_a_head_that_is_not_piecewise_linear(step):
    net = Small()
    net.head[1] = step
    with pytest.raises(pcx.PcxError, match="miss the model's output"):
        decompose(classifier(net), clouds())


def test_the_check_refuses_a_layer_that_is_not_the_pooled_one(demo):
    with pytest.raises(pcx.PcxError, match=r"decomposition\.layer"):
        decompose(demo, clouds(), layer="conv2")
