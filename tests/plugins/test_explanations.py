import numpy as np
import pytest
import torch
import torch.nn.functional as F
from captum import attr
from torch import nn

import networks
import pcx
from helpers import Scripted, numbered_clouds, scramble_norms
from networks import Counter, Small, Transformed, classifier, clouds
from pcx.explain.patching import patches
from pcx_plugins.interpreters.attribution.reductions import distance_powers, maxima_held
from textbook import TextbookDgcnn

METHODS = [
    "gradcam",
    "saliency",
    "integrated-gradients",
    "occlusion",
    "lime",
    "critical-points",
    "feature-norm",
    "feature-distance",
    "decomposition",
]
QUICK = {
    "saliency": {"rounds": 3},
    "integrated-gradients": {"steps": 3},
    "occlusion": {"patches": 4},
    "lime": {"patches": 4, "samples": 8},
}


def explain(model, points, name, **options):
    model = model if isinstance(model, pcx.Model) else classifier(model)
    return pcx.interpret(model, points, name, options={name: options})[name]


def test_gradcam_agrees_with_captum():
    net, points = networks.dgcnn(), clouds()
    peer = attr.LayerGradCam(net, net.conv5)
    expected = torch.stack([peer.attribute(points, n, relu_attributions=True) for n in range(5)])
    found = [explain(net, points, "gradcam", target=n).arrays["values"] for n in range(5)]
    assert expected.any()
    np.testing.assert_allclose(found, expected[:, :, 0].detach(), rtol=1e-4, atol=1e-8)


def test_gradcam_on_a_mean_pooled_linear_head_is_the_class_activation_map():
    net, points = Small(pool=lambda x: x.mean(1)).requires_grad_(False), clouds()
    net.head = nn.Linear(16, 5, bias=False).requires_grad_(False)
    for target in range(5):
        cam = net.head(net.embed(points))[..., target]
        found = explain(net, points, "gradcam", target=target).arrays["values"]
        np.testing.assert_allclose(found, cam.relu() / 64, atol=1e-7)


def test_integrated_gradients_agree_with_captum_on_the_textbook_network():
    net, points = networks.dgcnn(), clouds()
    centroids = points.mean(1, keepdim=True).expand_as(points)
    expected = attr.IntegratedGradients(net).attribute(points, centroids, 3, n_steps=20)
    found = explain(net, points, "integrated-gradients", target=3, steps=20).arrays
    np.testing.assert_allclose(found["coordinates"], expected, rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(found["values"], expected.sum(2), rtol=1e-3, atol=1e-6)


def test_integrated_gradients_of_the_fast_dgcnn_agree_with_captum_on_the_textbook_one():
    net = scramble_norms(TextbookDgcnn(5, widths=(16, 16, 16, 32), embedding=64)).eval()
    torch.save(net.state_dict(), "public.t7")
    points = clouds(1, 128) - clouds(1, 128).mean(1)
    points /= points.norm(dim=2).max()
    expected = attr.IntegratedGradients(net).attribute(points, 0.0, 3)
    model, options = pcx.load_model("dgcnn", weights="public.t7"), {"target": 3}
    name = "integrated-gradients"
    found = pcx.interpret(model, points, name, points=128, options={name: options})[name]
    # Near the centroid, rounding decides between some neighbours.
    assert np.linalg.norm(found.arrays["coordinates"] - expected.numpy()) < 0.02 * expected.norm()


def test_the_completeness_error_shrinks_with_the_steps():
    net = networks.pointnet()
    coarse, fine = (
        explain(net, clouds(), "integrated-gradients", steps=steps).metrics["completeness_error"]
        for steps in (1, 300)
    )
    assert fine < 0.01 < coarse


def test_saliency_is_zhengs_formula_renewed_as_points_are_dropped():
    net, cloud = Small(pool=lambda x: x.mean(1)), clouds(1, 9)[0]
    found = explain(net, cloud, "saliency", target=1, rounds=9, alpha=2).arrays
    left = list(range(9))
    while len(left) > 2:  # Two points are equally far from their median.
        points = cloud[left].requires_grad_()
        (slope,) = torch.autograd.grad(
            F.cross_entropy(net(points[None])[0], torch.tensor(1)), points
        )
        offsets = cloud[left].numpy() - np.median(cloud[left].numpy(), axis=0)
        saliency = -(slope.numpy() * offsets).sum(1) * (offsets**2).sum(1)
        if len(left) == 9:
            np.testing.assert_allclose(found["saliency"][0], saliency, rtol=1e-3, atol=1e-8)
        assert found["values"][0, left[saliency.argmax()]] == (len(left) - 1) / 8
        del left[saliency.argmax()]


@pytest.mark.parametrize("name", ["occlusion", "lime"])
@pytest.mark.parametrize("target", [0, 1])
def test_patch_methods_recover_an_additive_model(name, target):
    points = clouds(2, 101)
    found = explain(Counter(), points, name, patches=7, target=target).arrays
    votes = (points @ torch.tensor([1, -2, 0.5])).numpy() * (1 if target else -1)
    for own, labels, values in zip(votes, found["patches"], found["values"], strict=True):
        np.testing.assert_allclose(values, np.bincount(labels, own)[labels], atol=5e-3)


@pytest.mark.parametrize(("count", "wanted"), [(1024, 32), (101, 7), (5, 32)])
def test_patches_are_even_and_compact(count, wanted):
    points = clouds(1, count)[0]
    labels = patches(points, wanted)
    sizes = labels.bincount()
    assert len(sizes) == min(count, wanted)
    assert sizes.max() - sizes.min() <= 1
    spread = sum(points[labels == n].var(0, correction=0).sum() for n in range(len(sizes)))
    assert spread / len(sizes) < 0.6 * points.var(0).sum()


def test_feature_methods_on_paper():
    # Filter 0 peaks at point 1, filter 1 at points 1 and 2, and filter 2 is constant.
    maps = torch.tensor([[[0.0, -4, 7], [3, 0, 7], [0, 0, 7]]])
    model, data = Scripted(features={"only": maps}), numbered_clouds(1, 3)
    assert explain(model, data, "critical-points").arrays["values"].tolist() == [[0, 1.5, 0.5]]
    assert explain(model, data, "feature-norm").arrays["values"].tolist() == [[11, 10, 7]]
    distances = explain(model, data, "feature-distance", point=0)
    assert distances.arrays["values"].tolist() == [[0, 5, 4]]


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, torch.Tensor.detach])
def test_reductions_in_both_memory_layouts(layout):
    features = layout(torch.randn(3, 300, 1001).relu().round().mT)
    features[:, :, 5], features[0, -1, 6] = 2, 9
    offsets, holders = features - features[:, 7:8], features == features.amax(1, keepdim=True)
    for squared, expected in ((False, offsets.abs()), (True, offsets.square())):
        found = distance_powers(features, features[:, 7], squared=squared)
        torch.testing.assert_close(found, expected.sum(2))
    shares = holders / holders.sum(1, keepdim=True)
    shares[:, :, 5] = 0
    torch.testing.assert_close(maxima_held(features), shares.sum(2))


