"""Everything that computes, on a device that is not the CPU. It must give the CPU's numbers."""

import os
import subprocess
import sys

import numpy as np
import torch

import pcx
from helpers import bundled
from pcx.testing.transformer import untrained_transformer

BRIEF = {
    "saliency": {"rounds": 2},
    "integrated-gradients": {"steps": 2},
    "occlusion": {"patches": 2},
    "lime": {"patches": 2, "samples": 4},
    "faithfulness": {"steps": 2, "checked": 0},
    "pruning": {"shares": 0.5},
    "occupancy": {"size": 8},
    "shapley": {"patches": 2},
    "counterfactual": {"patches": 4, "passes": 4},
    "concepts": {"count": 2, "tested": 1},
    "shortcuts": {"objects": 1},
    "maximization": {"steps": 1, "count": 1},
    "similar": {"training": pcx.load_data("shapes", limit=4, points=64)},
}


def test_a_device_gives_what_the_cpu_does():
    """On CUDA where there is one, and else on a stand-in that is as strict."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__], check=True, env=environment)


def demonstration(name):
    if name == "transformer":
        return untrained_transformer(64)
    return pcx.load_model(name) if name in bundled("model") else pcx.load_model(task=name)


def interpreters_agree(device):
    parts = bundled("interpreter")
    unused = set(parts)
    cases = [
        ("dgcnn", "shapes", {"occupancy", "regression"}),
        ("autoencoder", "cars", {"decomposition", "regression", "counterfactual", "similar"}),
        ("segmentation", "cars", parts.keys() - {"segmentation", "receptive-field", "channels"}),
        ("regression", "cars", parts.keys() - {"regression"}),
        ("transformer", "shapes", parts.keys() - {"attention"}),
    ]
    for name, source, left_out in cases:
        models = [demonstration(name).to(where) for where in ("cpu", device)]
        served = models[0].offers | {"labels", "parts", "answer", "layers"}
        names = [one for one in parts if parts[one].load().needs <= served and one not in left_out]
        unused -= set(names)
        data = pcx.load_data(source, limit=4, points=64)
        options = {one: BRIEF[one] for one in names if one in BRIEF}
        here, there = (pcx.interpret(m, data, names, options=options, points=64) for m in models)
        assert not there.failures, there.failures
        assert there.provenance.device == str(device)
        for one in names:
            for metric, value in here[one].metrics.items():
                found, what = there[one].metrics[metric], f"{name}, {one}, {metric}"
                np.testing.assert_allclose(found, value, rtol=0.02, atol=1e-4, err_msg=what)
    assert not unused


def training_agrees(device):
    runs = [("autoencoder", "cars", "quick", None)]
    runs += [("dgcnn", "shapes", "tiny", kernel) for kernel in bundled("kernel")]
    for model, data, preset, kernel in runs:
        options = {"train": {"learning_rate": 1e-5}, model: {"dropout": 0} if kernel else {}}
        brief = {"preset": preset, "limit": 8, "points": 96, "epochs": 2, "options": options}
        here, there = (
            pcx.train(model, data, kernel=kernel, device=where, **brief).card.training["history"]
            for where in ("cpu", device)
        )
        for ours, theirs in zip(there, here, strict=True):
            np.testing.assert_allclose(ours["loss"], theirs["loss"], rtol=0.01, err_msg=str(kernel))


if __name__ == "__main__":
    if torch.cuda.is_available():
        DEVICE = torch.device("cuda", 0)
    else:
        from pretend_device import DEVICE
    interpreters_agree(DEVICE)
    training_agrees(DEVICE)
