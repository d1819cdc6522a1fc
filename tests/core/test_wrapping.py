import copy
import gc
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import networks
import pcx
from networks import Recurrent, Small, Transformed, classifier, clouds
from pcx.data.preparation import prepare
from pcx.models.wrapping.inputs import estimate_normals
from textbook import edge_features

ALL = {"features", "latent", "scores"}


def signals(model, points):
    with torch.no_grad():
        return model.signals(points, ALL)


def test_channels_first_layers_are_read_after_their_activations():
    net, points = networks.pointnet(), clouds()
    model = classifier(net)
    found, last = signals(model, points), net.feature_model(points.mT)
    assert model.layers == {"feature_model.conv1": 16, "feature_model.conv2": 32}
    assert torch.equal(found["features"]["feature_model.conv2"], last.mT)
    assert torch.equal(found["latent"], last.amax(2))
    assert torch.equal(found["scores"], net(points.mT))
    assert "(B, 3, N)" in model.description


def test_channels_last_with_activations_in_place():
    net, points = Small(), clouds()
    found = signals(classifier(net), points)
    assert torch.equal(found["features"]["embed"], net.embed(points))
    assert torch.equal(found["scores"], net(points))


@pytest.mark.parametrize(
    "after",
    [
        lambda scores, pooled: scores.log_softmax(1),
        lambda scores, pooled: scores - scores.logsumexp(1, keepdim=True),
        lambda scores, pooled: scores.softmax(1),
        lambda scores, pooled: (scores, pooled),
        lambda scores, pooled: (pooled, None, scores.log_softmax(1)),
        lambda scores, pooled: {"feature": pooled, "logits": scores},
        lambda scores, pooled: [scores, scores.softmax(1)],
    ],
)
def test_scores_are_found_before_any_softmax(after):
    net, points = Small(after=after), clouds()
    assert torch.equal(classifier(net)(points), net.head(net.embed(points).amax(1)))


@pytest.mark.usefixtures("command_wording")
def test_two_heads_are_not_guessed_between():
    other = nn.Linear(16, 7)
    net = Small(after=lambda scores, pooled: (scores, other(pooled)))
    net.other = other
    with pytest.raises(pcx.PcxError, match=r"0 \(5 wide.*1 \(7 wide.*wrap.output"):
        classifier(net)
    assert classifier(net, output=1).card.classes == 7
    assert classifier(net, classes=list("abcde")).card.classes == 5
    assert "scores" not in classifier(net, output="none").offers


@pytest.mark.parametrize("squash", [lambda x: x, torch.sigmoid])
def test_one_logit_is_two_classes_only_if_they_are_named(squash):
    net, points = Small(after=lambda scores, pooled: squash(scores)), clouds()
    net.head[2] = nn.Linear(8, 1)
    assert "scores" not in pcx.wrap(net).offers
    second = classifier(net, classes=["sound", "cracked"])(points).softmax(1)[:, 1:]
    torch.testing.assert_close(second, net.head(net.embed(points).amax(1)).sigmoid())


def test_an_encoder_offers_its_pooled_output():
    net, points = Small(), clouds()
    net.head = nn.Identity()
    model = classifier(net, output="none")
    assert model.offers == {"features", "latent"}
    assert torch.equal(model.signals(points, {"latent"})["latent"], net(points))


@pytest.mark.usefixtures("command_wording")
def test_a_network_that_runs_both_ways_round():
    sliced = Small(before=lambda x: x[..., :3])
    assert "channels_last" in classifier(sliced).description
    ordered = Small(before=lambda x: x[..., :3].cumsum(1))
    with pytest.raises(pcx.PcxError, match=r"both \(B, 3, N\) and \(B, N, 3\).*wrap.layout"):
        classifier(ordered)
    assert torch.equal(classifier(ordered, layout="channels_last")(clouds()), ordered(clouds()))


def test_edge_tensors_are_read_after_the_networks_own_maximum():
    net, points = networks.dgcnn(), clouds()
    model = classifier(net)
    assert model.layers == {"conv1": 8, "conv2": 8, "conv3": 8, "conv4": 16, "conv5": 32}
    edges = edge_features(points.mT, 4)
    assert torch.equal(signals(model, points)["features"]["conv1"], net.conv1(edges).amax(3).mT)
    assert 4 <= model.fewest_points < 8
    raw = signals(classifier(net, layers=["conv1.0"]), points)["features"]["conv1.0"]
    assert torch.equal(raw, net.conv1[0](edges).amax(3).mT)


