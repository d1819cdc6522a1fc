import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import networks
import pcx
from networks import clouds

SOURCE = """
from pointnets import PointNet

def small(classes, hidden=(16, 8)):
    print("building")
    return PointNet(classes, (3, 16, 32), hidden)
"""
MODEL = "mine.py:small(5)"


@pytest.fixture
def net():
    Path("mine.py").write_text(SOURCE)
    trained = networks.pointnet()
    torch.save(trained.state_dict(), "weights.pt")
    return trained


@pytest.mark.parametrize("prefix", ["", "module.", "model.", "_orig_mod."])
@pytest.mark.parametrize("nested", [False, True])
def test_weights_as_trainers_save_them(net, prefix, nested):
    state = {prefix + name: tensor for name, tensor in net.state_dict().items()}
    optimizer = torch.optim.Adam(net.parameters()).state_dict()
    whole = {"epoch": 3, "accuracy": np.float64(0.9), "state": state, "optimizer": optimizer}
    torch.save(whole if nested else state, "saved.pt")
    assert torch.equal(pcx.load_model(MODEL, weights="saved.pt")(clouds()), net(clouds().mT))


def test_a_module_in_the_current_folder(net, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", None)
    del sys.modules["mine"]
    path = list(sys.path)
    model = pcx.load_model("mine:small(5, hidden=[16, 8])", weights="weights.pt")
    assert torch.equal(model(clouds()), net(clouds().mT))
    assert sys.path == path


def test_run_and_layers(net, cli):
    points = clouds(6)
    np.savez("data.npz", points=points, labels=net(points.mT).argmax(1))
    Path("names.txt").write_text("a\nb\nc\nd\ne\n")
    printed = cli(
        f"run --model {MODEL} --weights weights.pt --data data.npz --classes names.txt --json",
        *["--interpreter", "accuracy", "--interpreter", "gradcam", "--set", "gradcam.target=c"],
        *["--set", "wrap.layers=feature_model.bn1", "--out", "out"],
    )
    assert json.loads(printed.stdout)["results"]["accuracy"]["metrics"]["accuracy"] == 1
    assert pcx.load_results("out")["gradcam"].arrays["target"].tolist() == [2] * 6
    shown = cli(f"layers --model {MODEL}").stdout
    for fact in ("channels_first", "feature_model.conv2", "batch_norm, relu", "linear1"):
        assert fact in shown
    assert "conv5" in cli("layers --model dgcnn").stdout


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("mine.py:small", "missing 1 required.*in brackets"),
        ("mine.py:small(4)", r"linear3.weight is shaped \(5, 8\), not \(4, 8\)"),
        ("mine.py:small(exit())", "plain numbers"),
        ("mine.py:smal(5)", "Did you mean 'small'"),
        ("absent.py:small", "Cannot read absent.py"),
        ("absent:small", "needs the module 'absent'"),
        ("mine.py:", "Write the model as"),
        ("builtins:list", "gives list, not a torch.nn.Module"),
    ],
)
def test_refusals(net, model, message):
    with pytest.raises(pcx.PcxError, match=message):
        pcx.load_model(model, weights="weights.pt")


@pytest.mark.usefixtures("command_wording")
def test_the_public_pointnet(test_data):
    weights = test_data / "data/checkpoints/learning3d_pointnet_modelnet40.t7"
    model = pcx.load_model("pointnets:PointNet", weights=weights)
    stored = pcx.load_data(test_data / "data/modelnet40/test.npz", limit=80)
    with pytest.raises(pcx.PcxError, match=r"wrap\.up=y"):
        pcx.interpret(model, stored, "accuracy")
    results = pcx.interpret(pcx.wrap(model, axes="x,z,y"), stored, ["accuracy", "decomposition"])
    assert results["accuracy"].metrics["accuracy"] > 0.72
    turned = pcx.interpret(pcx.wrap(model, up="y"), stored, "accuracy")
    assert turned["accuracy"].metrics == results["accuracy"].metrics
    assert results["decomposition"].metrics["sum_error"] < 1e-5
