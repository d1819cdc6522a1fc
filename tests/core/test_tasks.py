"""Each kind of network is explained rightly, or refused with the option to give."""

import numpy as np
import pytest
import torch

import pcx
from networks import clouds
from zoo import Autoencoder, Context, Sums, patch_sums

POINTS = clouds(3, 48) / 4
X, Y, Z = POINTS.unbind(2)
METHODS = ["gradcam", "saliency", "integrated-gradients", "occlusion", "lime", "decomposition"]
BRIEF = {
    "lime": {"patches": 4, "samples": 16},
    "occlusion": {"patches": 4},
    "saliency": {"rounds": 2},
}
BRIEF |= {"integrated-gradients": {"steps": 2}, "faithfulness": {"steps": 3, "checked": 1}}


def explain(model, name="occlusion", data=POINTS, **more):
    options = {name: BRIEF.get(name, {})}
    return pcx.interpret(model, data, name, options=options, **more)[name].arrays


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize(
    "reshape", [lambda x: x, lambda x: x[..., 0], lambda x: x.mT], ids=["BN1", "BN", "B1N"]
)
@pytest.mark.usefixtures("command_wording")
def test_one_number_for_each_point_is_not_a_thousand_classes(reshape):
    model = pcx.wrap(Context([(1, 0, 0)], lambda rows, _: reshape(rows)))
    assert (model.card.task, model.card.classes) == ("regression", None)
    assert_close(model(POINTS).detach()[..., 0], X + X.sum(1, keepdim=True))
    found = explain(model, region="point:5")
    others = X.index_fill(1, torch.tensor(5), 0)
    assert_close(found["values"], patch_sums(others, found["patches"]))
    with pytest.raises(pcx.PcxError, match=r"whole cloud.*--region"):
        explain(model)


@pytest.mark.usefixtures("command_wording")
def test_a_regressors_outputs_go_through_no_softmax():
    with pytest.raises(pcx.PcxError, match=r"wrap\.task=TASK.*classification, regression"):
        explain(pcx.wrap(Sums()))
    model = pcx.wrap(Sums(), task="regression", outputs=["drag", "lift"])
    for target, share in (("drag", X), ("lift", 2 * Y), ("drag:lift", X - 2 * Y)):
        for name in ("occlusion", "lime"):
            found = explain(model, name, target=target)
            assert_close(found["values"], patch_sums(share, found["patches"]))
        assert_close(explain(model, "decomposition", target=target)["values"], share)
        centered = share - share.mean(1, keepdim=True)
        assert_close(explain(model, "integrated-gradients", target=target)["values"], centered)
    with pytest.raises(pcx.PcxError, match=r"class scores.*task is regression"):
        pcx.interpret(model, pcx.load_data(POINTS, labels=[0, 1, 0]), "accuracy")


@pytest.mark.parametrize(
    ("truth", "task"),
    [
        ({"labels": [0, 1, 0]}, "classification"),
        ({"targets": np.ones((3, 2))}, "regression"),
        ({"labels": [0, 1, 2]}, None),
        ({"labels": [0, 1, 0], "targets": np.ones((3, 2))}, None),
    ],
)
def test_labels_or_targets_that_fit_settle_the_task(truth, task):
    data, model = pcx.load_data(POINTS, **truth), pcx.wrap(Sums())
    assert model.for_data(data).card.task == task
    assert model.card.task is None


def test_a_and_not_b():
    model = pcx.wrap(Sums([(1, 0, 0), (0, 2, 0), (0, 0, 3)]), classes=["a", "b", "c"])
    found = explain(model, target="c:a")
    assert_close(found["values"], patch_sums(3 * Z - X, found["patches"]))
    predicted = model(POINTS).argmax(1)
    labels = torch.stack([predicted[0], (predicted[1] + 1) % 3, predicted[2]])
    data = pcx.load_data(POINTS, labels=labels, class_names=["a", "b", "c"])
    assert explain(model, data=data, target="predicted:label")["objects"].tolist() == [1]


def test_a_sigmoid_over_several_outputs_is_no_softmax():
    net = Sums(after=torch.sigmoid)
    assert pcx.wrap(net).card.task is None
    model = pcx.wrap(net, classes=["cracked", "rusty"])
    assert model.card.multilabel
    found = explain(model, target="cracked")
    assert_close(found["values"], patch_sums(X, found["patches"]))
    assert_close(pcx.wrap(net, task="regression")(POINTS).detach(), net(POINTS).detach())


