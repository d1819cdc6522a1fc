"""Nothing that a user made is lost, and no report gives away where their files lie."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pcx

TRAIN = {"preset": "tiny", "epochs": 1, "limit": 10, "points": 32}
RUN = "run --interpreter cam --limit 2 --points 64"


def test_two_trainings_cannot_share_a_checkpoint():
    def rival(_):
        with pytest.raises(pcx.PcxError, match="Another training is writing m"):
            pcx.train("dgcnn", "shapes", "m", seed=1, **TRAIN)

    pcx.train("dgcnn", "shapes", "m", on_epoch=rival, **TRAIN)
    assert pcx.load_model(weights="m").card.training["seed"] == 0
    assert list(Path().iterdir()) == [Path("m")]


@pytest.mark.usefixtures("command_wording")
def test_a_cut_resume_file_gives_way_to_overwrite():
    Path("m.resume").write_bytes(b"cut")
    with pytest.raises(pcx.PcxError, match="--overwrite"):
        pcx.train("dgcnn", "shapes", "m", **TRAIN)
    assert pcx.train("dgcnn", "shapes", "m", overwrite=True, **TRAIN).card.weights == "m"


@pytest.mark.parametrize("old", [False, True])
def test_a_checkpoint_that_ends_in_zeros(old, demo):
    pcx.save_model(demo, "m")
    source = Path(__file__).parents[1] / "formats/1/rsconv.safetensors" if old else Path("m")
    content = source.read_bytes()
    lost = len(content) // 2 if old else 4
    Path("m").write_bytes(content[:-lost] + bytes(lost))
    with pytest.raises(pcx.PcxError, match="damaged"):
        pcx.load_model(weights="m")


def test_a_run_spares_what_was_drawn_from_another_result(cli):
    cli(f"{RUN} --out first")
    cli("render first --out paper --renderer ply --renderer html")
    drawn = {path: path.read_bytes() for path in Path("paper").rglob("*.*") if path.name[0] != "."}
    assert "lies elsewhere" in cli(f"{RUN} --seed 1 --out paper", code=2).output
    for seed in (1, 2):
        cli(f"{RUN} --seed {seed} --out paper --renderer csv")
    assert {path: path.read_bytes() for path in drawn} == drawn


def test_a_run_spares_its_own_input(cli):
    cli(f"{RUN} --out R")
    cli("export R")
    exported = sorted(Path("R/export").iterdir())
    for _ in range(2):
        cli("run --interpreter cam --points 64 --up y --data R/export --out R")
    assert sorted(Path("R/export").iterdir()) == exported


def test_a_closed_pipe_and_a_narrow_encoding_stop_nothing():
    words = [
        sys.executable,
        "-m",
        "pcx",
        *["run", "--interpreter", "entropy", "--limit", "2", "--out", "R"],
    ]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    ) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert Path("R/report.html").exists()


def test_a_late_refusal_keeps_the_other_results(demo, shapes):
    class Late:
        needs = frozenset()

        def __init__(self, options, run):
            pass

        def update(self, trace):
            pass

        def result(self):
            raise pcx.PcxError("Too few objects.")

    results = pcx.interpret(demo, shapes.take([0]), [Late, "cam"])
    assert (list(results), list(results.failures)) == (["cam"], ["late"])


def test_a_flag_for_one_value_is_not_taken_twice(cli):
    assert "--weights is given 2 times" in cli(f"{RUN} --weights a --weights=b", code=2).output


def test_results_and_checkpoints_hold_no_absolute_path(cli, tmp_path_factory):
    secret = tmp_path_factory.mktemp("secret project")
    np.savez(
        secret / "mine.npz",
        points=np.random.default_rng(0).random((20, 40, 3)),
        labels=np.arange(20) % 2,
        names=["twin"] * 20,
    )
    cli("train --preset tiny --epochs 1 --data", secret / "mine.npz", "--out", secret / "m")
    cli(
        "run --interpreter cam --split train --limit 5 --out R --data",
        secret / "mine.npz",
        "--weights",
        secret / "m",
    )
    for file in (secret / "m", Path("R/result.json"), Path("R/report.html")):
        assert b"secret" not in file.read_bytes()
    cli("export R")
    assert len(list(Path("R/export").iterdir())) == 5
