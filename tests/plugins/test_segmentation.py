"""`segmentation`, `receptive-field`, `regions` and `channels` on networks with known answers."""

import json

import numpy as np
import pytest
import torch
from sklearn import metrics

import pcx
from helpers import Scripted, figure, numbered_clouds
from pcx_plugins.interpreters.evaluation.segmentation.voting import voted
from scenes import Neighbors, by_colour, room, room_data
from zoo import Context, Sums


def segmented(predicted, true, classes, **labelling):
    model = Scripted(list("abcdef"[:classes]), segmentation=torch.eye(classes)[predicted])
    model.card = model.card.replace(task="segmentation")
    data = numbered_clouds(*np.shape(predicted), parts=true, **labelling)
    return pcx.interpret(model, data, "segmentation", allow_unusual_input=True)["segmentation"]


@pytest.mark.parametrize("seed", range(4))
def test_the_scores_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    predicted, true = random.integers(5, size=(6, 40)), random.integers(-1, 4, size=(6, 40))
    result, pairs = segmented(predicted, true, 6), (true[true >= 0], predicted[true >= 0])
    assert result.metrics["accuracy"] == pytest.approx(metrics.accuracy_score(*pairs))
    assert result.metrics["miou"] == pytest.approx(metrics.jaccard_score(*pairs, average="macro"))
    recall = metrics.recall_score(*pairs, average="macro", labels=range(4))
    assert result.metrics["mean_class_accuracy"] == pytest.approx(recall)
    confusion = metrics.confusion_matrix(*pairs, labels=range(6))
    np.testing.assert_array_equal(result.arrays["confusion"], confusion)
    np.testing.assert_array_equal(result.arrays["point_classes"], predicted)


def test_instance_miou_counts_a_categorys_parts_and_an_absent_one_as_right():
    true = np.array([[0, 0, 1, 1], [0, 0, 0, 0], [2, 2, 3, 3]])
    predicted = np.array([[0, 1, 1, 1], [0, 0, 0, 0], [2, 2, 3, 0]])
    result = segmented(predicted, true, 4, labels=[0, 0, 1])
    assert result.arrays["instance_iou"] == pytest.approx([(1 / 2 + 2 / 3) / 2, 1, (1 + 1 / 2) / 2])


def test_accuracy_at_boundaries():
    """On a line, the four points on each side of a boundary have another class among 8 nearest."""
    true = (np.arange(40) >= 20).astype(int)
    model = Scripted(["a", "b"], segmentation=torch.eye(2)[(np.arange(40) >= 22).astype(int)][None])
    model.card = model.card.replace(task="segmentation")
    data = pcx.load_data(np.arange(40.0)[:, None] * [0, 1, 0], parts=true)
    found = pcx.interpret(model, data, "segmentation")["segmentation"].metrics
    assert (found["accuracy"], found["boundary_accuracy"]) == (38 / 40, 6 / 8)


def test_blocks_vote_by_confidence_and_copies_have_no_say():
    scene = pcx.Scene("s", np.zeros((3, 3)), np.array([[0, 1, 1], [0, 1, 0], [0, 0, 0]]))
    classes = np.array([[0, 0, 0], [1, 1, 1], [1, 1, 1]], np.int8)
    confidence = np.array([[0.9, 0.6, 0.6], [0.5, 0.7, 0.5], [0.5, 0.5, 0.5]])
    winners, share = voted(scene, classes, confidence, np.array([2, 2, 1]))
    assert winners.tolist() == [1, 1, -1]
    np.testing.assert_allclose(share, [1 / 3, 0.35, np.nan], rtol=1e-6)


@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_the_receptive_field_is_the_true_neighborhood(reduce):
    points = np.random.default_rng(0).random((2, 120, 3), np.float32)
    model = pcx.wrap(
        Neighbors(k=4, layers=3, reduce=reduce), task="segmentation", layout="channels_last"
    )
    result = pcx.interpret(model, points, "receptive-field", region="point:7")["receptive-field"]
    for cloud, values, radius in zip(
        points, result.arrays["values"], result.arrays["radius"], strict=True
    ):
        distances, reached = np.linalg.norm(cloud[:, None] - cloud, axis=2), {7}
        for _ in range(3):
            reached = set(distances.argsort(1)[list(reached), :4].ravel())
        assert set(np.flatnonzero(values)) == reached
        assert values[distances[7] <= radius[-1] + 1e-6].sum() >= 0.9 * values.sum()
        assert values[distances[7] < radius[-1] - 1e-6].sum() < 0.9 * values.sum()