def test_an_autoencoder_is_not_taken_for_a_classifier():
    net, labelled = Autoencoder(), pcx.load_data(POINTS, labels=[0, 1, 0])
    with pytest.raises(pcx.PcxError, match="one of autoencoder"):
        explain(pcx.wrap(net), data=labelled)
    for returns_code in (True, False):
        net.returns_code = returns_code
        model = pcx.wrap(net, task="autoencoder")
        found = explain(model, target="z1")
        assert_close(found["values"], patch_sums(Y, found["patches"]))

    def chamfer(cloud):
        distances = torch.cdist(net(cloud[None])[0], POINTS[0]).square()
        return (distances.amin(0).mean() + distances.amin(1).mean()).item()

    found = explain(model)
    rest = POINTS[0, found["patches"][0] != found["patches"][0, 0]]
    assert_close(found["values"][0, 0], chamfer(rest) - chamfer(POINTS[0]))


def test_an_embedding_is_measured_along_itself():
    model = pcx.wrap(Sums(), task="embedding")
    direction = torch.nn.functional.normalize(model(POINTS).detach())
    found = explain(model)
    share = direction[:, :1] * X + direction[:, 1:] * 2 * Y
    assert_close(found["values"], patch_sums(share, found["patches"]))


@pytest.mark.parametrize("first", [False, True])
def test_a_segmenter_with_a_global_feature(first):
    def after(rows, pooled):
        return (rows.mT.log_softmax(1) if first else rows.log_softmax(2)), pooled

    model = pcx.wrap(Context(after=after))
    assert (model.card.task, model.card.classes) == ("segmentation", 2)
    region = torch.arange(48) % 16 == 0
    found = explain(model, target=0, region=region)
    assert_close(found["values"], 3 * patch_sums((X - 2 * Y) * ~region, found["patches"]))
    assert_close(
        explain(model, "integrated-gradients", target=0, region=region)["values"],
        (3 + region) * (X - X.mean(1, keepdim=True)),
    )


def test_raw_scores_for_each_point_need_parts_or_a_task():
    model, parts = pcx.wrap(Context(after=lambda rows, pooled: (rows, pooled))), (X > 0).long()
    with pytest.raises(pcx.PcxError, match="one of segmentation, regression"):
        explain(model, data=pcx.load_data(POINTS, labels=[0, 1, 2]))
    data = pcx.load_data(POINTS, parts=parts, part_names=["left", "right"])
    predicted = model(POINTS).argmax(2)
    regions = {
        "part:right": X > 0,
        "mistakes": predicted != parts,
        "sphere:0,0,0,0.4": POINTS.norm(dim=2) <= 0.4,
    }
    for region, mask in regions.items():
        found = explain(model, "gradcam", data, region=region)
        np.testing.assert_array_equal(found["region"], mask[found["objects"]])


MODELS = {
    "classification": (lambda: pcx.wrap(Sums(), classes=2), {"target": "0:1"}),
    "regression": (lambda: pcx.wrap(Sums(), outputs=["a", "b"]), {"target": "b"}),
    "segmentation": (
        lambda: pcx.wrap(Context(), classes=2),
        {"target": "0:1", "region": "point:3"},
    ),
    "points": (lambda: pcx.wrap(Context(), task="regression"), {"region": "sphere:0,0,0,0.3"}),
    "embedding": (lambda: pcx.wrap(Sums(), task="embedding"), {}),
    "autoencoder": (lambda: pcx.wrap(Autoencoder(), task="autoencoder"), {"target": "z0"}),
}


@pytest.mark.parametrize("task", MODELS)
def test_every_explanation_and_faithfulness_serve_every_task(task):
    make, asked = MODELS[task]
    names = [*METHODS, "channels", "feature-norm", "faithfulness"]
    results = pcx.interpret(make(), POINTS, names, options=BRIEF, **asked)
    assert not results.failures
    areas = results["faithfulness"].metrics
    assert areas["deletion_auc.occlusion"] < areas["deletion_auc.random"]
    assert areas["insertion_auc.occlusion"] > areas["insertion_auc.random"]


def test_a_call_of_ones_own():
    class TwoInputs(Sums):
        def forward(self, points, scale):
            return {"logits": scale * super().forward(points)}

    model = pcx.wrap(TwoInputs(), classes=2, call=lambda net, x: net(x, 2)["logits"])
    assert_close(model(POINTS).detach()[:, 0], 2 * X.sum(1))


def test_a_third_partys_explanation_is_short():
    from pcx.explain import Explanation, differentiating, gradient, measure

    class Product(Explanation):
        title = "Input × gradient"

        def attribute(self, inputs, target):
            with differentiating(inputs) as live:
                return (inputs * gradient(measure(self.run, live, target), live)).sum(2)

    model = pcx.wrap(Sums(), outputs=["drag", "lift"])
    results = pcx.interpret(model, POINTS, [Product, "faithfulness"], target="lift")
    assert_close(results["product"].maps["values"].values, 2 * Y)
    assert results["faithfulness"].metrics["stability.product"] > 0.9
