"""Weights that other programs saved, wherever they lie in the file. Nothing in it is run."""

import argparse
import pickle
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcx.base.errors import PcxError, listing, unknown

_TOP = "."
"""The name of the entry that lies directly in the file."""
_MOST_LEVELS = 8
_OF_OPTIMIZER = "param_groups"
"""The key that marks an optimiser's state."""
_SAVE_THEM = "Save the model with torch.save(model.state_dict(), path)."

# Training scripts often save numpy scores and their arguments beside the weights.
_SCALAR, _ARRAY = np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]
_PLAIN_VALUES: list[Any] = [
    argparse.Namespace,
    *(_SCALAR, (_SCALAR, "numpy.core.multiarray.scalar")),
    *(_ARRAY, (_ARRAY, "numpy.core.multiarray._reconstruct")),
    np.ndarray,
    np.dtype,
    *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"),
]


class _Inert:
    """Stands in for any other class or function that a file names, such as a config's."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def split_entry(location: Path) -> tuple[Path, str | None]:
    """`FILE:ENTRY` as its two parts."""
    name, colon, entry = location.name.rpartition(":")
    is_split = colon and name and not location.exists()
    return (location.with_name(name), entry) if is_split else (location, None)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """All of them, with the keys of the dicts around each before its own name."""
    try:
        with torch.serialization.safe_globals(_PLAIN_VALUES):
            named = []
            with suppress(ValueError):  # It cannot list them in files of before torch 1.6.
                named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([*_PLAIN_VALUES, *((_Inert, own) for own in named)]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise _not_plain(path) from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise PcxError(f"{path} is cut short or is no checkpoint. Get a whole copy.") from error
    if not (tensors := dict(_flattened(content, "", _MOST_LEVELS))):
        raise _not_plain(path) if named else PcxError(f"{path} holds no weights. {_SAVE_THEM}")
    return tensors


def _not_plain(path: Path) -> PcxError:
    return PcxError(
        f"{path} is not a file of plain weights, and pcx never unpickles code. {_SAVE_THEM}"
    )


def _flattened(content: Any, prefix: str, levels: int) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield from [(prefix.removesuffix("."), content)] * bool(prefix)
    elif levels and isinstance(content, list | tuple):
        yield from _flattened(dict(enumerate(content)), prefix, levels)
    elif levels and isinstance(content, Mapping) and _OF_OPTIMIZER not in content:
        for key, value in content.items():
            yield from _flattened(value, f"{prefix}{key}.", levels - 1)


def under_entry(tensors: Mapping[str, Tensor], entry: str | None, path: Path) -> dict[str, Tensor]:
    """Without the "module." that `DataParallel` puts before every key."""
    known = dict(entries(tensors))
    if entry is not None and entry not in known:
        raise unknown(f"entry of {path.name} named", entry, known)
    if entry == _TOP:  # Not those that have the same names behind a prefix.
        copies = {key for key in tensors if key.partition(".")[2] in tensors}
        known[_TOP] = {key: own for key, own in tensors.items() if key not in copies}
    chosen = known[entry or _TOP]
    is_parallel = all(key.startswith("module.") for key in chosen)
    return {key.removeprefix("module." * is_parallel): own for key, own in chosen.items()}


def entries(tensors: Mapping[str, Tensor]) -> Iterator[tuple[str, dict[str, Tensor]]]:
    """The tensors under each prefix of their names that could be a whole network's."""
    yield _TOP, dict(tensors)
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        words = key.split(".")
        for length in range(1, min(len(words) - 1, _MOST_LEVELS)):
            groups.setdefault(".".join(words[:length]), {})[".".join(words[length:])] = tensor
    yield from groups.items()


def several_entries(path: Path, names: list[str]) -> PcxError:
    return PcxError(
        f"{path} holds several sets of weights for the model: {listing(names)}. Name one after a "
        f"colon, as in --weights '{path}:{names[0]}'."
    )
