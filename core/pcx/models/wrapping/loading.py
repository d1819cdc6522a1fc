"""From `MODULE:FACTORY` and a file of weights to a wrapped model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from pcx.base.devices import resolve_device
from pcx.base.errors import PcxError, listing
from pcx.base.files import StrPath
from pcx.contracts.model import Model
from pcx.models.checkpoint import checked_finite, read_checkpoint, weights_digest
from pcx.models.state_dicts import several_entries
from pcx.models.wrapping.building import build
from pcx.models.wrapping.options import PART, WrapOptions
from pcx.models.wrapping.wrap import unwrapped, wrap
from pcx.plugins.options import Settings, parse, reject_strays


def load_wrapped(
    model: str | nn.Module,
    *,
    weights: StrPath | None = None,
    classes: int | Sequence[str] | None = None,
    options: Settings | None = None,
    device: str | torch.device = "cpu",
) -> Model:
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


def _fitted(tensors: Mapping[str, Tensor], net: nn.Module, path: Path) -> dict[str, Tensor]:
    """The file's tensors under the network's names, whatever a trainer has put before them."""
    expected = net.state_dict()
    # Files from before torch 0.4.1 lack these counters, which only training reads.
    counters = {k: v for k, v in expected.items() if k.endswith("num_batches_tracked")}
    first = next(iter(expected), "")
    prefixes = [key.removesuffix(first) for key in tensors if key.endswith(f".{first}")]
    fits: dict[str, dict[str, Tensor]] = {}
    misfits, children = {}, {name.partition(".")[0] for name in expected}
    for prefix in ["", *prefixes]:
        own = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        # A single number beside the weights is a metric, and a longer prefix is another entry.
        own = {
            name: tensor
            for name, tensor in own.items()
            if name.partition(".")[0] in children
            or not (
                tensor.numel() == 1 or (prefix + name).startswith(tuple({*prefixes} - {prefix}))
            )
        }
        misfits[prefix] = _misfits(own := counters | own, expected)
        is_repeat = any(weights_digest(own) == weights_digest(other) for other in fits.values())
        if not (misfits[prefix] or is_repeat):
            fits[prefix] = own
    if len(fits) > 1:
        raise several_entries(path, [prefix.removesuffix(".") or "." for prefix in fits])
    if not fits:
        closest = min(misfits.values(), key=len)
        raise PcxError(
            f"{path} does not fit {type(net).__name__}: "
            f"{listing(closest, 3)}. Build the model as it was built for "
            "training; arguments go in brackets, as in 'MODULE:FACTORY(40, normals=False)'."
        )
    return checked_finite(fits.popitem()[1], path)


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
