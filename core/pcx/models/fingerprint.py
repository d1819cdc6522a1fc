"""A hash of a part's code, which tells whether work done with it is still valid."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pcx.nn.convolution.probe import signature
from pcx.plugins.parts import Part, unwrapped
from pcx.plugins.user_files import UserFile

_SHARED_FOLDERS = ("site-packages", "dist-packages")


def fingerprint(part: Part) -> str:
    """A hash that changes with its code, its helpers' code, pcx's own, and a kernel's output.

    Comments do not count, and neither do definitions in its file that it does not use.

    Args:
        part: A part, as a `Registry` finds it.

    Returns:
        The hash, as text.

    Examples:
        >>> edge, full = (pcx.Registry().find("kernel", name) for name in ("edge", "full"))
        >>> pcx.fingerprint(edge) == pcx.fingerprint(full)
        False
    """
    # The output shows what no file does, such as the values that a closure holds.
    output = [f"{number:.4g}" for number in signature(part)] if part.kind == "kernel" else []
    with part.guard("could not be read"):
        texts = [_core_digest(), *output, *_code(part)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


@cache
def _core_digest() -> str:
    digest = hashlib.sha256(version("pcx-interpret").encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _code(part: Part) -> Iterator[str]:
    definition: Any = unwrapped(part.load())
    module = sys.modules.get(getattr(definition, "__module__", ""))
    origin = Path(getattr(module, "__file__", None) or "")
    yield (name := getattr(definition, "__qualname__", ""))
    if isinstance(file := part.target, UserFile):
        yield from _modules(file.path, file.text, file.path.parent, set(), file.attr)
    elif module and origin.suffix == ".py" and origin.is_file():
        root = origin.resolve().parents[module.__name__.count(".") + (origin.stem == "__init__")]
        yield from _modules(origin, origin.read_bytes(), root, set(), name.partition(".")[0])
    else:  # A notebook has no file, and the interactive prompt keeps no text at all.
        with suppress(OSError, TypeError):
            yield inspect.getsource(definition)


def _modules(path: Path, text: bytes, root: Path, seen: set[Path], name: str = "") -> Iterator[str]:
    seen.add(path := path.resolve())
    tree = _used_by(name, ast.parse(text, path))
    yield ast.dump(tree)
    for stem in _imported(tree, path, root):
        for file in (stem.parent / f"{stem.name}.py", stem / "__init__.py"):
            if file.is_file() and file.resolve() not in seen:
                yield from _modules(file, file.read_bytes(), root, seen)


def _used_by(name: str, tree: ast.Module) -> ast.Module:
    """Without the definitions, constants and imports that `name` never reaches."""
    statements: list[ast.stmt] = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            statements += [ast.Import([alias]) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            statements += [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            statements.append(node)
    if name not in map(_defined, statements):
        return tree
    wanted: set[str | None] = set()
    reached: set[str | None] = {name, None, "*"}
    while reached != wanted:
        wanted = reached
        kept = [node for node in statements if _defined(node) in wanted]
        nodes = (inner for node in kept for inner in ast.walk(node))
        reached = wanted | {node.id for node in nodes if isinstance(node, ast.Name)}
    return ast.Module(kept, [])


def _defined(node: ast.stmt) -> str | None:
    """The one name that a statement binds. Any other statement may affect everything."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            return (alias.asname or alias.name).partition(".")[0]
    return None


def _imported(tree: ast.Module, path: Path, root: Path) -> Iterator[Path]:
    """Where under `root` each imported name would lie. Other installed packages are left out."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            stems = [root.joinpath(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = path.parents[node.level - 1] if node.level else root
            package = start.joinpath(*(node.module or "").split("."))
            stems = [package, *(package / alias.name for alias in node.names)]
        else:
            continue
        for stem in stems:
            if root.name not in _SHARED_FOLDERS or _top(stem, root) == _top(path, root):
                yield stem


def _top(path: Path, root: Path) -> tuple[str, ...]:
    return path.parts[: len(root.parts) + 1]
