"""One probe pass, written down: each module call, and what became of its output.

Hooks alone would miss `F.relu(...)` and `x.max(-1)`, which most point networks call directly.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pcx.base.torch_internals import WeakTensorKeyDictionary, changes_in_place, unwatched
from pcx.models.wrapping.attention import AttentionWatcher
from pcx.models.wrapping.feed import PROBE_CLOUDS, Feed
from pcx.models.wrapping.sampling import Sample, as_sample, may_be_owners, may_hold_points
from pcx.models.wrapping.tensors import operator_name, tensors_in

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d)
_CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.MultiheadAttention)
# `__get__` is a property, such as `x.mT`.
AXIS_MOVERS = {"transpose", "permute", "movedim", "swapaxes", "view", "reshape", "__get__"}
_MIXERS = ("softmax", "scaled_dot_product_attention", "scatter", "index_add", "segment_reduce")
_REDUCTIONS = {"max", "amax", "mean", "sum", "max_pool1d", "adaptive_max_pool1d"}
_MOST_TOKENS = 8
_FEWEST_DISTINCT = 0.7
_REORDERERS = {"__setitem__", "sort", "topk", "flip", "roll"}


@dataclass(eq=False)
class Node:
    """A tensor between two operators. One that works in place makes a new node of the same one."""

    tensor: Tensor
    operator: str = ""
    channels: int | None = None
    channel_axis: int | None = None
    uses: list["Node | None"] = field(default_factory=list)
    """For each operator that read it: the result, if that is still the same layer's features."""

    def __post_init__(self) -> None:
        self._changes = changes_in_place(self.tensor)

    @property
    def overwritten(self) -> bool:
        return changes_in_place(self.tensor) != self._changes

    def chain(self) -> Iterator["Node"]:
        """This node and those after it, for as long as the features go one way only."""
        node: Node | None = self
        while node:
            yield node
            node = node.uses[0] if len(node.uses) == 1 else None


@dataclass(frozen=True, eq=False)
class Call:
    name: str
    module: nn.Module
    number: int
    """Counts this module's calls from 1."""
    input: Tensor | None
    outputs: dict[str, Node]
    samples: "dict[tuple[bool, int], SeenSample]"
    """Those drawn before it ended, oldest first, by whether they are patches and by their rows."""
    first: int
    """Where the calls that it made start among all calls. Each is listed when it ends."""
    mixes_rows: bool
    """Whether it attends or passes messages, itself or through modules without weights."""


@dataclass(frozen=True, eq=False)
class SeenSample:
    sample: Sample
    source: str | tuple[Call, str]
    """The operator that drew it or, if a module has returned it since, that call and its key."""


@dataclass
class _Open:
    module: nn.Module
    first: int
    mixes_rows: bool = False


def weights_of(module: nn.Module) -> list[Tensor]:
    """The module's own matrices and filter banks. A parametrised `weight` is no parameter."""
    own = [getattr(module, "weight", None), *module.parameters(recurse=False)]
    return [weight for weight in own if isinstance(weight, Tensor) and weight.ndim >= 2]


