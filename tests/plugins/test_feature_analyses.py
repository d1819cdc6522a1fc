"""Projection, probe, occupancy and dissection, on features whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.neighbors import KernelDensity

import pcx
from helpers import figure
from pcx_plugins.interpreters.filters.occupancy.lattice import Lattice
from pcx_plugins.interpreters.filters.probe import rotated, shifted


class Formulas(pcx.Model):
    """Each feature is a function of the (B, N, 3) points."""

    offers = {"features"}

    def __init__(self, *formulas):
        super().__init__()
        self.card, self.formulas = pcx.ModelCard(model="formulas"), formulas
        self.layers = {"input": 3, "last": len(formulas)}

    def signals(self, points, needs):
        last = torch.stack([formula(points) for formula in self.formulas], dim=2)
        return {"features": {"input": points, "last": last}}


def x(points):
    return points[..., 0]


def constant(points):
    return 0.5 + 0 * x(points)


def radius(points):
    return (points - points.mean(1, keepdim=True)).norm(dim=2)


def run(model, data, name, **options):
    return pcx.interpret(model, data, name, options={name: options})[name]


@pytest.fixture
def clouds():
    return np.random.default_rng(0).random((5, 600, 3), np.float32)


def test_projection_draws_the_feature_and_finds_its_maximum(clouds):
    result = run(Formulas(x), clouds, "projection", layer="input", features="2,0")
    first, second = figure(result, "Features on the objects").views
    assert (first.name, second.name, first.emphasis) == ("input[2]", "input[0]", True)
    np.testing.assert_array_equal(first.values, clouds[..., 2])
    np.testing.assert_array_equal(result.arrays["values"], clouds[..., [2, 0]])
    np.testing.assert_array_equal(result.arrays["maximum_point"], clouds.argmax(1)[:, [2, 0]])


def test_among_many_features_those_that_vary_are_drawn(clouds):
    model = Formulas(*[constant] * 30, x, *[constant] * 5, lambda p: 9 * x(p))
    assert run(model, clouds, "projection", count=2).arrays["features"].tolist() == [36, 30]


@pytest.mark.parametrize(
    ("options", "message"), [({"features": 3}, "from 0 to 0"), ({"layer": "lats"}, "'last'")]
)
def test_an_unknown_feature_or_layer_is_refused(clouds, options, message):
    with pytest.raises(pcx.PcxError, match=message):
        run(Formulas(x), clouds, "projection", **options)


def test_moves_on_paper():
    points = torch.tensor([[[0.0, 5, 0], [4, 6, 0]]])
    assert shifted(points, 2, 0.5).tolist() == [[[0, 5, 2], [4, 6, 2]]]
    torch.testing.assert_close(rotated(points, 1, 90), torch.tensor([[[2.0, 5, 2], [2, 6, -2]]]))


def test_the_probe_tells_fixed_from_following(clouds):
    model = Formulas(x, radius, constant, lambda p: x(p) - x(p).mean(1, keepdim=True))
    scores = run(model, pcx.load_data(clouds, up="y"), "probe").arrays
    np.testing.assert_allclose(scores["fixed_in_space.shift"], [1, 0, np.nan, 0], atol=0.05)
    np.testing.assert_allclose(scores["fixed_in_space.rotation"], [1, 0, np.nan, 1], atol=0.05)


def test_height_is_fixed_in_space_though_no_turn_changes_it(clouds):
    result = run(Formulas(lambda p: p[..., 1]), pcx.load_data(clouds, up="y"), "probe")
    assert result.metrics["fixed_in_space.shift"] > 0.9
    assert "1 stay fixed" in result.findings[0]


def test_the_probes_frames_are_not_normalised_again(clouds):
    result = run(Formulas(x), clouds, "probe", shifts="0.5", angles="")
    still, moved = figure(result, "Features under a shift").views
    np.testing.assert_allclose(moved.values - still.values, 0.5, atol=0.01)


@pytest.mark.parametrize("bandwidth", [0.015, 0.04, 0.3])
def test_the_lattice_density_is_scikit_learns(bandwidth):
    points, lattice = np.random.default_rng(0).normal(0.5, 0.25, (1500, 3)), Lattice(0.1, 0.9, 17)
    peer = KernelDensity(bandwidth=bandwidth).fit(points)
    expected = np.exp(peer.score_samples(lattice.nodes().reshape(-1, 3)))
    density = lattice.density(np.split(points, 3), bandwidth).ravel()
    assert abs(density - expected).max() < 2e-3 * expected.max()


def test_occupancy_correlates_the_papers_two_fields():
    clouds = np.random.default_rng(0).normal(0, (0.3, 0.2, 0.25), (6, 3000, 3))
    bump = Formulas(lambda p: (-p.square().sum(2) / 0.125).exp(), constant)
    result = run(bump, clouds, "occupancy", size=48)
    assert result.metrics["bandwidth"] == pytest.approx(0.02, rel=0.03)
    ticks, density = result.arrays["ticks"].astype(float), result.arrays["density"]
    expected = (np.exp(-sum(t**2 for t in np.ix_(*[ticks] * 3)) / 0.125) + 1) / 2 + 0.75
    np.testing.assert_allclose(result.arrays["features"], expected, atol=1e-5)
    assert density.sum() * (ticks[1] - ticks[0]) ** 3 == pytest.approx(1, abs=0.02)
    assert result.metrics["correlation"] > 0.8


def test_occupancy_refuses_features_that_depend_on_other_points(clouds):
    with pytest.raises(pcx.PcxError, match="other points"):
        run(Formulas(radius), clouds, "occupancy")


def test_dissection_on_paper():
    points = np.zeros((1, 10, 3))
    points[0, :, 0] = np.arange(10)
    parts = np.array([[0, 0, 1, 1, 1, 1, 1, 1, 0, 0]])
    data = replace(pcx.load_data(points), parts=parts, part_names=("ends", "middle"))
    result = run(Formulas(x, constant, lambda p: -radius(p)), data, "dissection")
    # At random, 4 points hit 1.6 of the ends' 4, and 6 points hit 3.6 of the middle's 6.
    chance = [1.6 / 6.4, 3.6 / 8.4]
    np.testing.assert_allclose(result.arrays["iou"], [[2 / 6, 4 / 8], chance, [0, 1]])
    np.testing.assert_allclose(result.arrays["chance"], chance)
    table = figure(result, "Parts").columns
    assert table["best feature"].tolist() == ["last[0]", "last[2]"]
    assert (table["best coordinate"][0], table["coordinate"][0]) == ("radius", 1)


def test_dissection_needs_parts(clouds):
    with pytest.raises(pcx.PcxError, match="part labels"):
        run(Formulas(x), clouds, "dissection")


def test_they_serve_the_dgcnn(demo, shapes):
    names = ["projection", "dissection", "ranking", "clustering", "probe"]
    results = pcx.interpret(demo, shapes, names, examples=3, points=256)
    assert list(results) == names
    assert results["dissection"].metrics["iou"] > results["dissection"].metrics["chance"] + 0.1
    assert (
        results["projection"].arrays["features"] == results["ranking"].arrays["order"][:10]
    ).all()
