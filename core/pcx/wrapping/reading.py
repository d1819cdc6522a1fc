"""One pass through a wrapped network, which collects the signals that are needed."""

from collections.abc import Mapping, Set
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pcx.errors import PcxError, listing
from pcx.model import HeldFilters
from pcx.wrapping.capture import Capture
from pcx.wrapping.feed import describe
from pcx.wrapping.options import ask
from pcx.wrapping.plan import Plan
from pcx.wrapping.sites import Layer, Site
from pcx.wrapping.tensors import tensors_in


class Reading:
    def __init__(self, plan: Plan, inputs: Tensor, needs: Set[str]) -> None:
        self._plan, self._needs, self._clouds = plan, needs, len(inputs)
        self._copies = 1 if self._clouds > 1 or plan.takes_one_cloud else 2
        self._inputs = torch.cat([inputs] * self._copies)
        every = plan.layers if "features" in needs else {}
        self._layers = {name: every[name] for name in every if f"features:{name}" in needs} or every
        samplers = {layer.sampler for layer in self._layers.values() if layer.sampler}
        self._capture = Capture(self._inputs[..., :3], samplers)
        self._features: dict[str, Tensor] = {}
        self._vectors: dict[str, Tensor] = {}

    def signals(self, held: Mapping[str, HeldFilters]) -> dict[str, Any]:
        """With the filters of some layers held at constants."""
        plan, visits, vectors = self._plan, self._capture.visits, self._vectors
        places = {"scores": plan.scores.site or plan.scores.key} if plan.scores else {}
        if plan.latent is not None and "latent" in self._needs:
            places["latent"] = plan.latent
        for name, filters in held.items():
            visits.append((plan.layers[name].site, partial(_hold, plan.layers[name], filters)))
        for name, layer in self._layers.items():
            visits.append((layer.site, partial(self._read_layer, name)))
        for name, place in places.items():
            if isinstance(place, Site):
                visits.append((place, partial(self._read_vector, name)))
        outputs = tensors_in(self._run())
        for name, place in places.items():
            if isinstance(place, str):
                self._read_vector(name, outputs[place])
        if missed := (self._layers.keys() - self._features.keys()) | (places.keys() - vectors):
            raise PcxError(
                f"The model took another path than in the probe, and pcx could not read "
                f"{listing(sorted(missed))}. Probe it at the data's size: {ask('points', 'N')}."
            )
        if plan.scores:
            vectors["scores"] = plan.scores.read(vectors["scores"])
            if plan.latent == plan.scores.key:
                vectors["latent"] = vectors["scores"]
        return {**vectors, "features": {name: self._features[name] for name in self._layers}}

    def _run(self) -> Any:
        feed = self._plan.feed
        try:
            with self._capture.attached():
                return feed(self._inputs)
        except PcxError:
            raise
        except Exception as error:
            raise PcxError(
                f"{type(feed.net).__name__} failed on clouds of {self._inputs.shape[1]:,} points: "
                f"{describe(error)}. It ran on {feed.points:,} in the probe (--points)."
            ) from error

    def _read_layer(self, name: str, tensor: Tensor) -> Tensor:
        layer = self._layers[name]
        count = tensor.shape[layer.axes.point]
        if layer.sampler is None and (len(tensor), count) != self._inputs.shape[:2]:
            return tensor  # Such as one chunk of a cloud that is larger than the probe's.
        owners = self._capture.owners(count) if layer.sampler else None
        self._features[name], successor = layer.read(tensor, owners, self._clouds)
        return successor

    def _read_vector(self, name: str, tensor: Tensor) -> Tensor:
        """The network goes on with a copy, so that the graph leads through what is kept."""
        self._vectors[name] = kept = tensor.reshape(len(self._inputs), -1).float()[: self._clouds]
        return kept.to(tensor.dtype).repeat(self._copies, 1).view(tensor.shape)


def _hold(layer: Layer, filters: HeldFilters, tensor: Tensor) -> Tensor:
    removed, values = (
        layer.axes.unread(row[None, None], tensor.ndim) for row in (filters.removed, filters.values)
    )
    # In place, because a network may ignore what its own in-place activation returns.
    return tensor.copy_(torch.where(removed, values, tensor))
