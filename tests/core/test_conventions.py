"""Networks that take flat batches, dicts, two tensors or a category give their own answers."""

import numpy as np
import pytest
import torch

import library_networks as nets
import pcx
from networks import clouds

XYZ, COLOURS = clouds(3, 60), torch.rand(3, 60, 3, generator=torch.Generator().manual_seed(2))


def by_hand(net, points, features=None):
    batch = torch.zeros(len(points), dtype=torch.long)
    with torch.no_grad():
        return nets.Flat.forward(net, points if features is None else features, points, batch)


@pytest.mark.parametrize("per_point", [False, True])
@pytest.mark.parametrize("width", [3, 6])
@pytest.mark.parametrize(
    "kind", [nets.Flat, nets.TakesData, nets.Pointcept, nets.Pair, nets.OpenPoints]
)
def test_the_scores_are_the_networks_own(kind, width, per_point):
    net, inputs = kind(width, per_point), torch.cat([XYZ, COLOURS], 2)
    found = pcx.wrap(net, inputs="xyz,color", points=60)(inputs).log_softmax(-1)
    expected = torch.stack([by_hand(net, own[:, :3], own[:, -width:]) for own in inputs])
    torch.testing.assert_close(found, expected.view_as(found))


def test_wrong_guesses_at_the_input_cause_no_warnings(recwarn):
    pcx.wrap(nets.Pointcept(3, False), points=60)
    assert [str(warning.message) for warning in recwarn] == []


def test_flat_layers_lie_at_their_points():
    net = nets.PosBatch()
    model = pcx.wrap(net)
    assert model.layers == {"first": 8, "second": 16}
    assert model.pooled_layers == ["second"]
    features = model.signals(XYZ, {"features"})["features"]
    for row, points in enumerate(XYZ):
        first = net.first(points, points, torch.zeros(60, dtype=torch.long))
        second, centers, _ = net.second(*first)
        torch.testing.assert_close(features["first"][row], first[0])
        torch.testing.assert_close(
            features["second"][row], second[torch.cdist(points, centers).argmin(1)]
        )


@pytest.mark.parametrize("need", ["features", "layers"])
@pytest.mark.parametrize("make", [nets.PosBatch, nets.Voxels, nets.PatchTransformer])
def test_reading_layers_changes_no_gradient(make, need):
    model, points = pcx.wrap(make().eval()), XYZ.clone().requires_grad_()
    (plain,) = torch.autograd.grad(model(points)[:, 1].sum(), points)
    found = model.signals(points, {need, "scores"})
    layer = found[need][model.default_layer]
    read, of_layer = torch.autograd.grad(
        found["scores"][:, 1].sum(), [points, getattr(layer, "rows", layer)]
    )
    torch.testing.assert_close(read, plain)
    assert of_layer.any()


def test_voxels_lie_at_their_means():
    net = nets.Voxels()
    layer = pcx.wrap(net).signals(XYZ[:1], {"layers"})["layers"]["mix"]
    torch.testing.assert_close(layer.centers[0], net.centers)


@pytest.mark.parametrize("normalization", ["none", "unit_sphere"])
def test_clouds_keep_their_sizes(normalization):
    class Mean(nets.PosBatch):
        """Repeating a point would change its answer."""

        def forward(self, pos, batch):
            sums = pos.new_zeros(int(batch.max()) + 1, 3).index_add(0, batch, pos**2)
            return super().forward(pos, batch) + sums[:, :1] * torch.arange(5) / 50

    net, given = Mean(), [XYZ[0], XYZ[1, :41], XYZ[2, :25]]
    model = pcx.wrap(net, task="classification", normalization=normalization)
    data = pcx.load_data(given, labels=[0, 1, 2])
    names = ["accuracy", "gradcam", "feature-norm", "occlusion", "integrated-gradients", "saliency"]
    results = pcx.interpret(model, data, names, allow_unusual_input=True)
    assert not results.failures
    for row, (own, one) in enumerate(zip(given, pcx.carry_back(results, data), strict=True)):
        own = torch.from_numpy(model.card.normalization(own.double().numpy())).float()
        expected = net(own, torch.zeros(len(own), dtype=torch.long))[0].detach()
        np.testing.assert_allclose(results["accuracy"].arrays["scores"][row], expected, atol=1e-4)
        values = results["integrated-gradients"].arrays["values"][row]
        np.testing.assert_array_equal(one.values["integrated-gradients.values"], values[: len(own)])
        assert values[: len(own)].all()


def test_a_flat_segmenter_is_scored_on_each_point_once():
    net, given = nets.PosBatch(per_point=True), [XYZ[0], XYZ[1, :25]]
    true = [by_hand(net, own).argmax(1).numpy() for own in given]
    true[1][:17] = (true[1][:17] + 1) % 5
    result = pcx.interpret(pcx.wrap(net), pcx.load_data(given, parts=true), "segmentation")
    assert result["segmentation"].metrics["accuracy"] == pytest.approx(1 - 17 / 85)


@pytest.mark.usefixtures("command_wording")
def test_three_features_are_not_guessed_where_the_data_has_some():
    data = pcx.load_data(XYZ, fields={"color": COLOURS})
    with pytest.raises(pcx.PcxError, match=r"wrap.inputs=xyz,color.*wrap.inputs=xyz for"):
        pcx.interpret(pcx.wrap(nets.Flat()), data, "feature-norm")
    for inputs in ("xyz", "xyz,color"):
        assert pcx.interpret(pcx.wrap(nets.Flat(), inputs=inputs), data, "feature-norm")


@pytest.mark.parametrize("as_index", [False, True])
@pytest.mark.usefixtures("command_wording")
def test_the_category_comes_from_each_objects_class(as_index):
    def told(data, **options):
        model = pcx.wrap(nets.Categorised(as_index), **options)
        return (
            pcx.interpret(model, data, "segmentation")["segmentation"]
            .arrays["point_classes"][:, 0]
            .tolist()
        )

    named = pcx.load_data(XYZ, labels=["mug", "car", "mug"])
    assert told(pcx.load_data(XYZ, labels=[3, 0, 2])) == [3, 0, 2]
    assert told(named, categories="bag,mug,cap,car") == [1, 3, 1]
    assert told(XYZ, categories="bag,mug,cap,car", category="cap") == [2, 2, 2]
    for data in (named, XYZ):
        with pytest.raises(pcx.PcxError, match=r"wrap.category=NUMBER"):
            told(data)
