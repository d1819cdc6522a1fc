"""A suite's `check_` methods run in order, a base's first. Each one's docstring is its title."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pcx.base.errors import PcxError, PluginError
from pcx.base.files import StrPath
from pcx.base.seeding import seeded
from pcx.contracts.dataset import Dataset
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry


@dataclass(frozen=True)
class Outcome:
    """How a part fared in one check.

    Attributes:
        title: What the check asks of the part.
        status: Whether it passed, failed or was skipped.
        advice: How to mend a failure, why a check was skipped, or a tip.

    Examples:
        >>> print(pcx.testing.Outcome("Prints nothing", "failed", "Return text as findings."))
        Prints nothing: failed. Return text as findings.
    """

    title: str
    status: Literal["passed", "failed", "skipped"]
    advice: str = ""

    @property
    def failed(self) -> bool:
        return self.status == "failed"

    def __str__(self) -> str:
        return f"{self.title}: {self.status}. {self.advice}".strip()


class SkippedError(PcxError):
    """A check cannot be made here."""


def essential(check: Callable[..., str | None]) -> Callable[..., str | None]:
    """If this check does not pass, the later ones are not tried."""
    check.is_essential = True  # type: ignore[attr-defined]
    return check


class Suite:
    def __init__(self, part: Part, registry: Registry, data: StrPath | None) -> None:
        self.part, self.registry, self.data = part, registry, data
        self.failures = 0

    def run(self) -> Iterator[Outcome]:
        checks = {
            name: member
            for cls in reversed(type(self).__mro__)
            for name, member in vars(cls).items()
            if name.startswith("check_")
        }
        for number, check in enumerate(checks.values(), 1):
            yield (outcome := self._outcome(check))
            self.failures += outcome.failed
            blocked = outcome.status != "passed" and hasattr(check, "is_essential")
            if blocked and number < len(checks):
                yield Outcome(f"The other {len(checks) - number} checks", "skipped")
                return

    def _outcome(self, check: Callable[..., str | None]) -> Outcome:
        title = str(inspect.getdoc(check)).removesuffix(".")
        try:
            with seeded(0), self.part.guard():
                return Outcome(title, "passed", check(self) or "")
        except SkippedError as reason:
            return Outcome(title, "skipped", str(reason))
        except PcxError as error:
            return Outcome(title, "failed", str(error))

    def require(self, holds: object, advice: str) -> None:
        if not holds:
            raise PluginError(f"The {self.part} {advice}")

    def require_members(self, *names: str) -> None:
        for name in names:
            self.require(hasattr(self.part.load(), name), f"has no `{name}`. Add it to the class.")

    @essential
    def check_import(self) -> None:
        """Can be imported."""
        self.part.load()


def blobs(objects: int, points: int) -> Dataset:
    """Small labelled clouds, flat along one axis in one class and along another in the other."""
    labels = np.arange(objects) % 2
    stretch = np.array([[1, 0.2, 0.6], [0.2, 1, 0.6]])[labels, None]
    directions = np.random.default_rng(1).normal(size=(objects, points, 3))
    return Dataset(
        name="the checks' data",
        clouds=np.random.default_rng(0).uniform(-0.5, 0.5, (objects, points, 3)) * stretch,
        ids=[f"blob {number}" for number in range(objects)],
        labels=labels,
        fields={"normal": directions / np.linalg.norm(directions, axis=2, keepdims=True)},
        class_names=("wide", "tall"),
        up="y",
        split="train",
    )