def test_a_module_called_twice_and_a_tensor_overwritten_later():
    net, points = Recurrent(), clouds()
    found = signals(classifier(net), points)["features"]
    first = F.leaky_relu(net.step(net.lift(points.mT)))
    assert list(found) == ["lift", "step#1", "step#2"]
    assert torch.equal(found["step#1"], first.mT)
    assert torch.equal(found["step#2"], (first + net.step(2 * first).tanh()).mT)
    with pytest.raises(pcx.PcxError, match="called 2 times"):
        classifier(net, layers=["step"])


def test_as_many_channels_as_points_a_fixed_count_and_a_lone_cloud():
    net, points = Transformed().eval(), clouds(2, 512)
    model = classifier(net)
    assert (model.card.points, model.fewest_points) == (512, 512)
    expected = F.relu(net.conv(net(points.mT)[1] @ points.mT)).mT
    torch.testing.assert_close(signals(model, points)["features"]["conv"], expected)
    torch.testing.assert_close(signals(model, points[:1])["features"]["conv"], expected[:1])
    torch.testing.assert_close(model(points[:1]), model(points)[:1])


@pytest.mark.parametrize("count", [32, 100])
def test_downsampled_layers_are_mapped_to_the_nearest_sample(count):
    net, points, seen = networks.pointnet2(), clouds(2, count), {}
    model = classifier(net)
    assert len(model.layers) == 9
    for name in ("sa1", "sa2"):
        getattr(net, name).register_forward_hook(lambda _, __, out, n=name: seen.update({n: out}))
    found = signals(model, points)["features"]
    for name, (centers, features) in seen.items():
        nearest = torch.cdist(points, centers.mT).argmin(2)
        expected = features.mT.take_along_dim(nearest[..., None], dim=1)
        assert torch.equal(found[f"{name}.convs.2"], expected)
    assert torch.equal(found["sa3.convs.2"].amax(1), signals(model, points)["latent"])
    whole = signals(classifier(net, layers=["sa2"]), points)["features"]["sa2"]
    assert torch.equal(whole, found["sa2.convs.2"])


def test_a_layer_whose_points_cannot_be_placed_is_left_out():
    net = Small(before=lambda x: (2 * x)[:, ::2])
    model = classifier(net)
    assert "features" not in model.offers
    assert any("leaves them out: embed" in note for note in model.card.notes)
    with pytest.raises(pcx.PcxError, match="cannot tell which points"):
        classifier(net, layers=["embed"])


@pytest.mark.parametrize(
    "make", [networks.pointnet, networks.pointnet2, networks.dgcnn, Recurrent, Small]
)
def test_reading_features_changes_no_gradient(make):
    model, points = classifier(make()), clouds().requires_grad_()
    (plain,) = torch.autograd.grad(model(points)[:, 1].sum(), points)
    found = model.signals(points, ALL)
    sources = [points, found["latent"], *found["features"].values()]
    read, *others = torch.autograd.grad(found["scores"][:, 1].sum(), sources)
    torch.testing.assert_close(read, plain)
    assert all(gradient.any() for gradient in others)


@pytest.mark.usefixtures("command_wording")
def test_extra_channels_come_from_the_data_or_are_asked_for():
    net, inputs = networks.pointnet(channels=6), clouds(channels=6)
    labelled = pcx.load_data(inputs, labels=net(inputs.mT).argmax(1))
    results = pcx.interpret(classifier(net), labelled, ["accuracy", "entropy", "occlusion"])
    np.testing.assert_allclose(results["accuracy"].arrays["scores"], net(inputs.mT).detach(), 1e-5)
    with pytest.raises(pcx.PcxError, match=r"wrap\.extra"):
        pcx.interpret(classifier(net), inputs[..., :3], "gradcam")
    inputs[..., 3:] = 0
    assert torch.equal(classifier(net, extra="zeros")(inputs[..., :3]), net(inputs.mT.contiguous()))


