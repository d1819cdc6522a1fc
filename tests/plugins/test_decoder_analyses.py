"""Reconstruction, transfer, traversal and ranking, on an autoencoder of boxes."""

from itertools import product

import numpy as np
import pytest
import torch

import pcx
from helpers import figure

CORNERS = torch.tensor(list(product((0.0, 1.0), repeat=3)))


class Boxes(pcx.Model):
    """The code is a box's three sides, and one variable that the decoder ignores."""

    card = pcx.ModelCard(model="boxes")
    offers = {"features", "latent", "reconstruction", "decoder"}
    layers = {"sides": 4}

    def __init__(self, error=0):
        super().__init__()
        self.error = error

    def signals(self, points, needs):
        features = torch.cat([points, 100 * points[..., :1]], dim=2)
        latent = features.amax(1)
        made = self.decode(latent)
        return {"features": {"sides": features}, "latent": latent, "reconstruction": made}

    def decode(self, latent):
        return CORNERS * latent[:, None, :3] + self.error


SIDES = np.array([(10, 10, 10), (10.1, 13, 10.5), (9.9, 8, 9.5), (10, 9, 10)], np.float32)
BOXES = CORNERS.numpy() * SIDES[:, None]


def run(name, data=BOXES, model=None, **options):
    return pcx.interpret(model or Boxes(), data, name, options={name: options})[name]


def test_reconstruction():
    result = run("reconstruction", model=Boxes(error=0.5))
    assert result.metrics["chamfer"] == pytest.approx(2 * 0.75)
    given, made = figure(result, "Input and reconstruction").views
    np.testing.assert_allclose(made.points, given.points + 0.5)
    np.testing.assert_allclose(made.values, 0.75**0.5)


def test_transfer_moves_only_the_chosen_variables():
    result = run("transfer", receiver="2", donors="1", features="2", steps=3)
    sides = result.arrays["points"][:, 0].max(1)
    np.testing.assert_allclose(sides, [(9.9, 8, 9.5), (9.9, 8, 10), (9.9, 8, 10.5)], rtol=1e-6)
    assert result.metrics["movement"] == pytest.approx(0.5)


def test_transfer_by_default_gives_the_typical_shape_what_changes_it_most():
    arrays = run("transfer").arrays
    assert (arrays["receiver"].tolist(), arrays["features"].tolist()) == ([0], [1])
    assert arrays["donors"].tolist() == [1, 3]
    assert (arrays["to_donor"][-1] < arrays["to_donor"][0]).all()


def test_traversal_shows_how_far_and_where():
    result = run("traversal", variables="1,3", span="4,6")
    np.testing.assert_allclose(result.arrays["movement"][0], CORNERS * torch.tensor([0, 2, 0]))
    assert result.metrics == {"movement.z1": 1, "movement.z3": 0}
    row = {name: column[0] for name, column in figure(result, "Variables").columns.items()}
    assert (row["mostly along"], row["x"], row["y"], row["z"]) == ("y", 5, 10, 5)


def test_traversals_findings_name_the_leaders_of_its_table():
    cars = pcx.load_data("cars", limit=12)
    result = pcx.interpret(pcx.load_model("autoencoder"), cars, "traversal")["traversal"]
    names, *_ = (table := figure(result, "Variables").columns).values()
    for finding, column in zip(
        result.findings[-2:], ["shape change", "mean movement"], strict=True
    ):
        assert finding.startswith(f"{names[table[column].argmax()]} ")


def test_ranking_goes_by_effect_and_not_by_size():
    result = run("ranking")
    # Four of the eight corners are off by the side's departure from its mean, in both directions.
    np.testing.assert_allclose(result.arrays["importance"], [*SIDES.var(0), 0], atol=1e-4)
    assert result.metrics["needed"] == 1
    assert run("traversal", count=2).arrays["variables"].tolist() == [1, 2]


def test_variables_that_repeat_the_first_are_not_needed():
    sizes = np.linspace(10, 12, 30)[:, None, None]
    result = run("ranking", CORNERS.numpy() * sizes * (1.2, 1.1, 1))
    predicted, held = figure(result, "Reconstruction from the first variables alone").series
    assert held.y[1] > 0.5 * held.y[0]
    assert predicted.y[1] < 0.1 * held.y[0]
    assert result.metrics["needed"] == 1


def test_a_classifiers_features_rank_by_their_effect_on_the_log_odds():
    class Tall(Boxes):
        card = pcx.ModelCard(model="tall", classes=2)
        offers = {"features", "scores"}

        def signals(self, points, needs):
            signals = super().signals(points, needs)
            return signals | {
                "scores": signals["latent"] @ torch.diag(torch.tensor([1.0, 3, 0, 0]))[:, :2]
            }

    expected = abs(SIDES - SIDES.mean(0)).mean(0) * (1, 3, 0)
    importance = run("ranking", model=Tall()).arrays["importance"]
    np.testing.assert_allclose(importance, [*expected, 0], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "objects", "options", "message"),
    [
        ("transfer", 4, {"donors": "7"}, "no object '7'"),
        ("transfer", 4, {"features": 4}, "from 0 to 3"),
        ("transfer", 1, {}, "several"),
        ("traversal", 1, {}, "span"),
        ("ranking", 1, {}, "several"),
    ],
)
def test_refusals(name, objects, options, message):
    with pytest.raises(pcx.PcxError, match=message):
        run(name, BOXES[:objects], **options)


def test_a_classifier_has_no_decoder(demo, shapes):
    with pytest.raises(pcx.PcxError, match="decoder"):
        pcx.interpret(demo, shapes, "traversal")
