"""Writes a new plugin package from the templates beside this file."""

import keyword
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from pcx.base.errors import PcxError
from pcx.base.files import write_atomically
from pcx.plugins.parts import CHECKED_KINDS, Kind
from pcx.plugins.registry import Registry

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 40
_RESERVED = {"interpret", "plugins", "pcx", "torch", "train", "wrap"}
"""The package would replace pcx's own, the function would hide an import, or `--set` is taken."""
_USAGE: dict[Kind, str] = {
    "kernel": "pcx compare --kernel {0} --kernel edge --out {0}-vs-edge",
    "model": "pcx train --model {0} --data shapes --out {0}.safetensors",
    "interpreter": "pcx run --interpreter {0}",
    "renderer": "pcx run --interpreter accuracy --renderer {0}",
    "dataset": "pcx train --preset tiny --data {0} --out {0}.safetensors",
}


@dataclass(frozen=True)
class Package:
    kind: Kind
    name: str

    @property
    def distribution(self) -> str:
        return self.module.replace("_", "-")

    @property
    def module(self) -> str:
        return f"pcx_{self.name.lower().replace('-', '_')}"

    @property
    def definition(self) -> str:
        """The kernel's function, or another part's class."""
        snake = self.module.removeprefix("pcx_")
        return snake if self.kind == "kernel" else snake.title().replace("_", "")

    @property
    def usage(self) -> str:
        return _USAGE[self.kind].format(self.name)

    def write(self, folder: Path, registry: Registry) -> None:
        self._check_name(registry)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise PcxError(f"{folder} exists and is not empty. Choose another name or --out.")
        fields = ("kind", "name", "distribution", "module", "definition", "usage")
        values = {field: getattr(self, field) for field in fields}
        templates = {
            "pyproject.toml": "pyproject.toml",
            "README.md": "README.md",
            f"{self.module}.py": f"{self.kind}.py",
            f"test_{self.module}.py": "test.py",
        }
        for name, template in templates.items():
            text = (files(__name__) / "templates" / f"{template}.tmpl").read_text(encoding="utf-8")
            write_atomically(folder / name, Template(text).substitute(values).encode())

    def _check_name(self, registry: Registry) -> None:
        if not _NAME.fullmatch(self.name) or len(self.name) > _LONGEST_NAME:
            raise PcxError(
                f"{self.name!r} cannot be a name. Start with a letter, and use up to "
                f"{_LONGEST_NAME} letters, digits and single hyphens, as in my-{self.kind}."
            )
        if self.name.lower() in _RESERVED or keyword.iskeyword(self.definition):
            raise PcxError(f"{self.name!r} is taken by pcx or by Python. Choose another name.")
        for part in (part for kind in CHECKED_KINDS for part in registry.parts(kind)):
            if part.name == self.name or part.distribution == self.distribution:
                raise PcxError(f"The {part} is already installed. Choose another name.")
