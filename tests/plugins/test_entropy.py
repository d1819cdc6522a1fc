import math

import numpy as np
import pytest
import scipy.stats
import torch

import pcx
from helpers import Scripted, figure, numbered_clouds
from pcx_plugins.interpreters.filters.entropy.formula import filter_statistics


def plain_entropy(features):
    scaled = (features - features.min(1, keepdims=True)) / np.ptp(features, 1, keepdims=True)
    return scipy.stats.entropy(scaled, axis=1) / math.log(features.shape[1])


def run(features, **options):
    model, data = Scripted(features={"layer": features}), numbered_clouds(*features.shape[:2])
    options = {"entropy": {"thinning": (), **options}}
    return pcx.interpret(model, data, "entropy", options=options)["entropy"]


def test_on_paper():
    # Shares (0, 1/4, 1/4, 1/2) give 1.5 bits of the possible 2; one spike and a constant give 0.
    features = torch.tensor([[5.0, 6, 6, 7], [0, 0, 0, 9], [3, 3, 3, 3]]).T[None]
    result = run(features)
    np.testing.assert_allclose(result.arrays["layer.filters"], [0.75, 0, 0], atol=1e-6)
    assert result.metrics == {"layer": pytest.approx(0.25)}
    assert figure(result, "Layers").columns["dead filters"].tolist() == [1]
    assert run(features, gamma=2).metrics["layer"] == pytest.approx(math.log(2))
    highest, lowest = figure(result, "Filters with the highest and the lowest entropy").views
    assert (highest.values.tolist(), lowest.values.tolist()) == ([[5, 6, 6, 7]], [[0, 0, 0, 9]])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("seed", range(10))
def test_the_formula_matches_scipy(seed, dtype):
    random = np.random.default_rng(seed)
    shape = (2, random.integers(2, 2000), random.choice([5, 16, 48]))
    values = (random.normal(size=shape) ** 3 + random.normal(0, 9)) * 10.0 ** random.integers(-6, 6)
    features = torch.tensor(values, dtype=dtype)
    features = features.mT.contiguous().mT if seed % 2 else features
    statistics, exact = filter_statistics(features), features.double().numpy()
    np.testing.assert_allclose(statistics.entropy, plain_entropy(exact), atol=2e-5)
    np.testing.assert_allclose(statistics.mean, exact.mean(1), atol=1e-5 * abs(exact).max())
    np.testing.assert_allclose(statistics.deviation, exact.std(1), rtol=2e-3)


def test_streamed_statistics_match_the_whole():
    features = (torch.randn(11, 1000, 6) + torch.randn(11, 1, 6)).relu() + torch.rand(
        11, 1000, 6
    ) / 9
    result, maps = run(features), features.double().numpy()
    entropy, layers = plain_entropy(maps), figure(result, "Layers").columns
    np.testing.assert_allclose(result.arrays["layer.objects"], entropy.mean(1), atol=1e-5)
    np.testing.assert_allclose(
        figure(result, "Filters").columns["spread"], entropy.std(0), atol=1e-5
    )
    for name, values in (("mean", maps.mean(1)), ("std", maps.std(1))):
        expected = scipy.stats.pearsonr(entropy.ravel(), values.ravel()).statistic
        assert layers[f"R({name}, entropy)"][0] == pytest.approx(expected, abs=1e-4)


def test_the_papers_gamma_is_steadier_over_point_counts(demo, shapes):
    result = pcx.interpret(demo, shapes, "entropy", examples=5)["entropy"]
    adaptive, constant = figure(result, "The choice of γ").series
    assert list(result.metrics) == ["conv1", "conv2", "conv3", "conv4", "conv5"]
    assert adaptive.x.tolist() == [256, 512, 768, 1024]
    np.testing.assert_allclose(constant.y, 0.15 * adaptive.y * np.log(adaptive.x))
    assert np.ptp(adaptive.y) < np.ptp(constant.y) / 3


def test_the_four_kinds_of_filter_are_chosen_by_mean_and_deviation():
    maps = torch.tensor([[0, 0, 0, 0.1], [5, 5, 9, 1], [0, 0, 0, 6], [5, 5, 5, 5.1], [0, 0, 0, 0]])
    model = Scripted(features={"layer": maps.T[None]})
    options = {"entropy": {"thinning": ()}}
    result = pcx.interpret(model, numbered_clouds(1, 4), "entropy", options=options)["entropy"]
    views = figure(result, "Fully and partly activated filters of layer").views
    assert [view.values[0].tolist() for view in views] == maps[[3, 2, 1, 0]].tolist()
