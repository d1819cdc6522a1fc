"""Methods that remove points: the shortcut past the pool, Shapley values and counterfactuals."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

import pcx
from pcx import ops
from pcx_plugins.interpreters.attribution.shapley import estimated_values, paired_masks
from pointnets import PointNet

SMALL = {"classes": 5, "widths": (3, 16, 32), "hidden": (16, 16)}


class Counting(PointNet):
    points_seen = 0

    def forward(self, x):
        self.points_seen += x[:, 0].numel()
        return super().forward(x)


class Centring(Counting):
    """Its points meet before the pool."""

    def forward(self, x):
        return super().forward(x - x.mean(2, keepdim=True))


class AlsoMean(Counting):
    """Its points do not meet, but the maxima are not all that it reads."""

    def forward(self, x):
        return super().forward(x) + x.mean((1, 2))[:, None] * torch.arange(5)


def interpret(model, data, name, **more):
    options = {name: more.pop("options", {})}
    return pcx.interpret(model, data, name, options=options, allow_unusual_input=True, **more)[name]


@pytest.fixture
def clouds():
    return torch.randn(2, 120, 3)


@pytest.mark.parametrize("channels", [5, 32])
def test_subset_maxima(channels):
    features, kept = torch.randn(50, channels), (torch.rand(19, 10) < 0.5).repeat(1, 5)
    kept[:, 0] = True
    expected = features.masked_fill(~kept[..., None], -torch.inf).amax(1)
    assert torch.equal(ops.subset_maxima(features, kept), expected)


@pytest.mark.parametrize("kind", [Counting, Centring, AlsoMean])
@pytest.mark.parametrize("method", ["lime", "occlusion", "shapley", "faithfulness"])
def test_the_shortcut_changes_no_answer_and_is_taken_only_where_it_holds(kind, method, clouds):
    net = kind(**SMALL).eval()
    model, arrays, costs = pcx.wrap(net, task="classification"), [], []
    for pooled in (model.pooled_layers, None):
        model.pooled_layers, net.points_seen = pooled, 0
        arrays.append(interpret(model, clouds, method).arrays)
        costs.append(net.points_seen)
    for name, values in arrays[1].items():
        np.testing.assert_allclose(arrays[0][name], values, atol=1e-4, err_msg=name)
    assert (costs[0] < costs[1] / 4) == (kind is Counting)


def shapley_by_orders(value, count):
    totals = np.zeros(count)
    for order in itertools.permutations(range(count)):
        totals[list(order)] += np.diff([value(order[:size]) for size in range(count + 1)])
    return totals / math.factorial(count)


@torch.no_grad()
def test_shapley_values_are_the_mean_gain_over_all_orders(clouds):
    net = Centring(**SMALL).eval()
    model = pcx.wrap(net, task="classification")
    found = interpret(model, clouds[:1], "shapley", target=2, options={"patches": 4}).arrays
    cloud, labels = clouds[0], found["patches"][0]

    def value(present):
        kept = cloud[np.isin(labels, present)] if present else cloud.mean(0, keepdim=True)
        return float(net(kept.T[None])[0, 2])

    assert found["values"][0] == pytest.approx(shapley_by_orders(value, 4)[labels], abs=1e-5)
    assert not found["errors"].any()


def test_sampled_shapley_values_add_up_and_their_errors_are_honest():
    """In a game of unanimity among three, each has a third. The other patches add their weight."""
    weights, within = np.linspace(-1, 1, 16), []
    exact = weights + np.r_[[4 / 3] * 3, [0] * 13]
    for seed in range(20):
        masks = paired_masks(16, 256, seed)
        values, errors = estimated_values(masks, masks @ weights + 4 * masks[:, :3].all(1))
        assert values.sum() == pytest.approx(4)
        within.append(abs(values - exact) < 1.96 * errors)
    assert 0.9 < np.mean(within) < 0.995


def test_shapley_values_of_a_region_add_up():
    model, data = pcx.load_model(task="segmentation"), pcx.load_data("cars", limit=1, points=64)
    found = interpret(
        model, data, "shapley", points=64, region="point:0", options={"patches": 3}
    ).arrays
    assert found["patch_values"].sum(1) + found["baseline"] == pytest.approx(
        found["output"], abs=1e-4
    )


class Tall(nn.Module):
    """Class 0 while a point lies above z = 1. Otherwise class 1, or 2 once none is above 0.5."""

    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(1))

    def forward(self, x):
        top = self.scale * x[..., 2].amax(1)
        return torch.stack([top - 1, 0 * top, 0.5 - top], dim=1)


@pytest.mark.parametrize(("target", "level", "after"), [(None, 1, 1), ("2", 0.5, 2)])
def test_a_counterfactual_is_just_the_points_that_matter(target, level, after):
    cloud = torch.rand(1, 200, 3) * 0.4
    cloud[0, :9, 2] = torch.tensor([1.2, 1.3, 1.4, 1.5, 1.6, 0.6, 0.7, 0.8, 0.9])
    model = pcx.wrap(Tall(), task="classification", layout="channels_last")
    result = interpret(model, cloud, "counterfactual", target=target)
    assert np.array_equal(result.arrays["values"][0], cloud[0, :, 2] > level)
    assert result.arrays["after"].tolist() == [after]
    assert result.metrics["flipped"] == 1
    assert result.metrics["removed"] == float((cloud[0, :, 2] > level).sum()) / 200
    (kept,) = np.flatnonzero(result.arrays["point_sufficient"][0])
    assert cloud[0, kept, 2] > 1


def test_a_counterfactual_of_a_number_needs_a_change_and_may_find_none():
    cloud = torch.rand(1, 100, 3)
    cloud[0, :2, 2] = torch.tensor([3, 4])
    model = pcx.wrap(Tall(), task="regression", layout="channels_last")
    with pytest.raises(pcx.PcxError, match="by how much"):
        interpret(model, cloud, "counterfactual")
    lower = interpret(model, cloud, "counterfactual", options={"change": -2})
    assert np.flatnonzero(lower.arrays["values"][0]).tolist() == [0, 1]
    higher = interpret(model, cloud, "counterfactual", options={"change": 1})
    assert higher.metrics["flipped"] == 0
    assert not higher.arrays["values"].any()


@pytest.mark.parametrize("method", ["gradcam", "decomposition"])
def test_a_gradient_at_a_layer_takes_one_pass_and_equals_that_of_two(method):
    net, clouds = Counting(**SMALL).eval(), torch.randn(12, 120, 3)
    model, net.points_seen = pcx.wrap(net, task="classification"), 0
    net.points_seen = 0
    shared = interpret(model, clouds, method).arrays["values"]
    assert net.points_seen <= (12 + 2) * 120  # `decomposition` tries one object first.
    own = interpret(model, clouds, method, options={"objects": 12}).arrays["values"]
    np.testing.assert_allclose(shared, own, atol=1e-6)
