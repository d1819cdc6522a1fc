"""From `MODULE:FACTORY` and a file of weights to a wrapped model."""

import ast
import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pcx.base.devices import resolve_device
from pcx.base.errors import PcxError, listing
from pcx.base.files import StrPath
from pcx.base.seeding import seeded
from pcx.models.checkpoint import read_checkpoint
from pcx.models.wrapping.feed import describe
from pcx.models.wrapping.model import Wrapped
from pcx.models.wrapping.options import PART, WrapOptions
from pcx.models.wrapping.wrap import unwrapped, wrap
from pcx.plugins.options import Settings, parse, reject_strays
from pcx.plugins.user_files import UserFile

_FORM = "MODULE:FACTORY, such as models.pointnet:PointNet or 'pointnet.py:PointNet(classes=40)'"


def load_wrapped(
    model: str | nn.Module,
    *,
    weights: StrPath | None = None,
    classes: int | Sequence[str] | None = None,
    options: Settings | None = None,
    device: str | torch.device = "cpu",
) -> Wrapped:
    """Build a network, or take an instance, load the weights into it, and wrap it."""
    reject_strays(options, [PART])
    chosen = (options or {}).get(PART, {})
    parse(WrapOptions, PART, chosen)  # before anything slow
    net = unwrapped(build(model).eval() if isinstance(model, str) else model)
    path = None if weights is None else Path(weights).expanduser()
    if path:
        net.load_state_dict(_fitted(read_checkpoint(path).tensors, net, path))
    wrapped = wrap(net.to(resolve_device(device)), classes=classes, **chosen)
    notes = wrapped.card.notes
    if isinstance(model, str) and not path:
        notes = ("No --weights were given: it is untrained, unless it loads its own.", *notes)
    wrapped.card = wrapped.card.replace(weights=path and str(path), notes=notes)
    return wrapped


def build(target: str) -> nn.Module:
    """Import MODULE, a dotted name or a .py file, and call FACTORY with its literal arguments."""
    head, bracket, tail = target.partition("(")
    source, _, name = head.strip().rpartition(":")
    args, kwargs = _arguments(bracket + tail or "()", target)
    if not (source and name.isidentifier()):
        raise PcxError(f"Write the model as {_FORM}, not {target!r}.")
    with _importable(Path.cwd()), seeded(0):
        with _blamed(f"Cannot import {head}", "Run pcx in its folder, or give its file's path."):
            if source.endswith(".py"):
                factory = UserFile.read(source, name).load()
            else:
                factory = getattr(importlib.import_module(source), name)
        with _blamed(f"{name} failed", f"Give any arguments in brackets: '{head}(40, k=20)'."):
            net = factory if isinstance(factory, nn.Module) else factory(*args, **kwargs)
    if not isinstance(net, nn.Module):
        raise PcxError(f"{target} gives {type(net).__name__}, not a torch.nn.Module.")
    return net


def _arguments(brackets: str, target: str) -> tuple[list[Any], dict[str, Any]]:
    try:
        call: Any = ast.parse(f"factory{brackets}", mode="eval").body
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return [ast.literal_eval(arg) for arg in call.args], named
    except (SyntaxError, ValueError, AttributeError) as error:
        raise PcxError(
            f"The arguments in {target!r} must be plain numbers, text, lists, True, False or None. "
            "For anything else, write a function that builds the model, and name that."
        ) from error


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """Let the folder's modules be imported, as `python -m` does."""
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.path.remove(str(folder))


@contextmanager
def _blamed(failure: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except PcxError:
        raise
    except (Exception, SystemExit) as error:  # A script may parse arguments, and exit, on import.
        raise PcxError(f"{failure}: {describe(error)}. {remedy}") from error


def _fitted(tensors: Mapping[str, Tensor], net: nn.Module, path: Path) -> dict[str, Tensor]:
    """The file's tensors under the network's names, whatever a trainer has put before them."""
    expected = net.state_dict()
    # Files from before torch 0.4.1 lack these counters, which only training reads.
    counters = {k: v for k, v in expected.items() if k.endswith("num_batches_tracked")}
    first = next(iter(expected), "")
    prefixes = [key.removesuffix(first) for key in tensors if key.endswith(f".{first}")]
    fits, misfits = {}, {}
    for prefix in ["", *prefixes]:
        own = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        misfits[prefix] = _misfits(own := counters | own, expected)
        if not misfits[prefix]:
            fits[prefix] = own
    if len(fits) > 1:
        raise PcxError(
            f"{path} holds several sets of weights for the model: {listing(fits)} Save the one "
            "that you mean with torch.save(model.state_dict(), path)."
        )
    if not fits:
        closest = min(misfits.values(), key=len)
        raise PcxError(
            f"{path} does not fit {type(net).__name__}: "
            f"{listing(closest, 3)}. Build the model as it was built for "
            "training; arguments go in brackets, as in 'MODULE:FACTORY(40, normals=False)'."
        )
    return fits.popitem()[1]


def _misfits(found: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> list[str]:
    return [
        *(
            f"{name} is shaped {tuple(found[name].shape)}, not {tuple(tensor.shape)}"
            for name, tensor in expected.items()
            if name in found and found[name].shape != tensor.shape
        ),
        *(f"{name} is missing" for name in expected if name not in found),
        *(f"{name} is not in the model" for name in found if name not in expected),
    ]
