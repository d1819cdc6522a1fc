import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pcx
from pcx.data.preparation import prepare
from pcx.training.augmentation import augmented
from pcx.training.loop import epoch_objects
from pcx.training.optimizers import Muon
from pcx_plugins.models.dgcnn.network import Dgcnn

SMALL = {"preset": "tiny", "limit": 33, "points": 64, "epochs": 3}


def interrupt_after(last):
    def on_epoch(entry):
        if entry["epoch"] == last:
            raise KeyboardInterrupt

    return on_epoch


def test_it_learns_and_records_how():
    state = torch.get_rng_state()
    pcx.train("dgcnn", "shapes", "m", kernel="full", preset="tiny", limit=400, points=128, epochs=8)
    assert torch.equal(torch.get_rng_state(), state)
    model = pcx.load_model(weights="m")
    card = model.card
    assert (card.kernel, card.points, card.up) == ("full", 128, "y")
    assert (card.normalization.kind, card.class_names[0]) == ("unit_sphere", "airplane")
    accuracy = pcx.interpret(model, "shapes", "accuracy")["accuracy"].metrics["accuracy"]
    assert accuracy == pytest.approx(card.training["test"]["accuracy"])
    assert accuracy > 0.8


@pytest.mark.parametrize("optimizer", pcx.Recipe.model_fields["optimizer"].annotation.__args__)
def test_an_interrupted_run_resumes_to_the_same_weights(optimizer):
    arguments = SMALL | {"options": {"train": {"optimizer": optimizer}}}
    whole = pcx.train("dgcnn", "shapes", **arguments)
    with pytest.raises(KeyboardInterrupt):
        pcx.train("dgcnn", "shapes", "m", **arguments, on_epoch=interrupt_after(2))
    assert not Path("m").exists()
    epochs = []
    resumed = pcx.train("dgcnn", "shapes", "m", **arguments, on_epoch=epochs.append)
    assert [entry["epoch"] for entry in epochs] == [3]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert [path.name for path in Path().glob("m*")] == ["m"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of mapped files")
def test_a_resumed_run_keeps_no_file_mapped():
    """Windows would refuse to replace it after the next epoch."""
    with pytest.raises(KeyboardInterrupt):
        pcx.train("dgcnn", "shapes", "m", **SMALL, on_epoch=interrupt_after(1))
    mapped = []

    def look(_):
        mapped.append(str(Path.cwd()) in Path("/proc/self/maps").read_text())

    pcx.train("dgcnn", "shapes", "m", **SMALL, on_epoch=look)
    assert mapped == [False, False]


def test_another_run_does_not_resume_or_destroy_it():
    with pytest.raises(KeyboardInterrupt):
        pcx.train("dgcnn", "shapes", "m", **SMALL, on_epoch=interrupt_after(1))
    with pytest.raises(pcx.PcxError, match="differs in: kernel"):
        pcx.train("dgcnn", "shapes", "m", kernel="center", **SMALL)
    assert (
        pcx.train("dgcnn", "shapes", "m", kernel="center", overwrite=True, **SMALL).card.kernel
        == "center"
    )


@pytest.mark.usefixtures("command_wording")
def test_a_finished_checkpoint_is_kept():
    Path("m").write_text("precious")
    with pytest.raises(pcx.PcxError, match="--overwrite"):
        pcx.train("dgcnn", "shapes", "m", **SMALL)
    assert Path("m").read_text() == "precious"


def test_the_test_split_decides_nothing():
    weights = [
        pcx.train("dgcnn", "shapes", **SMALL, options={"shapes": {"test": size}}).state_dict()
        for size in (1, 3)
    ]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_diverging_loss_stops():
    options = {"train": {"optimizer": "sgd", "learning_rate": 1e30}}
    with pytest.raises(pcx.PcxError, match="learning_rate"):
        pcx.train("dgcnn", "shapes", "m", **SMALL, options=options)
    assert not Path("m").exists()


def test_divergence_keeps_the_last_good_epoch():
    class Unstable(Dgcnn):
        def loss(self, points, labels):
            return super().loss(points, labels) / (len(self.card.training["history"]) < 2)

    with pytest.raises(pcx.PcxError, match=r"epoch 3.*Epoch 2 is kept in m\.resume"):
        pcx.train(Unstable, "shapes", "m", **SMALL)
    assert "epoch 2 of 3" in pcx.load_model(Unstable, weights="m.resume").card.notes[0]


def test_a_killed_command_resumes_to_the_same_weights(cli):
    line = "train --preset tiny --limit 60 --points 64 --epochs 25 --overwrite --out"
    Path("killed").write_text("an older checkpoint")
    command = [sys.executable, "-m", "pcx", *line.split(), "killed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(message for message in process.stderr if message.startswith("epoch 2,"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert Path("killed").read_text() == "an older checkpoint"
    assert "epoch 1," not in cli(line, "killed").stderr
    cli(line, "whole")
    weights = (pcx.load_model(weights=name).state_dict() for name in ("killed", "whole"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_it_stops_at_the_target_loss():
    model = pcx.train("dgcnn", "shapes", **SMALL, options={"train": {"target_loss": 100}})
    assert len(model.card.training["history"]) == 1


def test_a_classifier_needs_labels():
    with pytest.raises(pcx.PcxError, match="labelled data"):
        pcx.train("dgcnn", torch.randn(10, 30, 3))


def test_schedules():
    recipe = pcx.Recipe(
        epochs=6, learning_rate=1, final_learning_rate=0.2, warmup=0.2, point_shares=(0.25, 0.5, 1)
    )
    rates = [recipe.learning_rate_at(done) for done in (0, 0.2, 0.6, 1)]
    assert rates == pytest.approx([0.04, 1, 0.6, 0.2])
    shares = [recipe.point_share_at(step / 6) for step in range(1, 7)]
    assert shares == [0.25, 0.25, 0.5, 0.5, 1, 1]


@pytest.mark.parametrize(("balance", "due"), [(0, [90, 10]), (0.5, [75, 25]), (1, [50, 50])])
def test_classes_are_drawn_by_their_size(balance, due):
    labels = np.repeat([0, 1], [90, 10])
    data = pcx.load_data(torch.randn(100, 20, 3), labels=labels)
    times = np.stack([epoch_objects(data, balance).bincount(minlength=100) for _ in range(200)])
    expected = np.divide(due, [90, 10])[labels]
    assert (abs(times - expected) < 1).all()
    np.testing.assert_allclose(times.mean(0), expected, atol=0.15)


def test_muon_steps_as_torchs_muon_and_adamw_do():
    ours = [torch.randn(shape).requires_grad_() for shape in ((48, 16), (20, 64), (3, 32), (8,))]
    start, theirs = ([w.detach().clone().requires_grad_() for w in ours] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = [
        Muon(ours, **settings),
        torch.optim.Muon(theirs[:2], adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[2:], **settings),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for one, other, before in zip(ours, theirs, start, strict=True):
        assert (one - other).norm() < 0.02 * (other - before).norm()  # torch's is in bfloat16.


def test_the_norms_are_those_of_whole_clouds_after_thinned_training():
    options = {"train": {"point_shares": 0.25, "scale": 1, "shift": 0, "batch_size": 20}}
    options["dgcnn"] = {"input_transform": False}  # Its norms see only 20 values.
    data = pcx.load_data("shapes", "train", limit=20, points=256)
    model = pcx.train("dgcnn", data, preset="tiny", epochs=1, options=options)
    points, pooled = prepare(data, model.card).batch(range(20)).points, []
    with torch.no_grad():
        for training in (False, True):
            pooled.append(model.train(training).signals(points, {"latent"})["latent"])
    torch.testing.assert_close(*pooled, rtol=0, atol=0.1)


@pytest.mark.parametrize(("up", "axis"), [("y", 1), ("z", 2)])
def test_turns_keep_heights_and_distances_and_cover_the_circle(up, axis):
    points = torch.eye(3).expand(200, -1, -1)
    points = torch.cat([points, -points], dim=1)
    turned = augmented(points, pcx.Recipe(turn=180), pcx.ModelCard(model="any", up=up))
    torch.testing.assert_close(turned[..., axis], points[..., axis])
    torch.testing.assert_close(torch.cdist(turned, turned), torch.cdist(points, points))
    assert torch.linalg.det(turned[:, :3]).min() > 0.99
    assert turned[:, 0].mean(0).abs().max() < 0.2


@pytest.mark.usefixtures("command_wording")
def test_turns_need_an_up_axis():
    data = pcx.load_data(torch.randn(10, 30, 3), labels=[0, 1] * 5)
    with pytest.raises(pcx.PcxError, match="--up y or --up z"):
        pcx.train("dgcnn", data, preset="paper")


def test_a_layer_that_died_is_reported():
    class Dying(pcx.Registry().find("model", "dgcnn").load()):
        def initialize(self, data):
            self.conv4.norm.bias.data[:48] = -100

    model = pcx.train(Dying, "shapes", preset="tiny", epochs=1, limit=20, points=64)
    (note,) = model.card.notes
    assert "conv4 died in training: 75%" in note
    assert model.card.training["history"][0]["dead_share_of_conv4"] == 0.75
