"""How to hand points to a network, found by trying."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, get_args

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcx.base.devices import device_of
from pcx.base.errors import PcxError
from pcx.base.precision import default_dtype
from pcx.base.seeding import seeded_everywhere
from pcx.contracts.fields import XYZ, Field, columns_of, parse_inputs
from pcx.models.wrapping.options import Layout, WrapOptions, ask
from pcx.models.wrapping.tensors import tensors_in

Call = Callable[[nn.Module, Tensor], Any]

PROBE_CLOUDS = 2
_USUAL_COUNTS = (1024, 2048, 512, 2500, 4096, 256, 128, 64)
_USUAL_CHANNELS = (3, 6, 4, 5, 7, 9)


@dataclass(frozen=True)
class Feed:
    net: nn.Module
    layout: Layout
    channels: int
    points: int
    """A count that the network takes."""
    fields: tuple[Field, ...] = ()
    """Those that the user has named."""
    order: tuple[int, ...] | None = None
    """The columns of pcx's input that the network takes, unless that is all of them in order."""
    call: Call | None = None

    def __call__(self, inputs: Tensor, seed: int = 0) -> Any:
        """The network's output for (B, N, C) inputs. It gets a copy, which it may overwrite."""
        inputs = inputs if self.order is None else inputs[..., list(self.order)]
        weights = (weight for weight in self.net.parameters() if weight.is_floating_point())
        laid_out = inputs.mT if self.layout == "channels_first" else inputs
        dtype = next(weights, inputs).dtype
        own = laid_out.to(dtype, copy=True, memory_format=torch.contiguous_format)
        with seeded_everywhere(seed, own.device), default_dtype(_usual(dtype)):
            return self.call(self.net, own) if self.call else self.net(own)

    def probe(self, clouds: int = PROBE_CLOUDS) -> Tensor:
        """Inputs in general position, inside the unit ball."""
        generator = torch.Generator().manual_seed(0)
        inputs = torch.randn(clouds, self.points, self.channels, generator=generator)
        inputs[..., :3] = F.normalize(inputs[..., :3], dim=2) * torch.tensor([0.9, 0.7, 0.5])
        for field, columns in columns_of(self.fields):
            low, high = field.range or (0, 0)
            if field.kind == "label" or field.range:
                inputs[..., columns] = low + (high - low) * inputs[..., columns].sigmoid()
        return inputs.to(device_of(self.net))

    def shuffle(self) -> Tensor:
        """Another order of the probe's points."""
        return torch.randperm(self.points, generator=torch.Generator().manual_seed(0))

    def failure(self, clouds: int = PROBE_CLOUDS) -> str | None:
        """Why the network cannot be fed like this, if it cannot."""
        try:
            shape = _main_output(self(self.probe(clouds))).shape
        except Exception as error:
            return describe(error)
        if shape[:1] != (clouds,):
            return f"its output for {clouds} clouds is shaped {tuple(shape)}"
        return None

    def __str__(self) -> str:
        width = len(self.order) if self.order else self.channels
        return f"(B, {width}, N)" if self.layout == "channels_first" else f"(B, N, {width})"


def _usual(dtype: torch.dtype) -> torch.dtype:
    """The default type under which a network with such weights makes its own constants."""
    return dtype if dtype == torch.float64 else torch.float32


def describe(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}"


def find_feed(net: nn.Module, options: WrapOptions, call: Call | None) -> Feed:
    layout = options.layout or ("channels_last" if call else None)
    layouts, fields = [layout] if layout else get_args(Layout), parse_inputs(options.inputs)
    counts = [options.points] if options.points else _USUAL_COUNTS
    widths = [options.channels] if options.channels else _USUAL_CHANNELS
    if options.inputs:
        widths = [3 + sum(field.channels for field in fields)]
    order = _order(options.inputs, fields)
    failures: dict[Feed, str | None] = {}
    for count, channels in product(counts, widths):
        feeds = [Feed(net, layout, channels, count, fields, order, call) for layout in layouts]
        failures |= {feed: feed.failure() for feed in feeds}
        if working := [feed for feed in feeds if failures[feed] is None]:
            return working[0] if len(working) == 1 else _tell_apart(working)
    firsts = list(failures.items())[: len(layouts)]
    reasons = " ".join(f"On {feed} with N = {feed.points}: {why}." for feed, why in firsts)
    raise PcxError(
        f"{type(net).__name__} ran on no input that pcx tried. {reasons} If it takes an unusual "
        f"number of points or channels, give it as {ask('points', 'N')} or wrap.channels. If it "
        "takes more than one tensor, give a function `call(net, x)` that calls it (wrap.call)."
    )


def _order(inputs: tuple[str, ...], fields: tuple[Field, ...]) -> tuple[int, ...] | None:
    if not inputs or inputs[0] == XYZ:
        return None
    spans = (columns for _, columns in columns_of(fields))
    slices = [slice(0, 3) if name == XYZ else next(spans) for name in inputs]
    return tuple(column for own in slices for column in range(own.start, own.stop))


def is_random(feed: Feed) -> bool:
    """Whether its outputs depend on the seed, as with dropout left on or a random sample."""
    pairs = zip(*(tensors_in(feed(feed.probe(), seed)).values() for seed in range(2)), strict=False)
    return not all(_alike(*pair) for pair in pairs if pair[0].isfinite().all())


def fewest_points(feed: Feed) -> int:
    """Halves the cloud until the network fails. Odd counts expose one that needs multiples."""
    fewest, count = feed.points, (feed.points - 2) | 1
    while count < fewest and replace(feed, points=count).failure() is None:
        fewest, count = count, (count // 2) | 1
    return fewest


def _tell_apart(feeds: list[Feed]) -> Feed:
    """Fed the wrong way round, a network depends on the order of the points."""
    probe = feeds[0].probe()
    outputs = [_main_output(feed(probe)) for feed in feeds]
    if _alike(*outputs):  # It turns its input by itself.
        return feeds[0]
    orderless = [
        feed
        for feed, output in zip(feeds, outputs, strict=True)
        if _alike(output, _main_output(feed(probe[:, feed.shuffle()])))
    ]
    if len(orderless) != 1:
        raise PcxError(
            f"{type(feeds[0].net).__name__} runs on both {feeds[0]} and {feeds[1]}, with different "
            f"results. Say which it was trained on: {ask('layout', 'channels_first')}, or "
            "channels_last."
        )
    return orderless[0]


def _main_output(output: Any) -> Tensor:
    tensors = list(tensors_in(output).values())
    if not tensors:
        raise TypeError(f"it returns {type(output).__name__}, which holds no tensor")
    return next((tensor for tensor in tensors if tensor.ndim == 2), tensors[0])


def _alike(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other, rtol=1e-4, atol=1e-6)
