"""Chooses a network's layers among all the tensors whose rows can be placed."""

from dataclasses import dataclass
from itertools import permutations

from torch import Tensor, nn

from pcx.base.errors import PcxError, listing, unknown
from pcx.models.wrapping.feed import PROBE_CLOUDS, Feed
from pcx.models.wrapping.options import ask
from pcx.models.wrapping.placement import Placement
from pcx.models.wrapping.recording import AXIS_MOVERS, Call, Node, Recording, is_flat, weights_of
from pcx.models.wrapping.sites import LayerSite

_MOST_WEIGHTS_IN_A_BLOCK = 12


@dataclass(frozen=True, eq=False)
class Found:
    call: Call
    end: Node
    layer: LayerSite


class LayerFinder:
    """A layer is a module with weights, together with its norm, activation and aggregation.

    A block that attends or passes messages is one layer, and so is one whose inside cannot be read.
    """

    def __init__(self, feed: Feed, recording: Recording, shuffled: Recording) -> None:
        self._feed, self._recording = feed, recording
        self._placement = Placement(feed, recording, shuffled)
        self._found: list[Found] = []
        self._unread: list[Call] = []
        for position, call in enumerate(recording.calls):
            inside = [
                own for own in recording.calls[call.first : position] if weights_of(own.module)
            ]
            if weights_of(call.module) and not inside:
                self._add_module(call)
            elif inside:
                self._add_block(call, inside)

    @property
    def left_out(self) -> list[str]:
        """Modules whose outputs have a row for each of some points, which pcx cannot place."""
        return list(map(self._name, self._unread))

    def automatic(self, answer: Tensor | None) -> dict[str, LayerSite]:
        found = list(self._found)
        # A second head, which the answer does not pass through, is dropped.
        sources = frozenset() if answer is None else self._recording.sources(answer)
        while len(found) > 1 and sources and not self._sources(found[-1]) <= sources:
            found.pop()
        return {self._name(own.call): own.layer for own in found}

    def on_main_path(self, answer: Tensor | None) -> list[str]:
        """The layers that most of the earlier weights feed, unlike a positional embedding."""
        calls = self._recording.calls
        used = (
            frozenset(calls)
            if answer is None
            else self._recording.sources(answer) or frozenset(calls)
        )
        names = []
        for own in self._found:
            earlier = [
                c for c in calls[: calls.index(own.call) + 1] if c in used and weights_of(c.module)
            ]
            if self._sources(own) <= used and 2 * len(self._sources(own)) > len(earlier):
                names.append(self._name(own.call))
        return names

    def after(self, position: int, tokens: int) -> tuple[str, LayerSite] | None:
        """The first layer with that many rows and tokens, from that position among the calls on."""
        later = self._recording.calls[position:]
        for own in self._found:
            if own.call in later:
                fits = own.layer.rows + sum(own.layer.axes.tokens) == tokens
                return (self._name(own.call), own.layer) if fits else None
        return None

    def named(
        self, names: tuple[str, ...], automatic: dict[str, LayerSite]
    ) -> dict[str, LayerSite]:
        """In the order given. A module that is no automatic layer is read at its own output."""
        layers = {}
        for text in names:
            name, _, letters = text.partition(":")
            if name in automatic and not letters:
                layers[name] = automatic[name]
            elif layer := self._at_output(call := find_call(self._recording, name), letters):
                layers[name] = layer
            else:
                raise self._unreadable(name, call, letters, automatic)
        return layers

    def _add_module(self, call: Call) -> None:
        if found := self._last_readable(call):
            self._keep(found)
        elif call.input is None or not is_flat(call.input):
            self._unread.append(call)

    def _add_block(self, call: Call, inside: list[Call]) -> None:
        is_one_step = call.mixes_rows and len(inside) <= _MOST_WEIGHTS_IN_A_BLOCK
        if (is_one_step or inside[-1] in self._unread) and (found := self._last_readable(call)):
            if is_one_step:
                self._found = [own for own in self._found if own.call not in inside]
            self._unread = [own for own in self._unread if own not in inside]
            self._keep(found)

    def _keep(self, found: Found) -> None:
        """Two branches that are added up are one layer, which is named after the main one."""

        def weight(own: Found) -> tuple[int, int]:
            given = own.call.input
            return (0, 0) if given is None else (len(self._recording.sources(given)), given.numel())

        rivals = [own for own in self._found if own.end is found.end]
        self._found = [own for own in self._found if own not in rivals]
        self._found.append(max([found, *rivals], key=weight))

    def _sources(self, found: Found) -> frozenset[Call]:
        return self._recording.sources(found.end.tensor)

    def _last_readable(self, call: Call) -> Found | None:
        for key, first in call.outputs.items():
            # Beside its features, a module may return their positions.
            chain, found = list(first.chain()) * bool(self._recording.sources(first.tensor)), None
            for length, node in reversed(list(enumerate(chain, 1))):
                if layer := self._placement.layer(call, key, chain[:length]):
                    found = Found(call, node, layer)
                if found and node.operator not in AXIS_MOVERS:  # Those only serve what comes next.
                    return found
            if found:
                return found
        return None

    def _at_output(self, call: Call, letters: str) -> LayerSite | None:
        readings = [
            self._placement.layer(call, key, [n], letters) for key, n in call.outputs.items()
        ]
        return max(filter(None, readings), key=lambda layer: layer.channels, default=None)

    def _unreadable(
        self, name: str, call: Call, letters: str, automatic: dict[str, LayerSite]
    ) -> PcxError:
        shapes = [tuple(node.tensor.shape) for node in call.outputs.values()]
        orders = [order for axes in ("NC", "NKC", "BNC", "BNKC") for order in permutations(axes)]
        working = [own for own in map("".join, orders) if self._at_output(call, own)]
        advice = f"The layers that it can read are: {listing(automatic, 20)}."
        if working:
            advice = (
                f"Say what its axes are: {ask('layers', f'{name}:{working[0]}')}. B is the batch, "
                f"N the points, C the channels and K the neighbours. It can be {listing(working)}."
            )
        return PcxError(
            f"pcx cannot tell which points and channels {name!r} holds"
            f"{f' as {letters}' * bool(letters)}: it gives {' and '.join(map(str, shapes))} for "
            f"{PROBE_CLOUDS} clouds of {self._feed.points} points. {advice}"
        )

    def _name(self, call: Call) -> str:
        """`conv1` rather than `conv1.0`, where that is the block's only module with weights."""
        name, net = call.name, self._feed.net
        while (block := name.rpartition(".")[0]) and _weighted(net.get_submodule(block)) == 1:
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


def _weighted(block: nn.Module) -> int:
    return sum(bool(weights_of(module)) for module in block.modules())
