"""Scoring regressors, and training and comparing the DGCNN for other tasks than classification."""

from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn import metrics

import pcx
from helpers import figure
from pcx.training.augmentation import symmetric_axes
from zoo import Context, Sums

POINTS = np.random.default_rng(0).random((12, 32, 3))


def test_the_scores_are_scikit_learns_and_missing_targets_are_counted():
    predicted = POINTS.sum(1)[:, :2] * [1, 2]
    true = predicted + np.random.default_rng(1).normal(size=(12, 2))
    true[3] = np.nan
    true[5, 0] += 9
    model, data = pcx.wrap(Sums(), outputs=["drag", "lift"]), pcx.load_data(POINTS, targets=true)
    result = pcx.interpret(model, data, "regression")["regression"]
    pairs = np.delete(true, 3, 0), np.delete(predicted, 3, 0)
    assert result.metrics["r2"] == pytest.approx(metrics.r2_score(*pairs), abs=1e-5)
    assert result.metrics["mae"] == pytest.approx(metrics.mean_absolute_error(*pairs), abs=1e-5)
    lift = metrics.r2_score(*pairs, multioutput="raw_values")[1]
    assert result.metrics["r2.lift"] == pytest.approx(lift, abs=1e-5)
    np.testing.assert_allclose(result.arrays["predicted"], predicted, rtol=1e-5)
    assert "1 of the 12 objects have no target" in result.findings[-1]
    assert figure(result, "Objects").objects[0] == 5


def test_without_targets_it_only_predicts():
    result = pcx.interpret(pcx.wrap(Sums(), task="regression"), POINTS, "regression")["regression"]
    assert not result.metrics
    assert result.arrays["predicted"].shape == (12, 2)


def test_numbers_for_each_point_are_scored_against_their_field():
    true = POINTS[..., 0] + POINTS[..., 0].sum(1, keepdims=True) + 0.25
    data = pcx.load_data(POINTS, fields={"pressure": true})
    model = pcx.wrap(Context([(1, 0, 0)]), outputs=["pressure"])
    result = pcx.interpret(model, data, "regression")["regression"]
    assert result.metrics["mae"] == pytest.approx(0.25, abs=1e-4)
    np.testing.assert_allclose(result.arrays["point_error_in_pressure"], -0.25, atol=1e-4)


def test_a_regressor_learns_sizes_in_large_units(cli):
    random = np.random.default_rng(0)
    sizes = random.uniform(500, 1500, 120)
    np.savez("cubes.npz", points=random.random((120, 64, 3)) * sizes[:, None, None], up="z")
    rows = [f"{number},{7 * size}" for number, size in enumerate(sizes)]
    Path("mass.csv").write_text("\n".join(["id,mass", *rows[:-10]]))
    flags = "--data cubes.npz --targets mass.csv"
    output = cli(f"train --task regression {flags} --preset tiny --epochs 25 --out m").output
    assert "have no target, and are left out" in output
    cli(f"run --weights m {flags} --interpreter regression --out r --renderer csv")
    results = pcx.load_results("r")
    assert results.provenance.model.outputs == ("mass",)
    assert results.provenance.data.objects < 25
    assert results["regression"].metrics["r2"] > 0.7
    with pytest.raises(pcx.PcxError, match="units"):
        pcx.interpret(pcx.load_model(weights="m"), random.random((2, 64, 3)), "regression")


def test_only_symmetric_data_is_mirrored():
    assert symmetric_axes(pcx.load_data("cars", limit=28)) == [2]


@pytest.mark.parametrize("task", ["segmentation", "regression"])
@pytest.mark.usefixtures("command_wording")
def test_what_the_data_lacks_is_named(task):
    with pytest.raises(
        pcx.PcxError,
        match={"segmentation": "label for each point", "regression": "--targets"}[task],
    ):
        pcx.train("dgcnn", POINTS, task=task)
    with pytest.raises(pcx.PcxError, match=f"cannot be trained for {task}"):
        pcx.train("autoencoder", "cars", task=task)


def test_ignored_points_do_not_count_in_the_loss():
    model = pcx.load_model(task="segmentation", classes=3, preset="tiny").eval()
    points, labels = torch.rand(2, 32, 3), torch.randint(-1, 3, (2, 32))
    expected = torch.nn.functional.cross_entropy(model(points)[labels >= 0], labels[labels >= 0])
    torch.testing.assert_close(model.loss(points, labels), expected)


@pytest.mark.parametrize(("task", "score"), [("segmentation", "accuracy"), ("regression", "r2")])
def test_comparing_kernels(task, score):
    brief = {"epochs": 1, "limit": 14, "points": 64, "seeds": 2}
    results = pcx.compare(["center"], task=task, out="c", **brief)
    runs = [pcx.load_results(path) for path in Path("c/runs").glob("center-*/*/results-*")]
    mean = np.mean([run[task].metrics[score] for run in runs])
    assert results[task].metrics[f"{score}.center"] == pytest.approx(mean)
    overall = list(figure(results["verdict"], "Overall").columns.values())
    assert overall[1][0].startswith(f"{100 * mean:.1f} ±")


def test_the_intervals_of_the_sums_over_parts_are_students():
    data = pcx.load_data("cars", limit=4, points=128)
    model = pcx.load_model(task="regression")
    result = pcx.interpret(model, data, ["feature-norm", "regions"], points=128)["regions"]
    sums, (bars,) = result.arrays["feature-norm"], figure(result, "feature-norm by part").series
    # Student's t is 3.182 at 95%, for three degrees of freedom.
    assert bars.error == pytest.approx(3.182 * sums.std(0, ddof=1) / 2, rel=1e-3)
