import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import pcx
from helpers import figure
from pcx_plugins.interpreters.shared.significance import margin
from pcx_plugins.studies.kernels.statistics import difference, entropy_rise

SMALL = {"out": "study", "seeds": 2, "epochs": 2, "limit": 20, "points": 64, "examples": 3}
FLAGS = "compare --out study --seeds 2 --epochs 1 --limit 20 --points 64"
KERNEL = "import torch\n\ndef mine(x_i, x_j):\n    return torch.cat([x_i, {}], dim=-1)\n"


def trainings(kernels, **changes):
    """Runs a comparison, and returns it with the trainings that it did."""
    tasks = {}
    results = pcx.compare(
        kernels, **SMALL | changes, progress=lambda task, *_: tasks.update({task: 1})
    )
    return results, [
        task.removeprefix("Training ") for task in tasks if task.startswith("Training")
    ]


def test_the_figures_are_those_of_separate_runs():
    results = pcx.compare(["center"], **SMALL)
    train, test = (
        pcx.load_data("shapes", split, limit=20, points=64) for split in ("train", "test")
    )
    alone = [
        pcx.interpret(
            pcx.train(
                "dgcnn", train, kernel="center", preset="tiny", epochs=2, points=64, seed=seed
            ),
            test,
            ["eca", "entropy"],
        )
        for seed in (0, 1)
    ]
    eca = [run["eca"].metrics["eca"] for run in alone]
    entropy = np.mean([run["entropy"].metrics["conv4"] for run in alone])
    assert results["eca"].metrics["eca.center"] == pytest.approx(np.mean(eca))
    assert results["entropy"].metrics["conv4.center"] == pytest.approx(entropy)
    half = 12.706 * abs(eca[0] - eca[1]) / 2  # Student's t at one degree of freedom
    cell = figure(results["verdict"], "Overall").columns["ECA, %"][0]
    assert cell == f"{100 * np.mean(eca):.1f} ± {100 * half:.1f}"
    views = figure(results["eca"], "Each point's class, by kernel").views
    assert [view.name for view in views] == ["center", "edge"]
    np.testing.assert_array_equal(views[0].points, views[1].points)


def test_finished_runs_are_reused_until_the_recipe_changes():
    first, done = trainings(["edge"])
    assert done == ["edge, seed 0", "edge, seed 1"]
    second, done = trainings(["edge", "full"])
    assert done == ["full, seed 0", "full, seed 1"]
    assert second["eca"].metrics["eca.edge"] == first["eca"].metrics["eca.edge"]
    assert trainings(["edge"], seeds=3, examples=2)[1] == ["edge, seed 2"]
    assert trainings(["edge"], seeds=1, epochs=1)[1] == ["edge, seed 0"]
    assert trainings(["edge"], seeds=1, limit=30)[1] == ["edge, seed 0"]


def test_a_kernel_whose_code_changed_is_trained_again():
    Path("k.py").write_text(KERNEL.format("x_j"))
    assert len(trainings(["k.py:mine"], seeds=1)[1]) == 2
    assert trainings(["k.py:mine"], seeds=1)[1] == []
    Path("k.py").write_text(KERNEL.format("x_j") + "\ndef other(x_i, x_j):\n    return x_i\n")
    assert trainings(["k.py:mine"], seeds=1)[1] == []
    Path("k.py").write_text(KERNEL.format("x_j.abs()"))
    assert trainings(["k.py:mine"], seeds=1)[1] == ["mine, seed 0"]


def test_runs_of_another_version_of_pcx_are_not_reused(monkeypatch):
    trainings(["edge"], seeds=1)
    monkeypatch.setattr("pcx.models.fingerprint._core_digest", lambda: "another")
    assert trainings(["edge"], seeds=1)[1] == ["edge, seed 0"]


def test_it_resumes_to_the_same_result():
    def interrupt(task, done, total):
        if task == "Training edge, seed 1" and done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pcx.compare(["edge"], **SMALL, progress=interrupt)
    resumed, done = trainings(["edge"])
    whole, _ = trainings(["edge"], out="other")
    assert done == ["edge, seed 1"]
    assert resumed.provenance.weights_sha256 == whole.provenance.weights_sha256


def test_the_command_goes_on_when_a_kernel_fails(cli):
    Path("k.py").write_text(KERNEL.format("x_j * torch.nan"))
    outcome = cli(f"{FLAGS} --kernel k.py:mine --kernel center --kernel edge", code=2)
    assert "This will take about" in outcome.stderr
    assert "mine was left out" in outcome.stderr
    assert "center against edge" in outcome.stdout
    saved = json.loads(Path("study/result.json").read_text())
    assert list(saved["results"]["eca"]["metrics"]) == [
        "eca.center",
        "eca.edge",
        "eca_correct.center",
        "eca_correct.edge",
    ]
    assert Path("study/report.html").exists()


def test_margin_is_students():
    samples = [0.3, 0.5, 0.45, 0.2]
    low, high = scipy.stats.ttest_1samp(samples, 0).confidence_interval()
    assert margin(samples) == pytest.approx((high - low) / 2)


def test_without_object_noise_the_difference_is_welchs():
    ours, theirs = np.array([0.9, 0.8, 0.87]), np.array([0.5, 0.52, 0.51])
    low, high = scipy.stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    gap = difference(np.tile(ours[:, None], 50), np.tile(theirs[:, None], 50))
    assert (gap.mean - gap.margin, gap.mean + gap.margin) == pytest.approx((low, high))
    assert gap.verdict == "higher"


def test_one_object_or_one_seed_is_no_proof():
    perfect, one_miss = np.ones((3, 300)), np.tile(np.arange(300) > 0, (3, 1))
    assert difference(perfect, one_miss).verdict == "no measurable difference"
    assert difference(perfect, perfect).verdict == "no measurable difference"
    assert difference(perfect[:1], 0 * perfect[:1]).verdict == "undecided"


def test_equal_kernels_are_rarely_told_apart():
    random = np.random.default_rng(0)
    draws = random.normal(size=(400, 2, 3, 1)) + random.normal(size=(400, 2, 3, 40))
    alarms = [difference(*pair).verdict != "no measurable difference" for pair in draws]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("rises", "verdict"),
    [
        ([0.030, 0.031, 0.029], "higher"),
        ([-0.030, -0.031, -0.029], "lower"),
        ([0.001, 0.006, 0.002], "no measurable difference"),
        ([0.03], "undecided"),
    ],
)
def test_an_entropy_trend_must_stand_clear_of_the_seeds(rises, verdict):
    entropy = 0.9 + np.outer(rises, [0, 1 / 3, 2 / 3, 1])[..., None] + np.zeros(5)
    assert entropy_rise(entropy).verdict == verdict
    assert entropy_rise(entropy).mean == pytest.approx(np.mean(rises))
