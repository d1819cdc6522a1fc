"""Imports what the user names as `FILE.py:NAME`."""

import ast
import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from pcx.base.errors import PcxError, unknown


@dataclass(frozen=True)
class UserFile:
    """One definition in a file. The text is read once, so later edits cannot reach into a run."""

    path: Path
    attr: str
    text: bytes

    @classmethod
    def read(cls, location: str, attr: str) -> "UserFile":
        path = Path(location).expanduser().resolve()
        try:
            return cls(path, attr, path.read_bytes())
        except OSError as error:
            raise PcxError(f"Cannot read {location}: {error.strerror}. Check its path.") from error

    def load(self) -> Any:
        return self._definition

    @cached_property
    def _definition(self) -> Any:
        with importable(self.path.parent):
            return self.run(self.text)[self.attr]

    def run(self, code: bytes | ast.Module, package: str = "") -> dict[str, Any]:
        """The globals after running the file's text, or a part of it."""
        # Under its own name, the file could hide a module that the host has imported.
        module = ModuleType(f"_pcx_{hashlib.sha256(bytes(self.path)).hexdigest()[:12]}")
        module.__file__, module.__package__ = str(self.path), package
        sys.modules[module.__name__] = module
        exec(compile(code, self.path, "exec"), vars(module))
        if not hasattr(module, self.attr):
            body = ast.parse(self.text).body
            own = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
            raise unknown(f"definition in {self.path.name} named", self.attr, own)
        return vars(module)


@contextmanager
def importable(folder: Path, *, first: bool = True, forget: bool = True) -> Iterator[None]:
    """Inside, the folder's modules can be imported, before all others or after them.

    They are forgotten afterwards, so that two folders can each have their own `utils.py`.
    """
    if any(Path(entry).resolve() == folder for entry in sys.path):
        yield
        return
    before = set(sys.modules)
    sys.path.insert(0 if first else len(sys.path), str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        added = {name: _location(sys.modules[name]) for name in sys.modules.keys() - before}
        with suppress(ValueError):
            sys.path.remove(str(folder))
        for name in added if forget else ():
            if (home := added.get(name.partition(".")[0])) and home.parent == folder:
                del sys.modules[name]


def _location(module: ModuleType) -> Path | None:
    """A package's folder, or a lone module's file."""
    spec = getattr(module, "__spec__", None)
    places = spec and [*(spec.submodule_search_locations or ()), spec.origin]
    return Path(places[0]) if places and places[0] else None