def test_the_effect_is_the_size_of_the_gradient():
    """The output is 3 x, summed over all points and the point itself once more."""
    model = pcx.wrap(Context([(3, 0, 0)]), task="regression")
    points = np.random.default_rng(0).random((1, 30, 3))
    result = pcx.interpret(model, points, "receptive-field", region="point:2")["receptive-field"]
    np.testing.assert_allclose(result.arrays["values"][0], 3 + 3 * (np.arange(30) == 2), rtol=1e-5)
    assert np.flatnonzero(result.arrays["point_copy"]).tolist() == [2]


@pytest.mark.parametrize("kernel", ["edge", "max-relative"])
def test_the_bundled_segmenters_first_layer_reaches_k_points(kernel):
    options = {"dgcnn": {"k": 6, "activation": "relu"}}
    model = pcx.load_model(
        task="segmentation", classes=3, preset="tiny", kernel=kernel, options=options
    )
    points = np.random.default_rng(0).random((1, 200, 3))
    result = pcx.interpret(model, points, "receptive-field", region="point:0")["receptive-field"]
    nearest = np.linalg.norm(points[0] - points[0, 0], axis=1).argsort()[:6]
    assert set(np.flatnonzero(result.arrays["point_conv1"])) == set(nearest)
    assert result.metrics["reached"] == 1  # through the global feature


@pytest.mark.usefixtures("command_wording")
def test_regions_add_up_maps_in_the_outputs_units():
    points = np.random.default_rng(0).random((4, 64, 3))
    points[:, :, 1] *= 10  # so that the two patches are the two parts
    parts = (points[..., 1] > np.median(points[..., 1], axis=1, keepdims=True)).astype(int)
    data = pcx.load_data(points, parts=parts, part_names=["low", "high"], labels=list("aabb"))
    results = pcx.interpret(
        pcx.wrap(Sums([(0, 2, 0)]), outputs=["drag"]),
        data,
        ["regions", "occlusion", "integrated-gradients"],
        options={"occlusion": {"patches": 2}},
    )
    result, heights = results["regions"], points[..., 1]
    removed = (2 * heights * parts).sum(1)
    grown = (2 * (heights - heights.mean(1, keepdims=True)) * parts).sum(1)
    assert result.metrics["occlusion.high"] == pytest.approx(removed.mean(), rel=1e-4)
    assert result.metrics["integrated-gradients.high"] == pytest.approx(grown.mean(), rel=1e-4)
    by_class = figure(result, "occlusion by class").columns["sum over high"]
    np.testing.assert_allclose(by_class, removed.reshape(2, 2).mean(1), rtol=1e-4)
    with pytest.raises(pcx.PcxError, match="--interpreter integrated-gradients"):
        pcx.interpret(pcx.wrap(Sums([(0, 2, 0)]), outputs=["drag"]), data, "regions")


def test_channels_by_class():
    result = pcx.interpret(by_colour(), room_data(room()), "channels")["channels"]
    columns = figure(result, "Inputs by class").columns
    assert columns["rests most on"].tolist() == ["color"] * 3
    assert columns["with xyz replaced"].tolist() == [1, 1, 1]
    np.testing.assert_allclose(columns["with color replaced"], 1 / 3, atol=0.05)


def test_the_bare_commands(cli):
    def measured(name):
        output = cli(f"run --interpreter {name} --limit 14 --json").stdout
        return json.loads(output)["results"][name]["metrics"]

    assert measured("segmentation")["miou"] > 0.75
    assert measured("regression")["r2"] > 0.8


def test_the_filter_analyses_take_a_segmenter():
    names = ["entropy", "projection", "dissection", "clustering", "critical-points", "gradcam"]
    data = pcx.load_data("cars", limit=14)
    results = pcx.interpret(pcx.load_model(task="segmentation"), data, names, points=256)
    assert not results.failures
    assert results["dissection"].metrics["iou"] > results["dissection"].metrics["coordinate"]
