"""A stand-in for a kernel's (points, k, channels) tensors, which notes what is done to it.

Linear steps act on the tables of the points, so they cost k times less than on the edges. Any other
step is put off until its result has only a few channels. `Unsupported` says that the kernel needs
its edges in full, and it then takes the general path.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pcx import ops
from pcx.base.torch_internals import is_view, pytree
from pcx.nn.convolution.forms import (
    Activated,
    Affine,
    Applied,
    Form,
    Held,
    Joined,
    Term,
    mapped,
    pieces_of,
)
from pcx.nn.convolution.graph import Graph
from pcx.nn.convolution.interception import Tracking
from pcx.ops.edge_layers import edge_maxima, edge_moments
from pcx.ops.edge_lengths import squared_edge_lengths

FEW_CHANNELS = 16
_RESHAPES = ("view", "reshape", "view_as", "reshape_as", "flatten", "unflatten")
_MOVES = ("transpose", "permute", "movedim", "swapaxes", "unsqueeze", "squeeze")
_SYNONYMS = {"concat": "cat", "concatenate": "cat", "truediv": "div", "linalg_vector_norm": "norm"}
_SYNONYMS |= {"linalg_norm": "norm", "conv1d": "conv", "conv2d": "conv", "relu_": "relu"}
Axes = tuple[tuple[int, int] | None, ...]
"""Each axis's size and its stride in edges. None is the axis of the channels."""


class Unsupported(BaseException):
    """No `Exception`, so that a kernel cannot catch it and nothing blames the kernel for it."""


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *args: self.__torch_function__(
        getattr(Tensor, f"__{name}__"), (), (self, *args)
    )


@dataclass(eq=False)
class Edges:
    form: Form
    graph: Graph
    axes: Axes

    dtype, device = torch.float32, torch.device("cpu")
    __add__, __radd__, __sub__, __rsub__ = map(_operator, ("add", "radd", "sub", "rsub"))
    __mul__, __rmul__, __truediv__, __neg__ = map(_operator, ("mul", "rmul", "truediv", "neg"))
    __pow__, __abs__, __matmul__, __getitem__ = map(_operator, ("pow", "abs", "matmul", "getitem"))
    __gt__, __lt__, __ge__, __le__ = map(_operator, ("gt", "lt", "ge", "le"))
    __eq__, __ne__ = map(_operator, ("eq", "ne"))
    __hash__ = object.__hash__

    @classmethod
    def of(cls, form: Form, graph: Graph) -> "Edges":
        centers, k = graph.shape
        return cls(form, graph, ((centers, k), (k, 1), None))

    @property
    def shape(self) -> torch.Size:
        return torch.Size(axis[0] if axis else self.form.width for axis in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def mT(self) -> Any:  # noqa: N802
        return self.transpose(-1, -2)

    @property
    def is_upright(self) -> bool:
        """Whether it is shaped (points, k, channels), as a kernel gets and returns it."""
        return self.axes == Edges.of(self.form, self.graph).axes

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def contiguous(self) -> "Edges":
        return self

    def __len__(self) -> int:
        return self.shape[0]

    def __getattr__(self, name: str) -> Any:
        if not callable(method := getattr(Tensor, name, None)) or name.startswith("_"):
            raise (AttributeError if name.startswith("_") else Unsupported)(name)
        return lambda *args, **kwargs: self.__torch_function__(method, (), (self, *args), kwargs)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, func.__name__.removeprefix("__").removesuffix("__")
        own = next(leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, Edges))
        name = _SYNONYMS.get(name, name)
        rule = partial(_rearranged, name) if name in (*_RESHAPES, *_MOVES) else _RULES.get(name)
        result = (
            rule(*args, **kwargs)
            if rule and args and (args[0] is own or name in _ANY_ORDER)
            else None
        )
        is_in_place = kwargs.get("inplace") or func.__name__.rstrip("_") + "_" == func.__name__
        if is_in_place:
            own.form = result.form if isinstance(result, Edges) else _refuse(func)
        return _put_off(own.graph, func, args, kwargs) if result is None else result

    def like(self, form: Form) -> "Edges":
        return Edges(form, self.graph, self.axes)

    def is_channel_axis(self, dim: Any) -> bool:
        return isinstance(dim, int) and self.axes[dim] is None


