import json
from pathlib import Path

import pytest
import safetensors.torch
import torch

import pcx
from installing import install
from pcx.nn.convolution.probe import same_signature, signature
from pcx_plugins.kernels.zhao import edge


def test_round_trip_keeps_scores_and_card():
    options = {"dgcnn": {"k": 7, "global_context": True, "input_transform": True}}
    model = pcx.load_model(kernel="full", preset="tiny", classes=["a", "b"], options=options).eval()
    pcx.save_model(model, "m.safetensors")
    loaded, points = pcx.load_model(weights="m.safetensors"), torch.randn(2, 40, 3)
    assert torch.equal(loaded(points), model(points))
    assert loaded.card == model.card.replace(weights="m.safetensors")
    with pytest.raises(pcx.PcxError, match="exists"):
        pcx.save_model(model, "m.safetensors")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "center"}, "trained with the kernel 'edge', not 'center'"),
        ({"options": {"dgcnn": {"point_loss": True}}}, "cannot change afterwards"),
        ({"preset": "paper"}, "Leave out the preset"),
        ({"classes": 3}, "10 classes, not 3"),
    ],
)
def test_arguments_that_contradict_the_checkpoint(demo, arguments, message):
    pcx.save_model(demo, "m.safetensors")
    with pytest.raises(pcx.PcxError, match=message):
        pcx.load_model(weights="m.safetensors", **arguments)


LEARNED = """
import torch

class Mine(torch.nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.gate = torch.nn.Linear(inputs, 1)

    def forward(self, x_i, x_j):
        length = (x_i - x_j).norm(dim=-1, keepdim=True).clamp(max=10)
        return torch.cat([x_i, x_j * self.gate(x_j).sigmoid(), length], dim=-1)
"""


@pytest.fixture
def mine():
    Path("mine.py").write_text(LEARNED)
    model = pcx.load_model(kernel="mine.py:Mine", preset="tiny", classes=2).eval()
    pcx.save_model(model, "m.safetensors")
    return model


@pytest.mark.usefixtures("mine")
@pytest.mark.parametrize(
    "edit", [("sigmoid", "tanh"), ("[x_i,", "[-x_i,"), ("max=10", "max=99"), ("h]", "h * 1.02]")]
)
def test_a_changed_kernel_of_the_same_name_is_refused(edit):
    Path("mine.py").write_text(LEARNED.replace(*edit))
    with pytest.raises(pcx.PcxError, match="does not compute what"):
        pcx.load_model(weights="m.safetensors", kernel="mine.py:Mine")


def test_a_kernel_may_be_tidied_renamed_and_packaged(mine, monkeypatch):
    tidied = LEARNED.replace("Mine", "Gated").replace("x_i - x_j", "x_j - x_i")
    Path("gated.py").write_text(tidied.replace("(inputs, 1)", "(inputs, 1); torch.rand(3)"))
    install(Path(), "pcx-gated", {"pcx.kernels": {"gated": "gated:Gated"}}, monkeypatch)
    loaded, points = pcx.load_model(weights="m.safetensors", kernel="gated"), torch.randn(2, 40, 3)
    assert torch.equal(loaded(points), mine(points))


def test_the_bundled_weights_take_only_the_real_edge(demo):
    Path("mine.py").write_text("import torch\nedge = lambda a, b: torch.cat([a, b - a], dim=-1)")
    with pytest.raises(pcx.PcxError, match="does not compute what"):
        pcx.load_model(kernel="mine.py:edge")
    points = torch.randn(1, 64, 3)
    assert torch.equal(pcx.load_model(kernel=edge)(points), demo(points))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "needs the kernel 'mine'.*--kernel FILE.py:NAME"),
        ({"kernel": "mine.py:Mine"}, "holds no code"),
        ({"kernel": "mine.py:Mine", "kernel_signature": ()}, "holds no code"),
        ({"kernel_distribution": "pcx-mine"}, "from the package 'pcx-mine'. Install"),
    ],
)
@pytest.mark.usefixtures("command_wording")
def test_a_checkpoint_asks_for_its_kernel_and_imports_no_file(mine, changes, message):
    mine.card = mine.card.replace(**changes)
    pcx.save_model(mine, "m.safetensors", overwrite=True)
    Path("mine.py").write_text("open('ran', 'w')")
    with pytest.raises(pcx.PcxError, match=message):
        pcx.load_model(weights="m.safetensors")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("kernel", "stored"),
    [
        ("kpconv", (2.140886, -0.223467, -0.5501558, 1.569588)),
        ("vector-attention", (67.17774, 23.09978, -35.4459, 66.78208)),
    ],
)
def test_signatures_from_the_first_release_still_match(kernel, stored):
    assert same_signature(stored, signature(pcx.Registry().find("kernel", kernel)))


def test_k_may_change_after_training(demo):
    points = torch.randn(1, 64, 3)
    assert not torch.equal(pcx.load_model(options={"dgcnn": {"k": 5}})(points), demo(points))


@pytest.mark.parametrize("kept", [0, 5, 100, 5000, -1])
def test_a_cut_file(demo, kept):
    pcx.save_model(demo, "whole")
    Path("cut").write_bytes(Path("whole").read_bytes()[:kept])
    with pytest.raises(pcx.PcxError, match=r"cut is cut short|cut is not a file of plain weights"):
        pcx.load_model(weights="cut")


def test_a_later_format():
    safetensors.torch.save_file({"w": torch.ones(1)}, "new", {"pcx": json.dumps({"format": 3})})
    with pytest.raises(pcx.PcxError, match=r"format 3.*Upgrade"):
        pcx.load_model(weights="new")


def test_pickled_code_never_runs():
    class Payload:
        def __reduce__(self):
            return Path("ran").touch, ()

    torch.save({"weight": Payload()}, "code.pt")
    with pytest.raises(pcx.PcxError, match="never unpickles code"):
        pcx.load_model(weights="code.pt")
    assert not Path("ran").exists()


def test_weights_of_another_network():
    torch.save(torch.nn.Linear(2, 2).state_dict(), "other.pt")
    with pytest.raises(pcx.PcxError, match="neither a pcx checkpoint"):
        pcx.load_model(weights="other.pt")
