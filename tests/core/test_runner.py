from dataclasses import replace

import numpy as np
import pytest
import torch

import pcx

ALL = ["accuracy", "cam", "eca", "entropy"]


class Heights:
    """A third party's interpreter."""

    needs = frozenset({"features"})

    class Options(pcx.Options):
        axis: int = 1

    def __init__(self, options, run):
        self.axis, self.rows = options.axis, pcx.Rows()

    def update(self, trace):
        self.rows.add(top=trace.batch.points[:, :, self.axis].amax(1))

    def result(self):
        return pcx.Result(metrics={"top": self.rows["top"].mean()})


def test_a_class_is_an_interpreter_and_an_array_is_data():
    model, points = pcx.load_model(preset="tiny", classes=3), torch.randn(5, 30, 3)
    results = pcx.interpret(model, points, [Heights], options={"heights": {"axis": 2}})
    assert results["heights"].metrics["top"] == pytest.approx(points[:, :, 2].amax(1).mean())


def test_interpreters_share_one_pass(demo, shapes):
    seen = []
    with demo.conv1.register_forward_hook(lambda _, args, out: seen.append(len(out))):
        pcx.interpret(demo, shapes, ["accuracy", "cam", Heights])
    assert sum(seen) == len(shapes)


def test_needs_are_checked_before_data_is_read():
    model = pcx.load_model(classes=2, options={"dgcnn": {"branches": "internal"}})
    with pytest.raises(pcx.PcxError, match=r"'eca'.*class activation map.*pcx train"):
        pcx.interpret(model, "no such data", ["eca"])


def test_missing_labels(demo):
    with pytest.raises(pcx.PcxError, match=r"'accuracy'.*needs class labels"):
        pcx.interpret(demo, torch.randn(2, 50, 3), "accuracy")


def test_the_host_is_left_as_it_was(shapes, capsys):
    state, numpy_state = torch.get_rng_state(), np.random.get_state()[1].copy()
    threads, model = torch.get_num_threads(), pcx.load_model().train()
    model.conv2.eval()
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    pcx.interpret(model, shapes, ALL)
    assert torch.equal(torch.get_rng_state(), state)
    assert (np.random.get_state()[1] == numpy_state).all()
    assert (torch.get_num_threads(), model.conv1.training, model.conv2.training) == (
        threads,
        True,
        False,
    )
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert capsys.readouterr() == ("", "")


def test_data_with_z_up_gives_the_same_result(demo, shapes):
    x, y, z = np.moveaxis(shapes.batch(range(len(shapes))).points.numpy(), 2, 0)
    lying = replace(shapes, clouds=np.stack([x, -z, y], axis=2), up="z")
    upright, turned, wrong = (
        pcx.interpret(demo, data, "eca", allow_unusual_input=True)
        for data in (shapes, lying, replace(lying, up="y"))
    )
    assert turned["eca"].metrics == pytest.approx(upright["eca"].metrics, abs=1e-3)
    assert wrong["eca"].metrics["eca"] < upright["eca"].metrics["eca"] - 0.1
    assert any("turned" in note for note in turned.provenance.notes)


class Vandal(Heights):
    def update(self, trace):
        trace.features["conv2"].zero_()


class Quitter(Heights):
    def __init__(self, options, run):
        raise SystemExit(1)


class Clumsy(Heights):
    def result(self):
        return 1 / 0


@pytest.mark.parametrize(
    ("culprit", "cause"),
    [(Vandal, "changed a shared tensor"), (Quitter, "SystemExit"), (Clumsy, "ZeroDivisionError")],
)
def test_a_failing_interpreter_is_named_and_affects_no_other(demo, shapes, culprit, cause):
    name = culprit.__name__.lower()
    results = pcx.interpret(demo, shapes, [culprit, "entropy"], examples=1)
    alone = pcx.interpret(demo, shapes, "entropy", examples=1)
    assert results["entropy"].metrics == alone["entropy"].metrics
    assert name not in results
    for attempt in (lambda: results[name], lambda: pcx.interpret(demo, shapes, culprit)):
        with pytest.raises(pcx.PluginError, match=f"'{name}'.*{cause}"):
            attempt()


def test_a_last_interpreter_sees_the_other_results(demo, shapes):
    class Judge:
        needs, last = frozenset(), True

        def __init__(self, options, run):
            self.run = run

        def update(self, trace): ...

        def result(self):
            return self.run.results["heights"]

    results = pcx.interpret(demo, shapes, [Judge, Heights])
    assert results["judge"].metrics == results["heights"].metrics


def test_hashes_follow_the_weights_and_the_data(demo, shapes):
    def hashes(model, data):
        provenance = pcx.interpret(model, data, "accuracy").provenance
        return provenance.weights_sha256, provenance.data.sha256

    tuned = pcx.load_model()
    weights, data = hashes(demo, shapes)
    assert hashes(tuned, shapes) == (weights, data)
    tuned.conv1.norm.bias.data += 0.01
    assert not {weights, data} & set(hashes(tuned, shapes.take(range(19))))