def test_axes_are_rearranged_as_told():
    net, points = Small(), clouds()
    x, y, z = points.unbind(2)
    assert torch.equal(classifier(net, axes="z,x,-y")(points), net(torch.stack([z, x, -y], dim=2)))


def test_estimated_normals_of_a_sphere_point_outwards():
    sphere = F.normalize(clouds(1, 1000), dim=2)
    assert (estimate_normals(sphere + 5) * sphere).sum(2).min() > 0.98


def test_other_precisions_and_containers():
    net, points = networks.pointnet(), clouds()
    expected = net(points.mT)
    for variant in (nn.DataParallel(net), copy.deepcopy(net).double()):
        model = classifier(variant)
        torch.testing.assert_close(model(points), expected)
        assert "feature_model.conv1" in model.layers


def snapshot(net):
    return (
        [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in net.modules()],
        {name: tensor.tolist() for name, tensor in net.state_dict().items()},
        [(w.requires_grad, None if w.grad is None else w.grad.tolist()) for w in net.parameters()],
        torch.get_rng_state().tolist(),
        torch._C._len_torch_function_stack(),
    )


@pytest.mark.parametrize("fail_after", [None, 1, 4, 9, 40])
def test_the_network_is_left_as_it_was(fail_after):
    net, data, calls = networks.pointnet2().train(), clouds(2), []
    net(data.mT)[0].sum().backward()
    net.sa1.eval()
    net.fc1.requires_grad_(False)

    def trip(*_):
        if len(calls) == fail_after:
            raise MemoryError
        calls.append(None)

    before, model = snapshot(net), classifier(net)
    names = ["gradcam", "decomposition", "pruning", "faithfulness"]
    options = {"faithfulness": {"steps": 2}}
    labelled = pcx.load_data(data, labels=[0, 1])
    with net.fc2.register_forward_hook(trip):
        if fail_after is None:
            assert len(pcx.interpret(model, labelled, names, options=options)) == 4
        else:
            try:
                why = str(pcx.interpret(model, labelled, names, options=options).failures)
            except pcx.PcxError as error:
                why = str(error)
            assert "MemoryError" in why
    assert snapshot(net) == before


@pytest.mark.parametrize("make", [networks.pointnet, networks.pointnet2])
def test_features_are_freed_without_the_garbage_collector(make):
    model = classifier(make())
    gc.disable()
    try:
        watched = list(map(weakref.ref, signals(model, clouds())["features"].values()))
        assert [reference() is None for reference in watched] == [True] * len(model.layers)
    finally:
        gc.enable()


def test_a_network_that_overwrites_its_input_spoils_no_data():
    points = clouds()
    classifier(Small(before=lambda x: x.mul_(2)))(points)
    assert torch.equal(points, clouds())


@pytest.mark.usefixtures("command_wording")
def test_the_wrong_up_axis_is_refused(demo):
    net = nn.Sequential(demo)
    data = pcx.load_data("shapes", limit=48, points=demo.card.points)
    fed = prepare(data, demo.card.replace(up="y" if demo.card.up == "z" else "z"))
    with pytest.raises(pcx.PcxError, match=f"wrap.up={demo.card.up}"):
        pcx.interpret(classifier(net, layout="channels_last"), fed, "accuracy")
    told = classifier(net, layout="channels_last", up=demo.card.up)
    assert pcx.interpret(told, fed, "accuracy")["accuracy"].metrics["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("net", "options", "message"),
    [
        (Small, {}, "instance of torch.nn.Module"),
        (nn.Bilinear(3, 99, 3), {}, "wrap.call=FILE.py:FUNCTION"),
        (nn.LazyLinear(3), {}, "lazy"),
        (Small(), {"layres": "embed"}, "Did you mean 'layers'"),
        (Small(), {"layers": "embd"}, "Did you mean 'embed'"),
        (Small(), {"layers": "head"}, "cannot tell which points"),
        (Small(), {"latent": "embed"}, "not one vector"),
        (Small(), {"axes": "x,-x,z"}, "once each"),
        (Small(), {"classes": 3}, "5 class scores, but 3"),
        (Small(), {"extra": "normals"}, "Normals fill 3 channels"),
    ],
)
def test_refusals(net, options, message):
    with pytest.raises(pcx.PcxError, match=message):
        classifier(net, **options)
