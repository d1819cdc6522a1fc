"""The forms in which a value on every edge can be held without a (points, k, channels) tensor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcx import ops
from pcx.base.torch_internals import pytree
from pcx.nn.convolution.chunks import WHOLE


class Source(NamedTuple):
    """A tensor that a form is made from, and its role as in `chunks.gather`."""

    tensor: Tensor
    role: str


Rows = Callable[[Source], Tensor]
"""Gives one chunk's rows of a source."""


class Term(NamedTuple):
    table: Tensor
    """(B, N, C)."""
    role: str
    """`_i` for the centre's row, and `_j` for the neighbour's."""
    factor: float = 1


@dataclass(frozen=True, eq=False)
class Affine:
    """a_i + b_j: a sum of rows of tables with a row for each point, and a constant."""

    terms: tuple[Term, ...]
    constant: Tensor | None = None
    """(C,)."""
    side_by_side: Tensor | None = None
    """[a, b], if they were made as one tensor."""

    @classmethod
    def of_parts(cls, parts: Tensor) -> "Affine":
        own, other = parts.chunk(2, dim=2)
        return cls((Term(own, "_i"), Term(other, "_j")), side_by_side=parts)

    @property
    def width(self) -> int:
        return self.terms[0].table.shape[2]

    def table(self, role: str) -> Tensor:
        """a, which includes the constant, or b."""
        rows = [
            t.table if t.factor == 1 else t.table * t.factor for t in self.terms if t.role == role
        ]
        table = reduce(torch.add, rows) if rows else torch.zeros_like(self.terms[0].table)
        return table if role == "_j" or self.constant is None else table + self.constant

    def parts(self) -> Tensor:
        if self.side_by_side is not None:
            return self.side_by_side
        return torch.cat([self.table("_i"), self.table("_j")], dim=2)

    def times(self, factor: float) -> "Affine":
        terms = tuple(term._replace(factor=term.factor * factor) for term in self.terms)
        return Affine(terms, None if self.constant is None else self.constant * factor)

    def plus(self, other: "Affine | Tensor") -> "Affine":
        terms, constant = (
            (other.terms, other.constant) if isinstance(other, Affine) else ((), other)
        )
        constants = [own for own in (self.constant, constant) if own is not None]
        return Affine(self.terms + terms, reduce(torch.add, constants) if constants else None)

    def sources(self) -> Iterator[Source]:
        yield from (Source(term.table, term.role) for term in self.terms)
        yield from [Source(self.constant, WHOLE)] if self.constant is not None else []

    def evaluate(self, rows: Rows) -> Tensor:
        edges = self.terms[0].factor * rows(Source(*self.terms[0][:2]))
        for table, role, factor in self.terms[1:]:
            edges = torch.add(edges, rows(Source(table, role)), alpha=factor)
        return edges if self.constant is None else edges + rows(Source(self.constant, WHOLE))


@dataclass(frozen=True, eq=False)
class Held:
    """A few channels that are simply there, shaped (B × M, k, C)."""

    values: Tensor

    @property
    def width(self) -> int:
        return self.values.shape[2]

    def sources(self) -> Iterator[Source]:
        yield Source(self.values, "")

    def evaluate(self, rows: Rows) -> Tensor:
        return rows(Source(self.values, ""))


@dataclass(frozen=True, eq=False)
class Applied:
    """Any function of other forms, which is left until it is needed."""

    function: Callable[..., Tensor]
    arguments: Any
    """Its positional and its named ones."""
    width: int

    def sources(self) -> Iterator[Source]:
        for leaf in pytree.tree_leaves(self.arguments):
            if isinstance(leaf, Form):
                yield from leaf.sources()
            elif isinstance(leaf, Tensor):
                yield Source(leaf, WHOLE)

    def evaluate(self, rows: Rows) -> Tensor:
        def value(leaf: Any) -> Any:
            if isinstance(leaf, Form):
                return leaf.evaluate(rows)
            return rows(Source(leaf, WHOLE)) if isinstance(leaf, Tensor) else leaf

        args, kwargs = pytree.tree_map(value, self.arguments)
        return self.function(*args, **kwargs)


@dataclass(frozen=True, eq=False)
class Joined:
    """Forms side by side, along the channels."""

    pieces: "tuple[Form, ...]"

    @property
    def width(self) -> int:
        return sum(piece.width for piece in self.pieces)

    def sources(self) -> Iterator[Source]:
        return (source for piece in self.pieces for source in piece.sources())

    def evaluate(self, rows: Rows) -> Tensor:
        return torch.cat([piece.evaluate(rows) for piece in self.pieces], dim=2)


@dataclass(frozen=True, eq=False)
class Activated:
    """LeakyReLU of an affine form, perhaps with a linear map after it."""

    inner: Affine
    slope: float
    weight: Tensor | None = None
    bias: Tensor | None = None

    @property
    def width(self) -> int:
        return self.inner.width if self.weight is None else len(self.weight)

    def mapped(self, weight: Tensor, bias: Tensor | None) -> "Activated":
        shift = bias if self.bias is None else F.linear(self.bias, weight, bias)
        return replace(
            self, weight=weight if self.weight is None else weight @ self.weight, bias=shift
        )

    def sources(self) -> Iterator[Source]:
        yield from self.inner.sources()
        yield from (Source(own, WHOLE) for own in (self.weight, self.bias) if own is not None)

    def evaluate(self, rows: Rows) -> Tensor:
        hidden = F.leaky_relu(self.inner.evaluate(rows), self.slope)
        maps = [rows(Source(own, WHOLE)) for own in (self.weight, self.bias) if own is not None]
        return F.linear(hidden, *maps) if maps else hidden


Form = Affine | Held | Applied | Joined | Activated


def pieces_of(form: Form) -> tuple[Form, ...]:
    return form.pieces if isinstance(form, Joined) else (form,)


def mapped(pieces: Sequence[Affine], weights: Sequence[Tensor], bias: Tensor | None) -> Affine:
    """Σ weight × piece, with one product for each table, however often it occurs."""
    tables, maps = dict[int, Tensor](), dict[int, dict[str, Tensor]]()
    for piece, weight in zip(pieces, weights, strict=True):
        for table, role, factor in piece.terms:
            tables[id(table)] = table
            both = maps.setdefault(id(table), dict.fromkeys(("_i", "_j"), torch.zeros_like(weight)))
            both[role] = both[role] + factor * weight
        if piece.constant is not None:
            bias = F.linear(piece.constant, weight, bias)
    shifts = [None if bias is None else F.pad(bias, (0, len(bias))), *[None] * (len(tables) - 1)]
    products = (
        ops.pointwise(table, torch.cat(list(both.values())), shift)
        for table, both, shift in zip(tables.values(), maps.values(), shifts, strict=True)
    )
    return Affine.of_parts(reduce(torch.add, products))
