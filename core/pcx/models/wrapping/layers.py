"""Finds the layers that hold per-point features, from two probe passes."""

from itertools import permutations

import torch
from torch import Tensor, nn

from pcx.base.errors import PcxError, unknown
from pcx.models.wrapping.feed import PROBE_CLOUDS, Feed
from pcx.models.wrapping.options import ask
from pcx.models.wrapping.recording import AXIS_MOVERS, Call, Node, Recording, weights_of
from pcx.models.wrapping.sites import Axes, LayerSite, Site

_LEAST_CORRELATION = 0.3


class LayerFinder:
    """A layer is a module with weights, together with its norm, activation and aggregation."""

    def __init__(self, feed: Feed, recording: Recording, shuffled: Recording) -> None:
        self._net, self._recording, self._order = feed.net, recording, feed.shuffle()
        flat = [call.input for call in recording.calls if call.input is not None]
        pooled = [*recording.maxima, *filter(is_flat, [*flat, *recording.outputs.values()])]
        self._pooled = [tensor for tensor in pooled if tensor.is_floating_point()]
        self._twins = {(call.name, call.number): call for call in shuffled.calls}
        self.left_out: list[str] = []
        """Modules whose outputs have a row for each of some points, which pcx cannot place."""

    def automatic(self, scores: Tensor | None) -> dict[str, LayerSite]:
        found: dict[Node, tuple[Call, LayerSite]] = {}
        for call in self._recording.calls:
            if not weights_of(call.module):
                continue
            if end := self._last_readable(call):
                found.pop(end[0], None)  # Two branches that are added up are one layer.
                found[end[0]] = (call, end[1])
            elif call.input is not None and not is_flat(call.input):
                self.left_out.append(self._name(call))
        layers = list(found.values())
        if scores is not None:  # A second head, which the scores do not pass through, is dropped.
            sources = self._recording.sources(scores)
            while len(layers) > 1 and sources and layers[-1][0] not in sources:
                layers.pop()
        return {self._name(call): layer for call, layer in layers}

    def named(
        self, names: tuple[str, ...], automatic: dict[str, LayerSite]
    ) -> dict[str, LayerSite]:
        """In the order given. A module that is no automatic layer is read at its own output."""
        layers = {}
        for text in names:
            name, _, letters = text.partition(":")
            if name in automatic and not letters:
                layers[name] = automatic[name]
                continue
            call = find_call(self._recording, name)
            readings = [self._layer(call, key, [n], letters) for key, n in call.outputs.items()]
            if not any(readings):
                shapes = " and ".join(str(tuple(n.tensor.shape)) for n in call.outputs.values())
                raise PcxError(
                    f"pcx cannot tell which points and channels {name!r} holds: it gives {shapes} "
                    f"for {PROBE_CLOUDS} clouds of {len(self._order)} points. If it has a row for "
                    f"each input point, or for each of a sample of them, name its axes, such as "
                    f"{ask('layers', name + ':BCN')}. K is an axis of neighbours."
                )
            # Beside its features, a module may return their positions.
            layers[name] = max(filter(None, readings), key=lambda layer: layer.channels)
        return layers

    def _last_readable(self, call: Call) -> tuple[Node, LayerSite] | None:
        found = None
        for key, first in call.outputs.items():
            chain = list(first.chain())
            for length, node in reversed(list(enumerate(chain, 1))):
                if layer := self._layer(call, key, chain[:length]):
                    found = node, layer
                if found and node.operator not in AXIS_MOVERS:  # Those only serve what comes next.
                    return found
        return None

    def _layer(
        self, call: Call, key: str, chain: list[Node], letters: str = ""
    ) -> LayerSite | None:
        node, shape = chain[-1], tuple(chain[-1].tensor.shape)
        candidates = _possible_axes(node, letters.upper())
        whole = [axes for axes in candidates if shape[axes.point] == len(self._order)]
        chosen = [axes for axes in whole if self._follows_input(call, key, chain, axes)]
        sampler = None
        for size in [] if chosen else reversed(call.samples):
            if chosen := [axes for axes in candidates if shape[axes.point] == size]:
                source = call.samples[size]
                sampler = source if isinstance(source, str) else Site.along(*source, [])
                break
        if letters and not chosen:
            chosen = whole
        if len(chosen) != 1:
            return None
        maxima = chosen[0].read(node.tensor).amax(1)
        is_pooled = bool(maxima.any()) and any(
            torch.isin(maxima, own.to(maxima.dtype)).all()
            for own in self._pooled
            if own.numel() >= maxima.numel()
        )
        site = Site.along(call, key, chain)
        return LayerSite(site, chosen[0], shape, sampler, node.overwritten, is_pooled)

    def _follows_input(self, call: Call, key: str, chain: list[Node], axes: Axes) -> bool:
        """Whether shuffling the input shuffles this axis alike. Its length alone proves nothing."""
        twin = self._twins.get((call.name, call.number))
        twins = list(twin.outputs[key].chain())[len(chain) - 1 :] if twin else []
        if not twins or twins[0].tensor.shape != chain[-1].tensor.shape:
            return False
        return is_shuffled_alike(
            axes.read(chain[-1].tensor), axes.read(twins[0].tensor), self._order
        )

    def _name(self, call: Call) -> str:
        """`conv1` rather than `conv1.0`, where that is the block's only module with weights."""
        name = call.name
        while (block := name.rpartition(".")[0]) and _weighted(self._net.get_submodule(block)) == 1:
            name = block
        return name if self._recording.counts[call.name] == 1 else f"{name}#{call.number}"


def find_call(recording: Recording, name: str) -> Call:
    calls = {
        call.name + (f"#{call.number}" if recording.counts[call.name] > 1 else ""): call
        for call in recording.calls
    }
    if (count := recording.counts[name]) > 1:
        raise PcxError(f"{name!r} is called {count} times. Name one: {name}#1 to {name}#{count}.")
    if name not in calls:
        raise unknown("module", name, calls)
    return calls[name]


def is_shuffled_alike(first: Tensor, second: Tensor, order: Tensor) -> bool:
    """Whether the (B, N, C) values of a second pass, on points in that order, are the first's."""
    # Only roughly: a network that samples at random gives other values on the second pass.
    expected, found = (
        side - side.mean(1, keepdim=True) for side in (first.float()[:, order], second.float())
    )
    return bool((expected * found).sum() >= _LEAST_CORRELATION * expected.norm() * found.norm())


def is_flat(tensor: Tensor) -> bool:
    """Whether it is one vector for each cloud."""
    return tensor.shape[:1] == (PROBE_CLOUDS,) and sum(size > 1 for size in tensor.shape[1:]) <= 1


def _possible_axes(node: Node, letters: str) -> list[Axes]:
    shape = node.tensor.shape
    if len(shape) not in (3, 4) or shape[0] != PROBE_CLOUDS or not node.tensor.is_floating_point():
        return []
    every = [Axes(*pair) for pair in permutations(range(1, len(shape)), 2)]
    if letters:
        return [axes for axes in every if axes.letters(len(shape)) == letters]
    return [
        axes
        for axes in every
        if node.channels in (None, shape[axes.channel])
        and node.channel_axis in (None, axes.channel, axes.channel - len(shape))
    ]


def _weighted(block: nn.Module) -> int:
    return sum(bool(weights_of(module)) for module in block.modules())
