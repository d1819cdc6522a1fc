"""`pcx.train`: from data and a preset to a checkpoint."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from pcx.base.devices import resolve_device
from pcx.base.errors import PcxError
from pcx.base.files import StrPath, check_writable
from pcx.base.precision import plain_float32
from pcx.base.progress import Progress, silent
from pcx.contracts.card import Task, Up
from pcx.contracts.model import Trainable
from pcx.data.feeding import fed_to
from pcx.models.checkpoint import write_checkpoint
from pcx.models.loading import DEFAULT_PRESET
from pcx.plugins.options import Settings
from pcx.plugins.registry import Registry
from pcx.run.processes import ProcessGroup
from pcx.training.dead_filters import dead_layer_notes, dead_layers
from pcx.training.loop import Learner, score
from pcx.training.plan import Plan, make_plan
from pcx.training.resume import exclusively, restore_state, resume_path, save_state


@plain_float32()
def train(
    model: Any,
    data: Any,
    out: StrPath | None = None,
    *,
    task: Task | None = None,
    kernel: Any = None,
    preset: str = DEFAULT_PRESET,
    epochs: int | None = None,
    inputs: Sequence[str] = (),
    targets: Any = None,
    label_field: str | None = None,
    label_map: Any = None,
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

    The history and the scores are in `model.card.training`.

    Args:
        model: A model plugin's name or class.
        data: Anything that `load_data` takes. Without a test split, its `val` split is scored;
            without any splits, a tenth is held out.
        out: A checkpoint to write. An interrupted call then resumes when it is repeated.
        task: `segmentation` or `regression`, in place of the model's usual one.
        kernel: A name, `FILE.py:NAME`, a function or a class.
        preset: The network's size and recipe.
        epochs: In place of the preset's.
        inputs: The fields that the network takes, such as `["xyz", "color", "normal"]`.
        targets: The numbers to predict, as for `load_data`. Objects without any are left out.
        label_field: The field that holds each point's label, as for `load_data`.
        label_map: The class for each of the points' labels, as for `load_data`.
        limit: Use a seeded sample of this many objects of each split.
        points: In place of the preset's point count.
        up: The data's vertical axis, if it does not say.
        seed: For the starting weights, the order of the objects and their augmentation.
        options: Those of the model, of the data-set plugin and of `train`, the recipe.
        overwrite: Replace a checkpoint or an unfinished training at `out`.
        device: Where it trains. `auto` prefers CUDA.
        distributed: All processes of torch's default group make this call. Rank 0 writes.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.
        on_epoch: Called with each epoch's figures.

    Returns:
        The trained model, in evaluation mode.

    Examples:
        >>> model = pcx.train("dgcnn", "shapes", preset="tiny", epochs=1, limit=20, points=64)
        >>> len(model.card.training["history"])
        1
    """
    registry, target = registry or Registry(), resolve_device(device)
    path, group = None if out is None else Path(out).expanduser(), ProcessGroup.of(distributed)
    kernels = [] if kernel is None else [registry.find("kernel", kernel)]
    for part in kernels:
        part.load()  # A typo should not wait for the data.
    if path:
        _check_free(path, overwrite)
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
        task=task,
        inputs=inputs,
        targets=targets,
        label_field=label_field,
        label_map=label_map,
        kernels=kernels,
    )
    network = plan.build(kernel, seed).to(target)
    with exclusively(path) if path and group.leads else nullcontext():
        if path and group.leads:  # Another training may have ended while the data was read.
            _check_free(path, overwrite)
        fit(
            network,
            plan,
            seed,
            path,
            group,
            overwrite=overwrite,
            progress=progress,
            on_epoch=on_epoch,
        )
        if plan.test and group.leads:
            test = fed_to(plan.card, plan.test, seed=seed, allow_unusual=True).prepared
            _record(network, test=score(network, test, progress))
        if path and group.leads:
            finish(network, path)
    return network


@plain_float32()
def fit(
    network: Trainable,
    plan: Plan,
    seed: int,
    path: Path | None,
    group: ProcessGroup,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    on_epoch: Callable[[Mapping[str, float]], None] | None = None,
) -> None:
    """Run the epochs that remain, and leave the network in evaluation mode.

    Args:
        network: From the plan's `build`.
        plan: The recipe and the data.
        seed: For the order of the objects and their augmentation.
        path: Where the checkpoint will go. The state is saved beside it after each epoch, and
            resumed from there. With None nothing is saved.
        group: The processes that share each batch.
        overwrite: Whether to start anew if that state is from another training.
        progress: Called with a task's name, the amount done and the total.
        on_epoch: Called with each epoch's figures.

    Examples:
        >>> plan = pcx.training.make_plan("dgcnn", "shapes", epochs=1, limit=20, points=64)
        >>> pcx.training.fit(network := plan.build(None, 0), plan, 0, None, pcx.ProcessGroup())
        >>> len(network.card.training["history"])
        1
    """
    _record(network, seed=seed, history=[])
    recipe, learner = plan.recipe, Learner(network, plan.recipe, group)
    if path:
        restore_state(resume_path(path), network, learner.optimizer, overwrite=overwrite)
    history = network.card.training["history"]
    while not recipe.is_finished([entry["loss"] for entry in history]):
        epoch, started = len(history), time.perf_counter()
        with plan.model.guard():
            loss = learner.epoch(plan.train, epoch, seed, progress)
        if not math.isfinite(loss):
            kept = f" Epoch {epoch} is kept in {resume_path(path)}." if path and epoch else ""
            check = " If none helps, run `pcx check` on the kernel." if network.card.kernel else ""
            raise PcxError(
                f"Training diverged in epoch {epoch + 1}: the loss or the weights are no longer "
                f"finite.{kept} Try a lower --set train.learning_rate than {recipe.learning_rate}."
                f"{check}"
            )
        held_out = score(network, plan.validation, progress) if plan.validation else {}
        entry = {"epoch": epoch + 1, "loss": loss, "seconds": time.perf_counter() - started}
        entry |= {f"validation_{name}": value for name, value in held_out.items()}
        dead = dead_layers(network, plan.train)
        entry |= {f"dead_share_of_{layer}": share for layer, share in dead.items()}
        _record(network, history=(history := [*history, entry]))
        if path and group.leads:
            save_state(resume_path(path), network, learner.optimizer)
        if on_epoch and group.leads:
            on_epoch(entry)
    with plan.model.guard():
        learner.settle_norms(plan.train, seed)
    notes = dead_layer_notes(dead_layers(network, plan.train))
    network.card = network.card.replace(notes=(*network.card.notes, *notes))
    network.zero_grad()
    network.eval()


def finish(network: Trainable, path: Path) -> None:
    """Write the checkpoint, and only then drop the state that it was resumable from.

    Args:
        network: The trained network.
        path: The path that `fit` was given.

    Examples:
        >>> from pathlib import Path
        >>> pcx.training.finish(pcx.load_model(), Path("mine.safetensors"))
    """
    write_checkpoint(path, network.card, network.state_dict())
    resume_path(path).unlink(missing_ok=True)
    network.card = network.card.replace(weights=str(path))


def _check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise PcxError(f"{path} is a folder. Give --out a file name, such as model.safetensors.")
    if path.exists() and not overwrite:
        raise PcxError(f"{path} exists. Choose another --out, or replace it with --overwrite.")
    check_writable(path.parent)


def _record(network: Trainable, **facts: Any) -> None:
    network.card = network.card.replace(training=network.card.training | facts)
