import pytest
import torch
import torch.nn.functional as F

import pcx
from helpers import scramble_norms
from textbook import TextbookDgcnn


def save_public(network, path):
    torch.save({f"module.{key}": value for key, value in network.state_dict().items()}, path)


def test_a_public_checkpoint_gives_the_textbook_scores(shapes):
    textbook, points = scramble_norms(TextbookDgcnn()).eval(), shapes.batch([0, 9]).points
    assert len(textbook.state_dict()) == 70
    with torch.no_grad():  # Without statistics from data, the scores hardly depend on the input.
        for norm in (getattr(textbook, f"bn{n}") for n in range(1, 8)):
            norm.momentum = 1
        textbook.train()(shapes.batch(range(0, 20, 2)).points[:, :256])
        textbook.eval()
    save_public(textbook, "model.t7")
    model = pcx.load_model("dgcnn", weights="model.t7")
    with torch.no_grad():
        torch.testing.assert_close(model(points), textbook(points), rtol=0, atol=1e-3)
        assert (textbook(points)[0] - textbook(points)[1]).abs().max() > 0.1
    assert (model.card.up, model.card.class_names[-1]) == ("y", "xbox")
    assert "point_scores" not in model.offers


def test_the_whole_network_has_the_textbook_input_gradient():
    textbook = scramble_norms(TextbookDgcnn(5, 20, (16, 16, 32, 32), 64)).eval()
    save_public(textbook, "model.t7")
    points = torch.randn(2, 75, 3, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(network(points).square().sum(), points)[0]
        for network in (pcx.load_model(weights="model.t7"), textbook)
    )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3 * theirs.abs().max().item())


@pytest.mark.parametrize("kernel", ["center", "neighbor", "edge", "full"])
def test_demonstration_weights(kernel):
    results = pcx.interpret(pcx.load_model(kernel=kernel), pcx.load_data(limit=100), "accuracy")
    assert results["accuracy"].metrics["accuracy"] >= 0.9
    assert results.provenance.model.kernel == kernel


def test_a_kernel_without_demonstration_weights_is_not_run_untrained():
    with pytest.raises(pcx.PcxError, match="No trained weights"):
        pcx.load_model(kernel=lambda x_i, x_j: x_j)


def tiny(kernel="edge", **options):
    return pcx.load_model(kernel=kernel, preset="tiny", classes=4, options={"dgcnn": options})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"branches": "internal"},
        {"branches": "external"},
        {"transform_edge_layers": 1, "rectified_map": False, "pooling": "max_and_mean"},
        {"global_context": True, "input_transform": True, "point_loss": True},
    ],
)
def test_every_parameter_is_trained(options):
    model, points = tiny(**options), torch.randn(4, 50, 3)
    model.loss(points, torch.arange(4)).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert model(points).shape == (4, 4)


@pytest.mark.parametrize("context", [False, True])
def test_only_global_context_lets_a_center_point_see_the_others(context):
    model = tiny("center", global_context=context, input_transform=False).eval()
    points = torch.randn(1, 50, 3)
    moved = torch.cat([points[:, :1], 3 * points[:, 1:]], dim=1)
    before, after = (
        model.signals(p, {"point_scores"})["point_scores"][0, 0] for p in (points, moved)
    )
    assert torch.allclose(before, after, atol=1e-6) != context


@pytest.mark.parametrize("point_loss", [False, True])
def test_the_loss_is_the_smoothed_cross_entropy(point_loss):
    model = scramble_norms(tiny(branches="external", point_loss=point_loss)).eval()
    points, labels = torch.randn(3, 40, 3), torch.tensor([0, 3, 1])
    scores = model.signals(points, {"point_scores"})["point_scores"]
    torch.testing.assert_close(model(points), scores.mean(1))  # eq. 9
    target = torch.where(F.one_hot(labels, 4) == 1, 0.8, 0.2 / 3)[:, None]
    scores = scores if point_loss else scores.mean(1, keepdim=True)
    expected = -(target * scores.log_softmax(-1)).sum(-1).mean()
    torch.testing.assert_close(model.loss(points, labels), expected)


