"""One pass through a wrapped network, which collects the signals that are needed."""

from collections.abc import Mapping, Set
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pcx.base.errors import PcxError, listing
from pcx.contracts.card import ModelCard
from pcx.contracts.fields import CATEGORY, PADDING
from pcx.contracts.layer import Attention, Layer, nearest_rows
from pcx.contracts.model import HeldFilters
from pcx.models.wrapping.capture import Capture
from pcx.models.wrapping.feed import describe
from pcx.models.wrapping.inputs import from_axes, network_inputs
from pcx.models.wrapping.options import WrapOptions, ask
from pcx.models.wrapping.plan import Plan
from pcx.models.wrapping.sampling import Sample
from pcx.models.wrapping.sites import LayerSite, Site
from pcx.models.wrapping.split import Split
from pcx.models.wrapping.tensors import tensors_in


class Reading:
    def __init__(
        self, plan: Plan, options: WrapOptions, card: ModelCard, inputs: Tensor, needs: Set[str]
    ) -> None:
        self._plan, self._axes, self._needs, self._clouds = plan, options.axes, needs, len(inputs)
        self._copies = 1 if self._clouds > 1 or plan.takes_one_cloud else 2
        self._points, columns = inputs[..., :3], card.input_columns
        inputs = inputs if self._copies == 1 else torch.cat([inputs] * self._copies)
        self._categories, self._split, own = None, Split(len(inputs)), inputs.shape[2]
        if PADDING in columns:
            is_padding = inputs[..., (own := columns[PADDING].start)] > 0.5
            self._split = Split.without_padding(inputs[..., :3], is_padding, plan.fewest_points)
        if plan.feed.convention.category and CATEGORY in columns:
            self._categories = inputs[:, 0, (own := columns[CATEGORY].start)].round().long()
        self._inputs = network_inputs(inputs[..., :own], plan.feed, options)
        every = plan.layers if needs & {"features", "layers"} else {}
        named = {need.partition(":")[2] for need in needs}
        self._asked = {name: every[name] for name in every if name in named} or every
        self._layers = dict(self._asked)
        if "attention" in needs:
            self._layers |= {f"attention {n}": site for n, (_, site) in plan.attention.items()}
        if "latent" in needs and plan.pooled_for_latent:
            self._layers["pooled layer"] = plan.pooled_for_latent[1]
        samplers = {s for own in self._layers.values() for s in (own.sampler, own.patches) if s}
        self._capture = Capture(
            self._inputs[..., :3],
            samplers,
            is_uneven=self._split.rows is not None,
            sees_attention="attention" in needs,
        )
        self._features: dict[str, Tensor | Layer] = {}
        self._vectors: dict[str, Tensor] = {}
        self._members: dict[Sample, Tensor] = {}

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
        signals: dict[str, Any] = {**vectors, kind: {n: self._features[n] for n in self._asked}}
        if isinstance(pooled := self._features.get("pooled layer"), Layer):
            signals["latent"] = pooled.rows.amax(1)
        if "attention" in self._needs:
            signals["attention"] = self._attention()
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
                return feed(self._inputs, seed, self._categories, self._split)
        except PcxError:
            raise
        except Exception as error:
            raise PcxError(
                f"{type(feed.net).__name__} failed on clouds of {self._inputs.shape[1]:,} points: "
                f"{describe(error)}. It ran on {feed.points:,} in the probe (--points)."
            ) from error

    def _read_layer(self, name: str, tensor: Tensor) -> Tensor:
        """The network goes on with equal values, whose graph leads through what is kept."""
        site, clouds, batch = self._layers[name], self._clouds, len(self._inputs)
        rows = site.axes.size("N", tensor.shape) - sum(site.axes.tokens)
        is_flat, count = site.axes.batch == "flat", self._inputs.shape[1]
        total = rows if is_flat else rows * site.axes.size("B", tensor.shape)
        is_whole = total == self._split.sizes(count).sum()
        if site.sampler is None and not is_whole:
            return tensor  # Such as one chunk of a cloud that is larger than the probe's.
        sample = self._capture.sample(site.sampler, total) if site.sampler else None
        split = sample.split if sample else self._split if is_flat else Split(batch)
        every = site.rows_of(tensor, split)
        layer = self._placed(site, sample, every if batch == clouds else every[:clouds])
        if any(site.axes.tokens):
            token = site.axes.read(tensor, split)[:clouds, 0 if site.axes.tokens[0] else rows]
            layer = replace(layer, class_token=token.to(torch.float32, copy=True))
        as_rows = "layers" in self._needs or name not in self._asked
        self._features[name] = kept = layer if as_rows else layer.on_points(layer.rows)
        if not tensor.requires_grad:
            return tensor
        again = site.rows_of(tensor, split)[:clouds]
        if isinstance(kept, Tensor) and layer.centers is not None:
            change = layer.on_rows(kept - layer.on_points(again))
        else:
            change = layer.rows - again
        return site.changed(tensor, change.repeat(self._copies, 1, 1), split)

    def _placed(self, site: LayerSite, sample: Sample | None, rows: Tensor) -> Layer:
        if sample is None:
            return Layer(rows, self._points)
        centers = sample.rows.mean(2) if sample.kind == "patches" else sample.rows
        patches = site.patches and self._capture.sample(site.patches, sample.total)
        if patches and patches not in self._members:
            members = nearest_rows(patches.rows.flatten(1, 2).float(), self._inputs[..., :3])
            self._members[patches] = members.view(patches.rows.shape[:3])[: self._clouds]
        centers = from_axes(centers[: self._clouds].float(), self._axes)
        return Layer(rows, self._points, centers, self._members[patches] if patches else None)

    def _attention(self) -> dict[str, Attention]:
        found = {}
        for number, (name, site) in self._plan.attention.items():
            layer = self._features[f"attention {number}"]
            assert isinstance(layer, Layer)
            # Tokens that lie nowhere go last, the class token first among them.
            weights = self._capture.attention[number][: self._clouds]
            weights = weights.roll((-site.axes.tokens[0],) * 2, (2, 3))
            found[name if name not in found else f"{name}#{number + 1}"] = Attention(weights, layer)
        return found

    def _read_vector(self, name: str, tensor: Tensor) -> Tensor:
        """The network goes on with a copy, so that the graph leads through what is kept."""
        is_uneven = self._split.rows is not None and len(tensor) != len(self._inputs)
        dense = self._split.dense(tensor) if is_uneven else tensor
        self._vectors[name] = kept = dense.reshape(len(self._inputs), -1).float()[: self._clouds]
        copy = kept.to(tensor.dtype).repeat(self._copies, 1).view(dense.shape)
        return self._split.flat(copy) if is_uneven else copy


def _hold(layer: LayerSite, filters: HeldFilters, tensor: Tensor) -> Tensor:
    shape = [-1 if letter == "C" else 1 for letter in layer.axes.letters(tensor.ndim)]
    if (values := filters.values).ndim == 1:
        values = values.view(shape)
    else:
        rows = layer.axes.size("N", tensor.shape) // (
            len(values) if layer.axes.batch == "flat" else 1
        )
        values = layer.axes.unread(values.expand(-1, rows, -1), tensor.ndim, Split(len(values)))
    # In place, because a network may ignore what its own in-place activation returns.
    return tensor.copy_(torch.where(filters.removed.view(shape), values, tensor))
