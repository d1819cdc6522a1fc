"""What `help()` says of every public name: each argument, the result, and an example that runs."""

import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import pcx
from pcx_plugins.explorer.explorer import Explorer

MODULES = [pcx, *(own for name in pcx.__all__ if inspect.ismodule(own := getattr(pcx, name)))]
PUBLIC = {
    f"{module.__name__}.{name}": own
    for module in MODULES
    for name in module.__all__
    if (inspect.isclass(own := getattr(module, name)) or inspect.isfunction(inspect.unwrap(own)))
    if own.__module__.startswith("pcx") and own is not getattr(module is not pcx and pcx, name, 0)
}
STUDIES = {name: getattr(pcx, name) for name in ("compare", "diff", "explore")}
DOCUMENTED = PUBLIC | STUDIES | {"Explorer": Explorer}


def undescribed(function, text):
    """The arguments, and the result, that the text leaves out."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # An exception's class has none.
        return []
    arguments = getattr(function, "model_fields", signature.parameters)
    names = [name for name in arguments if name not in ("self", "cls")]
    missing = [name for name in names if not re.search(rf"\n +\**{name}: \S", text)]
    gives = not inspect.isclass(function) and signature.return_annotation is not None
    return missing + ["its result"] * bool(gives and names and "Returns:" not in text)


def methods_of(cls):
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        if not name.startswith(("_", "model_")) and owner.__module__.startswith("pcx"):
            is_field = name in getattr(cls, "__dataclass_fields__", ())
            method = getattr(cls, name)
            if (inspect.isfunction(method) or inspect.ismethod(method)) and not is_field:
                yield name, method


@pytest.mark.parametrize("name", DOCUMENTED)
def test_help_names_each_argument(name):
    own = DOCUMENTED[name]
    inherits_constructor = own in (pcx.Model, pcx.Options) or (
        getattr(own, "_is_protocol", False) and not vars(own)["__init__"].__annotations__
    )
    assert inherits_constructor or undescribed(own, inspect.getdoc(own)) == []
    for method_name, method in methods_of(own) if inspect.isclass(own) else ():
        assert undescribed(method, inspect.getdoc(method) or "") == [], method_name


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_example_runs(name, monkeypatch):
    monkeypatch.setattr("pcx.commands.process._keep_heap_warm", lambda: None)
    names, text = {"pcx": pcx, "np": np, "torch": torch}, inspect.getdoc(DOCUMENTED[name])
    assert "\nExamples:\n" in text  # Under another heading, the site shows it as a quotation.
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_the_manual_shows_every_public_name():
    pages = (Path(__file__).parents[1] / "docs/api").glob("*.md")
    shown = {
        own for page in pages for own in re.findall(r"(?m)^::: (\S+)", page.read_text("utf-8"))
    }
    assert [name for name in PUBLIC if not {name, name.rpartition(".")[0]} & shown] == []
