"""The conformance checks that `pcx check` runs, and that every bundled part passes."""

from collections.abc import Iterator
from typing import Any

from pcx.base.errors import unknown
from pcx.base.files import StrPath
from pcx.plugins.parts import CHECKED_KINDS, Kind, Part
from pcx.plugins.registry import Registry
from pcx.testing.datasets import DatasetChecks
from pcx.testing.example_run import example_run
from pcx.testing.interpreters import InterpreterChecks
from pcx.testing.kernels import KernelChecks
from pcx.testing.models import ModelChecks
from pcx.testing.renderers import RendererChecks
from pcx.testing.suite import Outcome, Suite

__all__ = ["Outcome", "check", "example_run", "outcomes"]

_SUITES: dict[Kind, type[Suite]] = {
    "kernel": KernelChecks,
    "model": ModelChecks,
    "interpreter": InterpreterChecks,
    "renderer": RendererChecks,
    "dataset": DatasetChecks,
}


def check(kind: Kind, part: Any, *, data: StrPath | None = None) -> None:
    """Check a part in a test. If it fails, the `AssertionError` says how to mend each failure.

    Args:
        kind: `kernel`, `model`, `interpreter`, `renderer` or `dataset`.
        part: A name, `FILE.py:NAME`, or the function or class itself.
        data: A sample for a data-set plugin to read, or for an interpreter to run on.

    Examples:
        >>> pcx.testing.check("renderer", "csv")
    """
    failed = [str(outcome) for outcome in outcomes(kind, part, data=data) if outcome.failed]
    if failed:
        raise AssertionError("\n".join(failed))


def outcomes(kind: Kind, part: Any, *, data: StrPath | None = None) -> Iterator[Outcome]:
    """Check a part, and tell how it fares in each check.

    Args:
        kind: `kernel`, `model`, `interpreter`, `renderer` or `dataset`.
        part: A name, `FILE.py:NAME`, or the function or class itself.
        data: A sample for a data-set plugin to read, or for an interpreter to run on.

    Returns:
        Each check's outcome, as soon as it is made.

    Examples:
        >>> print(next(pcx.testing.outcomes("kernel", "edge")))
        Can be imported: passed.
    """
    if kind not in CHECKED_KINDS:
        raise unknown("kind of part", kind, CHECKED_KINDS)
    registry = Registry()
    found: Part = registry.find(kind, part)
    return _SUITES[kind](found, registry, data).run()
