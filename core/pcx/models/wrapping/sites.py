"""Places in a network's forward pass, and how to read the tensors there."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcx.models.wrapping.recording import Call, Node
from pcx.models.wrapping.sampling import Kind
from pcx.models.wrapping.split import Split


@dataclass(frozen=True)
class Site:
    """One output of one call of a module, after some further operators."""

    module: nn.Module
    call: int
    key: str | None
    """Among the module's outputs. None is its input."""
    operators: tuple[str, ...] = ()

    @classmethod
    def along(cls, call: Call, key: str, chain: list[Node]) -> "Site":
        """The end of a chain that starts at one of the call's outputs."""
        return cls(call.module, call.number, key, tuple(node.operator for node in chain[1:]))


@dataclass(frozen=True)
class Sampler:
    """Where a downsampled layer's positions are to be seen, or the operator that gives them."""

    source: Site | str
    kind: Kind


@dataclass(frozen=True)
class Axes:
    """Of a tensor once its batch is the first axis. Any further axis is over neighbours."""

    point: int
    channel: int
    batch: Literal["first", "second", "flat"] = "first"
    """Where the network has it. A flat tensor has all the clouds' rows along its first axis."""
    tokens: tuple[int, int] = (0, 0)
    """How many rows before and after the others lie nowhere, as a class token does."""

    def batched(self, tensor: Tensor, split: Split) -> Tensor:
        if self.batch == "flat":
            return split.dense(tensor)
        return tensor if self.batch == "first" else tensor.transpose(0, 1)

    def read(self, tensor: Tensor, split: Split) -> Tensor:
        """(B, rows and tokens, C), as a view unless it takes a maximum over neighbours."""
        tensor = self.batched(tensor, split)
        others = [axis for axis in range(1, tensor.ndim) if axis not in (self.point, self.channel)]
        for axis in others:  # Before any axis is moved, which would make it several times slower.
            tensor = tensor.squeeze(axis) if tensor.shape[axis] == 1 else tensor.amax(axis)
        return tensor if self.point < self.channel else tensor.mT

    def unread(self, features: Tensor, ndim: int, split: Split) -> Tensor:
        """From what `read` gives to something that broadcasts against the tensor."""
        padded = features[(..., *[None] * (ndim + (self.batch == "flat") - 3))]
        batched = padded.movedim((1, 2), (self.point, self.channel))
        return split.flat(batched) if self.batch == "flat" else self.batched(batched, split)

    def without_tokens(self, features: Tensor) -> Tensor:
        before, after = self.tokens
        return features[:, before : features.shape[1] - after] if before or after else features

    def letters(self, ndim: int) -> str:
        named = {0: "B", self.point: "N", self.channel: "C"}
        letters = "".join(named.get(axis, "K") for axis in range(ndim + (self.batch == "flat")))
        forms = {"flat": letters[1:], "second": letters[1::-1] + letters[2:]}
        return forms.get(self.batch, letters)

    def size(self, letter: str, shape: tuple[int, ...]) -> int:
        return shape[self.letters(len(shape)).index(letter)]


@dataclass(frozen=True)
class LayerSite:
    site: Site
    axes: Axes
    shape: tuple[int, ...]
    """In the probe."""
    rows: int
    """For one cloud of the probe."""
    sampler: Sampler | None
    """None if its rows are the input's points."""
    patches: Sampler | None
    """Set if each row stands for a patch of points."""
    overwritten: bool
    """Whether the network later changes the tensor in place."""
    is_pooled: bool
    """Whether the network takes its maximum over all the points."""

    @property
    def channels(self) -> int:
        return self.axes.size("C", self.shape)

    def rows_of(self, tensor: Tensor, split: Split) -> Tensor:
        """(B, R, C)."""
        rows = self.axes.without_tokens(self.axes.read(tensor, split))
        return rows.to(torch.float32, copy=self.overwritten)

    def changed(self, tensor: Tensor, change: Tensor, split: Split) -> Tensor:
        """The tensor, with a (B, R, C) change added to its rows."""
        padded = F.pad(change, (0, 0, *self.axes.tokens))
        return tensor + self.axes.unread(padded, tensor.ndim, split).to(tensor.dtype)
