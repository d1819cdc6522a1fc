"""Two processes on loopback, started by torchrun."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pcx
from pcx.commands.process import backend_for
from pcx.run.processes import ProcessGroup
from scenes import room

UNMERGEABLE = """
import pcx
import pytest
from pcx.commands.process import backend_for

class Chain:
    "Depends on seeing every object, in order."
    needs = frozenset()

    def __init__(self, options, run):
        self.value = 0.0

    def update(self, trace):
        for points in trace.batch.points:
            self.value = self.value / 1.1 + float(points[0, 0])

    def result(self):
        return pcx.Result(metrics={"value": self.value})
"""

# Rank 1 dies as under kill -9 in the third epoch, while the file "kill" exists.
FRAGILE = """
import os, pathlib, signal
from pcx_plugins.models.dgcnn.network import Dgcnn

loss = Dgcnn.loss

def fragile(self, points, labels):
    if os.environ["RANK"] == "1" and len(self.card.training["history"]) == 2:
        if pathlib.Path("kill").exists():
            os.kill(os.getpid(), signal.SIGKILL)
    return loss(self, points, labels)

Dgcnn.loss = fragile
from pcx.cli import main
main()
"""


def torchrun(line, program="-m pcx"):
    launcher = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d"
    loopback = "--rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"
    command = [sys.executable, *f"{launcher} {loopback} {program} {line}".split()]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize(("count", "step", "size"), [(21, 4, 2), (3, 4, 2), (100, 7, 5), (1, 1, 3)])
def test_shares_cover_the_objects_in_order(count, step, size):
    shares = [ProcessGroup(rank, size).share(count, step) for rank in range(size)]
    assert np.concatenate(shares).tolist() == list(range(count))
    assert all(share[0] % step == 0 for share in shares if len(share))


def test_run_gives_the_result_of_one_process(cli):
    Path("mine.py").write_text(UNMERGEABLE)
    names = ["accuracy", "cam", "eca", "entropy", "mine.py:Chain"]
    line = "run --limit 21 --examples 2 --json --interpreter " + " --interpreter ".join(names)
    team = torchrun(line)
    assert team.returncode == 0, team.stderr
    assert [path.name for path in Path("pcx-results").iterdir()] == ["run-1"]
    assert json.loads(team.stdout)["failures"] == {}
    cli(line)
    shared, alone = (pcx.load_results(f"pcx-results/run-{number}") for number in (1, 2))
    assert list(shared) == list(alone)
    np.testing.assert_array_equal(shared.objects.predicted, alone.objects.predicted)
    for name, result in alone.items():
        assert shared[name].metrics == pytest.approx(result.metrics, abs=1e-5)
        for key, array in result.arrays.items():
            np.testing.assert_allclose(shared[name].arrays[key], array, atol=1e-4)


def test_training_learns_and_resumes_after_a_kill():
    Path("fragile.py").write_text(FRAGILE)
    line = "train --preset tiny --limit 401 --points 64 --epochs 8 --out"
    whole = torchrun(f"{line} whole")
    assert whole.stdout.count("Wrote whole") == 1, whole.stderr
    Path("kill").touch()
    assert torchrun(f"{line} killed", "fragile.py").returncode != 0
    resumed = torchrun(f"{line} killed")
    assert "epoch 1," not in resumed.stderr
    assert resumed.stderr.count("epoch 8,") == 1
    first, second = (pcx.load_model(weights=name) for name in ("whole", "killed"))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
    assert first.card.training["test"]["accuracy"] > 0.7


def test_compare_shares_its_runs(cli):
    line = "compare --kernel center --seeds 2 --epochs 1 --limit 20 --points 64 --json"
    team = torchrun(line)
    assert team.returncode == 0, team.stderr
    assert len(list(Path("pcx-compare/runs").glob("*/seed-*/model.safetensors"))) == 4
    again = cli(line)
    assert "already done" in again.stderr
    ours, theirs = (json.loads(text)["results"]["eca"] for text in (team.stdout, again.stdout))
    assert ours["metrics"] == theirs["metrics"]


def test_the_blocks_of_a_scene_are_shared_out():
    points, colours, labels = room(20_000)
    np.savez("room.npz", points=points, color=colours, label=labels)
    brief = {"epochs": 1, "points": 512, "preset": "tiny", "options": {"train": {"block_size": 1}}}
    model = pcx.train("dgcnn", "room.npz", "m", task="segmentation", **brief)
    done = torchrun("run --weights m --data room.npz --interpreter segmentation --out r")
    assert done.returncode == 0, done.stderr
    alone = pcx.interpret(model, "room.npz", "segmentation")["segmentation"].arrays["point_classes"]
    assert (pcx.load_results("r")["segmentation"].arrays["point_classes"] == alone).mean() > 0.999


@pytest.mark.parametrize(
    ("processes", "gpus", "has_nccl", "uses_nccl"),
    [(2, 2, True, True), (3, 2, True, False), (2, 2, False, False), (2, 0, True, False)],
)
def test_nccl_is_asked_for_only_where_it_can_work(processes, gpus, has_nccl, uses_nccl):
    assert ("nccl" in backend_for(processes, gpus, has_nccl)) == uses_nccl
