"""One pass through a wrapped network, which collects the signals that are needed."""

from collections.abc import Mapping, Set
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pcx.base.errors import PcxError, listing
from pcx.contracts.layer import Layer
from pcx.contracts.model import HeldFilters
from pcx.models.wrapping.capture import Capture
from pcx.models.wrapping.feed import describe
from pcx.models.wrapping.inputs import from_axes, network_inputs
from pcx.models.wrapping.options import WrapOptions, ask
from pcx.models.wrapping.plan import Plan
from pcx.models.wrapping.sites import LayerSite, Site
from pcx.models.wrapping.tensors import tensors_in


class Reading:
    def __init__(self, plan: Plan, options: WrapOptions, inputs: Tensor, needs: Set[str]) -> None:
        self._plan, self._axes, self._needs, self._clouds = plan, options.axes, needs, len(inputs)
        self._copies = 1 if self._clouds > 1 or plan.takes_one_cloud else 2
        self._points = inputs[..., :3]
        self._inputs = torch.cat([network_inputs(inputs, plan.feed, options)] * self._copies)
        every = plan.layers if needs & {"features", "layers"} else {}
        named = {need.partition(":")[2] for need in needs}
        self._layers = {name: every[name] for name in every if name in named} or every
        samplers = {layer.sampler for layer in self._layers.values() if layer.sampler}
        self._capture = Capture(self._inputs[..., :3], samplers)
        self._features: dict[str, Tensor | Layer] = {}
        self._vectors: dict[str, Tensor] = {}

    def signals(self, held: Mapping[str, HeldFilters], seed: int) -> dict[str, Any]:
        """With some filters of some layers held at constants."""
        plan, visits, vectors = self._plan, self._capture.visits, self._vectors
        places: dict[str, Site | str] = {}
        if output := plan.head.output:
            places["output"] = (plan.head.classes and output.site) or output.key
        if plan.latent is not None and "latent" in self._needs:
            places["latent"] = plan.latent
        for name, filters in held.items():
            visits.append((plan.layers[name].site, partial(_hold, plan.layers[name], filters)))
        for name, layer in self._layers.items():
            visits.append((layer.site, partial(self._read_layer, name)))
        for name, place in places.items():
            if isinstance(place, Site):
                visits.append((place, partial(self._read_vector, name)))
        outputs = tensors_in(self._run(seed))
        for name, place in places.items():
            if isinstance(place, str) and place in outputs:
                self._read_vector(name, outputs[place])
        if missed := (self._layers.keys() - self._features.keys()) | (places.keys() - vectors):
            raise PcxError(
                f"The model took another path than in the probe, and pcx could not read "
                f"{listing(sorted(missed))}. Probe it at the data's size: {ask('points', 'N')}."
            )
        kind = "layers" if "layers" in self._needs else "features"
        signals: dict[str, Any] = {**vectors, kind: {n: self._features[n] for n in self._layers}}
        if output:
            signals[plan.head.signal or "output"] = self._answer(signals.pop("output"))
            if plan.latent == output.key:
                signals["latent"] = signals[plan.head.signal or "output"]
        return signals

    def _answer(self, rows: Tensor) -> Tensor:
        head = self._plan.head
        assert head.output is not None
        values = head.output.read(rows, self._clouds)
        if head.task == "autoencoder":
            return from_axes(values, self._axes)
        if head.output.extent == "points" and values.shape[1] != self._points.shape[1]:
            raise PcxError(
                f"The model answers for {values.shape[1]:,} of {self._points.shape[1]:,} points. "
                f"Give the count that it takes: {ask('points', 'N')}."
            )
        return head.output.as_scores(values) if head.classes else values

    def _run(self, seed: int) -> Any:
        feed = self._plan.feed
        try:
            with self._capture.attached():
                return feed(self._inputs, seed)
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
        sample = self._capture.sample(count) if layer.sampler else None
        centers = None if sample is None else from_axes(sample[: self._clouds], self._axes)
        if "layers" in self._needs:
            rows, successor = layer.read(tensor, None, self._clouds)
            self._features[name] = Layer(rows, self._points, centers)
        else:
            owners = None if centers is None else Layer(tensor, self._points, centers).nearest_rows
            self._features[name], successor = layer.read(tensor, owners, self._clouds)
        return successor

    def _read_vector(self, name: str, tensor: Tensor) -> Tensor:
        """The network goes on with a copy, so that the graph leads through what is kept."""
        self._vectors[name] = kept = tensor.reshape(len(self._inputs), -1).float()[: self._clouds]
        return kept.to(tensor.dtype).repeat(self._copies, 1).view(tensor.shape)


def _hold(layer: LayerSite, filters: HeldFilters, tensor: Tensor) -> Tensor:
    removed, values = (
        layer.axes.unread(row[None, None], tensor.ndim) for row in (filters.removed, filters.values)
    )
    # In place, because a network may ignore what its own in-place activation returns.
    return tensor.copy_(torch.where(removed, values, tensor))
