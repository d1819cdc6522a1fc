"""The contract of a data-set plugin."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pcx.base.progress import Progress, silent
from pcx.contracts.dataset import Dataset
from pcx.plugins.registry import Registry


@dataclass(frozen=True)
class DataRequest:
    """What a data-set plugin is asked for."""

    path: Path | None = None
    """What the user pointed at. None if they named the plugin instead."""
    points: int | None = None
    """How many points are wanted, for a source that makes or samples them."""
    seed: int = 0
    progress: Progress = silent
    registry: Registry | None = None
    """Where readers of files are found, besides the installed ones."""


@runtime_checkable
class DataSource(Protocol):
    """It is opened again when a model wants another point count, and must list the same objects."""

    splits: Sequence[str]
    """Those that the data comes in. Empty if it has none."""

    def __init__(self, options: Any, request: DataRequest) -> None: ...

    def load(self, split: str | None) -> Dataset:
        """One of `splits`, or everything if there are none."""


@runtime_checkable
class Layout(Protocol):
    """The class of a source that lies on disk. A generator has no such method."""

    def recognizes(self, path: Path) -> bool:
        """A static method: whether this file or folder is in the layout."""


@runtime_checkable
class FallbackLayout(Layout, Protocol):
    fallback: bool
    """Whether it is asked only after all the other layouts."""
