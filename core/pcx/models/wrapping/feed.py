"""How to hand points to a network."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcx.base.devices import device_of
from pcx.base.precision import default_dtype
from pcx.base.seeding import seeded_everywhere
from pcx.base.torch_internals import pytree
from pcx.contracts.fields import Field, columns_of
from pcx.models.wrapping.conventions import Convention, Given
from pcx.models.wrapping.cuda import cuda_as
from pcx.models.wrapping.split import Split
from pcx.models.wrapping.tensors import tensors_in

Call = Callable[[nn.Module, Tensor], Any]

PROBE_CLOUDS = 2


@dataclass(frozen=True)
class Feed:
    net: nn.Module
    function: Callable[..., Any]
    """What is called: the network itself, or something that calls it."""
    convention: Convention
    channels: int
    points: int
    """A count that the network takes."""
    fields: tuple[Field, ...] = ()
    """Those that the user has named."""
    order: tuple[int, ...] | None = None
    """The columns of pcx's input that the network takes, unless that is all of them in order."""
    category: int = 0
    """That of all objects, unless a call gives their own."""
    names_cuda: bool = False
    """Whether its code asks for CUDA, wherever its weights are."""

    def __call__(
        self,
        inputs: Tensor,
        seed: int = 0,
        categories: Tensor | None = None,
        split: Split | None = None,
    ) -> Any:
        """The outputs for (B, N, C) inputs. One with a row for each point becomes (B, N, ·)."""
        inputs, split = inputs.to(self.dtype), split or Split(len(inputs))
        if categories is None:
            categories = torch.full((len(inputs),), self.category, device=inputs.device)
        given = Given(
            points=inputs[..., :3],
            fields=inputs[..., 3:],
            inputs=inputs if self.order is None else inputs[..., list(self.order)],
            named={field.name: inputs[..., columns] for field, columns in columns_of(self.fields)},
            categories=categories,
            split=split,
        )
        output = self.run(lambda: self.convention.call(self.function, given), seed)
        total = int(split.sizes(inputs.shape[1]).sum())

        def dense(leaf: Any) -> Any:
            is_flat = isinstance(leaf, Tensor) and leaf.shape[:1] == (total,) != (len(inputs),)
            return split.dense(leaf) if is_flat and leaf.is_floating_point() else leaf

        return pytree.tree_map(dense, _as_plain(output))

    def run(self, work: Callable[[], Any], seed: int = 0) -> Any:
        """Any of the network's code, in the conditions that it expects."""
        device = device_of(self.net)
        surroundings = cuda_as(device) if self.names_cuda else nullcontext()
        # The default type is that of the constants which the network makes.
        usual = torch.float64 if self.dtype == torch.float64 else torch.float32
        with seeded_everywhere(seed, device), default_dtype(usual), surroundings:
            return work()

    @property
    def dtype(self) -> torch.dtype:
        weights = (weight.dtype for weight in self.net.parameters() if weight.is_floating_point())
        return next(weights, torch.float32)

    def probe(self, clouds: int = PROBE_CLOUDS) -> Tensor:
        """Inputs in general position, on the surface of an ellipsoid inside the unit ball."""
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
            shape = main_output(self(self.probe(clouds))).shape
        except Exception as error:
            return describe(error)
        if shape[:1] != (clouds,):
            return f"its output for {clouds} clouds is shaped {tuple(shape)}"
        return None

    def __str__(self) -> str:
        return self.convention.describe(len(self.order) if self.order else self.channels)


def _as_plain(output: Any) -> Any:
    """A dict for an object that holds tensors, such as PyG's `Data` or a dict of another class."""
    if not pytree.tree_is_leaf(output) or isinstance(output, Tensor):
        return output
    return (
        dict(output.items() if hasattr(output, "items") else getattr(output, "__dict__", {}))
        or output
    )


def describe(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}"


def is_random(feed: Feed) -> bool:
    """Whether its outputs depend on the seed, as with dropout left on or a random sample."""
    pairs = zip(*(tensors_in(feed(feed.probe(), seed)).values() for seed in range(2)), strict=False)
    return not all(are_alike(*pair) for pair in pairs if pair[0].isfinite().all())


def fewest_points(feed: Feed) -> int:
    """Halves the cloud until the network fails. Odd counts expose one that needs multiples."""
    fewest, count = feed.points, (feed.points - 2) | 1
    while count < fewest and replace(feed, points=count).failure() is None:
        fewest, count = count, (count // 2) | 1
    return fewest


def keeps_sizes(feed: Feed) -> bool:
    """Whether one batch may hold clouds of different sizes."""
    if feed.convention.layout != "flat":
        return False
    probe = feed.probe()
    is_padding = torch.zeros_like(probe[..., 0], dtype=torch.bool)
    is_padding[0, 2 * feed.points // 3 :] = True
    try:
        output = feed(probe, split=Split.without_padding(probe[..., :3], is_padding, 1))
        return len(main_output(output)) == len(probe)
    except Exception:
        return False


def main_output(output: Any) -> Tensor:
    tensors = list(tensors_in(output).values())
    if not tensors:
        raise TypeError(f"it returns {type(output).__name__}, which holds no tensor")
    floats = [tensor for tensor in tensors if tensor.is_floating_point() and tensor.ndim] or tensors
    return min(floats, key=lambda tensor: tensor.ndim != 2)


def are_alike(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other, rtol=1e-4, atol=1e-6)
