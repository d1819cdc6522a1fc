"""A part is one named kernel, model, interpreter, renderer, data set, reader or command."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args

from pcx.base.errors import PcxError, PluginError
from pcx.plugins.user_files import UserFile

Kind = Literal["kernel", "model", "interpreter", "renderer", "dataset", "reader", "command"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CHECKED_KINDS: tuple[Kind, ...] = ("kernel", "model", "interpreter", "renderer", "dataset")
"""Those that `pcx new` writes and `pcx check` checks."""


@dataclass(frozen=True, eq=False)
class Part:
    """One named kernel, model, interpreter, renderer, data set, reader or command.

    Attributes:
        kind: Which of those it is, such as `"kernel"`.
        name: What users call it.
        target: The part itself, or an entry point or a file that is imported only by `load`.
        distribution: The package that it comes from, if any.

    Examples:
        >>> print(pcx.Registry().find("kernel", "edge"))
        kernel 'edge' (from pcx-interpret)
    """

    kind: Kind
    name: str
    target: object
    distribution: str | None = None

    @classmethod
    def of(cls, kind: Kind, target: object) -> "Part":
        """Make a part of a function or a class.

        Args:
            kind: The kind of part.
            target: The function or class. A `Part` is returned as it is.

        Returns:
            The part, named after the target in lower case.
        """
        if isinstance(target, Part):
            return target
        definition = unwrapped(target)
        name = getattr(definition, "__name__", type(definition).__name__)
        return cls(kind, re.sub(r"\W", "", name).lower(), target)

    def __str__(self) -> str:
        origin = self.target.path.name if isinstance(self.target, UserFile) else self.distribution
        return f"{self.kind} {self.name!r}" + (f" (from {origin})" if origin else "")

    def __deepcopy__(self, memo: object) -> "Part":
        return self

    def load(self) -> Any:
        """Return the function or class, after importing it if need be."""
        with self.guard("could not be imported"):
            is_lazy = isinstance(self.target, EntryPoint | UserFile)
            return self.target.load() if is_lazy else self.target  # type: ignore[attr-defined]

    def guard(self, failure: str = "failed") -> AbstractContextManager[None]:
        """Blame this part for whatever goes wrong inside a `with` block.

        Args:
            failure: What the message says that it did, such as "could not be built".

        Returns:
            A context manager that raises a `PluginError`.
        """
        return blaming(self, failure)

    def summary(self) -> str:
        """The first line of its docstring, read from the source if it is not yet imported."""
        with self.guard("is broken"):
            if isinstance(self.target, EntryPoint):
                text = _docstrings(self.target.module).get(self.target.attr)
            else:
                text = inspect.getdoc(self.load())
        return (text or "").partition("\n")[0]


@contextmanager
def blaming(culprit: object, failure: str) -> Iterator[None]:
    """Turn whatever goes wrong inside, an attempt to exit included, into a `PluginError`."""
    try:
        yield
    except PcxError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"The {culprit} {failure}: {type(error).__name__}: {error}") from error


def unwrapped(target: object) -> object:
    """The function or class behind a `functools.partial`."""
    return target.func if isinstance(target, partial) else target


@cache
def _docstrings(module: str) -> dict[str, str | None]:
    package, *inner = module.split(".")
    spec = find_spec(package)
    for name in inner:  # `find_spec` on a dotted name would import the packages above it.
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    if spec is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    if not (spec.origin and spec.origin.endswith(".py") and Path(spec.origin).is_file()):
        return {}
    return {
        node.name: ast.get_docstring(node)
        for node in ast.parse(Path(spec.origin).read_bytes(), spec.origin).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
