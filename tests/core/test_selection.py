"""Which objects are drawn and explained."""

from dataclasses import replace

import numpy as np
import pytest

import pcx
from helpers import figure
from zoo import Sums

# Class 0 wins by the sum of x, which is the object's number less 19.5. So 0 to 19 are taken for 1.
POINTS = np.random.default_rng(0).normal(size=(40, 16, 3)) / 4
POINTS[..., 0] += (np.arange(40)[:, None] - 19.5) / 16 - POINTS[..., 0].mean(1, keepdims=True)
MISTAKES = [2, 17, 30]
LABELS = (np.arange(40) < 20) ^ np.isin(np.arange(40), MISTAKES)
NAMES = ["occlusion", "gradcam", "feature-norm", "entropy", "projection", "accuracy"]


def run(**more):
    model = pcx.wrap(Sums([(1, 0, 0), (0, 0, 0)]), classes=2)
    options = {"occlusion": {"patches": 2, "objects": more.get("examples", 40)}}
    return pcx.interpret(
        model, pcx.load_data(POINTS, labels=LABELS), NAMES, options=options, **more
    )


@pytest.mark.parametrize(
    ("objects", "expected"),
    [("mistakes", MISTAKES), ("worst:2", [2, 30]), ("31,4", [4, 31]), (["7"], [7])],
)
def test_objects_by_id_and_by_rule(objects, expected):
    results = run(objects=objects)
    for name in NAMES[:3]:
        assert results[name].arrays["objects"].tolist() == expected
    assert figure(results["projection"], "Features on the objects").objects.tolist() == expected
    assert results["accuracy"].metrics["accuracy"] == 37 / 40
    drawn = figure(results["entropy"], "Filters with the highest and the lowest entropy")
    assert drawn.objects.tolist() == expected
    for cloud, values in zip(POINTS[expected], drawn.views[0].values, strict=True):
        assert np.isclose(cloud.T, values, atol=1e-6).all(1).any()


@pytest.mark.parametrize(("examples", "mistakes"), [(4, {2, 30}), (10, {2, 17, 30}), (1, set())])
def test_up_to_half_of_the_examples_are_mistakes(examples, mistakes):
    results = run(examples=examples)
    drawn = figure(results["gradcam"], "Grad-CAM").objects.tolist()
    assert (len(drawn), set(drawn) & set(MISTAKES)) == (examples, mistakes)
    assert results["occlusion"].arrays["objects"].tolist() == drawn


def test_an_interpreter_that_asks_early_gets_the_same_examples():
    class Early:
        needs = frozenset()

        def __init__(self, options, run):
            self.examples = run.examples

        def update(self, trace):
            pass

        def result(self):
            return pcx.Result(arrays={"examples": self.examples})

    model, data = (
        pcx.wrap(Sums([(1, 0, 0), (0, 0, 0)]), classes=2),
        pcx.load_data(POINTS, labels=LABELS),
    )
    early = pcx.interpret(model, data, Early, examples=4)["early"].arrays["examples"]
    np.testing.assert_array_equal(early, run(examples=4)["occlusion"].arrays["objects"])


@pytest.mark.usefixtures("command_wording")
def test_a_regressors_worst_objects():
    model = pcx.wrap(Sums([(1, 0, 0)]), outputs=["drag"])
    targets = np.arange(40) - 19.5 + np.eye(40)[8]
    results = pcx.interpret(
        model, pcx.load_data(POINTS, targets=targets), "gradcam", objects="worst:1"
    )
    assert results["gradcam"].arrays["objects"].tolist() == [8]
    with pytest.raises(pcx.PcxError, match="--targets"):
        pcx.interpret(model, POINTS, "gradcam", objects="worst:1")


def test_the_command(cli):
    cli("run --interpreter cam --limit 20 --target chair:sofa --out out --objects worst:3")
    cam = pcx.load_results("out")["cam"]
    assert len(cam.maps["values"].objects) == 3
    assert cam.maps["values"].target == "the class chair and not the class sofa"
    assert (
        "no object 'nothing'"
        in cli("run --interpreter cam --limit 2 --objects nothing", code=2).output
    )


def test_the_worst_mistakes_are_drawn_without_a_second_pass(demo, monkeypatch):
    data = pcx.load_data("shapes", limit=30)
    data = replace(data, labels=np.r_[data.labels[:-2], (data.labels[-2:] + 1) % 10])
    passed, signals = [], type(demo).signals

    def counting(model, points, needs):
        passed.extend([1] * len(points) * ("features" in needs))
        return signals(model, points, needs)

    monkeypatch.setattr(type(demo), "signals", counting)
    options = {"entropy": {"thinning": ()}}
    figures = pcx.interpret(demo, data, "entropy", examples=4, options=options)["entropy"].figures
    assert {28, 29} <= set(next(f for f in figures if f.kind == "clouds").objects)
    assert len(passed) == 30
