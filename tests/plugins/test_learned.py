"""What a network has learned across a data set, on networks whose answer is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from torch import nn

import pcx
from pcx_plugins.interpreters.evaluation.corruptions import Corrupter
from pcx_plugins.interpreters.learned.concept_figures import part_overlap
from pcx_plugins.studies.diff.sections import cka


def interpret(model, data, name, **options):
    return pcx.interpret(model, data, name, options={name: options}, allow_unusual_input=True)[name]


class Heights(nn.Module):
    """A filter for each of three heights. Class c is the presence of height c."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Sequential(nn.Conv1d(3, 8, 1), nn.ReLU())
        self.head = nn.Linear(8, 3, bias=False)
        with torch.no_grad():
            for tensor in self.parameters():
                tensor.zero_()
            self.layer[0].weight[:2, 2, 0] = torch.tensor([1.0, -1])
            self.layer[0].bias[2] = 0.1
            self.head.weight[:, :3] = 5 * torch.eye(3)

    def forward(self, x):
        return self.head(self.layer(x).amax(2))


def test_concepts_are_the_parts_and_each_class_rests_on_its_own():
    labels = np.arange(12) % 2
    parts = np.where(np.arange(60) < 20, labels[:, None], 2)
    points = np.random.default_rng(0).random((12, 60, 3)) * [1, 1, 0.01]
    points[..., 2] += np.take([1, -1, 0], parts)
    data = pcx.load_data(points, labels=labels, parts=parts)
    result = interpret(pcx.wrap(Heights(), task="classification"), data, "concepts", count=3)
    assert result.metrics["part_iou"] == result.metrics["stability"] == 1
    assert result.metrics["explained"] > 0.95
    own = result.arrays["point_concepts"][:2, 0]
    assert result.arrays["importance"].argmax(1).tolist() == own.tolist()


def test_the_overlap_with_parts_on_paper():
    assert part_overlap(np.array([[8, 2], [1, 5], [3, 0]])) == pytest.approx([11 / 14, 5 / 8])


class Crowded(nn.Module):
    """Class 1 if some point has many others very near. Else the class follows the mean height."""

    def __init__(self, cheats):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(float(cheats)))

    def forward(self, x):
        squares = (x[:, :, None, :3] - x[:, None, :, :3]).square().sum(3)
        crowd, height = (-squares / 0.002).exp().sum(2).amax(1), 20 * x[..., 2].mean(1)
        return torch.stack([height, self.weight * (crowd - 4) * 8 - 9, -height], dim=1)


def with_markers():
    random, labels = np.random.default_rng(0), np.arange(18) % 3
    points = random.uniform(-1, 1, (18, 256, 3)) + np.outer(1 - labels / 1, [0, 0, 0.3])[:, None]
    points[labels == 1, :8] = points[labels == 1, :1] + random.normal(0, 0.01, (6, 8, 3))
    return pcx.load_data(points, labels=labels)


def test_a_planted_marker_is_the_first_suspect_and_an_honest_model_has_none():
    cheating, honest = (
        interpret(
            pcx.wrap(Crowded(cheats), task="classification", layout="channels_last"),
            with_markers(),
            "shortcuts",
            objects=4,
        )
        for cheats in (True, False)
    )
    found, truth = cheating.arrays["values"] > 0, np.arange(256) < 8
    assert set(cheating.arrays["objects"] % 3) == {1}
    assert (found & truth).sum() / (found | truth).sum() > 0.8
    assert cheating.metrics["strength"] == 1
    assert honest.metrics["strength"] < 0.3


class Redness(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.0, -1]))

    def forward(self, x):
        return (x[..., 3].mean(1, keepdim=True) - 0.5) * self.weight


