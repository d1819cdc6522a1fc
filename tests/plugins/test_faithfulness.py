import numpy as np
import pytest
import torch
from scipy import stats

import networks
import pcx
from helpers import figure
from networks import Counter, classifier, clouds
from pcx_plugins.interpreters.shared.significance import clearly_below, rank_correlation

WEIGHT = torch.tensor([1, -2, 0.5])


def explanation(name, formula):
    """A third party's interpreter, which never looks at the model."""

    class Fixed:
        needs = frozenset()

        def __init__(self, options, run):
            self.rows = pcx.Rows()

        def explain(self, inputs, targets):
            return formula(inputs)

        def update(self, trace):
            self.rows.add(values=formula(trace.batch.points))

        def result(self):
            return pcx.Result(arrays=dict(self.rows))

    return type(name, (Fixed,), {})


def judge(net, points, methods, **options):
    names, settings = [*methods, "faithfulness"], {"faithfulness": options}
    return pcx.interpret(classifier(net), points, names, options=settings)["faithfulness"]


def test_curves_against_the_plain_definition():
    points, truth = clouds(2, 40) / 4, explanation("truth", lambda x: x @ WEIGHT)
    result = judge(Counter(), points, [truth], target=1, steps=4)
    votes = (points @ WEIGHT).sort(descending=True).values
    left = [votes[:, start:].sum(1) for start in (0, 10, 20, 30, 39)]
    present = [votes[:, :stop].sum(1) for stop in (1, 10, 20, 30, 40)]
    for kind, sums in (("deletion", left), ("insertion", present)):
        curves = (torch.stack(sums, dim=1) + 0.5).sigmoid().numpy()
        np.testing.assert_allclose(result.arrays[f"{kind}.truth"], curves, atol=1e-5)
        area = (curves.sum(1) - curves[:, 0] / 2 - curves[:, -1] / 2).mean() / 4
        assert result.metrics[f"{kind}_auc.truth"] == pytest.approx(area, abs=1e-5)


def test_verdicts_are_plain():
    methods = [
        explanation("truth", lambda x: x @ WEIGHT),
        explanation("backwards", lambda x: -x @ WEIGHT),
        explanation("blank", lambda x: 0 * x[..., 0]),
        explanation("noisy", lambda x: (1e4 * x[..., 0]).sin()),
    ]
    result = judge(Counter(), clouds(20) / 4, methods, target=1, steps=4)
    table = figure(result, "Explanations, best first").columns
    verdicts = dict(zip(table["method"], table["verdict"], strict=True))
    assert (table["method"][0], table["method"][-1]) == ("truth", "backwards")
    assert verdicts["truth"] == "better than both baselines"
    assert verdicts["backwards"] == "no better than random or radius"
    assert result.metrics["deletion_auc.blank"] == result.metrics["deletion_auc.random"]
    assert result.metrics["randomization.truth"] == pytest.approx(1)
    assert result.metrics["stability.truth"] > 0.99
    assert any(line.startswith("Unstable") and "noisy" in line for line in result.findings)
    assert any("random weights" in line and "truth" in line for line in result.findings)


def test_a_map_of_the_model_changes_with_its_weights():
    result = judge(networks.pointnet(), clouds(8), ["integrated-gradients"], steps=2)
    assert abs(result.metrics["randomization.integrated-gradients"]) < 0.4


def test_an_explanation_for_other_objects_or_classes_is_made_again():
    model, names = classifier(networks.pointnet()), ["occlusion", "faithfulness"]
    plain, other = (
        pcx.interpret(model, clouds(6), names, options={"occlusion": options})["faithfulness"]
        for options in ({}, {"objects": 2, "target": 3})
    )
    assert other.metrics == pytest.approx(plain.metrics, abs=1e-4)


def test_alone_it_says_that_there_is_nothing_to_rank():
    result = judge(Counter(), clouds(), [], steps=2)
    assert "only the baselines" in result.findings[0]


@pytest.mark.parametrize("seed", range(10))
def test_statistics_agree_with_scipy(seed):
    one, other = np.random.default_rng(seed).integers(6, size=(2, 12)) + np.array([[0], [1.0]])
    assert rank_correlation(one, other) == pytest.approx(stats.spearmanr(one, other).statistic)
    assert clearly_below(one, other) == (stats.ttest_rel(one, other, alternative="less")[1] < 0.025)
