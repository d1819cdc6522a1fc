"""`pcx.train`: from data and a preset to a checkpoint."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from pcx.card import Up
from pcx.checkpoint import write_checkpoint
from pcx.data.preparation import prepare
from pcx.devices import resolve_device
from pcx.errors import PcxError
from pcx.files import StrPath, check_writable
from pcx.model import Trainable
from pcx.model_loading import DEFAULT_PRESET
from pcx.options import Settings
from pcx.progress import Progress, silent
from pcx.registry import Registry
from pcx.team import Team
from pcx.training.dead_filters import dead_layer_notes, dead_layers
from pcx.training.loop import Learner, score
from pcx.training.plan import Plan, make_plan
from pcx.training.resume import restore_state, resume_path, save_state


def train(
    model: Any,
    data: Any,
    out: StrPath | None = None,
    *,
    kernel: Any = None,
    preset: str = DEFAULT_PRESET,
    epochs: int | None = None,
    limit: int | None = None,
    points: int | None = None,
    up: Up | None = None,
    seed: int = 0,
    options: Settings | None = None,
    overwrite: bool = False,
    device: str | torch.device = "cpu",
    distributed: bool = False,
    registry: Registry | None = None,
    progress: Progress = silent,
    on_epoch: Callable[[Mapping[str, float]], None] | None = None,
) -> Trainable:
    """Train a model on the train split of `data`, score it once on the test split, and return it.

    With `out` it writes a checkpoint there, and an interrupted call resumes when it is repeated.
    The history and the scores are in `model.card.training`. With `distributed`, all processes of
    torch's default group make this call, and rank 0 scores and writes.
    """
    registry, target = registry or Registry(), resolve_device(device)
    path = None if out is None else _claim(Path(out).expanduser(), overwrite)
    if kernel is not None:
        registry.find("kernel", kernel).load()  # A typo should not wait for the data.
    plan = make_plan(
        model,
        data,
        preset=preset,
        epochs=epochs,
        limit=limit,
        points=points,
        up=up,
        seed=seed,
        options=options,
        registry=registry,
        progress=progress,
    )
    network = plan.build(kernel, seed).to(target)
    team = Team.of(distributed)
    fit(network, plan, seed, path, team, overwrite=overwrite, progress=progress, on_epoch=on_epoch)
    if plan.test and team.leads:
        _record(network, test=score(network, prepare(plan.test, plan.card, seed=seed), progress))
    if path and team.leads:
        finish(network, path)
    return network


def fit(
    network: Trainable,
    plan: Plan,
    seed: int,
    path: Path | None,
    team: Team,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    on_epoch: Callable[[Mapping[str, float]], None] | None = None,
) -> None:
    """Run the epochs that remain, saving the state beside `path` after each."""
    _record(network, seed=seed, history=[])
    recipe, learner = plan.recipe, Learner(network, plan.recipe, team)
    if path:
        restore_state(resume_path(path), network, learner.optimizer, overwrite=overwrite)
    history = network.card.training["history"]
    while not recipe.is_finished([entry["loss"] for entry in history]):
        epoch, started = len(history), time.perf_counter()
        with plan.model.guard():
            loss = learner.epoch(plan.train, epoch, seed, progress)
        if not math.isfinite(loss):
            kept = f" Epoch {epoch} is kept in {resume_path(path)}." if path and epoch else ""
            raise PcxError(
                f"Training diverged in epoch {epoch + 1}: the loss or the weights are no longer "
                f"finite.{kept} Try a lower --set train.learning_rate than {recipe.learning_rate}."
            )
        held_out = score(network, plan.validation, progress) if plan.validation else {}
        entry = {"epoch": epoch + 1, "loss": loss, "seconds": time.perf_counter() - started}
        entry |= {f"validation_{name}": value for name, value in held_out.items()}
        dead = dead_layers(network, plan.train)
        entry |= {f"dead_share_of_{layer}": share for layer, share in dead.items()}
        _record(network, history=(history := [*history, entry]))
        if path and team.leads:
            save_state(resume_path(path), network, learner.optimizer)
        if on_epoch and team.leads:
            on_epoch(entry)
    with plan.model.guard():
        learner.settle_norms(plan.train, seed)
    notes = dead_layer_notes(dead_layers(network, plan.train))
    network.card = network.card.replace(notes=(*network.card.notes, *notes))
    network.zero_grad()
    network.eval()


def finish(network: Trainable, path: Path) -> None:
    """Write the checkpoint, and only then drop the state that it was resumable from."""
    write_checkpoint(path, network.card, network.state_dict())
    resume_path(path).unlink(missing_ok=True)
    network.card = network.card.replace(weights=str(path))


def _claim(path: Path, overwrite: bool) -> Path:
    if path.is_dir():
        raise PcxError(f"{path} is a folder. Give --out a file name, such as model.safetensors.")
    if path.exists() and not overwrite:
        raise PcxError(f"{path} exists. Choose another --out, or replace it with --overwrite.")
    check_writable(path.parent)
    return path


def _record(network: Trainable, **facts: Any) -> None:
    network.card = network.card.replace(training=network.card.training | facts)
