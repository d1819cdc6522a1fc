"""The checkpoint file: safetensors, whose header has a format version, a hash and the card."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import safetensors.torch
import torch
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.base.files import write_atomically
from pcx.contracts.card import ModelCard, card_from_format_1
from pcx.models.state_dicts import read_tensors, split_entry, under_entry

FORMAT = 2
_SMALLEST_JUDGED = 1 << 14
_OPTIMIZER = "optimizer/"


@dataclass(frozen=True)
class Checkpoint:
    tensors: Mapping[str, Tensor]
    card: ModelCard | None = None
    """None if other software wrote the file."""
    optimizer: Mapping[str, Tensor] = field(default_factory=dict)
    """The optimiser's state, in the file of an unfinished training."""


def write_checkpoint(
    path: Path,
    card: ModelCard,
    tensors: Mapping[str, Tensor],
    optimizer: Mapping[str, Tensor] | None = None,
) -> None:
    tensors = {**tensors, **{_OPTIMIZER + key: value for key, value in (optimizer or {}).items()}}
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    stored = card.model_dump(mode="json", exclude={"weights"})
    header = {"format": FORMAT, "card": stored, "sha256": _content_digest(stored, plain)}
    write_atomically(path, safetensors.torch.save(plain, {"pcx": json.dumps(header)}))


def read_checkpoint(location: Path) -> Checkpoint:
    """Read a pcx checkpoint, or any file of weights. Nothing in the file is ever run.

    `FILE:ENTRY` picks one of several sets of weights in another program's file.
    """
    path, entry = split_entry(location)
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        checkpoint = _read_safetensors(path) if is_safetensors else Checkpoint(read_tensors(path))
    except OSError as error:
        raise PcxError(f"Cannot read the weights {path}: {error.strerror}.") from error
    if checkpoint.card is None:
        return Checkpoint(under_entry(checkpoint.tensors, entry, path))
    checked_finite(checkpoint.tensors, path)
    return checkpoint


def checked_finite(tensors: Mapping[str, Tensor], path: Path) -> dict[str, Tensor]:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise PcxError(f"{path} has NaN or infinite values in {name}. Train it again.")
    return dict(tensors)


def _read_safetensors(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            # Copies, since Windows cannot replace a file that is still mapped.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            header = (file.metadata() or {}).get("pcx")
        content = json.loads(header or "{}")
        if "sha256" not in content and _ends_in_zeros(path):
            raise ValueError("its last third is all zeros")
        if header is None:
            return Checkpoint(tensors)
        if content["format"] not in (1, FORMAT):
            raise PcxError(
                f"{path} has checkpoint format {content['format']}, and this pcx reads up to "
                f"{FORMAT}. Upgrade pcx-interpret."
            )
        if content["format"] == 1:
            content["card"] = card_from_format_1(content["card"])
        elif content["sha256"] != _content_digest(content["card"], tensors):
            raise ValueError("its content does not match the hash that was stored with it")
        keys = [key for key in tensors if key.startswith(_OPTIMIZER)]
        optimizer = {key.removeprefix(_OPTIMIZER): tensors.pop(key) for key in keys}
        return Checkpoint(tensors, ModelCard(**content["card"], weights=str(path)), optimizer)
    except (
        safetensors.SafetensorError,
        pydantic.ValidationError,
        ValueError,
        KeyError,
        TypeError,
    ) as error:
        raise PcxError(f"{path} is cut short or damaged ({error}). Get a whole copy.") from error


def _content_digest(card: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    text = json.dumps(card, sort_keys=True) + weights_digest(tensors)
    return hashlib.sha256(text.encode()).hexdigest()


def _ends_in_zeros(path: Path) -> bool:
    """What an interrupted download leaves, for a file that has no hash to show it."""
    content = np.memmap(path, mode="r")
    return len(content) > _SMALLEST_JUDGED and not content[-len(content) // 3 :].any()


def weights_digest(tensors: Mapping[str, Tensor]) -> str:
    """The SHA-256 of names and values, whatever file they came from."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].detach().cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