def test_a_colour_that_decides_is_the_first_suspect():
    colours = np.zeros((8, 64, 3)) + (np.arange(8) % 2)[:, None, None]
    data = pcx.load_data(np.random.default_rng(0).random((8, 64, 3)), fields={"color": colours})
    model = pcx.wrap(
        Redness(), task="classification", layout="channels_last", inputs=["xyz", "color"]
    )
    result = interpret(model, data, "shortcuts")
    assert (result.arrays["suspects"][0], result.metrics["strength"]) == ("color", 1)


def test_the_marked_data_has_its_marker_on_one_class_at_changing_places():
    data = pcx.load_data("marked", limit=12)
    batch = data.batch(range(12))
    marker = batch.parts == data.part_names.index("marker")
    assert marker.sum(1).tolist() == [31 * (label == 1) for label in data.labels]
    places = torch.stack(
        [own[mask].mean(0) for own, mask in zip(batch.points, marker, strict=True) if mask.any()]
    )
    assert torch.pdist(places).min() > 0.05
    honest = pcx.load_data("marked", limit=12, options={"marked": {"marker": "none"}})
    assert honest.batch(range(12)).parts.max() < data.part_names.index("marker")


def test_bending_raises_the_response_within_its_reach(shapes):
    model = pcx.wrap(Heights(), task="classification")
    data = pcx.load_data(points := np.stack([shapes.clouds[n][:200] for n in range(6)]))
    arrays = interpret(model, data, "maximization", features=[0], reach=0.1).arrays
    best, (bent,) = points[points[..., 2].max(1).argmax()], arrays["filters.clouds"]
    assert arrays["filters.real"][:, 0] == pytest.approx(points[..., 2].max(1))
    assert arrays["filters.reached"][0] == pytest.approx(bent[:, 2].max())
    assert bent[:, 2].max() > best[:, 2].max() + 0.03
    radius = np.linalg.norm(best - best.mean(0), axis=1).max()
    assert np.linalg.norm(bent - best, axis=1).max() <= 0.1001 * radius


def test_wrong_labels_come_first_and_leaks_are_found(demo):
    sizes = {"shapes": {"train": 12, "test": 2}}
    training, test = (pcx.load_data("shapes", split, options=sizes) for split in ("train", "test"))
    clouds, labels = [test.clouds[n] for n in range(20)], test.labels.copy()
    labels[[3, 12]] = labels[[12, 3]]
    clouds[0], clouds[5] = training.clouds[7][::-1], clouds[4]
    data = pcx.load_data(clouds, labels=labels, class_names=test.class_names, up="y")
    result = interpret(demo, data, "similar", training=training)
    assert set(result.arrays["doubted"][:2]) == {"3", "12"}
    assert result.arrays["leaks"][0].tolist() == ["0", training.ids[7]]
    assert result.arrays["neighbors"][0, 0] == training.ids[7]
    assert {*result.arrays["duplicates"][:2].ravel()} == {"4", "5"}
    assert result.metrics["leaks"] < 0.3
    by_default = interpret(demo, test, "similar")
    assert all("_train_" in name for name in by_default.arrays["neighbors"].ravel())


def test_faithfulness_scores_the_localisation_of_a_known_part():
    class Truth:
        needs = frozenset()

        def __init__(self, options, run):
            pass

        def update(self, trace):
            pass

        def result(self):
            return pcx.Result(
                arrays={"values": np.tile(np.arange(256) % 250 < 6, (18, 1)) - np.arange(256) / 1e4}
            )

    data = with_markers()
    parts = (np.arange(256) < 8) & (data.labels == 1)[:, None]
    data = replace(data, parts=parts.astype(int), part_names=("rest", "marker"))
    model = pcx.wrap(Crowded(True), task="classification", layout="channels_last")
    options = {"faithfulness": {"truth": "marker", "steps": 4}}
    result = pcx.interpret(
        model, data, [Truth, "faithfulness"], options=options, allow_unusual_input=True
    )["faithfulness"]
    assert result.metrics["localization.truth"] == 6 / 8
    assert result.metrics["patch_deletion_auc.truth"] < result.metrics["patch_deletion_auc.random"]
    assert set(result.arrays["objects"] % 3) == {1}
    assert any(finding.startswith("In insertion") for finding in result.findings)


