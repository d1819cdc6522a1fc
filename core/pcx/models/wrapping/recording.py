"""One probe pass, written down: each module call, and what became of its output.

Hooks alone would miss `F.relu(...)` and `x.max(-1)`, which most point networks call directly.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pcx.base.torch_internals import WeakTensorKeyDictionary, changes_in_place, unwatched
from pcx.models.wrapping.feed import Feed
from pcx.models.wrapping.sampling import may_hold_points, sampled_points
from pcx.models.wrapping.tensors import tensors_in

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d)
# `__get__` is a property, such as `x.mT`.
AXIS_MOVERS = {"transpose", "permute", "movedim", "swapaxes", "view", "reshape", "__get__"}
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
    samples: "dict[int, str | tuple[Call, str]]"
    """The sizes of the point samples drawn before it, oldest first. Each has the operator that drew
    it or, if a module has returned it since, that call and the output's key."""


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
        self._points, self._sampled = inputs[..., :3], dict[int, Tensor]()
        self._samples: dict[int, str | tuple[Call, str]] = {}
        self._nodes: dict[int, Node] = {}
        self._sources: Any = WeakTensorKeyDictionary()
        with ExitStack() as stack:
            for name, module in feed.net.named_modules():
                if name and not isinstance(module, torch.jit.ScriptModule):
                    stack.enter_context(module.register_forward_hook(partial(self._called, name)))
            with self:
                output = feed(inputs)
        self.outputs = tensors_in(output)

    def sources(self, tensor: Tensor) -> frozenset[Call]:
        """The calls of modules with weights that `tensor` was computed from."""
        return frozenset(self._sources.get(tensor, ()))

    def _called(self, name: str, module: nn.Module, args: tuple[Any, ...], output: Any) -> None:
        self.counts[name] += 1
        tensors = tensors_in(output)
        nodes = {key: self._nodes.setdefault(id(t), Node(t)) for key, t in tensors.items()}
        first = args[0] if args and isinstance(args[0], Tensor) else None
        call = Call(name, module, self.counts[name], first, nodes, dict(self._samples))
        self.calls.append(call)
        for key, node in nodes.items():
            with unwatched():  # Or looking would count as a use.
                self._note_sample(node.tensor, (call, key))
            if isinstance(module, (nn.Linear, *_CONVOLUTIONS)):
                node.channel_axis = -1 if isinstance(module, nn.Linear) else 1
                node.channels = node.tensor.shape[node.channel_axis]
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
        if "max" in operator and sum(size > 1 for size in made[0].shape[1:]) <= 1:
            self.maxima.append(made[0].clone())
        if operator.startswith(("sigmoid", "expit")):
            self.sigmoids.append(made[0])
        sources = frozenset[Call]().union(*map(self.sources, given))
        self._sources.update([(tensor, sources) for tensor in made])
        mixes = operator in _REORDERERS or any(map(_is_weight_or_index, given))
        following = None
        for node in {self._nodes[id(tensor)] for tensor in given if id(tensor) in self._nodes}:
            direct = any(node.tensor is arg for arg in args)
            same = direct and not mixes and _same_features(node.tensor, made[0])
            if same and following is None:
                axis = None if operator in AXIS_MOVERS else node.channel_axis
                following = Node(made[0], operator, node.channels, axis)
            node.uses.append(following if same else None)
        if following:
            self._nodes[id(made[0])] = following
        self._note_sample(result, operator)
        return result

    def _note_sample(self, value: Any, source: str | tuple[Call, str]) -> None:
        if not may_hold_points(value) or (rows := sampled_points(value, self._points)) is None:
            return
        size = rows.shape[1]
        if size not in self._sampled or not torch.equal(rows, self._sampled[size]):
            self._samples.pop(size, None)
            self._sampled[size], self._samples[size] = rows.clone(), source
        elif isinstance(self._samples[size], str) and not isinstance(source, str):
            self._samples[size] = source


def operator_name(func: Callable[..., Any]) -> str:
    return getattr(func, "__name__", "")


def _is_weight_or_index(tensor: Tensor) -> bool:
    return tensor.dtype == torch.int64 or (isinstance(tensor, nn.Parameter) and tensor.ndim >= 2)


def _same_features(before: Tensor, after: Tensor) -> bool:
    """Whether the operator keeps the number of values, or only sums up an edge tensor."""
    if not after.is_floating_point():
        return False
    return after.numel() == before.numel() or (before.ndim == 4 and after.numel() < before.numel())
