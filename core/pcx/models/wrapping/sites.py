"""Places in a network's forward pass, and how to read the tensors there."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pcx.models.wrapping.recording import Call, Node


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
class Axes:
    """Of a tensor whose first axis is the batch. Any further axis is over neighbours."""

    point: int
    channel: int

    def read(self, tensor: Tensor) -> Tensor:
        """(B, points, C), as a view unless there are neighbours to take the maximum over."""
        others = [axis for axis in range(1, tensor.ndim) if axis not in (self.point, self.channel)]
        for axis in others:  # Before any axis is moved, which would make it several times slower.
            tensor = tensor.squeeze(axis) if tensor.shape[axis] == 1 else tensor.amax(axis)
        return tensor if self.point < self.channel else tensor.mT

    def unread(self, features: Tensor, ndim: int) -> Tensor:
        """(B, points, C) → a view that broadcasts against the tensor."""
        padded = features[(..., *[None] * (ndim - 3))]
        return padded.movedim((1, 2), (self.point, self.channel))

    def letters(self, ndim: int) -> str:
        named = {0: "B", self.point: "N", self.channel: "C"}
        return "".join(named.get(axis, "K") for axis in range(ndim))


@dataclass(frozen=True)
class LayerSite:
    site: Site
    axes: Axes
    shape: tuple[int, ...]
    """In the probe."""
    sampler: Site | str | None
    """In a downsampled layer: where its points are to be seen, or the operator that gives them."""
    overwritten: bool
    """Whether the network later changes the tensor in place."""
    is_pooled: bool
    """Whether the network takes its maximum over all the points."""

    @property
    def channels(self) -> int:
        return self.shape[self.axes.channel]

    def read(self, tensor: Tensor, owners: Tensor | None, clouds: int) -> tuple[Tensor, Tensor]:
        """The first clouds' (B, N, C) features, and the tensor that the network should go on with.

        That has the same values, but leads the graph through the features, so that scores can be
        differentiated by them. `owners` gives each input point's row in a downsampled layer.
        """
        owners = None if owners is None else owners[:clouds]
        features = self._features(tensor[:clouds], owners)
        if not tensor.requires_grad:
            return features, tensor
        if owners is None and not self.overwritten and features.numel() == tensor.numel():
            return features, self.axes.unread(features, tensor.ndim).to(tensor.dtype)
        zero = features - self._features(tensor[:clouds], owners)
        if owners is not None:
            zero = _mean_by_owner(zero, owners, tensor.shape[self.axes.point])
        return features, tensor + self.axes.unread(zero, tensor.ndim).to(tensor.dtype)

    def _features(self, tensor: Tensor, owners: Tensor | None) -> Tensor:
        features = self.axes.read(tensor).to(torch.float32, copy=self.overwritten)
        if owners is None:
            return features
        rows = _rows(owners, features.shape[1])
        return features.flatten(0, 1).index_select(0, rows).view(*owners.shape, -1)


def _rows(owners: Tensor, count: int) -> Tensor:
    return (owners + count * torch.arange(len(owners), device=owners.device)[:, None]).flatten()


def _mean_by_owner(values: Tensor, owners: Tensor, count: int) -> Tensor:
    rows, flat = _rows(owners, count), values.flatten(0, 1)
    sums = flat.new_zeros(len(owners) * count, flat.shape[1]).index_add(0, rows, flat)
    sizes = torch.bincount(rows, minlength=len(sums)).clamp(min=1)
    return (sums / sizes[:, None]).view(len(owners), count, -1)
