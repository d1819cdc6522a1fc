"""From `MODULE:FACTORY(ARGUMENTS)` to a network, out of research code as it is."""

import ast
import importlib
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from pcx.base.errors import PcxError
from pcx.base.seeding import seeded
from pcx.models.wrapping.cuda import cuda_as, is_about_cuda
from pcx.models.wrapping.feed import describe
from pcx.models.wrapping.script import is_script, needed_part
from pcx.plugins.user_files import UserFile, importable

_FORM = "MODULE:FACTORY, such as models.pointnet:PointNet or 'pointnet.py:PointNet(classes=40)'"
_CONFIG_NAMES = ("Namespace", "SimpleNamespace", "EasyDict", "dict")
_FOLDERS_ABOVE = 3


class Config(dict[str, Any]):
    """Serves code that reads `args.k` as well as code that reads `config["k"]`."""

    def __init__(self, *args: Any, **values: Any) -> None:
        super().__init__(*args, **values)
        self.__dict__ = self


def build(target: str) -> nn.Module:
    """Import MODULE, a dotted name or a .py file, and call FACTORY with its arguments."""
    head, bracket, tail = target.partition("(")
    source, _, name = head.strip().rpartition(":")
    if not (source and name.isidentifier()):
        raise PcxError(f"Write the model as {_FORM}, not {target!r}.")
    try:
        call = ast.parse(f"{name}{bracket + tail or '()'}", mode="eval").body
    except SyntaxError as error:
        raise _bad_arguments(target) from error
    if not isinstance(call, ast.Call):
        raise _bad_arguments(target)
    try:
        net = _built(source, name, call, target)
    except PcxError as error:
        if not is_about_cuda(str(error.__cause__)):
            raise
        with cuda_as(torch.device("cpu")):
            net = _built(source, name, call, target)
    if not isinstance(net, nn.Module):
        raise PcxError(f"{target} gives {type(net).__name__}, not a torch.nn.Module.")
    return net


def _built(source: str, name: str, call: ast.Call, target: str) -> Any:
    head = f"{source}:{name}"
    # A script that parses its command line should get its own defaults.
    with ExitStack() as stack, seeded(0), patch("sys.argv", [source]):
        with _blamed(f"Cannot import {head}"):
            names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
            scope = _imported(source, name, names, stack)
        example = f"'{head}(40, k=20)', or for a namespace or a config '{head}(Namespace(k=20))'"
        with _blamed(f"{name} failed", f" Give all its arguments in brackets, as in {example}."):
            return (
                scope[name] if isinstance(scope[name], nn.Module) else _value(call, scope, target)
            )


def _imported(source: str, name: str, names: set[str], stack: ExitStack) -> dict[str, Any]:
    """The module's globals. `stack` keeps its folders importable for as long as it is built."""
    file = Path(source if source.endswith(".py") else f"{source.replace('.', '/')}.py").expanduser()
    stack.enter_context(importable(Path.cwd(), forget=source.endswith(".py")))
    if not (source.endswith(".py") or file.is_file()):
        module = importlib.import_module(source)
        return vars(module) | {name: getattr(module, name)}
    user_file = UserFile.read(str(file), name)
    tree, folders = (
        ast.parse(user_file.text, file),
        list(user_file.path.parents[: 1 + _FOLDERS_ABOVE]),
    )
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    package = _package(
        user_file.path, max((getattr(own, "level", 0) for own in imports), default=0)
    )
    roots = {
        (getattr(node, "module", None) or alias.name).partition(".")[0]
        for node in imports
        for alias in node.names
    }
    for depth, folder in reversed(list(enumerate(folders))):
        holds_import = any(
            (folder / root).is_dir() or (folder / f"{root}.py").is_file() for root in roots
        )
        if depth in (0, len(package)) or holds_import:
            stack.enter_context(importable(folder, first=depth in (0, len(package))))
    if not is_script(tree):
        try:
            return user_file.run(tree, ".".join(package))
        except ModuleNotFoundError:
            pass  # Perhaps only other parts of the file need that module.
    return user_file.run(needed_part(tree, names), ".".join(package))


def _package(file: Path, level: int) -> list[str]:
    """The names of the folders above a file that has relative imports, as far as they need."""
    depth = level
    while depth and (file.parents[depth] / "__init__.py").is_file():
        depth += 1
    return [folder.name for folder in reversed(file.parents[:depth])]


def _value(node: ast.expr, scope: dict[str, Any], target: str) -> Any:
    """A literal, a config, or a call of something that the module defines."""

    def each(nodes: list[Any]) -> list[Any]:
        return [_value(own, scope, target) for own in nodes]

    if isinstance(node, ast.Dict) and None not in node.keys:
        return Config(zip(each(node.keys), each(node.values), strict=True))
    if isinstance(node, ast.List):
        return each(node.elts)
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        function = Config if name.rpartition(".")[2] in _CONFIG_NAMES else scope.get(name)
        if function is None or any(keyword.arg is None for keyword in node.keywords):
            raise _bad_arguments(target)
        named = {str(own.arg): _value(own.value, scope, target) for own in node.keywords}
        return function(*each(node.args), **named)
    try:
        return ast.literal_eval(node)
    except ValueError as error:
        raise _bad_arguments(target) from error


def _bad_arguments(target: str) -> PcxError:
    return PcxError(
        f"The arguments in {target!r} must be plain numbers, text in quotes, lists, True, False, "
        "None, or a config such as Namespace(k=20). For anything else, write a function that "
        "builds the model, and name that."
    )


@contextmanager
def _blamed(failure: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except PcxError:
        raise
    except ModuleNotFoundError as error:
        raise PcxError(
            f"{failure}: it needs the module {error.name!r}. If that is a package, install it for "
            f"{Path(sys.executable).name} with pip. If it is part of the same code, add the folder "
            "that holds it to PYTHONPATH."
        ) from error
    except (Exception, SystemExit) as error:
        raise PcxError(f"{failure}: {describe(error)}.{remedy}") from error
