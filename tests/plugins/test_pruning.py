import copy

import numpy as np
import pytest
import torch
from torch import nn

import networks
import pcx
from networks import Small, classifier, clouds


@pytest.mark.parametrize(
    ("make", "layer", "norm"),
    [
        (networks.pointnet, "feature_model.conv1", "feature_model.bn1"),
        (networks.pointnet2, "sa2.convs.0", "sa2.norms.0"),
        (networks.dgcnn, "conv2", "bn2"),
        (lambda: pcx.load_model("dgcnn"), "conv2", "conv2.norm"),
    ],
)
def test_a_held_filter_is_one_whose_norm_gives_that_constant(make, layer, norm):
    net, points = make(), clouds()
    cut = copy.deepcopy(net)
    model, expected = (m if isinstance(m, pcx.Model) else classifier(m) for m in (net, cut))
    mask = (torch.arange(model.layers[layer]) % 2).float()
    with torch.no_grad():
        whole = model(points)
        scale, bias = cut.get_submodule(norm).parameters()
        constants = torch.rand(len(mask))
        scale *= mask
        bias.copy_(torch.where(mask == 0, constants, bias))
        with model.pruned({layer: pcx.HeldFilters(mask == 0, constants)}):
            torch.testing.assert_close(model(points), expected(points))
        assert not torch.allclose(whole, expected(points))
        assert torch.equal(model(points), whole)


def test_each_order_removes_the_filters_that_it_names():
    """Filter 0 fires on one point of class 1, and has the smaller weight. Filter 1 is useless."""
    net = Small()
    net.embed, net.head = nn.Sequential(nn.Linear(3, 2, bias=False), nn.ReLU()), nn.Linear(2, 2)
    net.embed[0].weight.data = torch.tensor([[1.0, 0, 0], [0, 3, 0]])
    net.head.weight.data = torch.tensor([[0.0, 0], [1, 0]])
    net.head.bias.data = torch.tensor([0.5, 0])
    points, labels = np.random.default_rng(0).random((400, 16, 3)), np.arange(400) % 2
    points[..., 0], points[:, 0, 0] = 0, labels
    options = {"pruning": {"shares": 0.5, "objects": 400}}
    data = pcx.load_data(points, labels=labels)
    result = pcx.interpret(classifier(net), data, "pruning", options=options)["pruning"]
    metrics = dict(result.metrics)
    assert 0.6 < metrics.pop("accuracy.random") < 0.9
    for order in ("low_entropy", "high_entropy", "weight"):  # There is only one layer.
        assert metrics.pop(f"one_layer.{order}") == metrics[f"accuracy.{order}"]
    assert 0.6 < metrics.pop("one_layer.random") < 0.9
    assert metrics == {
        "accuracy": 1,
        "accuracy.low_entropy": 0.5,
        "accuracy.high_entropy": 1,
        "accuracy.weight": 0.5,
    }
    assert "the highest entropy first keeps the most" in result.findings[0]
    assert "worse than" in result.findings[1]


def test_a_removed_filter_keeps_its_mean():
    """Filter 1 is constant and acts as a bias. At zero it would ruin the network."""
    net = Small()
    net.embed, net.head = nn.Sequential(nn.Linear(3, 2), nn.ReLU()), nn.Linear(2, 2, bias=False)
    net.embed[0].weight.data = torch.tensor([[1.0, 0, 0], [0, 0, 0]])
    net.embed[0].bias.data = torch.tensor([0.0, 1])
    net.head.weight.data = torch.tensor([[0.0, 0.5], [1, 0]])
    points, labels = np.random.default_rng(0).random((10, 16, 3)), np.arange(10) % 2
    points[..., 0] *= np.where(labels, 1, 0.2)[:, None]
    model, options = classifier(net), {"pruning": {"shares": 0.5}}
    results = pcx.interpret(model, pcx.load_data(points, labels=labels), "pruning", options=options)
    assert results["pruning"].metrics["accuracy.weight"] == 1


def test_a_max_pooled_filter_keeps_the_mean_of_its_maximum():
    """Filter 1 peaks at 1 on one point of every object, and so acts as a bias."""
    net = Small()
    net.embed = nn.Sequential(nn.Linear(3, 2, bias=False), nn.ReLU())
    net.embed[0].weight.data = torch.tensor([[2.0, 0, 0], [0, 1, 0]])
    net.head = nn.Linear(2, 2, bias=False)
    net.head.weight.data = torch.tensor([[0.0, 1], [1, 0]])
    points, labels = np.random.default_rng(0).random((10, 16, 3)), np.arange(10) % 2
    points[..., 0] *= np.where(labels, 1, 0.4)[:, None]
    points[..., 1] = np.arange(16) == 0
    model, options = classifier(net), {"pruning": {"shares": 0.5}}
    results = pcx.interpret(model, pcx.load_data(points, labels=labels), "pruning", options=options)
    assert results["pruning"].metrics["accuracy.weight"] == 1


def test_it_needs_labels_and_weights():
    with pytest.raises(pcx.PcxError, match="class labels"):
        pcx.interpret(classifier(Small()), clouds(), "pruning")
    model = classifier(networks.pointnet(), layers=["feature_model.bn1"])
    with pytest.raises(pcx.PcxError, match="no weights with a row for each filter"):
        pcx.interpret(model, pcx.load_data(clouds(), labels=[0, 1, 2]), "pruning")
