"""`accuracy`, `cam` and `eca` on three objects of four points, worked out on paper."""

import numpy as np
import pytest
import torch

import pcx
from helpers import Scripted, figure, numbered_clouds

NAMES = ("cup", "sofa", "unused")
POINT_SCORES = torch.tensor(
    [
        [[1.0, 0, 0], [1, 0, 0], [1, 0, 0], [0, 1, 0]],  # a cup: 3 of 4 points right
        [[1.0, 0, 0], [1, 0, 0], [0, 9, 0], [0, 0, 1]],  # a cup: 2 right, but taken for a sofa
        [[0.0, 8, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0]],  # a sofa: 1 right, which is enough
    ]
)


def run(interpreter, labels=(0, 0, 1), **options):
    model = Scripted(NAMES, point_scores=POINT_SCORES, scores=POINT_SCORES.mean(1))
    data = numbered_clouds(3, 4, labels=labels, class_names=NAMES)
    return pcx.interpret(model, data, interpreter, options={interpreter: options})[interpreter]


def test_accuracy():
    result = run("accuracy")
    assert result.metrics == pytest.approx({"accuracy": 2 / 3, "mean_class_accuracy": 0.75})
    assert [c.tolist() for c in figure(result, "Mistakes").columns.values()] == [
        ["cup"],
        ["sofa"],
        [1],
    ]


def test_eca():
    result = run("eca")
    expected = {"eca": 0.5, "eca_correct": 0.5, "accuracy": 2 / 3, "chance": 1 / 3}
    assert result.metrics == pytest.approx(expected)
    assert result.arrays["eca"].tolist() == [0.75, 0.5, 0.25]
    assert figure(result, "Classes").columns["eca"].tolist() == [0.625, 0.25]
    assert figure(result, "Objects").objects.tolist() == [2, 1, 0]
    assert run("eca", labels=(0, 0, 0)).metrics["eca_correct"] == 0.75


def test_eca_draws_the_worst_objects_beside_the_examples():
    model = Scripted(NAMES, point_scores=POINT_SCORES)
    for seed in range(3):
        result = pcx.interpret(model, numbered_clouds(3, 4), "eca", examples=1, seed=seed)["eca"]
        (view,) = figure(result, "Each point's class").views
        assert view.values.tolist() == [[0, 0, 0, 1], [0, 0, 1, 2], [1, 0, 0, 0]]


def test_eca_with_nothing_correct_leaves_eca_correct_out():
    assert "eca_correct" not in run("eca", labels=(2, 2, 2)).metrics


def test_without_labels_it_is_not_called_eca():
    assert run("eca", labels=None).metrics == pytest.approx({"agreement": 5 / 12, "chance": 1 / 3})


@pytest.mark.parametrize(
    ("target", "classes"),
    [("predicted", [0, 1, 1]), ("label", [0, 0, 1]), ("sofa", [1, 1, 1]), (2, [2, 2, 2])],
)
def test_cam(target, classes):
    arrays = run("cam", target=target).arrays
    np.testing.assert_array_equal(arrays["values"], POINT_SCORES[[0, 1, 2], :, classes])
    assert arrays["point_classes"].tolist() == [[0, 0, 0, 1], [0, 0, 1, 2], [1, 0, 0, 0]]


def test_an_unknown_target():
    with pytest.raises(pcx.PcxError, match="Did you mean 'sofa'"):
        run("cam", target="sofas")


def test_a_point_that_favours_no_class_votes_for_none():
    scores = torch.tensor([[[1.0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]])
    data = numbered_clouds(1, 4, labels=[0], class_names=NAMES)
    results = pcx.interpret(Scripted(NAMES, point_scores=scores), data, ["eca", "cam"])
    assert results["eca"].metrics["eca"] == 0.25
    assert results["cam"].arrays["point_classes"].tolist() == [[0, -1, -1, -1]]
