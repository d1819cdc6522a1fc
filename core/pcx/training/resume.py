"""The file beside an unfinished checkpoint, from which training goes on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from pcx.base.errors import PcxError, listing
from pcx.contracts.card import ModelCard
from pcx.contracts.model import Trainable
from pcx.contracts.recipe import Recipe
from pcx.models.checkpoint import read_checkpoint, write_checkpoint
from pcx.nn.convolution.probe import same_signature


def resume_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.resume")


@contextmanager
def exclusively(out: Path, *, wait: bool = False) -> Iterator[None]:
    """Keep a second training from writing the same checkpoint. A killed one holds no lock.

    Args:
        out: The checkpoint's path.
        wait: Whether to wait for another training that holds it, in place of raising a `PcxError`.

    Returns:
        A context manager.

    Examples:
        >>> from pathlib import Path
        >>> with pcx.training.exclusively(out := Path("mine.safetensors")):
        ...     pcx.save_model(pcx.load_model(), out)
    """
    out.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path := out.with_name(f".{out.name}.lock"), timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except Timeout:
        raise PcxError(f"Another training is writing {out}. Choose another --out.") from None
    try:
        yield
    finally:
        if out.exists():  # From now on the checkpoint itself keeps others away.
            with suppress(OSError):
                path.unlink()
        lock.release()


def save_state(path: Path, model: Trainable, optimizer: torch.optim.Optimizer) -> None:
    """It is a checkpoint too, so `--weights` reads it."""
    moments = {
        f"{index}/{name}": tensor
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }
    training = model.card.training
    done, planned = len(training["history"]), training["recipe"]["epochs"]
    note = f"These weights are from an unfinished training: epoch {done} of {planned}."
    write_checkpoint(path, model.card.replace(notes=(note,)), model.state_dict(), moments)


def restore_state(
    path: Path, model: Trainable, optimizer: torch.optim.Optimizer, *, overwrite: bool
) -> None:
    """Load the weights, the optimiser's state and the history, if the same run left them."""
    if not path.exists():
        return
    try:
        saved = read_checkpoint(path)
    except PcxError as error:
        if overwrite:
            return
        raise PcxError(f"Cannot resume. {error} Or start anew with --overwrite.") from error
    card = saved.card or ModelCard(model="unknown")
    before, now = _identity(card), _identity(model.card)
    changed = [key for key in now if before.get(key) != now[key]]
    if not (changed or same_signature(card.kernel_signature, model.card.kernel_signature)):
        changed = ["the kernel's code"]
    if changed and overwrite:
        return
    if changed:
        raise PcxError(
            f"{path} is from an unfinished run that differs in: {listing(changed)}. Repeat that "
            "command to finish it, choose another --out, or start anew with --overwrite."
        )
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in saved.optimizer.items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    model.load_state_dict(saved.tensors)
    model.card = model.card.replace(
        training=model.card.training | {"history": card.training["history"]}
    )


def _identity(card: ModelCard) -> dict[str, Any]:
    """All that decides the weights. The data counts by its hash, wherever it lies now."""
    fields = card.model_dump(mode="json", exclude={"weights", "notes", "kernel_signature"})
    training = fields.pop("training")
    fields |= {key: training.get(key) for key in ("seed", "train_sha256", "targets_sha256")}
    return fields | dict(Recipe(**training.get("recipe", {})))