class Recording(TorchFunctionMode):
    def __init__(self, feed: Feed, inputs: Tensor) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.counts: Counter[str] = Counter()
        self.maxima: list[Tensor] = []
        """What the operators that take a maximum gave, where that has no axis of points left."""
        self.sigmoids: list[Tensor] = []
        self.tokens: dict[int, tuple[int, int]] = {}
        """For the lengths that joining a few rows to many gave: how many came before and after."""
        self.attention: list[tuple[int, int]] = []
        """For each use of attention: how many calls had ended before it, and its tokens."""
        self._points, self._watcher = inputs[..., :3], AttentionWatcher(len(inputs))
        self._samples: dict[tuple[bool, int], SeenSample] = {}
        self._owners: dict[int, Tensor] = {}
        self._unowned: dict[int, tuple[Tensor, str]] = {}
        """Flat rows that may be positions, once a vector tells their clouds."""
        self._open: list[_Open] = []
        self._nodes: dict[int, Node] = {}
        self._sources: Any = WeakTensorKeyDictionary()
        with ExitStack() as stack:
            for name, module in feed.net.named_modules():
                if name and not isinstance(module, torch.jit.ScriptModule):
                    stack.enter_context(module.register_forward_pre_hook(self._entered))
                    stack.enter_context(module.register_forward_hook(partial(self._called, name)))
            with self:
                output = feed(inputs)
        self.outputs = tensors_in(output)

    def sources(self, tensor: Tensor) -> frozenset[Call]:
        """The calls of modules with weights that `tensor` was computed from."""
        return frozenset(self._sources.get(tensor, ()))

    def _entered(self, module: nn.Module, _: Any) -> None:
        self._open.append(_Open(module, len(self.calls)))

    def _called(self, name: str, module: nn.Module, args: tuple[Any, ...], output: Any) -> None:
        self.counts[name] += 1
        tensors = tensors_in(output)
        nodes = {key: self._nodes.setdefault(id(t), Node(t)) for key, t in tensors.items()}
        first = args[0] if args and isinstance(args[0], Tensor) else None
        own, samples = self._open.pop(), dict(self._samples)
        call = Call(
            name, module, self.counts[name], first, nodes, samples, own.first, own.mixes_rows
        )
        self.calls.append(call)
        for key, node in nodes.items():
            with unwatched():  # Or looking would count as a use.
                self._note_sample(node.tensor, (call, key))
            if isinstance(module, _CHANNELS_LAST + _CONVOLUTIONS) and key in ("", "0"):
                node.channel_axis = 1 if isinstance(module, _CONVOLUTIONS) else -1
                node.channels = node.tensor.shape[node.channel_axis]
            elif [own.shape[:-1] for own in weights_of(module)] == [node.tensor.shape[-1:]]:
                # A linear layer of another class, such as PyG's own.
                node.channel_axis, node.channels = -1, node.tensor.shape[-1]
            if weights_of(module):
                self._sources[node.tensor] = self.sources(node.tensor) | {call}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result, operator = func(*args, **(kwargs or {})), operator_name(func)
        given = list(tensors_in((args, kwargs)).values())
        made = given[:1] if operator == "__setitem__" else list(tensors_in(result).values())
        if not made:
            return result
        if ("max" in operator or operator.startswith("scatter")) and is_flat(made[0]):
            self.maxima.append(made[0].clone())
        if operator.startswith(("sigmoid", "expit")):
            self.sigmoids.append(made[0])
        sources = frozenset[Call]().union(*map(self.sources, given))
        self._sources.update([(tensor, sources) for tensor in made])
        mixes = operator in _REORDERERS or any(map(_is_weight_or_index, given))
        following = None
        for node in {self._nodes[id(tensor)] for tensor in given if id(tensor) in self._nodes}:
            direct = any(node.tensor is arg for arg in args)
            same = direct and not mixes and _same_features(node.tensor, made[0], operator)
            if same and following is None:
                axis = None if operator in AXIS_MOVERS else node.channel_axis
                following = Node(made[0], operator, node.channels, axis)
            node.uses.append(following if same else None)
        if following:
            self._nodes[id(made[0])] = following
        self._note_structure(operator, func, args, kwargs or {}, result)
        self._note_sample(result, operator)
        return result

    def _note_structure(
        self, operator: str, func: Callable[..., Any], args: Any, kwargs: Any, result: Any
    ) -> None:
        if (weights := self._watcher.weights(operator, func, args, kwargs, result)) is not None:
            self.attention.append((len(self.calls), weights.shape[2]))
        is_mixing = operator.startswith(_MIXERS) and isinstance(result, Tensor)
        if is_mixing and result.is_floating_point() and not is_flat(result):
            weighted = [own for own in self._open if list(own.module.parameters())]
            if weighted:
                weighted[-1].mixes_rows = True
        if operator in ("cat", "concat", "concatenate") and result.ndim == 3:
            self._note_tokens(args[0] if args else kwargs["tensors"], result)
        if may_be_owners(result) and len(result) and result.max() < PROBE_CLOUDS:
            self._owners[len(result)] = result
            if unowned := self._unowned.pop(len(result), None):
                self._note_sample(*unowned)

    def _note_tokens(self, pieces: Sequence[Tensor], joined: Tensor) -> None:
        """A class token is a few rows that come from no layer, beside rows that do."""
        for axis in (axis for axis in range(3) if pieces[0].shape[axis] != joined.shape[axis]):
            sizes = [piece.shape[axis] for piece in pieces]
            main = sizes.index(max(sizes))
            others = [piece for number, piece in enumerate(pieces) if number != main]
            is_constant = all(
                torch.equal(*own.unbind(own.shape.index(PROBE_CLOUDS)))
                for own in others
                if PROBE_CLOUDS in own.shape
            )
            if is_constant and sum(sizes) - max(sizes) <= _MOST_TOKENS:
                self.tokens[sum(sizes)] = sum(sizes[:main]), sum(sizes[main + 1 :])

    def _note_sample(self, value: Any, source: str | tuple[Call, str]) -> None:
        if not may_hold_points(value) or self.sources(value):
            return
        sample = as_sample(value, self._points, list(self._owners.values()))
        if sample is None and value.ndim == 2 and isinstance(source, str):
            self._unowned[len(value)] = value, source
        if sample is None or (
            sample.kind != "patches" and sample.distinct_share < _FEWEST_DISTINCT
        ):
            return
        known = self._samples.get(key := (sample.kind == "patches", sample.total))
        if known is None or not torch.equal(sample.rows, known.sample.rows):
            is_only_moved = known and known.sample.kind == "points" and sample.kind == "means"
            if not is_only_moved:
                self._samples.pop(key, None)
                self._samples[key] = SeenSample(replace(sample, rows=sample.rows.clone()), source)
        elif isinstance(known.source, str) and not isinstance(source, str):
            self._samples[key] = replace(known, source=source)


def is_flat(tensor: Tensor) -> bool:
    """Whether it is one vector for each cloud."""
    return tensor.shape[:1] == (PROBE_CLOUDS,) and sum(size > 1 for size in tensor.shape[1:]) <= 1


def _is_weight_or_index(tensor: Tensor) -> bool:
    return tensor.dtype == torch.int64 or (isinstance(tensor, nn.Parameter) and tensor.ndim >= 2)


def _same_features(before: Tensor, after: Tensor, operator: str) -> bool:
    """Whether the operator keeps the number of values, or only sums up edges or patches."""
    is_of_patches = before.ndim == 3 and len(before) != PROBE_CLOUDS and operator in _REDUCTIONS
    is_summed = (before.ndim == 4 or is_of_patches) and after.numel() < before.numel()
    return after.is_floating_point() and (after.numel() == before.numel() or is_summed)