def test_the_corruptions_have_modelnet_cs_sizes():
    sphere = nn.functional.normalize(torch.randn(512, 3), dim=1)
    cloud = torch.cat([sphere, -sphere]).repeat(1, 2)
    worst = Corrupter(cloud, [pcx.Field.parse("normal")], 5, np.random.default_rng(0))
    sizes = [
        len(getattr(worst, name)())
        for name in ("drop_global", "drop_local", "add_global", "add_local")
    ]
    assert sizes == [256, 524, 1074, 1524]
    assert float((worst.jitter() - cloud)[:, :3].std()) == pytest.approx(0.05, rel=0.05)
    turned = worst.rotate()
    torch.testing.assert_close(turned[:, :3], turned[:, 3:])
    for damaged in (worst.scale(), worst.add_global(), worst.add_local()):
        assert float(damaged[:, :3].norm(dim=1).max()) == pytest.approx(1, abs=1e-4)


def test_cka_ignores_rotation_and_scale_and_is_unbiased():
    one, other = np.random.default_rng(0).normal(size=(2, 64, 200))
    turned = 3 * one @ np.linalg.qr(other.T @ other + np.eye(200))[0] + 5
    assert cka(one @ one.T, turned @ turned.T) == pytest.approx(1)
    assert abs(cka(one @ one.T, other @ other.T)) < 0.1


def test_diff(cli):
    run = "run --interpreter accuracy --interpreter gradcam --limit 30 --allow-unusual-input"
    cli(f"{run} --out good")
    cli(f"{run} --kernel center --points 24 --out poor")
    cli("diff good poor --out both")
    good, poor, both = map(pcx.load_results, ("good", "poor", "both"))
    right, also = (own.objects.predicted == own.objects.labels for own in (good, poor))
    differing = np.flatnonzero(good.objects.predicted != poor.objects.predicted)
    assert len(differing)
    assert both["answers"].arrays["disagreeing"].tolist() == differing.tolist()
    expected = binomtest(int((right & ~also).sum()), int((right != also).sum())).pvalue
    assert both["answers"].metrics["p_value"] == pytest.approx(expected)
    assert {*differing} <= {*both["maps"].figures[0].objects}
    assert Path("both/report.html").exists()
    same = pcx.diff(good, good)
    assert same["layers"].arrays["cka"].diagonal() == pytest.approx(1)
    assert (same["answers"].metrics["p_value"], same["measures"].metrics["p_value.accuracy"]) == (
        1,
        1,
    )
    cli("run --interpreter accuracy --limit 5 --out few")
    assert "not on the same objects" in cli("diff good few", code=2).output


def test_diff_matches_objects_by_id_and_opens_the_first_format(demo, shapes):
    forwards, backwards = (
        pcx.interpret(demo, own, "cam") for own in (shapes, shapes.take(range(19, -1, -1)))
    )
    result = pcx.diff(forwards, backwards)
    assert result["answers"].metrics["disagreement"] == 0
    assert result["layers"].arrays["cka"].diagonal() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(
        *(view.values for view in result["maps"].figures[0].views), atol=1e-3
    )
    old = pcx.load_results(next((Path(__file__).parents[1] / "formats/1").glob("*/result.json")))
    assert "cannot be compared" in pcx.diff(old, old)["layers"].findings[0]


@pytest.mark.parametrize(("target", "numbers"), [("3", [3]), ("5:2", [5, 2]), (None, [0, 3, 6, 9])])
def test_bending_follows_the_target(demo, shapes, target, numbers):
    options = {"maximization": {"steps": 0, "features": [0]}}
    results = pcx.interpret(demo, shapes, "maximization", target=target, options=options)
    names = [demo.card.class_names[number] for number in numbers]
    assert results["maximization"].arrays["outputs"].tolist() == names