def _put_off(graph: Graph, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """A step without a rule. With few channels, its result is an ordinary tensor."""

    def as_form(leaf: Any) -> Any:
        if isinstance(leaf, Edges) and leaf.is_upright:
            return leaf.form
        if isinstance(leaf, Tensor) and leaf.ndim == 3 and leaf.shape[:2] == graph.shape:
            return Held(leaf)
        if isinstance(leaf, Edges) or (isinstance(leaf, Tensor) and leaf.ndim > 2):
            return _as_affine(leaf, graph) or _refuse(func)
        return leaf

    arguments, random = pytree.tree_map(as_form, (args, kwargs)), torch.get_rng_state()
    with torch.no_grad():
        sample = graph.sample(Applied(func, arguments, 0))
    is_on_edges = isinstance(sample, Tensor) and sample.shape[:2] == (2, graph.shape[1])
    if not (is_on_edges and sample.ndim <= 3 and torch.equal(random, torch.get_rng_state())):
        torch.set_rng_state(random)
        _refuse(func)
    form = Applied(func, arguments, sample.shape[2:].numel())
    if form.width <= FEW_CHANNELS:
        return graph.evaluate(form)
    return Edges.of(form, graph) if sample.dtype == Edges.dtype else _refuse(func)


def _refuse(func: Callable[..., Any]) -> Any:
    raise Unsupported(func.__name__)


def _as_affine(value: Any, graph: Graph) -> Affine | None:
    """For stand-ins of that form, and for a (points, 1, channels) tensor of the centres."""
    if isinstance(value, Edges):
        return value.form if isinstance(value.form, Affine) and value.is_upright else None
    if isinstance(value, Tensor) and value.ndim == 3 and value.shape[:2] == (graph.shape[0], 1):
        return Affine((Term(graph.as_table(value[:, 0]), "_i"),))
    return None


def _rearranged(name: str, edges: Edges, *args: Any, **kwargs: Any) -> Edges:
    """Followed on an empty tensor, whose strides show where the channels went."""
    if (width := edges.form.width) == 1:
        raise Unsupported(name)
    strides = [axis[1] * width if axis else 1 for axis in edges.axes]
    empty = torch.empty_strided(edges.shape, strides, device="meta")
    if name.endswith("_as"):
        name, args = "view", (args[0].shape,)
    moved = getattr(empty, name)(*args, **kwargs)
    pairs = list(zip(moved.shape, moved.stride(), strict=True))
    axes = tuple(
        None if own == (width, 1) else (own[0], own[1] // width * (own[0] > 1)) for own in pairs
    )
    if axes.count(None) != 1 or not (moved is empty or is_view(moved)):
        raise Unsupported(name)
    return Edges(edges.form, edges.graph, axes)


def _add(first: Any, second: Any, *, alpha: float = 1, sign: float = 1) -> Edges | None:
    edges: Edges = first if isinstance(first, Edges) else second
    one, other = _as_affine(first, edges.graph), _as_affine(second, edges.graph)
    if one and other and one.width == other.width:
        return edges.like(one.plus(other.times(alpha * sign)))
    is_constant = isinstance(second, int | float) or getattr(second, "ndim", 2) <= 1
    if one and edges is first and is_constant:
        constant: Tensor = torch.zeros(one.width) + second * (alpha * sign)
        return Edges(one.plus(constant), edges.graph, edges.axes)
    return None


def _mul(first: Any, second: Any) -> Edges | None:
    edges, factor = (first, second) if isinstance(first, Edges) else (second, first)
    if not isinstance(form := edges.form, Affine):
        return None
    if isinstance(factor, int | float):
        return Edges(form.times(factor), edges.graph, edges.axes)
    if isinstance(factor, Tensor) and factor.ndim <= 1 and edges.is_upright:
        scales = factor.expand(form.width).repeat(2)
        return Edges(Affine.of_parts(form.parts() * scales), edges.graph, edges.axes)
    return None


def _div(edges: Edges, divisor: Any, rounding_mode: str | None = None) -> Edges | None:
    is_plain = rounding_mode is None and not isinstance(divisor, Edges)
    return _mul(edges, 1 / divisor) if is_plain else None


def _cat(tensors: Any, dim: int = 0, axis: int | None = None) -> Edges | None:
    edges = next(own for own in tensors if isinstance(own, Edges))
    forms: list[Form] = []
    for own in tensors:
        if isinstance(own, Edges) and own.axes == edges.axes:
            forms += pieces_of(own.form)
        elif isinstance(own, Tensor) and edges.is_upright and own.shape[:-1] == edges.graph.shape:
            centers = _as_affine(own[:, :1], edges.graph) if own.stride(1) == 0 else None
            forms.append(centers or Held(own.to(edges.dtype)))
        else:
            return None
    return (
        edges.like(Joined(tuple(forms)))
        if edges.is_channel_axis(dim if axis is None else axis)
        else None
    )


def _linear(
    edges: Edges, weight: Tensor, bias: Tensor | None = None, axis: int = -1
) -> Edges | None:
    pieces = pieces_of(edges.form)
    if not edges.is_channel_axis(axis) or weight.ndim != 2:
        return None
    if isinstance(edges.form, Activated):
        return edges.like(edges.form.mapped(weight, bias))
    if len(affine := [own for own in pieces if isinstance(own, Affine)]) < len(pieces):
        return None
    return edges.like(mapped(affine, weight.split([own.width for own in affine], dim=1), bias))


def _conv(edges: Edges, weight: Tensor, bias: Tensor | None = None, *layout: Any) -> Edges | None:
    """`layout` is the stride, the padding, the dilation and the groups."""
    numbers = [set(own) if isinstance(own, tuple) else {own} for own in layout]
    is_pointwise = weight.shape[2:].numel() == 1 and numbers == [{1}, {0}, {1}, {1}]
    return (
        _linear(edges, weight.flatten(1), bias, 1)
        if is_pointwise and edges.ndim == weight.ndim
        else None
    )


def _batch_norm(
    edges: Edges,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Edges:
    form, neighbors = edges.form, edges.graph.neighbors
    if not (
        isinstance(form, Affine) and edges.is_channel_axis(1) and form.width % ops.simd.LANES == 0
    ):
        raise Unsupported("batch_norm")
    parts, mean, variance = form.parts(), running_mean, running_var
    if training:
        mean, variance = edge_moments(parts, neighbors)
        Tracking(running_mean, running_var, momentum).update(
            torch.stack([mean, variance]), neighbors.numel()
        )
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return edges.like(
        Affine.of_parts(torch.addcmul(F.pad(shift, (0, len(shift))), parts, scale.repeat(2)))
    )


def _leaky_relu(edges: Edges, negative_slope: float = 0.01, inplace: bool = False) -> Edges | None:
    form = edges.form
    if isinstance(form, Affine) and form.width % ops.simd.LANES == 0 and 0 <= negative_slope <= 1:
        return edges.like(Activated(form, negative_slope))
    return None


def _squared_length(edges: Edges, form: Any, dim: Any, keepdim: bool) -> Tensor | None:
    is_fused = isinstance(form, Affine) and form.width % ops.simd.LANES == 0
    if not (is_fused and edges.is_upright and edges.is_channel_axis(dim)):
        return None
    lengths = squared_edge_lengths(form.table("_i"), form.table("_j"), edges.graph.neighbors)
    return lengths.view(*edges.graph.shape, *[1] * keepdim)


def _norm(
    edges: Edges, p: Any = 2, dim: Any = None, keepdim: bool = False, **more: Any
) -> Tensor | None:
    is_euclidean = more.pop("ord", p) in (2, "fro", None) and not any(more.values())
    squares = _squared_length(edges, edges.form, dim, keepdim) if is_euclidean else None
    # As torch's own, it has a gradient of 0 at length 0.
    return None if squares is None else squares.masked_fill(squares == 0, 1).sqrt() * (squares != 0)


def _sum(
    edges: Edges, dim: Any = None, keepdim: bool = False, *, is_mean: bool = False, **more: Any
) -> Tensor | None:
    form, graph = edges.form, edges.graph
    if more or not edges.is_upright:
        return None
    if isinstance(form, Affine) and dim in (1, -2):
        others = F.embedding_bag(graph.rows, form.table("_j").flatten(0, 1), mode="mean")
        means = graph.of_centers(form.table("_i")) + others
        return (means[:, None] if keepdim else means) * (1 if is_mean else graph.shape[1])
    if isinstance(form, Applied) and not form.arguments[1]:
        name, (base, *rest) = form.function.__name__.strip("_"), form.arguments[0]
        exponent = 2 if name == "square" or (name == "mul" and rest[0] is base) else None
        if (rest[0] if name == "pow" and isinstance(rest[0], int | float) else exponent) == 2:
            squares = _squared_length(edges, base, dim, keepdim)
            return squares / form.width if squares is not None and is_mean else squares
    return None


def _amax(edges: Edges, dim: Any = (), keepdim: bool = False) -> Tensor | None:
    form = edges.form
    if not (isinstance(form, Affine) and edges.is_upright and dim in (1, -2)):
        return None
    if form.width % ops.simd.LANES:
        return edges.graph.evaluate(form).amax(1, keepdim) if form.width <= FEW_CHANNELS else None
    maxima = edge_maxima(form.parts(), edges.graph.neighbors).flatten(0, 1)
    return maxima[:, None] if keepdim else maxima


def _dropout(edges: Edges, p: float = 0.5, training: bool = True, inplace: bool = False) -> Edges:
    if training and p:
        raise Unsupported("dropout")
    return edges


_RULES: dict[str, Callable[..., Any]] = {
    "add": _add,
    "radd": _add,
    "sub": partial(_add, sign=-1),
    "neg": lambda edges: _mul(edges, -1),
    "mul": _mul,
    "rmul": _mul,
    "div": _div,
    "cat": _cat,
    "linear": _linear,
    "conv": _conv,
    "batch_norm": _batch_norm,
    "relu": lambda edges, inplace=False: _leaky_relu(edges, 0),
    "leaky_relu": _leaky_relu,
    "norm": _norm,
    "sum": _sum,
    "mean": partial(_sum, is_mean=True),
    "amax": _amax,
    "dropout": _dropout,
}
_ANY_ORDER = ("add", "sub", "mul", "cat")