def test_the_critical_points_alone_give_the_same_scores():
    net, cloud = networks.pointnet(), clouds(1, 300)
    critical = explain(net, cloud, "critical-points").arrays["values"][0] > 0
    assert critical.sum() <= 32
    torch.testing.assert_close(net(cloud[:, critical].mT), net(cloud.mT))


def test_values_follow_the_order_of_the_input():
    model, points, order = classifier(networks.pointnet()), clouds(), torch.randperm(64)
    plain, shuffled = (
        pcx.interpret(model, some, METHODS, options=QUICK) for some in (points, points[:, order])
    )
    for name in METHODS:
        expected = plain[name].arrays["values"][:, order]
        np.testing.assert_allclose(
            shuffled[name].arrays["values"], expected, atol=1e-4, err_msg=name
        )


@pytest.mark.parametrize(
    "make", [networks.pointnet2, networks.dgcnn, lambda: Transformed(64).eval(), None]
)
def test_every_method_serves_every_kind_of_classifier(make, demo):
    model = classifier(make(), points=64) if make else demo
    names = [*METHODS, "faithfulness", "pruning", "entropy", "projection"]
    options = QUICK | {"faithfulness": {"steps": 2, "checked": 1}, "pruning": {"shares": 0.5}}
    data = pcx.load_data(clouds(2), labels=[0, 1])
    results = pcx.interpret(model, data, names, options=options, points=64)
    assert not results.failures
    for name in METHODS:
        values = results[name].arrays["values"]
        assert values.shape == (2, 64)
        assert np.isfinite(values).all()
        assert f"stability.{name}" in results["faithfulness"].metrics


def test_a_large_data_set_gets_a_stated_sample():
    model, points = classifier(networks.pointnet()), clouds(50, 16)
    result = explain(model, points, "occlusion", objects=3)
    assert "sample of 3 of the 50" in result.findings[1]
    alone = explain(model, points[result.arrays["objects"]], "occlusion")
    np.testing.assert_allclose(result.arrays["values"], alone.arrays["values"], atol=1e-5)


def test_gradients_under_inference_mode():
    net = networks.pointnet()
    expected = pcx.interpret(classifier(net), clouds(), METHODS, options=QUICK)
    with torch.inference_mode():
        found = pcx.interpret(classifier(net), clouds(), METHODS, options=QUICK)
    for name in METHODS:
        np.testing.assert_allclose(found[name].arrays["values"], expected[name].arrays["values"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("saliency", {}, "No gradient leads"),
        ("gradcam", {"layer": "embd"}, "Did you mean 'embed'"),
        ("occlusion", {"target": "5"}, "no target"),
        ("lime", {"samples": 10}, "64 or more"),
        ("feature-distance", {"point": 64}, "below the clouds' size"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(pcx.PcxError, match=message):
        explain(Small(before=torch.Tensor.detach), clouds(), name, **options)
