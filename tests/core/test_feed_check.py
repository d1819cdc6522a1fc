"""A model that is fed wrongly is stopped with the remedy, and one that is fed rightly never is."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import pcx
from networks import clouds
from pcx.data.preparation import prepare
from pointnets import PointNet
from zoo import Sums, patch_sums


def arrays(split, count):
    data = pcx.load_data("shapes", split, limit=count, points=96)
    return prepare(data, pcx.ModelCard(model="any")).batch(range(count)), data.class_names


@pytest.fixture(scope="module")
def net():
    """A PointNet that knows the built-in shapes, with y up and in the unit sphere."""
    torch.manual_seed(0)
    (batch, _), network = arrays("train", 300), PointNet(10, (3, 32, 64), (32, 32))
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    # Training rounds differently on each processor. The falling rate makes it end alike on all.
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps := 400)
    for _ in range(steps):
        rows = torch.randperm(300)[:32]
        optimizer.zero_grad()
        F.cross_entropy(network(batch.points[rows].mT), batch.labels[rows]).backward()
        optimizer.step()
        schedule.step()
    return network.eval()


@pytest.fixture(scope="module")
def right():
    batch, names = arrays("test", 60)
    return batch.points.numpy(), batch.labels.numpy(), names


@pytest.fixture(scope="module")
def fed_rightly(net, right):
    """The accuracy by a plain pass, give or take one object that rounding may tip."""
    points, labels, _ = right
    with torch.no_grad():
        hits = net(torch.from_numpy(points).mT).argmax(1).numpy() == labels
    return pytest.approx(hits.mean(), abs=1.5 / len(hits))


def lying(points):
    """With z up."""
    return points[..., [0, 2, 1]] * [1, -1, 1]


def accuracy(model, points, labels, up=None, **more):
    data = pcx.load_data(points, labels=labels, up=up)
    return pcx.interpret(model, data, "accuracy", **more)["accuracy"].metrics["accuracy"]


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    ("model_up", "data_up", "flag"), [("y", None, "--up z"), (None, "z", "wrap.up=y|--model-up")]
)
@pytest.mark.usefixtures("command_wording")
def test_the_wrong_up_axis(net, right, fed_rightly, model_up, data_up, flag, labelled):
    points, labels, names = right
    data = pcx.load_data(lying(points), labels=labels if labelled else None, up=data_up)
    with pytest.raises(pcx.PcxError, match=flag):
        pcx.interpret(pcx.wrap(net, classes=names, up=model_up), data, "feature-norm")
    mended = pcx.wrap(net, classes=names, up="y")
    assert accuracy(mended, lying(points), labels, "z") == fed_rightly


def test_own_checkpoints_are_checked_too(demo, shapes, cli):
    batch = shapes.batch(range(20))
    np.savez("z.npz", points=lying(batch.points.numpy()), labels=batch.labels)
    line = "run --interpreter accuracy --data z.npz --json"

    def scored(flags):
        return json.loads(cli(f"{line} {flags}").stdout)["results"]["accuracy"]["metrics"]

    assert "--up z" in cli(line, code=2).output
    assert scored("--up z")["accuracy"] == 1
    assert scored("--allow-unusual-input")["accuracy"] < 0.7
    unsure = pcx.load_model()
    unsure.card = unsure.card.replace(up=None)
    pcx.save_model(unsure, "m", overwrite=True)
    assert "--model-up y" in cli(f"{line} --weights m --up z", code=2).output
    assert scored("--weights m --up z --model-up y")["accuracy"] == 1


@pytest.mark.usefixtures("command_wording")
def test_a_few_unlabelled_objects_need_their_axis_if_it_matters(demo, shapes):
    points = lying(shapes.batch([4, 10]).points.numpy())
    with pytest.raises(pcx.PcxError, match="--up y or --up z"):
        pcx.interpret(demo, points, "cam")
    found = pcx.interpret(demo, pcx.load_data(points, up="z"), "cam").objects.predicted
    assert found.tolist() == shapes.labels[[4, 10]].tolist()


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("change", [lambda p: 1000 * p, lambda p: p / 3, lambda p: p + 2])
@pytest.mark.usefixtures("command_wording")
def test_other_units_or_another_place(net, right, fed_rightly, change, labelled):
    points, labels, names = right
    data = pcx.load_data(change(points), labels=labels if labelled else None, up="y")
    with pytest.raises(pcx.PcxError, match=r"wrap.normalization=unit_sphere"):
        pcx.interpret(pcx.wrap(net, classes=names, up="y"), data, "feature-norm")
    mended = pcx.wrap(net, classes=names, up="y", normalization="unit_sphere")
    assert accuracy(mended, change(points), labels, "y") == fed_rightly


@pytest.mark.parametrize("labelled", [False, True])
def test_right_input_of_any_one_class_is_not_refused(net, right, labelled):
    points, labels, names = right
    for up in ("y", None):
        model = pcx.wrap(net, classes=names, up=up)
        for own in (labels == label for label in range(10)):
            data = pcx.load_data(points[own], labels=labels[own] if labelled else None, up=up)
            assert len(pcx.interpret(model, data, "feature-norm").objects.ids) == own.sum()


def test_invalid_returns_are_dropped_and_other_strays_refused(demo, shapes):
    points = shapes.batch(range(20)).points.numpy() + np.array([30, 0, 20])
    points[:, 7] = 0
    assert accuracy(demo, points, shapes.labels, "y") == 1
    points[:, 7] = 9999
    with pytest.raises(pcx.PcxError, match="Remove those points"):
        accuracy(demo, points, shapes.labels, "y")


def test_a_real_point_at_the_origin_stays():
    corners = np.indices((4, 4, 4)).reshape(3, -1).T
    np.testing.assert_array_equal(pcx.load_data(corners, points=64).clouds[0], corners)


def test_class_folders_with_numbers_for_names():
    for number in (0, 2, 10):
        Path(f"data/{number}").mkdir(parents=True)
        np.save(f"data/{number}/{number}.npy", clouds(1)[0])
    data = pcx.load_data("data")
    assert data.class_names == ("0", "2", "10")
    labels = prepare(data, pcx.ModelCard(model="any", classes=12)).labels
    assert labels.tolist() == list(map(int, data.ids))


@pytest.mark.usefixtures("command_wording")
def test_classes_in_another_order(net, right, demo):
    points, labels, names = right
    data = pcx.load_data(points, labels=labels, class_names=names)
    with pytest.raises(pcx.PcxError, match=r"another order.*--classes"):
        pcx.interpret(pcx.wrap(net, classes=names[::-1]), data, "accuracy")
    pcx.save_model(demo, "m")
    with pytest.raises(pcx.PcxError, match="'table' as class 9"):
        pcx.load_model(weights="m", classes=names[::-1])


def test_an_untrained_model_runs_and_its_accuracy_leads_the_findings(right):
    points, labels, _ = right
    model = pcx.wrap(PointNet(10, (3, 8), (8, 8)).eval())
    result = pcx.interpret(model, pcx.load_data(points, labels=labels), "gradcam")["gradcam"]
    assert re.match(
        r"The model's accuracy is \d+\.\d%, and guessing gives 10.0%", result.findings[0]
    )


def test_training_objects_are_known_by_their_content(cli):
    for folder, seed in (("data", 0), ("other/data", 1)):
        for number, cloud in enumerate(np.random.default_rng(seed).random((40, 64, 3))):
            Path(folder, "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            np.save(Path(folder, "ab"[number % 2], f"{number}.npy"), cloud)
    model = pcx.train("dgcnn", "data", preset="tiny", epochs=1)
    shutil.copytree("data", "copy")
    scored = {
        name: pcx.interpret(model, name, "accuracy") for name in ("data", "copy", "other/data")
    }
    assert [len(own.objects.ids) for own in scored.values()] == [4, 4, 40]
    whole = pcx.interpret(model, pcx.load_data("copy"), "accuracy")["accuracy"]
    assert any("trained on 36 of these 40" in finding for finding in whole.findings[:2])


class Noisy(Sums):
    def __init__(self, share):
        super().__init__([(1, 0, 0)])
        self.share = share

    def forward(self, points):
        return self.head(F.dropout(self.copy(points), self.share).sum(1))


def test_a_random_networks_maps_are_averaged_until_they_are_clear():
    points, options = clouds(2, 64), {"occlusion": {"patches": 8}}
    model = pcx.wrap(Noisy(0.1), task="regression")
    first, second = (
        pcx.interpret(model, points, "occlusion", options=options, seed=s)["occlusion"]
        for s in (0, 1)
    )
    truth = patch_sums(points[..., 0], first.arrays["patches"]).numpy()
    errors = first.arrays["values"] - truth
    assert errors.std(1).max() < 0.4 * truth.std(1).min()
    assert 0 < first.metrics["noise"] <= 0.3
    assert not np.array_equal(first.arrays["values"], second.arrays["values"])
    with pytest.raises(pcx.PcxError, match="random even in evaluation mode"):
        pcx.interpret(
            pcx.wrap(Noisy(0.99), task="regression"), points, "occlusion", options=options
        )


@pytest.mark.usefixtures("command_wording")
def test_the_public_pointnet(test_data):
    data = pcx.load_data(test_data / "data/modelnet40", limit=120)
    weights = test_data / "data/checkpoints/learning3d_pointnet_modelnet40.t7"
    model = pcx.load_model(PointNet(), weights=weights, classes=data.class_names, up="y")
    with pytest.raises(pcx.PcxError, match="--up z"):
        pcx.interpret(model, replace(data, up=None, labels=None), "feature-norm")
    assert pcx.interpret(model, data, "accuracy")["accuracy"].metrics["accuracy"] > 0.8


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    "setting", ["float64", "float16", "bfloat16", "default", "autocast", "inference"]
)
def test_other_precisions_and_modes(setting, wrapped, shapes):
    def make():
        torch.manual_seed(0)
        return PointNet(10, (3, 16), (8, 8)).eval() if wrapped else pcx.load_model()

    def scores(network):
        model = pcx.wrap(network, classes=10) if wrapped else network
        results = pcx.interpret(
            model, shapes.take([0, 5]), ["accuracy", "gradcam", "entropy"], points=64
        )
        assert not results.failures
        return results["accuracy"].arrays["scores"]

    expected, network = scores(make()), make()
    if setting == "inference":
        with torch.inference_mode():
            found = scores(make())
    elif setting == "autocast":
        with torch.autocast("cpu"):
            found = scores(network)
    elif setting == "default":
        torch.set_default_dtype(torch.float64)
        try:
            found = scores(network.double() if wrapped else make())
        finally:
            torch.set_default_dtype(torch.float32)
    else:
        found = scores(network.to(getattr(torch, setting)))
        assert next(network.parameters()).dtype == getattr(torch, setting)
    np.testing.assert_allclose(found, expected, atol=0.3 if "16" in setting else 1e-3)


def test_too_few_mistakes_to_prove_anything_cost_no_further_pass(demo):
    data = pcx.load_data("shapes", limit=3)
    wrong, passes = replace(data, labels=(data.labels + 1) % 10), []
    with demo.conv5.register_forward_hook(lambda *_: passes.append(1)):
        assert pcx.interpret(demo, wrong, "accuracy")["accuracy"].metrics["accuracy"] == 0
    assert len(passes) == 1
