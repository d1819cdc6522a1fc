import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from scipy.stats import spearmanr

import pcx
from pcx_plugins.interpreters.evaluation.robustness import cropped


class Counting(pcx.Model):
    """Says `many` from 60 points on; but for a flat cloud, `few` as soon as it is not flat."""

    card = pcx.ModelCard(model="counting", classes=2, class_names=("few", "many"))
    offers = frozenset({"scores"})

    def signals(self, points, needs):
        spoilt = (points[..., 2] != 0).any(1) & (points[..., 2].abs().amax(1) < 0.5)
        many = (points.shape[1] >= 60) & ~spoilt
        return {"scores": torch.stack([~many, many], dim=1).float()}


def test_accuracies_worked_out_on_paper():
    points = np.random.default_rng(0).uniform(-1, 1, (8, 100, 3))
    points[:2, :, 2] = 0
    data = pcx.load_data(points, labels=["many"] * 8)
    metrics = pcx.interpret(Counting(), data, "robustness")["robustness"].metrics
    assert (metrics["accuracy"], metrics["accuracy.partial"]) == (1, 0.5)
    assert metrics["accuracy.noisy"] == 0.75
    assert "eca.noisy" not in metrics
    assert "confidence.partial" not in metrics  # All objects fare alike, so ρ is undefined.


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_plane_separates_what_stays_from_what_goes(share):
    numbered = torch.cat([torch.randn(3, 50, 3), torch.arange(50.0).expand(3, 50)[..., None]], 2)
    for cloud, part in zip(numbered, cropped(numbered, share, seed=1), strict=True):
        assert len(part) == round(50 * share)
        sides = torch.where(torch.isin(cloud[:, 3], part[:, 3]), 1, -1)[:, None]
        rows = sides * torch.cat([cloud[:, :3], torch.ones(50, 1)], dim=1)
        assert linprog(np.zeros(4), rows.numpy(), -np.ones(50), bounds=(None, None)).success


def test_the_correlation_is_spearmans_over_the_correct_objects(demo, shapes):
    options = {"robustness": {"partial": (0.3, 0.5), "noisy": 0.1}}
    results = pcx.interpret(demo, shapes, ["eca", "robustness"], options=options)
    found, labels = results["robustness"], results.objects.labels
    right = results.objects.predicted == labels
    staying = (found.arrays["predicted.partial"] == labels[:, None]).mean(1)
    expected = spearmanr(results["eca"].arrays["eca"][right], staying[right]).statistic
    assert found.metrics["eca.partial"] == pytest.approx(expected)