def test_real_modelnet_has_the_assumed_classes_and_is_refused_by_the_demonstration(demo, test_data):
    save_public(TextbookDgcnn(widths=(16,) * 4, embedding=16), "model.t7")
    data = pcx.load_data(test_data / "data/modelnet40")
    assert (len(data), data.up) == (2468, "z")
    assert pcx.load_model(weights="model.t7").card.class_names == data.class_names
    with pytest.raises(pcx.PcxError, match=r"does not know.*bathtub"):
        pcx.interpret(demo, data, "eca")


def test_thinning_changes_nothing_in_the_first_layer(shapes):
    demo = tiny(input_transform=False).eval()
    points = shapes.batch([0, 9]).points
    with torch.no_grad():
        whole = demo.signals(points, {"features"})["features"]
        with demo.thinned(points, 100) as given:
            thinned = demo.signals(given, {"features"})["features"]
        again = demo.signals(points, {"features"})["features"]
    torch.testing.assert_close(thinned["conv1"], whole["conv1"][:, :100])
    assert {maps.shape[1] for maps in thinned.values()} == {100}
    torch.testing.assert_close(again, whole)


def plain_paper_network(model, points):
    """The TensorFlow DGCNN with every edge held, on the model's own weights."""

    def shared(layer, x):
        return layer.norm(layer.linear(x).flatten(0, -2)).relu().view(*x.shape[:-1], -1)

    def edges(x):
        rows = torch.cdist(x, x).topk(model.options.k, largest=False).indices
        x_j = x[torch.arange(len(x))[:, None, None], rows]
        return torch.cat([x[:, :, None].expand_as(x_j), x[:, :, None] - x_j], dim=-1)

    def dense(branch, x):
        for linear, norm, *_ in branch.hidden:
            x = norm(linear(x)).relu()
        return branch.scores(x)

    transform = model.transform
    x = shared(transform.edges.second, shared(transform.edges.first, edges(points))).amax(2)
    matrix = dense(transform.matrix, shared(transform.points[0], x).amax(1)).view(-1, 3, 3)
    x, outputs = points @ (torch.eye(3) + matrix), []
    for layer in (model.conv1, model.conv2, model.conv3, model.conv4):
        outputs.append(x := shared(layer, edges(x)).amax(2))
    x = shared(model.conv5, torch.cat(outputs, dim=-1))
    class_map = shared(model.external.scores, shared(model.external.first, x))
    return dense(model.internal, x.amax(1)), class_map


@pytest.mark.parametrize("training", [False, True])
def test_the_papers_form_is_the_plain_network(training):
    model, points = tiny(dropout=0).train(training), torch.randn(6, 40, 3)
    torch.nn.init.normal_(model.transform.matrix.scores.weight, std=0.02)
    signals = model.signals(points, {"scores", "point_scores"})
    scores, class_map = plain_paper_network(model, points)
    torch.testing.assert_close(signals["scores"], scores, atol=2e-3, rtol=0)
    torch.testing.assert_close(signals["point_scores"], class_map, atol=2e-3, rtol=0)
    assert class_map.min() == 0 < class_map.max()


def test_the_paper_preset_is_the_tensorflow_network():
    paper, pytorch = (pcx.load_model(preset=name, classes=40) for name in ("paper", "pytorch"))
    assert list(paper.layers.values()) == [64, 64, 64, 128, 1024]
    matrices = [tuple(w.shape) for w in paper.transform.parameters() if w.ndim == 2]
    assert matrices == [(64, 6), (128, 64), (1024, 128), (512, 1024), (256, 512), (9, 256)]
    assert list(pytorch.layers.values()) == [64, 64, 128, 256, 1024]
    assert pytorch.transform is None


@pytest.mark.parametrize("kernel", ["center", "neighbor", "edge", "full"])
def test_the_demonstration_weights_come_from_the_tiny_preset_as_it_is(kernel):
    shipped, fresh = pcx.load_model(kernel=kernel), tiny(kernel)
    assert shipped.card.options == fresh.card.options
    assert pcx.Recipe(**shipped.card.training["recipe"]) == fresh.presets["tiny"].recipe
    assert not [key for key in shipped.card.training["history"][-1] if key.startswith("dead")]
