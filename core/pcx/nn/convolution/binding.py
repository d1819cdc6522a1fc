"""A kernel, in any of its forms, made ready for one layer."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from pcx.base.errors import PluginError, listing
from pcx.contracts.kernel import HasPerPoint, Kernel
from pcx.plugins.parts import Part, unwrapped

_ROLES = ("", "_i", "_j")


class Argument(NamedTuple):
    """`x_j` is the source `x` in the role `_j`. Without a role it is the centre's own row."""

    source: str
    role: str


class BoundKernel(nn.Module):
    """Calls a kernel with the arguments that its signature names."""

    def __init__(self, kernel: Kernel, inputs: int, outputs: int) -> None:
        super().__init__()
        self.part, self.inputs, self.outputs = Part.of("kernel", kernel), inputs, outputs
        target = self.part.load()
        if isinstance(target, nn.Module):
            raise self.fault("is an instance, and each layer needs its own. Pass its class.")
        if not callable(target):
            raise self.fault("is neither a function nor a class. Name one of those.")
        with self.part.guard("could not be built"):
            if isinstance(definition := unwrapped(target), type):
                if not issubclass(definition, nn.Module):
                    raise self.fault("is a class but no module. Derive it from torch.nn.Module.")
                target = target(*(inputs, outputs)[: len(_required(target))])
            self.formula = target
            self.names = _required(getattr(target, "forward", target))
        if any(map(nn.parameter.is_lazy, self.parameters())):
            raise self.fault("has a lazy layer. Take `inputs` in __init__, and size it by that.")
        self.arguments = [_argument(name) for name in self.names]
        if len(self.names) == 2 and not any(a.role or a.source == "p" for a in self.arguments):
            self.arguments = [Argument("x", "_i"), Argument("x", "_j")]  # such as h(a, b)
        if not self.names:
            raise self.fault("names no argument. Write it as h(x_i, x_j).")

    def twin(self) -> "BoundKernel":
        """What a checkpoint would bring back, in evaluation mode."""
        twin = BoundKernel(self.part, self.inputs, self.outputs)
        with self.part.guard("could not be restored"):
            twin.load_state_dict(self.state_dict())
        return twin.eval()

    def fault(self, text: str) -> PluginError:
        return PluginError(f"The {self.part} {text}")

    def tables(
        self, features: Tensor, points: Tensor | None, normals: Tensor | None
    ) -> list[Tensor]:
        """For each argument, the (B, N, C) table that it comes from."""
        given = {"x": features, "p": points, "n": normals}
        tables = {name: table for name, table in given.items() if table is not None}
        if isinstance(self.formula, HasPerPoint):
            with self.part.guard():
                tables |= self._verified(self.formula.per_point(features, points), features)
        for name, argument in zip(self.names, self.arguments, strict=True):
            if argument.source == "p" and points is None:
                raise self.fault("needs coordinates. Call the layer as layer(features, k, points).")
            if argument.source == "n" and "n" not in tables:
                raise self.fault(
                    "needs normals. Give the model the input `normal`, and call the layer as "
                    "layer(features, k, points, normals=normals)."
                )
            if argument.source not in tables:
                known = listing((table + role for table in tables for role in _ROLES), 30)
                raise self.fault(f"asks for {name!r}. Its arguments can be named: {known}.")
        return [tables[source] for source, _ in self.arguments]

    def sources(self, tables: Sequence[Tensor], centers: int | None = None) -> list[Tensor]:
        """Those tables, flat, with the rows of all points or of the centres."""
        return [
            table[:, : None if role == "_j" else centers].flatten(0, 1)
            for table, (_, role) in zip(tables, self.arguments, strict=True)
        ]

    def forward(self, rows: Sequence[Tensor], k: int) -> Tensor:
        """For each argument, M centres' rows or their neighbours' → (M, k, F) or (M, F)."""
        values = self.formula(
            *(
                own.unsqueeze(1).expand(-1, k, *own.shape[1:]) if argument.role == "_i" else own
                for argument, own in zip(self.arguments, rows, strict=True)
            )
        )
        if not isinstance(values, Tensor):
            raise self.fault(f"returns {type(values).__name__}. Return one tensor.")
        return values

    def _verified(self, tables: Any, features: Tensor) -> Mapping[str, Tensor]:
        if not isinstance(tables, Mapping) or any(
            getattr(table, "shape", ())[:2] != features.shape[:2] for table in tables.values()
        ):
            raise self.fault("must return a dict of (B, N, C) tensors from `per_point`.")
        return tables


def _required(function: Callable[..., Any]) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]


def _argument(name: str) -> Argument:
    return Argument(name[:-2], name[-2:]) if name.endswith(("_i", "_j")) else Argument(name, "")
