"""Tells which points and channels a recorded tensor holds, from two probe passes."""

from dataclasses import replace
from itertools import permutations

import torch
from torch import Tensor

from pcx.models.wrapping.feed import PROBE_CLOUDS, Feed
from pcx.models.wrapping.recording import Call, Node, Recording, SeenSample, is_flat
from pcx.models.wrapping.sites import Axes, LayerSite, Sampler, Site
from pcx.models.wrapping.split import Split

_LEAST_CORRELATION = 0.3
_EVEN = Split(PROBE_CLOUDS)


class Placement:
    def __init__(self, feed: Feed, recording: Recording, shuffled: Recording) -> None:
        self._recording, self._order = recording, feed.shuffle()
        flat = [call.input for call in recording.calls if call.input is not None]
        pooled = [*recording.maxima, *filter(is_flat, [*flat, *recording.outputs.values()])]
        self._pooled = [tensor for tensor in pooled if tensor.is_floating_point()]
        self._twins = {(call.name, call.number): call for call in shuffled.calls}

    def layer(self, call: Call, key: str, chain: list[Node], letters: str = "") -> LayerSite | None:
        """The end of a chain from one of the call's outputs, if its rows can be placed."""
        node, shape = chain[-1], tuple(chain[-1].tensor.shape)
        candidates = self._possible_axes(node, letters.upper())
        count = len(self._order)
        whole = [axes for axes in candidates if _total(axes, shape) == PROBE_CLOUDS * count]
        chosen = [axes for axes in whole if self._follows_input(call, key, chain, axes)]
        drawn, patches = None, None
        for (_, total), own in [] if chosen else reversed(call.samples.items()):
            if chosen := [axes for axes in candidates if _total(axes, shape) == total]:
                patches = call.samples.get((True, total))
                drawn = call.samples.get((False, total), own)
                break
        if letters and not chosen:
            chosen = whole
        # A batch on the second axis is rare, so it is believed only if nothing else fits.
        chosen = [axes for axes in chosen if axes.batch != "second"] or chosen
        if len(chosen) != 1:
            return None
        (axes,) = chosen
        # Beside their centres, only the tokens of a transformer stand for their patches.
        if drawn is not patches and not self._is_token(axes, shape, call):
            patches = None
        rows = axes.without_tokens(axes.read(node.tensor, drawn.sample.split if drawn else _EVEN))
        return LayerSite(
            site=Site.along(call, key, chain),
            axes=axes,
            shape=shape,
            rows=rows.shape[1],
            sampler=_sampler(drawn),
            patches=_sampler(patches),
            overwritten=node.overwritten,
            is_pooled=self._is_pooled(rows.amax(1)),
        )

    def _possible_axes(self, node: Node, letters: str) -> list[Axes]:
        shape = tuple(node.tensor.shape)
        if len(shape) not in (2, 3, 4) or not node.tensor.is_floating_point():
            return []
        every = []
        if shape[0] == PROBE_CLOUDS:
            every += [Axes(*pair) for pair in permutations(range(1, len(shape)), 2)]
        elif len(shape) < 4:
            every += [Axes(1, channel, "flat") for channel in range(2, len(shape) + 1)]
        if len(shape) == 3 and shape[1] == PROBE_CLOUDS:
            every.append(Axes(1, 2, "second"))
        for axes in list(every):
            tokens = self._recording.tokens.get(axes.size("N", shape))
            every += [replace(axes, tokens=tokens)] if tokens and axes.batch != "flat" else []
        if letters:
            return [axes for axes in every if axes.letters(len(shape)) == letters]
        return [
            axes
            for axes in every
            if node.channels in (None, axes.size("C", shape))
            if node.channel_axis is None or axes.letters(len(shape))[node.channel_axis] == "C"
        ]

    def _follows_input(self, call: Call, key: str, chain: list[Node], axes: Axes) -> bool:
        """Whether shuffling the input shuffles this axis alike. Its length alone proves nothing."""
        twin = self._twins.get((call.name, call.number))
        twins = list(twin.outputs[key].chain())[len(chain) - 1 :] if twin else []
        if not twins or twins[0].tensor.shape != chain[-1].tensor.shape:
            return False
        first, second = (
            axes.without_tokens(axes.read(node.tensor.contiguous(), _EVEN))
            for node in (chain[-1], twins[0])
        )
        return is_shuffled_alike(first, second, self._order)

    def _is_token(self, axes: Axes, shape: tuple[int, ...], call: Call) -> bool:
        """Whether the network has a class token, or has encoded each patch as a cloud by itself."""
        earlier = self._recording.calls[: self._recording.calls.index(call) + 1]
        inputs = [own.input for own in earlier if own.input is not None and own.input.ndim == 3]
        total = _total(axes, shape)
        has_token = total // PROBE_CLOUDS in {n - sum(t) for n, t in self._recording.tokens.items()}
        return has_token or any(len(own) == total for own in inputs)

    def _is_pooled(self, maxima: Tensor) -> bool:
        return bool(maxima.any()) and any(
            torch.isin(maxima, own.to(maxima.dtype)).all()
            for own in self._pooled
            if own.numel() >= maxima.numel()
        )


def _total(axes: Axes, shape: tuple[int, ...]) -> int:
    """The rows of all the probe's clouds."""
    rows = axes.size("N", shape) - sum(axes.tokens)
    return rows if axes.batch == "flat" else PROBE_CLOUDS * rows


def _sampler(drawn: SeenSample | None) -> Sampler | None:
    if drawn is None:
        return None
    source = drawn.source if isinstance(drawn.source, str) else Site.along(*drawn.source, [])
    return Sampler(source, drawn.sample.kind)


def is_shuffled_alike(first: Tensor, second: Tensor, order: Tensor) -> bool:
    """Whether the (B, N, C) values of a second pass, on points in that order, are the first's."""
    # Only roughly: a network that samples at random gives other values on the second pass.
    expected, found = (
        side - side.mean(1, keepdim=True) for side in (first.double()[:, order], second.double())
    )
    return bool((expected * found).sum() >= _LEAST_CORRELATION * expected.norm() * found.norm())
