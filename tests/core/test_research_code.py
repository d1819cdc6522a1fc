"""Other people's files and checkpoints, as they are."""

import collections
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pcx
from networks import Small, classifier, clouds

NETWORK = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, {parameters}):
        super().__init__()
        self.embed, self.head = nn.Linear(3, {width}), nn.Linear({width}, 5)
        {more}

    def forward(self, x):
        {before}
        return self.head(self.embed(x).relu().amax(1)).log_softmax(1)
"""


def written(path="net.py", above="", below="", parameters="", width=8, more="", before=""):
    text = NETWORK.format(parameters=parameters, width=width, more=more, before=before)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(above + text + below)


@pytest.mark.skipif(torch.cuda.is_available(), reason="compares with a machine without CUDA")
@pytest.mark.parametrize(
    "line",
    [
        "x = x + torch.zeros(3, device=torch.device('cuda'))",
        "x = x + torch.zeros(3).cuda()",
        "x = x.to('cuda:0') + torch.cuda.FloatTensor([0]); torch.cuda.synchronize()",
        "x = x.type('torch.cuda.FloatTensor')",
    ],
)
def test_code_that_names_cuda(line):
    written("plain.py")
    written(before=line, more="self.cuda()")
    before = dict(vars(torch.cuda))
    found, expected = (pcx.load_model(f"{name}.py:Net")(clouds()) for name in ("net", "plain"))
    torch.testing.assert_close(found, expected)
    assert all(vars(torch.cuda)[name] is own for name, own in before.items())
    with pytest.raises((AssertionError, RuntimeError), match=r"CUDA|NVIDIA"):
        torch.zeros(1).cuda()


@pytest.mark.parametrize("message", ["Found no NVIDIA driver", "No HIP GPUs are available"])
@pytest.mark.parametrize("code", [{"more": "self.cuda()"}, {"before": "x = x.cuda()"}])
def test_other_builds_of_torch_have_other_words_for_a_missing_gpu(message, code, monkeypatch):
    def refuse():
        raise RuntimeError(message)

    monkeypatch.setattr(torch.cuda, "_lazy_init", refuse)
    written(**code)
    assert pcx.load_model("net.py:Net")(clouds()).isfinite().all()


@pytest.mark.parametrize(
    ("width", "given"),
    [
        ("args.width", "Namespace(width=12)"),
        ("args.model.width", "{'model': {'width': 12}}"),
        ("args['width']", "args=dict(width=12)"),
        ("args.width", "Settings(12)"),
    ],
)
def test_a_constructor_that_wants_a_config(width, given):
    above = "import dataclasses\n@dataclasses.dataclass\nclass Settings:\n    width: int\n"
    written(above=above, parameters="args", width=width)
    assert pcx.load_model(f"net.py:Net({given})").layers == {"embed": 12}
    with pytest.raises(pcx.PcxError, match=r"Namespace\(k=20\)"):
        pcx.load_model("net.py:Net(width=12)")


def test_a_training_script_gives_its_network_and_does_not_train():
    above = (
        "import argparse, absent_logger\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--width', default=12)\nargs = parser.parse_args()\n"
        "x = open('downloaded', 'w')\n"
    )
    written(
        above=above, width="args.width", below="for epoch in range(9):\n    open('trained', 'w')\n"
    )
    arguments = list(sys.argv)
    assert pcx.load_model("net.py:Net").layers == {"embed": 12}
    assert not {"downloaded", "trained"} & {path.name for path in Path().iterdir()}
    assert sys.argv == arguments


@pytest.mark.parametrize(
    "line", ["from sizes import W", "from zoo_models.sizes import W", "from .sizes import W"]
)
@pytest.mark.parametrize("source", ["repo/zoo_models/net.py", "repo.zoo_models.net"])
def test_imports_from_the_same_repository(line, source):
    written("repo/zoo_models/net.py", above=line, width="W")
    Path("repo/zoo_models/sizes.py").write_text("W = 12")
    before = list(sys.path)
    assert pcx.load_model(f"{source}:Net").layers == {"embed": 12}
    assert sys.path == before


def test_a_missing_package_is_named():
    written(above="import absent_ops", before="x = absent_ops.sample(x)")
    with pytest.raises(pcx.PcxError, match=r"needs the module 'absent_ops'.*install"):
        pcx.load_model("net.py:Net")


class Config:
    def __init__(self):
        self.rate = 0.1

    def __setstate__(self, state):
        Path("ran").touch()


@pytest.mark.usefixtures("command_wording")
def test_checkpoints_with_more_than_weights():
    best, ema = Small().state_dict(), Small().state_dict()
    extras = {
        "metrics": {
            "iou": np.ones(5),
            "best": torch.tensor(np.inf),
            "log": collections.defaultdict(list),
        },
        "optimizer": torch.optim.Adam(Small().parameters()).state_dict(),
        "folder": Path("runs"),
        "config": Config(),
    }
    torch.save({"state": {"model": best}, "copy": best, **extras}, "one.pth")
    averaged = {f"module.{name}": own for name, own in ema.items()} | {
        "n_averaged": torch.tensor(3)
    }
    torch.save({"state": {"model": best}, "ema": averaged, **extras}, "two.pth")

    def loaded(weights):
        return pcx.load_model(Small(), weights=weights, classes=5).net.state_dict()

    torch.testing.assert_close(loaded("one.pth"), best)
    with pytest.raises(pcx.PcxError, match=r"state.model, ema.module") as refusal:
        loaded("two.pth")
    torch.testing.assert_close(loaded(re.search("--weights '(.*)'", str(refusal.value))[1]), best)
    torch.testing.assert_close(loaded("two.pth:ema"), ema)
    assert not Path("ran").exists()


@pytest.mark.usefixtures("command_wording")
def test_the_advice_about_a_layers_axes_works():
    with pytest.raises(pcx.PcxError, match="as BCN") as refusal:
        classifier(Small(), layers="embed:BCN")
    advice = re.search(r"wrap.layers=(\w+:\w+)", str(refusal.value))[1]
    assert classifier(Small(), layers=advice).layers == {"embed": 16}
